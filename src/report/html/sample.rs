//! One sample as the page shows it: masked, printable, and cut to a size that a page can hold.

use serde::Serialize;

use crate::conversation::{SpanKind, Turn};
use crate::privacy;
use crate::report::session::{self, timeline};
use crate::report::text::{duration, grouped, printable};
use crate::report::waterfall::{facts, name_of};
use crate::results::{Row, Status, percent};
use crate::store::Record;
use crate::trace::Tree;

const TEXT_BYTES: usize = 20_000;
const SAMPLE_BYTES: usize = 200_000;
/// What is kept of each text once the sample's share is spent, so that the last answer is never lost whole.
const SHORTEST_BYTES: usize = 300;
/// Of turns, and of a turn's steps and spans.
const MOST_ITEMS: usize = 400;

#[derive(Serialize)]
pub struct Sample<'a> {
    number: u32,
    status: Status,
    about: String,
    /// Name, value, and whether it failed.
    scores: Vec<(&'a str, String, bool)>,
    checks: Vec<Check<'a>>,
    /// The message, and what the other side said.
    error: Option<[String; 2]>,
    /// Whether the judge was satisfied, and why.
    judged: Vec<(bool, String)>,
    /// `None` when the conversation is not in the page.
    turns: Option<Vec<Exchange>>,
    cut: bool,
}

#[derive(Serialize)]
struct Check<'a> {
    score: &'a str,
    key: &'a str,
    turn: Option<u32>,
    place: String,
    message: String,
    /// Expected, actual and a note.
    miss: Option<[String; 3]>,
}

#[derive(Serialize)]
struct Exchange {
    about: String,
    steps: Vec<(&'static str, String)>,
    spans: Vec<Bar>,
    facts: Vec<(&'static str, String)>,
}

/// Name, kind, depth, start and length in thousandths of the turn, duration, and error. A list is half the size.
#[derive(Serialize)]
struct Bar(String, SpanKind, usize, u16, u16, String, Option<String>);

impl<'a> Sample<'a> {
    pub fn of(row: &'a Row, record: Option<&Record>) -> Self {
        let mut room = Room {
            bytes: SAMPLE_BYTES,
            cut: false,
        };
        let checks = row.failures.iter().enumerate().map(|(at, failure)| Check {
            score: &failure.score,
            key: &failure.check,
            turn: failure.turn,
            place: format!("{}:{}", printable(&failure.file), failure.line),
            message: printable(&failure.message).into(),
            miss: record
                .and_then(|record| record.misses.get(at))
                .map(|miss| [&miss.expected, &miss.actual, &miss.note].map(|text| room.text(text))),
        });
        let checks = checks.collect();
        let detail = record.and_then(Record::fault).map_or("", |fault| &fault.detail);
        let has_failed = |score: &str| row.failures.iter().any(|failure| failure.score == score);
        Self {
            number: row.sample,
            status: row.status,
            about: session::sample_costs(row),
            scores: row
                .scores
                .iter()
                .map(|(name, value)| (name, percent(*value), has_failed(name)))
                .collect(),
            checks,
            error: row
                .error
                .as_ref()
                .map(|error| [printable(&error.message).into(), room.text(detail)]),
            judged: record
                .iter()
                .flat_map(|record| &record.verdicts)
                .map(|verdict| (verdict.pass, room.text(&verdict.reason)))
                .collect(),
            turns: record.map(|record| room.list(record.conversation.all_turns(), exchange)),
            cut: room.cut,
        }
    }
}

fn exchange(room: &mut Room, turn: &Turn) -> Exchange {
    let tree = Tree::new(&turn.spans);
    let (start, end) = tree.extent();
    let thousandths = |ns: u64| (ns as f64 / (end - start).max(1) as f64 * 1000.0) as u16;
    let steps = room.list(timeline(turn), |room, step| (step.label, room.text(&step.text)));
    let spans = room.list(&tree.nodes, |room, node| {
        let span = node.span;
        let [offset, length] = [span.start_ns - start, span.end_ns.saturating_sub(span.start_ns)].map(thousandths);
        let error = span.error.as_deref().map(|error| room.text(error));
        Bar(
            room.masked(&name_of(span)),
            span.kind,
            node.depth,
            offset,
            length,
            duration(span.duration()),
            error,
        )
    });
    let facts = if spans.is_empty() { Vec::new() } else { facts(&tree) };
    Exchange {
        about: session::turn_costs(turn),
        steps,
        spans,
        facts: facts
            .into_iter()
            .map(|fact| (fact.label, room.masked(&fact.text)))
            .collect(),
    }
}

/// What is left of a sample's share of the page.
struct Room {
    bytes: usize,
    cut: bool,
}

impl Room {
    fn text(&mut self, text: &str) -> String {
        self.masked(&privacy::mask(text))
    }

    fn masked(&mut self, text: &str) -> String {
        let (kept, rest) = text.split_at(text.floor_char_boundary(self.bytes.clamp(SHORTEST_BYTES, TEXT_BYTES)));
        self.bytes = self.bytes.saturating_sub(kept.len());
        let kept = kept.lines().map(printable).collect::<Vec<_>>().join("\n");
        if rest.is_empty() {
            return kept;
        }
        self.cut = true;
        format!("{kept}… [{} more characters]", grouped(rest.chars().count() as u64))
    }

    fn list<T, U>(&mut self, items: impl IntoIterator<Item = T>, show: impl Fn(&mut Self, T) -> U) -> Vec<U> {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(MOST_ITEMS).map(|item| show(self, item)).collect();
        self.cut |= items.next().is_some();
        shown
    }
}
