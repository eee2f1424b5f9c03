//! A request as it is compared, and the patterns for what may differ between two that count as the same.

use regex::{NoExpand, Regex};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::Request;
use crate::digest::Digest;
use crate::privacy;

const IGNORED: &str = "[ignored]";

/// A regular expression for text that differs from run to run, such as a date.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Ignore(#[schemars(with = "String")] Regex);

impl TryFrom<String> for Ignore {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let regex = Regex::new(&pattern).map_err(|error| format!("this is not a regular expression: {error}"))?;
        let rest = regex.replace_all("Answer in one short sentence.", "");
        if !rest.contains(char::is_alphabetic) {
            return Err(format!(
                "`{pattern}` matches any text, so a changed prompt would replay; match only what differs from run to run"
            ));
        }
        Ok(Self(regex))
    }
}

/// A request's `target`, `headers` and `body` as one JSON value, without what is ignored.
#[derive(Clone)]
pub struct Compared(pub Value);

impl Compared {
    pub fn of(request: &Request, ignore: &[Ignore]) -> Self {
        let text = request.text();
        let mut whole = json!({"target": privacy::scrub(&request.target), "headers": request.headers});
        whole["body"] = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
        Self(whole).without(ignore)
    }

    pub fn without(mut self, ignore: &[Ignore]) -> Self {
        blank(&mut self.0, ignore);
        self
    }

    pub fn digest(mut self) -> Digest {
        sort_keys(&mut self.0, "");
        Digest::of(&self.0)
    }
}

fn blank(value: &mut Value, ignore: &[Ignore]) {
    match value {
        Value::String(text) => {
            for Ignore(pattern) in ignore {
                if pattern.is_match(text) {
                    *text = pattern.replace_all(text, NoExpand(IGNORED)).into();
                }
            }
        }
        Value::Number(number) if !ignore.is_empty() => {
            let text = number.to_string();
            let covers = |Ignore(pattern): &Ignore| pattern.find(&text).is_some_and(|found| found.len() == text.len());
            if ignore.iter().any(covers) {
                *value = IGNORED.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, ignore)),
        Value::Object(fields) => fields.values_mut().for_each(|field| blank(field, ignore)),
        _ => {}
    }
}

/// A model fills in a schema's properties in the order given, so that order is part of the prompt.
pub fn order_matters_under(key: &str) -> bool {
    key == "properties"
}

fn sort_keys(value: &mut Value, key: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| sort_keys(item, "")),
        Value::Object(fields) => {
            if !order_matters_under(key) {
                fields.sort_keys();
            }
            for (key, field) in fields {
                sort_keys(field, key);
            }
        }
        _ => {}
    }
}
