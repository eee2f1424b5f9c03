//! What a run and each of its executions are called.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A run's name. It is safe as a file name, a shell word and a PromQL label value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RunId(String);

impl RunId {
    const SHORT_LENGTH: usize = 8;

    /// What to show of it: a name in full, and of an unnamed run's UUID the end, which is its random part.
    pub fn short(&self) -> &str {
        match Uuid::try_parse(&self.0) {
            Ok(id) if id.get_version_num() == 7 => &self.0[self.0.len() - Self::SHORT_LENGTH..],
            _ => &self.0,
        }
    }

    pub fn could_be_short_id(&self) -> bool {
        self.0.len() == Self::SHORT_LENGTH && self.0.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        let is_plain =
            id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || "._-+@".contains(c));
        if !is_plain || id.len() > 128 || id.ends_with(".json") {
            return Err(
                "a run id is up to 128 letters, digits and `._-+@`; it begins with a letter or digit, and does not end in .json",
            );
        }
        Ok(Self(id.into()))
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        id.parse()
    }
}

impl From<Uuid> for RunId {
    fn from(id: Uuid) -> Self {
        Self(id.to_string())
    }
}

impl Deref for RunId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One go at a run. Running the same name again is a new execution; resuming it is not.
#[derive(Clone, Debug)]
pub struct Execution {
    pub run_id: RunId,
    pub id: Uuid,
    pub started_at: Timestamp,
}

impl Execution {
    /// A run without a name is named after its execution.
    pub fn new(run_id: Option<RunId>) -> Self {
        let id = Uuid::now_v7();
        Self {
            run_id: run_id.unwrap_or_else(|| id.into()),
            id,
            started_at: Timestamp::now(),
        }
    }

    /// The name that the user gave the run, if any.
    pub fn given_name(&self) -> Option<&RunId> {
        if self.run_id == RunId::from(self.id) {
            None
        } else {
            Some(&self.run_id)
        }
    }
}
