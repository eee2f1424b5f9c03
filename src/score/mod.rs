//! Checks: one file per score. All are pure, except `judge` and `script`.

pub mod answer;
pub mod any_of;
pub mod budget;
mod call_pattern;
mod check;
pub mod confirmation;
mod evidence;
mod expect;
mod grade;
mod groundedness;
pub mod judge;
mod number;
mod pairing;
mod porter;
mod retrieval;
mod routing;
mod rule;
pub mod safety;
mod schema;
pub mod script;
pub mod similarity;
mod sources;
mod times;
mod tool_entry;
mod trace;
pub mod trajectory;
pub mod world;

pub use check::{Check, Test, Threshold};
pub use evidence::TurnView;
pub use expect::Expect;
pub use grade::{Grade, Miss};
pub use rule::{Rule, SCORES};
pub use sources::Sources;
