//! Value types that suites and scenarios share. Each refuses a bad value while the file is read.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A line of a user's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Text that is not blank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Text(String);

impl Text {
    pub fn fixed(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.chars().all(|c| c.is_whitespace() || is_invisible(c)) {
            return Err("the text is empty");
        }
        Ok(Self(text))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A list with at least one entry, since an empty one would check nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<T>")]
#[schemars(inline)]
pub struct List<T>(Vec<T>);

impl<T> TryFrom<Vec<T>> for List<T> {
    type Error = &'static str;

    fn try_from(items: Vec<T>) -> Result<Self, Self::Error> {
        if items.is_empty() {
            return Err("the list is empty");
        }
        Ok(Self(items))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// A share from 0 to 1, written `0.8`, `80%` or `8 of 10`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(f64);

impl Rate {
    pub const ALL: Self = Self(1.0);

    pub fn new(rate: f64) -> Option<Self> {
        (0.0..=1.0).contains(&rate).then_some(Self(rate))
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| part.trim().parse::<f64>().ok();
        let rate = if let Some((part, whole)) = text.split_once(" of ") {
            number(part).zip(number(whole)).map(|(part, whole)| part / whole)
        } else if let Some(percent) = text.strip_suffix('%') {
            from_percent(percent)
        } else {
            number(text)
        };
        rate.and_then(Self::new)
            .ok_or_else(|| format!("`{text}` is not a share from 0 to 1; write 0.8, 80% or 8 of 10"))
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl JsonSchema for Rate {
    fn schema_name() -> Cow<'static, str> {
        "Rate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string"], "minimum": 0, "maximum": 1, "examples": [0.8, "80%", "8 of 10"]})
    }
}

/// Dividing by 100 would make 99.9% a little more than 999 of 1000.
pub fn from_percent(digits: &str) -> Option<f64> {
    format!("{}e-2", digits.trim()).parse().ok()
}

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, !try_from)]
pub struct Count<const MAX: u32>(#[schemars(range(min = 1, max = MAX))] u32);

impl<const MAX: u32> Count<MAX> {
    pub fn get(self) -> u32 {
        self.0
    }
}

impl<const MAX: u32> FromStr for Count<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(count) if (1..=MAX).contains(&count) => Ok(Self(count)),
            _ => Err(format!("`{text}` is not a whole number from 1 to {MAX}")),
        }
    }
}

impl<const MAX: u32> TryFrom<String> for Count<MAX> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A length of time with its unit, such as `500ms`, `30s` or `2m`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        match humantime::parse_duration(&text) {
            Ok(duration) if !duration.is_zero() && duration <= DAY => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` must be above zero and at most 24h")),
            Err(_) => Err(format!(
                "`{text}` is not a length of time; give a unit, as in 500ms, 30s or 2m"
            )),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A program and its arguments: a list, or one line split at spaces. No shell runs it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(with = "Vec<String>")]
pub struct Argv {
    pub program: String,
    pub args: Vec<String>,
}

impl<'de> Deserialize<'de> for Argv {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Words;

        impl<'de> Visitor<'de> for Words {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a command line, or a list of a program and its arguments")
            }

            fn visit_str<E: de::Error>(self, line: &str) -> Result<Vec<String>, E> {
                shlex::split(line).ok_or_else(|| E::custom("the command has an unclosed quote"))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Vec<String>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(words))
            }
        }

        let mut words = deserializer.deserialize_str(Words)?.into_iter();
        let program = words.next().ok_or_else(|| de::Error::custom("the command is empty"))?;
        Ok(Self {
            program,
            args: words.collect(),
        })
    }
}

/// A map that may also be written as the value of its main key: `get_order` for `{name: get_order}`.
#[derive(Clone, Debug, Serialize)]
pub struct Short<T>(pub T);

pub trait MainKey {
    const MAIN_KEY: &'static str;
}

impl<'de, T: Deserialize<'de> + MainKey> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + MainKey> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "text, or a map with `{}`", T::MAIN_KEY)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                T::deserialize(MapDeserializer::new([(T::MAIN_KEY, text)].into_iter()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
                let entry = (T::MAIN_KEY, SeqAccessDeserializer::new(items));
                T::deserialize(MapDeserializer::new([entry].into_iter()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_str(Either(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema + MainKey> JsonSchema for Short<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let whole = T::json_schema(generator);
        let main = whole.pointer(&format!("/properties/{}", T::MAIN_KEY));
        json_schema!({"anyOf": [main, generator.subschema_for::<T>()]})
    }
}

impl<T> Deref for Short<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Whether `text` is a plain name such as `get_order`, and so cannot be a piece of conversation.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.:".contains(&b))
}

/// Characters that take no room: the soft hyphen, zero-width spaces and joiners, direction marks, variation
/// selectors and tags.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{180E}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}'
        | '\u{2060}'..='\u{206F}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{E0000}'..='\u{E01EF}')
}

/// The candidate that a misspelt `word` was most likely meant to be, if any is near.
pub fn nearest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    most_like(word, candidates).filter(|candidate| likeness(word, candidate) > 0.8)
}

/// A hint that names the candidate nearest to a misspelt `word`, or lists them if none is near.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let mut candidates: Vec<&str> = candidates.into_iter().collect();
    candidates.dedup();
    let meant = if candidates.len() > MOST_LISTED {
        most_like(word, &candidates)
    } else {
        nearest(word, &candidates)
    };
    match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if candidates.is_empty() => "there are none".into(),
        None => format!("choose from `{}`", candidates.join("`, `")),
    }
}

fn most_like<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    candidates
        .iter()
        .copied()
        .max_by(|a, b| likeness(word, a).total_cmp(&likeness(word, b)))
}

fn likeness(word: &str, candidate: &str) -> f64 {
    // The measures take quadratic time, and a whole message can land where a name belongs.
    let lowercase = |text: &str| text.chars().take(200).collect::<String>().to_lowercase();
    let word = lowercase(word);
    let candidate = lowercase(candidate);
    // The first measure suits a cut-off word, and the second a slip in a short one.
    strsim::jaro_winkler(&word, &candidate).max(strsim::normalized_damerau_levenshtein(&word, &candidate) + 0.2)
}
