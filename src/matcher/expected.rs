//! An expected JSON value, and how an actual one differs from it.

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::bounds::Bounds;
use super::json::{as_text, same_number};
use super::pattern::Pattern;
use super::text::{fold, normalize, plain};
use crate::setting::{List, Text};

/// A JSON value to match. Any part of it may be `{$regex}`, `{$contains}`, `{$one_of}`, `{$absent}`, or limits
/// on a number: `{$lt}`, `{$lte}`, `{$gt}` and `{$gte}`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(with = "Value")]
#[serde(untagged)]
pub enum Matcher {
    Scalar(Value),
    List(Vec<Matcher>),
    Object(Fields),
    Operator(Operator),
}

/// An object's keys in the order that they were written, which is how a failure shows them.
#[derive(Clone, Debug)]
pub struct Fields(pub Vec<(String, Matcher)>);

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, matcher)| (key, matcher)))
    }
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
    /// Keys and positions, outermost first.
    pub path: Vec<String>,
    pub expected: Option<&'a Matcher>,
    actual: Option<&'a Value>,
}

impl Difference<'_> {
    fn under(mut self, step: impl ToString) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

impl Matcher {
    /// Matches `value` itself, with no operators.
    pub fn literal(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::literal).collect()),
            Value::Object(map) => {
                let fields = map.into_iter().map(|(key, item)| (key, Self::literal(item)));
                Self::Object(Fields(fields.collect()))
            }
            scalar => Self::Scalar(scalar),
        }
    }

    /// What is expected of the one key, if this is an object with only one.
    pub fn only_field(&self) -> Option<&Self> {
        match self {
            Self::Object(Fields(fields)) if let [(_, only)] = fields.as_slice() => Some(only),
            _ => None,
        }
    }

    pub fn matches(&self, actual: &Value, keys: Keys) -> bool {
        self.differences(Some(actual), keys).is_empty()
    }

    pub fn differences<'a>(&'a self, actual: Option<&'a Value>, keys: Keys) -> Vec<Difference<'a>> {
        let is_match = match (self, actual) {
            (Self::Object(fields), Some(Value::Object(actual))) => return fields.differences(actual, keys),
            (Self::List(expected), Some(Value::Array(actual))) if expected.len() == actual.len() => {
                return differences_by_position(expected, actual, keys);
            }
            (Self::Scalar(Value::Number(expected)), Some(Value::Number(actual))) => same_number(expected, actual),
            (Self::Scalar(Value::String(expected)), Some(Value::String(actual))) => plain(expected) == plain(actual),
            (Self::Scalar(expected), Some(actual)) => expected == actual,
            (Self::Operator(operator), actual) => operator.accepts(actual, keys),
            _ => false,
        };
        if is_match {
            return Vec::new();
        }
        vec![Difference {
            path: Vec::new(),
            expected: Some(self),
            actual,
        }]
    }
}

fn differences_by_position<'a>(expected: &'a [Matcher], actual: &'a [Value], keys: Keys) -> Vec<Difference<'a>> {
    let mut all = Vec::new();
    for (position, (expected, actual)) in expected.iter().zip(actual).enumerate() {
        for difference in expected.differences(Some(actual), keys) {
            all.push(difference.under(position));
        }
    }
    all
}

impl Fields {
    fn differences<'a>(&'a self, actual: &'a Map<String, Value>, keys: Keys) -> Vec<Difference<'a>> {
        let mut all = Vec::new();
        for (key, expected) in &self.0 {
            for difference in expected.differences(actual.get(key), keys) {
                all.push(difference.under(key));
            }
        }
        if keys == Keys::Exact {
            let named: HashSet<&String> = self.0.iter().map(|(key, _)| key).collect();
            for (key, value) in actual.iter().filter(|(key, _)| !named.contains(key)) {
                all.push(Difference {
                    path: vec![key.clone()],
                    expected: None,
                    actual: Some(value),
                });
            }
        }
        all
    }
}

impl Operator {
    fn accepts(&self, actual: Option<&Value>, keys: Keys) -> bool {
        match (self, actual) {
            (Self::Absent(absent), actual) => *absent == actual.is_none(),
            (Self::OneOf(options), actual) => options.iter().any(|option| option.differences(actual, keys).is_empty()),
            (Self::Contains(part), Some(Value::Array(items))) => {
                let part = fold(part);
                items.iter().any(|item| fold(&as_text(item)) == part)
            }
            (_, None | Some(Value::Null | Value::Object(_) | Value::Array(_))) => false,
            (Self::Bounds(bounds), Some(value)) => bounds.accepts(value),
            (Self::Contains(part), Some(value)) => fold(&as_text(value)).contains(&fold(part)),
            (Self::Regex(pattern), Some(value)) => pattern.is_match(&normalize(&as_text(value))).unwrap_or(false),
        }
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str("the value")?;
        } else {
            write!(f, "`{}`", self.path.join("."))?;
        }
        match (self.expected, self.actual) {
            (Some(expected), Some(actual)) => write!(f, " is {actual}, expected {expected}"),
            (Some(expected), None) => write!(f, " is missing, expected {expected}"),
            (None, _) => f.write_str(" was not expected"),
        }
    }
}
