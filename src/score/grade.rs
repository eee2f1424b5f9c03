//! What a check gives, and the wording that failures share.

use std::borrow::Cow;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::conversation::Fault;
use crate::matcher::TooLarge;
use crate::privacy::{self, excerpt};
use crate::setting::is_name;

const SHOWN_CHARS: usize = 2000;

#[derive(Clone, Debug)]
pub struct Grade {
    pub value: f64,
    pub miss: Option<Miss>,
    /// Nothing that was hidden, or was still to come when the turn broke off, could have changed it.
    pub is_final: bool,
    /// It would not have failed but for the judge.
    pub is_opinion: bool,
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
        is_opinion: false,
    };

    pub fn fail(message: impl Into<String>, expected: &str, actual: &str) -> Self {
        Self {
            value: 0.0,
            miss: Some(Miss {
                message: message.into(),
                expected: excerpt(expected, SHOWN_CHARS),
                actual: excerpt(actual, SHOWN_CHARS),
                note: String::new(),
            }),
            ..Self::PASS
        }
    }

    pub fn into_final(self) -> Self {
        self.final_if(true)
    }

    pub fn final_if(self, is_final: bool) -> Self {
        Self { is_final, ..self }
    }

    pub fn opinion_if(self, is_opinion: bool) -> Self {
        Self { is_opinion, ..self }
    }

    pub fn with_value(self, value: f64) -> Self {
        Self { value, ..self }
    }

    pub fn with_note(mut self, note: &str) -> Self {
        if let Some(miss) = &mut self.miss {
            miss.note = excerpt(note, SHOWN_CHARS);
        }
        self
    }
}

/// A tool's name for a [`Miss::message`]. A model can put anything in a name, so only a plain one is repeated.
pub fn tool_name(name: &str) -> Cow<'_, str> {
    if is_name(name) {
        privacy::mask(name)
    } else {
        "a tool".into()
    }
}

/// Points at the entry `at` of a user's list without quoting it.
pub fn entry<T>(what: &str, at: usize, list: &[T]) -> String {
    if list.len() == 1 {
        format!("the {what}")
    } else {
        format!("{what} {} of {}", at + 1, list.len())
    }
}

pub fn numbered<T: Display>(items: impl IntoIterator<Item = T>, when_empty: &str) -> String {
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

pub fn too_large(_: TooLarge) -> Fault {
    Fault::ungradable("a pattern is too large to compile")
}
