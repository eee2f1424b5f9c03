//! A case that used to do something and has all but stopped: broken, or only unlucky?
//!
//! Fisher's exact test decides, at a level that is divided by the number of cases. A baseline with one or two samples a
//! case can never reach that level. It can still convict a case of an agent that is seen never to vary.

use std::cell::{Cell, OnceCell};

use super::aspect::Aspect;
use super::level;
use super::pair::Pair;
use super::steady::{Steady, enough_failures};
use super::witness::{Testimony, Witnesses};
use crate::results::Status;
use crate::results::stats::{Counts, Passes};

/// A case is sampled again only if it used to pass this often.
const GOOD_RATE: f64 = 0.7;
/// The most samples to spend on proving that a case seldom passes.
const MOST_TO_PROVE_A_COLLAPSE: u32 = 40;
/// When nothing can be proved, a case still has this many chances to clear itself.
const CHANCES_TO_CLEAR: u32 = 30;
pub const ERRORS_BEFORE_GIVING_UP: usize = 3;

pub struct Suspect<'a> {
    pub id: &'a str,
    pub aspect: Aspect<'a>,
    pub counts: Counts,
    pub finding: Finding,
    /// What to sample now, to learn more. It can be of other cases.
    pub requests: Vec<Request<'a>>,
    /// The most samples of its own that it may yet need.
    pub reserve: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// No more samples are needed to show it.
    Broken,
    /// It got worse on the very replies that the baseline had from its model.
    BrokenInReplay,
    /// Broken as far as these samples go, since the agent never varied. One pass would still clear it.
    BrokenIfSteady,
    /// It has not passed yet, and more samples could tell.
    Open,
    /// It never passes, but the baseline's passes may have been luck.
    ThinBaseline,
    /// It has passed, though seldom.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request<'a> {
    pub case: &'a str,
    pub samples: usize,
}

/// What holds for all the suspects of a comparison.
pub struct Inquiry<'p, 'a> {
    pairs: &'p [Pair<'a>],
    /// The share of the usual false alarms that this comparison may raise.
    share: f64,
    /// The samples that may still be taken.
    room: usize,
    grades: Option<Steady<'p, 'a>>,
    answers: Option<Steady<'p, 'a>>,
    /// One suspect's requests to show that the agent is steady serve them all.
    has_asked_for_steadiness: Cell<bool>,
    witnesses: OnceCell<Witnesses<'p, 'a>>,
}

impl<'p, 'a> Inquiry<'p, 'a> {
    pub fn new(pairs: &'p [Pair<'a>], share: f64, room: usize) -> Self {
        Self {
            pairs,
            share,
            room,
            grades: Steady::of(pairs, Aspect::Passes),
            answers: Steady::of(pairs, Aspect::IsAnswered),
            has_asked_for_steadiness: Cell::new(false),
            witnesses: OnceCell::new(),
        }
    }

    pub fn suspects(&self) -> Vec<Suspect<'a>> {
        let level = self.share * level::SINGLE_CASES / self.pairs.len() as f64;
        let mut suspects = Vec::new();
        for pair in self.pairs {
            if pair.candidate.iter().all(|row| row.status == Status::Passed) {
                continue;
            }
            if let Some(suspect) = Suspect::from_replay(pair) {
                suspects.push(suspect);
                continue;
            }
            // A replayed sample that fails has failed in the baseline too, and says nothing new.
            let is_fresh = !pair.is_replayed();
            if is_fresh {
                suspects.extend(self.examine(pair, Aspect::Passes, level));
            }

            let mut others = vec![Aspect::IsAnswered];
            if pair.basis.is_edited {
                others.push(Aspect::PassesAsWritten);
            }
            if is_fresh && pair.count(|row| Aspect::Passes.holds_in(row, pair)).baseline.rate() < GOOD_RATE {
                others.extend(Aspect::parts_missed_in(pair));
            }
            // They share one level, among all that could have been looked at.
            let level = level / (2 + pair.candidate[0].parts()).max(others.len()) as f64;
            suspects.extend(
                others
                    .into_iter()
                    .filter_map(|aspect| self.examine(pair, aspect, level)),
            );
        }
        suspects
    }

    fn examine(&self, pair: &Pair<'a>, aspect: Aspect<'a>, level: f64) -> Option<Suspect<'a>> {
        let counts = pair.count(|row| aspect.holds_in(row, pair));
        let Counts { baseline, candidate } = counts;
        if candidate.samples == 0 || baseline.passed == 0 || candidate.rate() > baseline.rate() / 2.0 {
            return None;
        }
        let mut suspect = Suspect {
            id: pair.id,
            aspect,
            counts,
            finding: Finding::Broken,
            requests: Vec::new(),
            reserve: 0,
        };
        if counts.p_worse() > level {
            if baseline.rate() < GOOD_RATE || candidate.rate() > 0.25 {
                return None;
            } else if candidate.passed == 0 {
                self.pursue_break(&mut suspect, pair, level);
            } else {
                suspect.finding = Finding::Doubtful;
                suspect.sample_up_to(samples_to_prove(counts, level, MOST_TO_PROVE_A_COLLAPSE)?, pair);
            }
        }
        if aspect == Aspect::IsAnswered
            && suspect.finding == Finding::Broken
            && let Testimony::MayBeAnOutage(request) =
                self.witnesses.get_or_init(|| Witnesses::of(self.pairs)).about(pair)
        {
            suspect.finding = Finding::Open;
            suspect.requests = request.into_iter().collect();
        }
        let unclear = pair
            .extra_rows()
            .iter()
            .filter(|row| aspect.holds_in(row, pair).is_none());
        if unclear.count() >= ERRORS_BEFORE_GIVING_UP {
            suspect.requests.clear();
            suspect.reserve = 0;
        }
        Some(suspect)
    }

    /// For a case that has not passed once.
    fn pursue_break(&self, suspect: &mut Suspect<'a>, pair: &Pair<'a>, level: f64) {
        let Counts { baseline, candidate } = suspect.counts;
        let affordable = (self.pairs.len() / 4).clamp(100, 250) as u32;
        let proof = samples_to_prove(suspect.counts, level, affordable);
        suspect.finding = match proof {
            None if candidate.samples >= CHANCES_TO_CLEAR => Finding::ThinBaseline,
            _ => Finding::Open,
        };
        suspect.sample_up_to(proof.unwrap_or(CHANCES_TO_CLEAR), pair);

        let is_about_errors = suspect.aspect == Aspect::IsAnswered;
        let steady = if is_about_errors { &self.answers } else { &self.grades };
        let Some(steady) = steady else { return };
        let enough = enough_failures(baseline.samples, self.share * level::STEADY_AGENT);
        let lacking = steady.samples_lacking(enough);
        if lacking == 0 && is_about_errors {
            // An error can take as long as the time limit, so no more of them are asked for than are needed.
            suspect.finding = Finding::Broken;
        } else if lacking == 0 {
            suspect.finding = Finding::BrokenIfSteady;
            suspect.sample_up_to(proof.unwrap_or(u32::MAX).min(CHANCES_TO_CLEAR), pair);
        } else if candidate.samples as usize >= enough {
            let proof_costs_more = proof.is_none() || suspect.reserve > lacking.min(self.room);
            if is_about_errors || proof_costs_more {
                suspect.finding = Finding::Open;
                suspect.requests.clear();
                if !self.has_asked_for_steadiness.replace(true) {
                    suspect.requests = steady.requests(enough);
                }
            }
        }
    }
}

impl<'a> Suspect<'a> {
    /// Luck has no part in a replay, so one worse sample is proof.
    fn from_replay(pair: &Pair<'a>) -> Option<Self> {
        if !pair.used_tapes() {
            return None;
        }
        let mut aspects = [Aspect::Passes].into_iter().chain(Aspect::parts_missed_in(pair));
        Some(Self {
            id: pair.id,
            aspect: aspects.find(|aspect| pair.replays_worse(*aspect))?,
            counts: pair.counts,
            finding: Finding::BrokenInReplay,
            requests: Vec::new(),
            reserve: 0,
        })
    }

    fn sample_up_to(&mut self, samples: u32, pair: &Pair<'a>) {
        self.reserve = samples.saturating_sub(self.counts.candidate.samples) as usize;
        let request = Request::toward(pair.candidate.len() + self.reserve, pair);
        self.requests = request.into_iter().collect();
    }

    pub fn is_broken(&self) -> bool {
        matches!(
            self.finding,
            Finding::Broken | Finding::BrokenInReplay | Finding::BrokenIfSteady
        )
    }

    pub fn is_unsettled(&self) -> bool {
        matches!(self.finding, Finding::Open | Finding::ThinBaseline)
    }
}

impl<'a> Request<'a> {
    /// A step toward `total` samples. Most cases clear themselves at once, so the steps start small and then grow.
    pub fn toward(total: usize, pair: &Pair<'a>) -> Option<Self> {
        let taken = pair.candidate.len();
        if pair.under_way > 0 || taken >= total {
            return None;
        }
        Some(Self {
            case: pair.id,
            samples: (taken / 2).clamp(1, total - taken),
        })
    }
}

/// How many samples in all would reach `level`, if every further one failed. `None` if that is more than `most`.
fn samples_to_prove(counts: Counts, level: f64, most: u32) -> Option<u32> {
    let proves = |samples: &u32| {
        let candidate = Passes {
            samples: *samples,
            ..counts.candidate
        };
        Counts { candidate, ..counts }.p_worse() <= level
    };
    if !proves(&most) {
        return None;
    }
    (counts.candidate.samples..=most).find(proves)
}
