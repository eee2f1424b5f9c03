//! Matching text and JSON values against what a user expects.

mod bounds;
mod compile;
mod expected;
mod json;
mod pattern;
mod read;
mod text;

pub use compile::TooLarge;
pub use expected::{Difference, Keys, Matcher};
pub use json::{as_text, for_each_text};
pub use pattern::Pattern;
pub use text::{fold, normalize, without_code_fence};
