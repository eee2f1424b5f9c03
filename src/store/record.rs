//! One line of the journal: a sample's row, and all that stands behind it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Fault};
use crate::digest::Digest;
use crate::results::{Failure, Row};
use crate::score::script::ScriptRun;
use crate::score::{Miss, judge};
use crate::tape::Tape;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub row: Row,
    /// Covers what the agent was given.
    pub inputs: Digest,
    pub conversation: Arc<Conversation>,
    /// Expected beside actual, for each of the row's failures and then each of its warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub misses: Vec<Miss>,
    /// What each script printed, right after its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<ScriptRun>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<judge::Judgement>,
    /// The sample's exchanges with models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape: Option<Arc<Tape>>,
    /// Why a check could not be decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grading_fault: Option<Fault>,
    /// The judge has yet to answer, or the run stopped first. Grading it again needs no agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_grading: bool,
    /// A credential was removed, so the conversation is no longer quite the one that was graded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scrubbed: bool,
}

impl Record {
    pub fn fault(&self) -> Option<&Fault> {
        self.conversation.fault.as_ref().or(self.grading_fault.as_ref())
    }

    pub fn failures(&self) -> impl Iterator<Item = (&Failure, &Miss)> {
        self.row.failures.iter().zip(&self.misses)
    }
}
