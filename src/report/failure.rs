//! A failed check or an error as lines of text, for the terminal and all that quotes it.

use console::style;

use super::text::{line, printable, quote, quote_diff};
use crate::privacy::Content;
use crate::results::{Failure, Row};
use crate::score::{Miss, world};
use crate::store::Record;

/// A failure from the results, with what the journal adds to it.
pub struct Explained<'a> {
    pub failure: &'a Failure,
    pub miss: Option<&'a Miss>,
}

/// A sample's failed checks. `record` is `None` when the run's journal is not at hand.
pub fn all_of<'a>(row: &'a Row, record: Option<&'a Record>) -> impl Iterator<Item = Explained<'a>> {
    paired(&row.failures, record.map_or(&[], |record| &record.misses))
}

/// A sample's warnings.
pub fn warnings_of<'a>(row: &'a Row, record: Option<&'a Record>) -> impl Iterator<Item = Explained<'a>> {
    let misses = record.and_then(|record| record.misses.get(row.failures.len()..));
    paired(&row.warnings, misses.unwrap_or_default())
}

pub fn paired<'a>(failures: &'a [Failure], misses: &'a [Miss]) -> impl Iterator<Item = Explained<'a>> {
    let mut misses = misses.iter();
    failures.iter().map(move |failure| Explained {
        failure,
        miss: misses.next(),
    })
}

impl Explained<'_> {
    pub fn render(&self, out: &mut String, content: Content) {
        let failure = self.failure;
        let mut place = format!("{}:{}, {}", failure.file, failure.line, failure.check);
        if let Some(turn) = failure.turn {
            place += &format!(", turn {turn}");
        }
        let place = style(format!("({})", printable(&place))).dim();
        let what = format!("{}: {}", failure.score, failure.message);
        line!(out, "  {} {place}", printable(&what));
        if let Some(miss) = self.miss {
            quote_if_allowed(out, "expected", &miss.expected, content);
            if failure.score != world::SCORE {
                quote_if_allowed(out, "actual", &miss.actual, content);
            } else if let Some(diff) = content.filter(&miss.actual) {
                quote_diff(out, "actual", &diff);
            }
            quote_if_allowed(out, "note", &miss.note, content);
        }
    }
}

/// What the other side said with an error.
pub fn fault_detail(out: &mut String, detail: &str, content: Content) {
    quote_if_allowed(out, "detail", detail, content);
}

fn quote_if_allowed(out: &mut String, label: &str, text: &str, content: Content) {
    if let Some(text) = content.filter(text)
        && !text.is_empty()
    {
        quote(out, label, &text);
    }
}
