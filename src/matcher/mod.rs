//! Matching text and JSON values against what a user expects.

mod bounds;
mod pattern;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Number, Value};
use unicode_normalization::UnicodeNormalization;

use bounds::Bounds;
pub use pattern::Pattern;

use crate::setting::{List, Text, suggest};

/// Text in Unicode form NFKC with plain line ends, so that what looks the same compares the same.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text: Cow<str> = if text.is_ascii() {
        text.into()
    } else {
        text.nfkc().collect()
    };
    if text.contains('\r') {
        text.replace("\r\n", "\n").into()
    } else {
        text
    }
}

/// [`normalize`]d text without letter case.
pub fn fold(text: &str) -> String {
    match normalize(text) {
        text if text.is_ascii() => text.to_ascii_lowercase(),
        text => caseless::default_case_fold_str(&text).nfkc().collect(),
    }
}

/// A JSON value to match. Any part of it may be `{$regex}`, `{$contains}`, `{$one_of}`, `{$absent}`, or limits
/// on a number: `{$lt}`, `{$lte}`, `{$gt}` and `{$gte}`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(with = "Value")]
#[serde(untagged)]
pub enum Matcher {
    Scalar(Value),
    List(Vec<Matcher>),
    Object(BTreeMap<String, Matcher>),
    Operator(Operator),
}

#[derive(Clone, Debug, Serialize)]
pub enum Operator {
    #[serde(rename = "$regex")]
    Regex(Pattern),
    #[serde(rename = "$contains")]
    Contains(Text),
    #[serde(rename = "$one_of")]
    OneOf(List<Matcher>),
    #[serde(rename = "$absent")]
    Absent(bool),
    #[serde(untagged)]
    Bounds(Box<Bounds>),
}

/// Whether an object may hold keys that the matcher does not name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    #[default]
    Subset,
    Exact,
}

/// One place where a value is not what was expected.
#[derive(Debug)]
pub struct Difference<'a> {
    /// Keys and positions, innermost first.
    steps: Vec<String>,
    expected: Option<&'a Matcher>,
    actual: Option<&'a Value>,
}

impl Matcher {
    /// Matches `value` itself, with no operators.
    pub fn literal(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::literal).collect()),
            Value::Object(map) => Self::Object(map.into_iter().map(|(k, v)| (k, Self::literal(v))).collect()),
            scalar => Self::Scalar(scalar),
        }
    }

    pub fn matches(&self, actual: &Value, keys: Keys) -> bool {
        self.differences(Some(actual), keys).is_empty()
    }

    pub fn differences<'a>(&'a self, actual: Option<&'a Value>, keys: Keys) -> Vec<Difference<'a>> {
        let under = |step: &dyn fmt::Display, mut found: Vec<Difference<'a>>| {
            found
                .iter_mut()
                .for_each(|difference| difference.steps.push(step.to_string()));
            found
        };
        let same = match (self, actual) {
            (Self::Object(expected), Some(Value::Object(actual))) => {
                let named = expected
                    .iter()
                    .flat_map(|(key, want)| under(key, want.differences(actual.get(key), keys)));
                let extra = actual
                    .iter()
                    .filter(|(key, _)| keys == Keys::Exact && !expected.contains_key(*key));
                let extra = extra.map(|(key, value)| Difference {
                    steps: vec![key.clone()],
                    expected: None,
                    actual: Some(value),
                });
                return named.chain(extra).collect();
            }
            (Self::List(expected), Some(Value::Array(actual))) if expected.len() == actual.len() => {
                let pairs = expected.iter().zip(actual).enumerate();
                return pairs
                    .flat_map(|(index, (want, got))| under(&index, want.differences(Some(got), keys)))
                    .collect();
            }
            (Self::Scalar(Value::Number(expected)), Some(Value::Number(actual))) => same_number(expected, actual),
            (Self::Scalar(expected), Some(actual)) => expected == actual,
            (Self::Operator(operator), actual) => operator.accepts(actual, keys),
            _ => false,
        };
        if same {
            Vec::new()
        } else {
            vec![Difference {
                steps: Vec::new(),
                expected: Some(self),
                actual,
            }]
        }
    }
}

impl Operator {
    fn accepts(&self, actual: Option<&Value>, keys: Keys) -> bool {
        match (self, actual) {
            (Self::Absent(absent), actual) => *absent == actual.is_none(),
            (Self::OneOf(options), actual) => options.iter().any(|option| option.differences(actual, keys).is_empty()),
            (Self::Contains(part), Some(Value::Array(items))) => {
                items.iter().any(|item| fold(&as_text(item)) == fold(part))
            }
            (_, None | Some(Value::Null | Value::Object(_) | Value::Array(_))) => false,
            (Self::Bounds(bounds), Some(value)) => bounds.accepts(value),
            (Self::Contains(part), Some(value)) => fold(&as_text(value)).contains(&fold(part)),
            (Self::Regex(pattern), Some(value)) => pattern
                .regex()
                .is_ok_and(|regex| regex.is_match(&normalize(&as_text(value)))),
        }
    }
}

/// A string's own text, a whole number's digits (A2A sends 7 as 7.0), and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) => whole(number)
            .map_or_else(|| number.to_string(), |whole| whole.to_string())
            .into(),
        other => other.to_string().into(),
    }
}

/// Calls `visit` with each key and each scalar inside `value`, as plain text.
pub fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(map) => map.iter().for_each(|(key, item)| {
            visit(key);
            for_each_text(item, visit);
        }),
        scalar => visit(&as_text(scalar)),
    }
}

fn whole(number: &Number) -> Option<i128> {
    let from_float = || {
        number
            .as_f64()
            .filter(|float| float.fract() == 0.0 && float.abs() < 1e30)
            .map(|float| float as i128)
    };
    number.as_i128().or_else(from_float)
}

/// `1` equals `1.0`, yet two 64-bit ids that round to one float differ.
fn same_number(a: &Number, b: &Number) -> bool {
    match (whole(a), whole(b)) {
        (None, None) => a.as_f64() == b.as_f64(),
        (a, b) => a == b,
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let steps: Vec<&str> = self.steps.iter().rev().map(String::as_str).collect();
        let place = if steps.is_empty() {
            "the value".into()
        } else {
            format!("`{}`", steps.join("."))
        };
        match (self.expected, self.actual) {
            (Some(expected), Some(actual)) => write!(f, "{place} is {actual}, expected {expected}"),
            (Some(expected), None) => write!(f, "{place} is missing, expected {expected}"),
            (None, _) => write!(f, "{place} was not expected"),
        }
    }
}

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
        let (mut fields, mut operators) = (BTreeMap::new(), Vec::new());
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
                key if key.starts_with("$$") => drop(fields.insert(key[1..].to_owned(), map.next_value()?)),
                key if key.starts_with('$') => {
                    let hint = suggest(
                        key,
                        [
                            "$regex",
                            "$contains",
                            "$one_of",
                            "$absent",
                            "$lt",
                            "$lte",
                            "$gt",
                            "$gte",
                        ],
                    );
                    return Err(de::Error::custom(format!(
                        "unknown operator `{key}` (`${key}` is a key of that name); {hint}"
                    )));
                }
                key => drop(fields.insert(key.to_owned(), map.next_value()?)),
            }
        }
        if !bounds.can_hold() {
            return Err(de::Error::custom("no number is within these limits"));
        }
        if bounds != Bounds::default() {
            operators.push(Operator::Bounds(bounds.into()));
        }
        match operators.pop() {
            None => Ok(Matcher::Object(fields)),
            Some(operator) if operators.is_empty() && fields.is_empty() => Ok(Matcher::Operator(operator)),
            Some(_) => Err(de::Error::custom(
                "an operator such as `$regex` must be the only key of its map",
            )),
        }
    }
}

/// The inside of a text that is one Markdown code block, as models like to wrap JSON. Other text is unchanged.
pub fn without_code_fence(text: &str) -> &str {
    let inside = || {
        Some(
            text.trim()
                .strip_prefix("```")?
                .strip_suffix("```")?
                .split_once('\n')?
                .1,
        )
    };
    inside().unwrap_or(text)
}
