//! Checks: one file per score. All are pure, except `judge` and `script`.

pub mod answer;
pub mod budget;
pub mod confirmation;
mod expect;
mod groundedness;
pub mod judge;
mod porter;
mod routing;
pub mod safety;
mod schema;
pub mod script;
pub mod similarity;
mod trace;
pub mod trajectory;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use expect::Expect;

use crate::agent::Setup;
use crate::conversation::{Fault, Span, ToolCall, Turn};
use crate::digest::{self, Digest};
use crate::privacy::excerpt;
use crate::setting::{Location, is_name};

/// The names of the built-in scores, in the order that reports list them.
pub const SCORES: &[&str] = &[
    "trajectory",
    "safety",
    "confirmation",
    "answer",
    "schema",
    "groundedness",
    "similarity",
    "routing",
    "budget",
    "trace",
    judge::SCORE,
];

/// A check that needs nothing but the conversation.
pub trait Rule: Send + Sync {
    fn score(&self) -> &'static str;

    /// An `Err` means that the evidence cannot settle the check, which is never a pass.
    fn check(&self, seen: &TurnView) -> Result<Grade, Fault>;

    fn cannot_fail(&self) -> bool {
        false
    }

    fn expected_tool_calls(&self) -> usize {
        0
    }
}

pub enum Test {
    Rule(Box<dyn Rule>),
    Judge(judge::Rubric),
    Script(script::Script),
}

/// One expectation of a turn.
pub struct Check {
    /// The key that asked for it.
    pub key: &'static str,
    pub location: Location,
    pub test: Test,
    pub threshold: Option<Arc<Threshold>>,
    pub digest: Digest,
}

/// Checks that share a threshold pass or fail together, on their mean.
#[derive(Debug)]
pub struct Threshold {
    pub name: String,
    pub min: f64,
    pub location: Location,
}

impl Check {
    fn new<T: Serialize>(key: &'static str, location: Location, written: T, test: impl FnOnce(T) -> Test) -> Self {
        Self {
            key,
            location,
            threshold: None,
            digest: Digest::of(&(key, digest::sorted(&written))),
            test: test(written),
        }
    }

    pub fn rule(key: &'static str, location: Location, rule: impl Rule + Serialize + 'static) -> Self {
        Self::new(key, location, rule, |rule| Test::Rule(Box::new(rule)))
    }

    pub fn judged(key: &'static str, location: Location, rubric: judge::Rubric) -> Self {
        Self::new(key, location, rubric, Test::Judge)
    }

    pub fn held_to(self, threshold: Arc<Threshold>) -> Self {
        Self {
            digest: Digest::of(&(self.digest, &threshold.name, threshold.min)),
            threshold: Some(threshold),
            ..self
        }
    }

    pub fn score(&self) -> Cow<'static, str> {
        match &self.test {
            Test::Rule(rule) => rule.score().into(),
            Test::Judge(_) => judge::SCORE.into(),
            Test::Script(script) => script.name.to_string().into(),
        }
    }
}

/// A turn, and what came before it.
pub struct TurnView<'a> {
    pub turn: &'a Turn,
    pub earlier: &'a [Turn],
    pub setup: &'a Setup,
}

impl<'a> TurnView<'a> {
    pub fn calls(&self) -> Result<impl Iterator<Item = &'a ToolCall> + use<'a>, Fault> {
        match !self.turn.known.all_calls() {
            true if self.turn.spans_partial => Err(partial_spans()),
            true => Err(Fault::ungradable(
                "the agent's tool calls are not visible; have it report them, or set `traces: true` to read them from its spans",
            )),
            false => Ok(self.turn.calls()),
        }
    }

    pub fn spans(&self) -> Result<&'a [Span], Fault> {
        match self.turn.spans.as_slice() {
            [] => Err(Fault::ungradable(
                "no spans came from the agent; set `traces: true` with `agent.start`, or `traces: PORT` and the agent's \
                 OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:PORT/v1/traces",
            )),
            _ if self.turn.spans_partial => Err(partial_spans()),
            spans => Ok(spans),
        }
    }

    /// This turn and those before it.
    pub fn so_far(&self) -> impl Iterator<Item = &'a Turn> + use<'a> {
        self.earlier.iter().chain([self.turn])
    }
}

fn partial_spans() -> Fault {
    Fault::ungradable(
        "only some of the agent's spans came in time; raise `traces.wait`, or shorten its OTEL_BSP_SCHEDULE_DELAY",
    )
}

#[derive(Debug)]
pub struct Grade {
    pub value: f64,
    pub miss: Option<Miss>,
    /// The miss stands even on a turn that was cut short, since nothing later could have undone it.
    pub is_final: bool,
}

/// Why a check failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// Holds no conversation text and no argument value, so it may go into results.json.
    pub message: String,
    pub expected: String,
    pub actual: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Grade {
    pub const PASS: Self = Self {
        value: 1.0,
        miss: None,
        is_final: false,
    };

    pub fn fail(message: impl Into<String>, expected: &str, actual: &str) -> Self {
        let [expected, actual] = [expected, actual].map(|text| excerpt(text, Self::SHOWN_CHARS));
        Self {
            value: 0.0,
            miss: Some(Miss {
                message: message.into(),
                expected,
                actual,
                note: String::new(),
            }),
            is_final: false,
        }
    }

    const SHOWN_CHARS: usize = 2000;

    pub fn final_if(self, is_final: bool) -> Self {
        Self {
            is_final: is_final && self.miss.is_some(),
            ..self
        }
    }

    pub fn with_note(self, note: &str) -> Self {
        Self {
            miss: self.miss.map(|miss| Miss {
                note: excerpt(note, Self::SHOWN_CHARS),
                ..miss
            }),
            ..self
        }
    }
}

/// A tool's name for a [`Miss::message`]. A model can put anything in a name, so only a plain one is repeated.
fn tool_name(name: &str) -> Cow<'_, str> {
    if is_name(name) {
        crate::privacy::mask(name)
    } else {
        "a tool".into()
    }
}

/// Points at an entry of a user's list without quoting it.
fn entry<T>(what: &str, number: usize, list: &[T]) -> String {
    if list.len() == 1 {
        format!("the {what}")
    } else {
        format!("{what} {number} of {}", list.len())
    }
}

fn numbered<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, when_empty: &str) -> String {
    let lines: Vec<String> = items
        .into_iter()
        .zip(1..)
        .map(|(item, number)| format!("{number}. {item}"))
        .collect();
    if lines.is_empty() {
        when_empty.into()
    } else {
        lines.join("\n")
    }
}

fn compiled(pattern: &crate::matcher::Pattern) -> Result<Arc<regex::Regex>, Fault> {
    pattern
        .regex()
        .map_err(|_| Fault::ungradable("a pattern is too large to compile"))
}
