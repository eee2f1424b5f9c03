//! Reads [`Node`]s into types the way people write them: where text is expected `1.10` stays `1.10`, a single
//! value stands for a list of one, and every error has its line.

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::node::{Data, Node};
use super::problem::Problem;

macro_rules! numbers {
    ($($method:ident => $visit:ident, $what:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let number = self.text().and_then(|text| text.trim().replace('_', "").parse().ok());
            visitor.$visit(number.ok_or_else(|| Problem::new(concat!("expected ", $what)))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.data {
            Data::Scalar { typed: Some(typed), .. } => match typed {
                Value::Bool(flag) => visitor.visit_bool(*flag),
                Value::Number(number) if let Some(whole) = number.as_u64() => visitor.visit_u64(whole),
                Value::Number(number) if let Some(negative) = number.as_i64() => visitor.visit_i64(negative),
                Value::Number(number) => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                _ => visitor.visit_unit(),
            },
            Data::Scalar { text, .. } => visitor.visit_borrowed_str(text),
            Data::List(items) => visitor.visit_seq(Items(items.iter())),
            Data::Map(entries) => visitor.visit_map(Entries::new(entries)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.data {
            Data::Scalar { text, .. } if !(self.is_null() && text.is_empty()) => visitor.visit_borrowed_str(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.text().unwrap_or_default().to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(Problem::new("expected true or false")),
        }
    }

    numbers! {
        deserialize_u16 => visit_u16, "a whole number from 0 to 65535";
        deserialize_u32 => visit_u32, "a whole number, 0 or more";
        deserialize_u64 => visit_u64, "a whole number, 0 or more";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Items(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.data {
            Data::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ if self.is_null() => visitor.visit_map(Entries::new(&[])),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    /// A name in any letter case, or a map with one key that names the variant.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        match self.text() {
            Some(name) => visitor.visit_enum(name.trim().to_lowercase().replace(['-', ' '], "_").into_deserializer()),
            None if self.entries().len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Variant(Entries::new(self.entries()))))
            }
            None => Err(Problem::new("expected a name")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(i8 i16 i32 i64 u8 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier);
}

struct Items<'de>(std::slice::Iter<'de, Node>);

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        let Some(item) = self.0.next() else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|problem| item.blame(problem))
    }
}

struct Entries<'de> {
    rest: std::slice::Iter<'de, (String, Node)>,
    current: Option<&'de (String, Node)>,
}

impl<'de> Entries<'de> {
    fn new(entries: &'de [(String, Node)]) -> Self {
        Self {
            rest: entries.iter(),
            current: None,
        }
    }

    fn current(&self) -> Result<&'de (String, Node), Problem> {
        self.current.ok_or_else(|| Problem::new("a value has no key"))
    }
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        self.current = self.rest.next();
        let Some((key, value)) = self.current else {
            return Ok(None);
        };
        seed.deserialize(StrDeserializer::<Problem>::new(key))
            .map(Some)
            .map_err(|problem| problem.at(value.place))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (key, value) = self.current()?;
        seed.deserialize(value)
            .map_err(|problem| value.blame(problem).under(key))
    }
}

/// [`Entries`] whose one key was never written by the user, and so is left out of messages.
struct Variant<'de>(Entries<'de>);

impl<'de> MapAccess<'de> for Variant<'de> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (_, value) = self.0.current()?;
        seed.deserialize(value)
    }
}
