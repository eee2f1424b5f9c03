//! Runs as people and CI systems read them.

pub mod candidates;
pub mod comparison;
mod failure;
pub mod findings;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod problems;
pub mod progress;
pub mod runs;
pub mod session;
pub mod terminal;
pub mod text;
pub mod waterfall;
