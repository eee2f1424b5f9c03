//! What is wrong in a file, and where.

use std::fmt;
use std::ops::Range;

use serde::de::{self, Expected, Unexpected};
use serde_json::Value;

use crate::privacy::Content;
use crate::setting::{is_name, nearest, suggest};

/// Whether a message may repeat what a file says. Any word of it could be conversation, which stays out of a CI log.
pub fn may_quote() -> bool {
    Content::for_run_output().is_ok_and(|content| content != Content::Withheld)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub line: u32,
    start: u32,
    end: u32,
}

impl Place {
    pub fn new(line: u32, bytes: Range<usize>) -> Self {
        Self {
            line,
            start: bytes.start as u32,
            end: bytes.end as u32,
        }
    }

    pub fn whole_line(line: u32) -> Self {
        Self::new(line, 0..0)
    }

    /// Counted from the start of the file. Empty for a whole line.
    pub fn bytes(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// It never repeats a whole value of the wrong type, which could be a credential.
#[derive(Debug)]
pub struct Problem {
    pub place: Option<Place>,
    /// The innermost key that the problem is under.
    key: Option<String>,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    UnknownKey {
        key: String,
        known: Vec<&'static str>,
    },
    UnknownValue {
        value: String,
        known: &'static [&'static str],
    },
    Other(String),
}

impl Problem {
    pub fn new(message: impl ToString) -> Self {
        Self::from_cause(Cause::Other(message.to_string()))
    }

    pub fn unknown_key(key: &str, known: &[&'static str]) -> Self {
        Self::from_cause(Cause::UnknownKey {
            key: key.into(),
            known: known.to_vec(),
        })
    }

    fn from_cause(cause: Cause) -> Self {
        Self {
            place: None,
            key: None,
            cause,
        }
    }

    /// Sets the place, unless a more exact one is known.
    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    pub fn under(mut self, key: &str) -> Self {
        self.key.get_or_insert_with(|| key.into());
        self
    }

    /// For a map whose own keys are shared between two types.
    pub fn also_knowing(mut self, keys: &[&'static str]) -> Self {
        if self.key.is_none()
            && let Cause::UnknownKey { known, .. } = &mut self.cause
        {
            known.extend(keys);
        }
        self
    }

    /// Takes `text` out of the message, wherever it is quoted.
    pub fn withhold(&mut self, text: &str) {
        let Cause::Other(message) = &mut self.cause else { return };
        let as_json = Value::from(text).to_string();
        for quoted in [format!("`{text}`"), format!("`{}`", text.trim()), as_json] {
            *message = message.replace(&quoted, "`…`");
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |text: &str| {
            if may_quote() {
                format!("`{text}`")
            } else {
                "`…`".into()
            }
        };
        if let Some(key) = &self.key
            && !matches!(self.cause, Cause::UnknownKey { .. })
            && (may_quote() || is_name(key.trim_start_matches('$')))
        {
            write!(f, "`{key}`: ")?;
        }
        match &self.cause {
            // In `{user: Hello, I am Ada}`, YAML takes what follows the comma for a key.
            Cause::UnknownKey { key, known } if key.contains(' ') && nearest(key, known).is_none() => write!(
                f,
                "unknown key {}; inside {{ }}, text with a comma needs quotes around it",
                quoted(key)
            ),
            Cause::UnknownKey { key, known } => {
                write!(
                    f,
                    "unknown key {}; {}",
                    quoted(key),
                    suggest(key, known.iter().copied())
                )
            }
            Cause::UnknownValue { value, known } => {
                let hint = suggest(value, known.iter().copied());
                write!(f, "unknown value {}; {hint}", quoted(value))
            }
            Cause::Other(message) => f.write_str(message),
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
        Self::unknown_key(key, known)
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::from_cause(Cause::UnknownValue {
            value: value.into(),
            known,
        })
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing"))
    }
}
