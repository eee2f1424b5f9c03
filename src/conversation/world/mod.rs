//! The state of the agent's world, as the journal keeps it: once in whole, and from then on as what changed.

mod diff;

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use diff::{Change, Edit, diff, pointer_to};

/// A look at the world after a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    /// The state before the first turn. Only a conversation's first observation has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Snapshot>,
    /// Since the world was last observed.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshot {
    Json(Value),
    /// JSON, deflated and then in Base64.
    Packed(String),
}

/// The world when it was last observed before a turn, and after that turn.
pub struct States {
    pub before: Value,
    pub after: Value,
}

impl Observation {
    /// Observations that follow each other, as one.
    pub fn joined<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut all = all.into_iter();
        let mut whole = all.next()?.clone();
        for later in all {
            whole.changes.extend_from_slice(&later.changes);
        }
        Some(whole)
    }

    /// `earlier` are all the conversation's observations before this one. `None` means that they are damaged.
    pub fn states(&self, earlier: &[&Self]) -> Option<States> {
        let first = earlier.first().copied().unwrap_or(self);
        let mut before = first.start.as_ref()?.value()?;
        for observation in earlier {
            observation.apply(&mut before)?;
        }
        let mut after = before.clone();
        self.apply(&mut after)?;
        Some(States { before, after })
    }

    fn apply(&self, state: &mut Value) -> Option<()> {
        self.changes.iter().try_for_each(|change| change.apply(state))
    }
}

impl Snapshot {
    pub fn packed(json: &[u8]) -> Option<Self> {
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::new(2));
        packer.write_all(json).ok()?;
        Some(Self::Packed(BASE64_STANDARD.encode(packer.finish().ok()?)))
    }

    fn value(&self) -> Option<Value> {
        match self {
            Self::Json(state) => Some(state.clone()),
            Self::Packed(text) => {
                let mut unpacker = DeflateDecoder::new(Vec::new());
                unpacker.write_all(&BASE64_STANDARD.decode(text).ok()?).ok()?;
                serde_json::from_slice(&unpacker.finish().ok()?).ok()
            }
        }
    }
}
