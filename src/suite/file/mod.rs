//! A user's file as a tree that remembers where each value stands, and its text as it was typed.

mod de;
mod excerpt;
mod node;
mod problem;
mod source;
mod yaml;

pub use node::{Data, Leaf, Node};
pub use problem::{Place, Problem, may_quote};
pub use source::{FileError, Source};
pub use yaml::parse;
