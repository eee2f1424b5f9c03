//! The agent's own spans: receiving them, reading their dialects, and what follows from their tree.
//!
//! A span goes from `formats` through `dialects` into the `inbox`. For each turn, `steps` picks out the model calls
//! and tool runs, `calls` and `order` make tool calls of them, and `evidence` gives those to the turn.

mod analysis;
mod calls;
mod dialects;
mod evidence;
mod formats;
mod inbox;
mod operations;
mod order;
mod raw;
mod receiver;
mod server;
mod steps;
mod transcript;
mod tree;

pub use analysis::{Handoff, TimeSplit};
pub use dialects::{Received, is_answer_tool, is_rejection};
pub use evidence::SpanEvidence;
pub use formats::from_json;
pub use receiver::Receiver;
pub use transcript::Transcript;
pub use tree::Tree;
