//! Reads a [`Matcher`] from a user's file.

use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::bounds::Bounds;
use super::expected::{Fields, Matcher, Operator};
use crate::setting::suggest;

const OPERATORS: &[&str] = &[
    "$regex",
    "$contains",
    "$one_of",
    "$absent",
    "$lt",
    "$lte",
    "$gt",
    "$gte",
];

impl<'de> Deserialize<'de> for Matcher {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MatcherVisitor)
    }
}

struct MatcherVisitor;

impl<'de> Visitor<'de> for MatcherVisitor {
    type Value = Matcher;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value to match")
    }

    fn visit_unit<E>(self) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Matcher, E> {
        Ok(Matcher::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Matcher, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Matcher::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Matcher, A::Error> {
        let mut fields = Vec::new();
        let mut operators = Vec::new();
        let mut bounds = Bounds::default();
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "$regex" => operators.push(Operator::Regex(map.next_value()?)),
                "$contains" => operators.push(Operator::Contains(map.next_value()?)),
                "$one_of" => operators.push(Operator::OneOf(map.next_value()?)),
                "$absent" => operators.push(Operator::Absent(map.next_value()?)),
                "$gt" => bounds.above = Some(map.next_value()?),
                "$gte" => bounds.at_least = Some(map.next_value()?),
                "$lt" => bounds.below = Some(map.next_value()?),
                "$lte" => bounds.at_most = Some(map.next_value()?),
                key if key.starts_with("$$") => fields.push((key[1..].to_owned(), map.next_value()?)),
                key if key.starts_with('$') => {
                    let hint = suggest(key, OPERATORS.iter().copied());
                    return Err(de::Error::custom(format!(
                        "unknown operator `{key}` (a plain key doubles its `$`); {hint}"
                    )));
                }
                key => fields.push((key.to_owned(), map.next_value()?)),
            }
        }
        if !bounds.can_hold() {
            return Err(de::Error::custom("no number is within these limits"));
        }
        if bounds != Bounds::default() {
            operators.push(Operator::Bounds(bounds.into()));
        }
        match operators.pop() {
            None => Ok(Matcher::Object(Fields(fields))),
            Some(operator) if operators.is_empty() && fields.is_empty() => Ok(Matcher::Operator(operator)),
            Some(_) => Err(de::Error::custom(
                "an operator such as `$regex` must be the only key of its map",
            )),
        }
    }
}
