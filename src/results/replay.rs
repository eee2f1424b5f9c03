//! What was answered from a tape, and so was neither paid for nor timed.

use serde::{Deserialize, Serialize};

use super::{Row, by_case};
use crate::conversation::{Fault, FaultKind, Usage};
use crate::digest::Digest;
use crate::suite::Prices;
use crate::tape::Tape;

/// How many of the agent's requests a tape answered. The judge's and the simulated user's do not count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    Whole,
    /// Some, and then it missed.
    Partly,
}

impl Row {
    /// `fault` is the one that ended the conversation.
    pub fn mark_replay(&mut self, tape: &Tape, fault: Option<&Fault>) {
        self.replay_miss = tape.miss.as_ref().map(|miss| miss.message.as_str().into());
        let answered = tape.agent.iter().filter(|it| it.has_succeeded());
        for reply in answered.map(|it| Digest::of_bytes(&it.reply.body)) {
            self.tape = Some(Digest::unordered(self.tape.into_iter().chain([reply])));
        }
        let replayed: Vec<Usage> = tape.agent.iter().filter(|it| it.replayed).map(|it| it.usage).collect();
        if replayed.is_empty() {
            return;
        }
        let was_refused = fault.is_some_and(|fault| fault.kind == FaultKind::NotRecorded);
        if replayed.len() == tape.agent.len() && !was_refused {
            self.replay = Some(Replay::Whole);
            self.saved = Some(self.usage.into());
        } else {
            let of_models = replayed.into_iter().filter(|usage| usage.model_calls.is_some());
            self.replay = Some(Replay::Partly);
            self.saved = Some(of_models.fold(Usage::ZERO, |total, usage| total + usage).into());
        }
    }

    /// The part of the usage that was paid for in this run.
    pub fn spent(&self) -> Usage {
        self.saved
            .as_ref()
            .map_or(self.usage, |saved| self.usage.without(**saved))
    }

    /// `None` for a sample that did not wait for all of its model's replies.
    pub fn latency_ms(&self) -> Option<u64> {
        self.replay.is_none().then_some(self.duration_ms)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ReplaySummary {
    /// How many samples have each mark.
    pub whole: usize,
    pub partly: usize,
    /// The cases of which every sample is `whole`.
    pub cases: usize,
    /// Totals of what was reported.
    pub saved: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_cost: Option<f64>,
}

impl ReplaySummary {
    /// `None` if the agent's tapes were never asked.
    pub(super) fn of(rows: &[Row], prices: Option<Prices>) -> Option<Self> {
        if rows.iter().all(|row| row.replay.is_none() && row.replay_miss.is_none()) {
            return None;
        }
        let marked = |mark| rows.iter().filter(|row| row.replay == Some(mark)).count();
        let saved = Usage::total(rows.iter().filter_map(|row| row.saved.as_deref().copied()));
        Some(Self {
            whole: marked(Replay::Whole),
            partly: marked(Replay::Partly),
            cases: by_case(rows)
                .filter(|rows| rows.iter().all(|row| row.replay == Some(Replay::Whole)))
                .count(),
            saved,
            saved_cost: prices.and_then(|prices| prices.of(saved)),
        })
    }
}
