//! Reads [`Node`]s into types the way people write them: where text is expected `1.10` stays `1.10`, a single
//! value stands for a list of one, and every error has its line.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Expected, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Data, Node};
use crate::setting::suggest;

/// What is wrong in a file. It never repeats a whole value of the wrong type, which could be a credential.
#[derive(Debug)]
pub struct Problem {
    pub line: Option<u32>,
    /// The innermost key that the problem is under.
    key: Option<String>,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    UnknownKey {
        key: String,
        known: Vec<&'static str>,
        depth: usize,
    },
    Other(String),
}

impl Problem {
    pub fn new(message: impl ToString) -> Self {
        Self {
            line: None,
            key: None,
            cause: Cause::Other(message.to_string()),
        }
    }

    /// Sets the line, unless a more exact one is known.
    pub fn on(self, line: u32) -> Self {
        Self {
            line: self.line.or(Some(line)),
            ..self
        }
    }

    pub fn under(mut self, key: &str) -> Self {
        match &mut self.cause {
            Cause::UnknownKey { depth, .. } => *depth += 1,
            Cause::Other(_) => drop(self.key.get_or_insert_with(|| key.into())),
        }
        self
    }

    /// For a map whose keys are shared between two types.
    pub fn also_knowing(mut self, keys: &[&'static str]) -> Self {
        if let Cause::UnknownKey { known, depth: 0, .. } = &mut self.cause {
            known.extend(keys);
        }
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.cause, &self.key) {
            (Cause::UnknownKey { key, known, .. }, _) => {
                write!(f, "unknown key `{key}`; {}", suggest(key, known.iter().copied()))
            }
            (Cause::Other(message), Some(key)) => write!(f, "`{key}`: {message}"),
            (Cause::Other(message), None) => f.write_str(message),
        }
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Map => "a map",
            Unexpected::Seq => "a list",
            Unexpected::Unit => "nothing",
            Unexpected::Str(_) => "text",
            Unexpected::Bool(_) => "true or false",
            _ => "a number",
        };
        match expected.to_string().as_str() {
            "a string" if found == "a map" => {
                Self::new("expected text, found a map; text with a colon needs quotes around it")
            }
            "a string" => Self::new(format!("expected text, found {found}")),
            expected if expected.starts_with("struct") => {
                Self::new(format!("expected a map of keys and values, found {found}"))
            }
            expected => Self::new(format!("expected {expected}, found {found}")),
        }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self {
            line: None,
            key: None,
            cause: Cause::UnknownKey {
                key: key.into(),
                known: known.to_vec(),
                depth: 0,
            },
        }
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!(
            "unknown value `{value}`; {}",
            suggest(value, known.iter().copied())
        ))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing"))
    }
}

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
                serde_json::Value::Bool(flag) => visitor.visit_bool(*flag),
                serde_json::Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                    (Some(whole), _) => visitor.visit_u64(whole),
                    (_, Some(negative)) => visitor.visit_i64(negative),
                    _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                },
                _ => visitor.visit_unit(),
            },
            Data::Scalar { text, .. } => visitor.visit_borrowed_str(text),
            Data::List(items) => visitor.visit_seq(Items(items.iter())),
            Data::Map(entries) => visitor.visit_map(Entries {
                rest: entries.iter(),
                current: None,
            }),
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
            _ if self.is_null() => visitor.visit_map(Entries {
                rest: [].iter(),
                current: None,
            }),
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
            None if self.entries().len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(Variant(Entries {
                rest: self.entries().iter(),
                current: None,
            }))),
            None => Err(Problem::new("expected a name")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(i8 i16 i32 i64 u8 u32 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier);
}

struct Items<'de>(std::slice::Iter<'de, Node>);

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        self.0
            .next()
            .map(|item| seed.deserialize(item).map_err(|problem| problem.on(item.line)))
            .transpose()
    }
}

struct Entries<'de> {
    rest: std::slice::Iter<'de, (String, Node)>,
    current: Option<&'de (String, Node)>,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        self.current = self.rest.next();
        self.current
            .map(|(key, value)| {
                seed.deserialize(StrDeserializer::<Problem>::new(key))
                    .map_err(|problem| problem.on(value.line))
            })
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (key, value) = self.current.ok_or_else(|| Problem::new("a value has no key"))?;
        seed.deserialize(value)
            .map_err(|problem| problem.on(value.line).under(key))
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
        seed.deserialize(&self.0.current.ok_or_else(|| Problem::new("a value has no key"))?.1)
    }
}
