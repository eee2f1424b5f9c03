use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;

use crate::privacy;

/// A trace or span id. One that is absent is 0.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(try_from = "Option<String>")]
pub struct Id(u128);

impl Id {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(0, |id, byte| id << 8 | u128::from(*byte)))
    }

    pub fn of_trace(self) -> u128 {
        self.0
    }

    pub fn of_span(self) -> u64 {
        self.0 as u64
    }
}

/// Ids are written in hexadecimal. Tempo writes them in base64, which at these lengths ends in `=`.
impl TryFrom<Option<String>> for Id {
    type Error = String;

    fn try_from(text: Option<String>) -> Result<Self, String> {
        let text = text.unwrap_or_default();
        let id = if text.is_empty() {
            Some(Self(0))
        } else if text.ends_with('=') {
            BASE64_STANDARD.decode(&text).ok().map(|bytes| Self::from_bytes(&bytes))
        } else {
            u128::from_str_radix(&text, 16).ok().map(Self)
        };
        id.ok_or_else(|| format!("`{}` is not a trace or span id", privacy::excerpt(&text, 40)))
    }
}
