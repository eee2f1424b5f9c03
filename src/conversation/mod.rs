//! What every protocol folds into and every score reads.

mod call;
mod fault;
mod known;
mod merge;
mod message;
mod span;
mod turn;
mod usage;
pub mod world;

use serde::{Deserialize, Serialize};

pub use call::{CallStatus, ToolCall};
pub use fault::{Fault, FaultKind};
pub use known::{AnswerEnd, Coverage, Known};
pub use merge::{Origin, Source};
pub use message::{Attachment, AttachmentContent, Message, PastCall, Role};
pub use span::{Span, SpanKind, TraceParent, unix_ns};
pub use turn::{Event, Input, Speech, Turn};
pub use usage::Usage;

/// One attempt at a case, as far as it got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The session id that the agent knows this conversation by, if it keeps sessions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub turns: Vec<Turn>,
    /// The turn that `fault` cut short, with whatever was seen of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_turn: Option<Box<Turn>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// `fault` came after the last turn, as that of a teardown does, and so took nothing from the turns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fault_came_after: bool,
}

impl Conversation {
    pub fn came_to_its_end(&self) -> bool {
        self.fault.is_none() || self.fault_came_after
    }

    /// Every turn that was begun, a broken one included.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(self.broken_turn.as_deref())
    }
}
