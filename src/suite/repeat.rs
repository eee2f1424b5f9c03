//! `repeat`: a number of samples for each case, or `auto`.

use std::borrow::Cow;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::case::MAX_SAMPLES;
use crate::setting::Count;

const MAX_REPEAT: u32 = 1000;

pub type MaxSamples = Count<{ MAX_SAMPLES as u32 }>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Repeat {
    Auto,
    Times(u32),
}

impl Repeat {
    pub const ONCE: Self = Self::Times(1);

    /// The fewest samples that a case gets.
    pub fn least(self) -> usize {
        match self {
            Self::Auto => 1,
            Self::Times(count) => count as usize,
        }
    }
}

impl FromStr for Repeat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        match text.parse::<Count<MAX_REPEAT>>() {
            Ok(count) => Ok(Self::Times(count.get())),
            Err(error) => Err(format!("{error}, or `auto`")),
        }
    }
}

impl TryFrom<String> for Repeat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl JsonSchema for Repeat {
    fn schema_name() -> Cow<'static, str> {
        "Repeat".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<Count<MAX_REPEAT>>(), {"const": "auto"}]})
    }
}
