//! What the samples so far show, and which to take next. The scheduler and the verdict both read this.

use std::collections::BTreeMap;

use super::level;
use super::pair::{Candidate, Pairing};
use super::rounds::Rounds;
use super::spread::Spread;
use super::suspect::{Finding, Inquiry, Request, Suspect};
use crate::results::{Results, Status};

pub struct Analysis<'a> {
    pub(super) pairing: Pairing<'a>,
    pub(super) suspects: Vec<Suspect<'a>>,
    pub(super) spread: Spread,
    pub(super) standing: Standing,
    /// The cases of the next round of `repeat: auto`.
    next_round: Vec<&'a str>,
    /// The samples that `max_samples` still allows.
    pub(super) room: usize,
    pub(super) share: f64,
}

/// Where the test for harm over many cases stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Worse,
    /// Another round is needed.
    Open,
    /// The rounds ended undecided, and with more errors than the gate allows.
    Errors,
    /// The rest say why no harm was found, and no more is looked for.
    FixedRepeat,
    NothingVaried,
    RuledOut,
    NothingLeftToLearn,
    OutOfSamples,
}

impl<'a> Analysis<'a> {
    /// `share` is the part of the usual false alarms that it may raise: 1, unless there are several candidates.
    pub fn of(baseline: &'a Results, candidate: &Candidate<'a>, share: f64) -> Self {
        let pairing = Pairing::of(baseline, candidate);
        let cap = candidate.plan.sample_cap().unwrap_or(usize::MAX);
        let room = cap.saturating_sub(candidate.samples_begun());
        let suspects = Inquiry::new(&pairing.pairs, share, room).suspects();

        if candidate.plan.takes_rounds() {
            let rounds = Rounds::of(&pairing);
            return Self {
                standing: Standing::after(&rounds, &pairing, &suspects, room, share).unless_spoilt(candidate),
                spread: rounds.spread,
                next_round: rounds.next,
                pairing,
                suspects,
                room,
                share,
            };
        }
        let mut counts = Vec::new();
        for pair in pairing.compared() {
            if pair.used_tapes() {
                counts.extend(pair.twin_counts());
            } else {
                counts.push(pair.regular_counts());
            }
        }
        let spread = Spread::even(counts, pairing.passes_at_stake());
        Self {
            standing: if spread.is_worse(share * level::SPREAD) {
                Standing::Worse
            } else {
                Standing::FixedRepeat
            },
            spread,
            next_round: Vec::new(),
            pairing,
            suspects,
            room,
            share,
        }
    }

    /// The samples to take next. There are none once the comparison is settled, or while it waits for some under way.
    pub fn requests(&self) -> Vec<Request<'a>> {
        let is_proven = |suspect: &Suspect| matches!(suspect.finding, Finding::Broken | Finding::BrokenInReplay);
        if self.standing == Standing::Worse || self.suspects.iter().any(is_proven) {
            return Vec::new();
        }
        let mut wanted: BTreeMap<&str, usize> = BTreeMap::new();
        for request in self.suspects.iter().flat_map(|suspect| &suspect.requests) {
            let samples = wanted.entry(request.case).or_default();
            *samples = request.samples.max(*samples);
        }
        // A round must not use up the samples that a broken case needs.
        let unsettled = self.suspects.iter().filter(|suspect| suspect.is_unsettled());
        let reserve = unsettled.map(|suspect| suspect.reserve).sum::<usize>();
        if self.standing == Standing::Open && self.next_round.len() + reserve <= self.room {
            for case in &self.next_round {
                wanted.entry(case).or_insert(1);
            }
        }

        let mut room = self.room;
        let mut requests = Vec::new();
        for (case, samples) in wanted {
            let samples = samples.min(room);
            if samples > 0 {
                requests.push(Request { case, samples });
                room -= samples;
            }
        }
        requests
    }

    pub fn open_questions(&self) -> OpenQuestions {
        let mut suspects: Vec<&Suspect> = self
            .suspects
            .iter()
            .filter(|suspect| suspect.reserve > 0 || suspect.is_unsettled())
            .collect();
        suspects.dedup_by_key(|suspect| suspect.id);
        OpenQuestions {
            suspects: suspects.len(),
            spread: self.standing == Standing::Open,
        }
    }
}

/// An agent that never varies needs no rounds, as long as each case that got worse is looked into by itself.
fn is_settled_case_by_case(pairing: &Pairing, suspects: &[Suspect]) -> bool {
    let is_suspect = |id: &str| suspects.binary_search_by_key(&id, |suspect| suspect.id).is_ok();
    !pairing.varied()
        && pairing
            .compared()
            .all(|pair| pair.counts.difference() >= 0.0 || is_suspect(pair.id))
}

/// What more samples are being taken for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OpenQuestions {
    /// The cases that may be broken.
    pub suspects: usize,
    /// Whether harm over many cases is neither found nor ruled out.
    pub spread: bool,
}

impl Standing {
    /// Rounds that ended undecided are no pass if errors used up their samples.
    fn unless_spoilt(self, candidate: &Candidate) -> Self {
        let is_undecided = matches!(self, Self::NothingLeftToLearn | Self::OutOfSamples);
        let errors = candidate
            .extra_rows
            .iter()
            .filter(|row| row.status == Status::Error)
            .count();
        let allowed = candidate.plan.gate.max_error_rate * candidate.samples_begun() as f64;
        if is_undecided && errors as f64 > allowed {
            Self::Errors
        } else {
            self
        }
    }

    fn after(rounds: &Rounds, pairing: &Pairing, suspects: &[Suspect], room: usize, share: f64) -> Self {
        let is_last = rounds.next.is_empty() || rounds.next.len() > room;
        let level = if is_last {
            level::SPREAD
        } else {
            level::after_round(rounds.complete)
        };
        if rounds.spread.is_worse(share * level) {
            Self::Worse
        } else if is_settled_case_by_case(pairing, suspects) {
            Self::NothingVaried
        } else if rounds.spread.is_clear() {
            Self::RuledOut
        } else if rounds.next.is_empty() {
            Self::NothingLeftToLearn
        } else if is_last {
            Self::OutOfSamples
        } else {
            Self::Open
        }
    }
}
