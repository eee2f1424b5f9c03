//! A sample's checks and conversation as the page shows them: masked, printable, and cut to a size that it can hold.

use serde::Serialize;

use crate::conversation::{SpanKind, Turn};
use crate::privacy;
use crate::report::failure::{self, Explained};
use crate::report::session::{self, Step};
use crate::report::text::{duration, grouped, printable};
use crate::report::{problems, waterfall};
use crate::results::{Row, percent};
use crate::store::Record;
use crate::trace::Tree;

const TEXT_BYTES: usize = 20_000;
const SAMPLE_BYTES: usize = 200_000;
/// What is kept of each text once the sample's share is spent, so that the last answer is never lost whole.
const SHORTEST_BYTES: usize = 300;
/// Of turns, and of a turn's steps and spans.
const MOST_ITEMS: usize = 400;

#[derive(Serialize)]
pub struct Details<'a> {
    scores: Vec<Score<'a>>,
    checks: Vec<Check<'a>>,
    warnings: Vec<Check<'a>>,
    error: Option<Error>,
    /// Why a replayed sample went on live.
    replay_miss: Option<Error>,
    judged: Vec<Judgement>,
    /// `None` when the conversation is not in the page.
    turns: Option<Vec<ShownTurn>>,
    cut: bool,
}

#[derive(Serialize)]
struct Score<'a> {
    name: &'a str,
    value: String,
    failed: bool,
}

#[derive(Serialize)]
struct Check<'a> {
    score: &'a str,
    key: &'a str,
    turn: Option<u32>,
    place: String,
    message: String,
    miss: Option<Miss>,
}

#[derive(Serialize)]
struct Miss {
    expected: String,
    actual: String,
    note: String,
}

#[derive(Serialize)]
struct Error {
    message: String,
    /// What the other side said.
    detail: String,
}

#[derive(Serialize)]
struct Judgement {
    pass: bool,
    reason: String,
}

#[derive(Serialize)]
struct ShownTurn {
    costs: String,
    steps: Vec<Line>,
    spans: Vec<Bar>,
    facts: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    label: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    text: String,
}

#[derive(Serialize)]
struct Bar {
    name: String,
    kind: SpanKind,
    depth: usize,
    /// This and `end` are shares of the turn.
    start: f64,
    end: f64,
    took: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> Details<'a> {
    pub fn of(row: &'a Row, record: Option<&'a Record>) -> Self {
        let mut room = Room {
            bytes: SAMPLE_BYTES,
            cut: false,
        };
        let checks = failure::all_of(row, record).map(|check| room.check(check)).collect();
        let error = row.error.as_ref().map(|error| Error {
            message: printable(&error.message).into(),
            detail: room.text(record.and_then(Record::fault).map_or("", |fault| &fault.detail)),
        });
        let warnings = failure::warnings_of(row, record)
            .map(|check| room.check(check))
            .collect();
        let replay_miss = record.and_then(session::replay_miss).map(|miss| Error {
            message: printable(&miss.message).into(),
            detail: room.text(&miss.detail),
        });
        let mut judged = Vec::new();
        for judgement in record.iter().flat_map(|record| &record.verdicts) {
            judged.push(Judgement {
                pass: judgement.pass,
                reason: room.text(&judgement.reason),
            });
        }
        let turns = record.map(|record| room.turns(record));
        Self {
            scores: scores(row),
            checks,
            warnings,
            error,
            replay_miss,
            judged,
            turns,
            cut: room.cut,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.turns.is_some() && !self.cut
    }
}

fn scores(row: &Row) -> Vec<Score<'_>> {
    let mut scores = Vec::new();
    for (name, value) in row.scores.iter() {
        scores.push(Score {
            name,
            value: percent(*value),
            failed: row.failures.iter().any(|failure| failure.score == name),
        });
    }
    scores
}

/// What is left of a sample's share of the page.
struct Room {
    bytes: usize,
    cut: bool,
}

impl Room {
    fn check<'a>(&mut self, Explained { failure, miss }: Explained<'a>) -> Check<'a> {
        Check {
            score: &failure.score,
            key: &failure.check,
            turn: failure.turn,
            place: problems::place(failure),
            message: printable(&failure.message).into(),
            miss: miss.map(|miss| Miss {
                expected: self.text(&miss.expected),
                actual: self.text(&miss.actual),
                note: self.text(&miss.note),
            }),
        }
    }

    fn turns(&mut self, record: &Record) -> Vec<ShownTurn> {
        let numbered = record.conversation.all_turns().zip(1..);
        self.list(numbered, |room, (turn, number)| {
            room.turn(turn, session::model_calls(record, number))
        })
    }

    fn turn(&mut self, turn: &Turn, model_calls: Vec<Step>) -> ShownTurn {
        let steps = self.list(session::timeline(turn).into_iter().chain(model_calls), Self::step);
        let tree = Tree::new(&turn.spans);
        let spans = self.bars(&tree);
        let mut facts = Vec::new();
        if !spans.is_empty() {
            for fact in waterfall::facts(&tree) {
                let text = self.masked(&fact.text);
                facts.push(Line {
                    label: fact.label,
                    author: None,
                    text,
                });
            }
        }
        ShownTurn {
            costs: session::turn_costs(turn),
            steps,
            spans,
            facts,
        }
    }

    fn step(&mut self, step: Step) -> Line {
        Line {
            label: step.label,
            author: step.author.map(|author| self.text(author)),
            text: self.text(&step.text),
        }
    }

    fn bars(&mut self, tree: &Tree) -> Vec<Bar> {
        let (start, end) = tree.extent();
        let rounded = |share: f64| (share * 1000.0).round() / 1000.0;
        self.list(&tree.nodes, |room, node| {
            let span = node.span;
            let position = waterfall::position(span, start..end);
            Bar {
                name: room.masked(&waterfall::name_of(span)),
                kind: span.kind,
                depth: node.depth,
                start: rounded(position.start),
                end: rounded(position.end),
                took: duration(span.duration()),
                error: span.error.as_deref().map(|error| room.text(error)),
            }
        })
    }

    fn text(&mut self, text: &str) -> String {
        self.masked(&privacy::mask(text))
    }

    fn masked(&mut self, text: &str) -> String {
        let allowed = self.bytes.clamp(SHORTEST_BYTES, TEXT_BYTES);
        let (kept, rest) = text.split_at(text.floor_char_boundary(allowed));
        self.bytes = self.bytes.saturating_sub(kept.len());
        let kept = kept.lines().map(printable).collect::<Vec<_>>().join("\n");
        if rest.is_empty() {
            return kept;
        }
        self.cut = true;
        format!("{kept}… [{} more characters]", grouped(rest.chars().count() as u64))
    }

    fn list<T, U>(&mut self, items: impl IntoIterator<Item = T>, show: impl Fn(&mut Self, T) -> U) -> Vec<U> {
        let mut shown = Vec::new();
        for item in items {
            if shown.len() == MOST_ITEMS {
                self.cut = true;
                break;
            }
            shown.push(show(self, item));
        }
        shown
    }
}
