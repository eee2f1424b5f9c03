//! Where the harness listens for something that the agent sends it.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub enum Port {
    Off,
    #[default]
    Free,
    Fixed(u16),
}

impl TryFrom<String> for Port {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.parse()) {
            ("true" | "yes" | "on", _) => Ok(Self::Free),
            ("false" | "no" | "off", _) => Ok(Self::Off),
            (_, Ok(port @ 1..)) => Ok(Self::Fixed(port)),
            _ => Err(format!("`{text}` is not true, false or a port")),
        }
    }
}
