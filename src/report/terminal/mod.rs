//! A run's report: failures first, then the figures, and last the verdict.

mod failures;
mod figures;
mod replay;

use console::style;

pub use failures::problems;
pub use figures::{figures, repeats};
pub use replay::{misses, replayed};

pub use super::failure::fault_detail;
use super::problems;
use super::text::printable;
use crate::results::{Results, Verdict};

/// The last line of every run.
pub fn verdict(run: &Results) -> String {
    let word = style(problems::verdict_word(run)).bold();
    let word = match run.verdict {
        Verdict::Pass => word.green(),
        Verdict::Fail => word.red(),
        Verdict::Incomplete => word.yellow(),
        Verdict::Shard => word.cyan(),
    };
    format!("{word} {}: {}", run.run_id.short(), printable(&problems::why(run)))
}
