//! Which sample to take next. It does no input or output, so a simulation can drive it as the driver does.

use std::collections::{HashSet, VecDeque};

use super::state::State;
use super::stop::Stop;
use crate::results::compare::{Comparison, Suspect, next_samples};
use crate::results::{Results, Row, Verdict};

/// One sample to take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    /// The case's place among the suite's cases.
    pub case: usize,
    /// From 1.
    pub sample: u32,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Planned from the start. It counts in every rate.
    Regular,
    /// Chosen for what other samples showed, to settle a comparison. It enters no rate.
    Settling,
}

#[derive(Debug)]
pub enum Next {
    Take(Job),
    /// Nothing can be chosen until a sample under way ends.
    Wait,
    Stop(Stop),
}

/// What the user asked of the order and the end of sampling.
#[derive(Clone, Copy, Default)]
pub struct Policy<'a> {
    pub baseline: Option<&'a Results>,
    pub fail_fast: bool,
    /// Settle the comparison even when the gate is missed, and so the verdict is known.
    pub always_settle: bool,
}

pub struct Schedule<'a> {
    /// The ids of the suite's cases, which are sorted.
    cases: Vec<&'a str>,
    policy: Policy<'a>,
    /// The rest of the present round.
    round: VecDeque<Job>,
    /// With `--fail-fast`, the other cases wait for the required ones.
    second_round: VecDeque<Job>,
    /// Known once the regular samples are in.
    suspects: Option<Vec<Suspect>>,
}

impl<'a> Schedule<'a> {
    /// Required cases come first, and every case is sampled once before any is repeated.
    pub fn new(cases: Vec<&'a str>, state: &State, policy: Policy<'a>) -> Self {
        let plan = &state.plan;
        let done: HashSet<(&str, u32)> = state.rows().iter().map(Row::key).collect();
        let mut required = VecDeque::new();
        let mut others = VecDeque::new();
        for sample in 1..=plan.repeat {
            for (case, id) in cases.iter().enumerate() {
                let position = case * plan.repeat as usize + sample as usize - 1;
                let is_ours = plan.selection.shard.is_none_or(|shard| shard.holds(position));
                if !is_ours || done.contains(&(*id, sample)) {
                    continue;
                }
                let round = if plan.gate.requires(id) {
                    &mut required
                } else {
                    &mut others
                };
                round.push_back(Job {
                    case,
                    sample,
                    purpose: Purpose::Regular,
                });
            }
        }
        if !policy.fail_fast {
            required.append(&mut others);
        }
        Self {
            cases,
            policy,
            round: required,
            second_round: others,
            suspects: None,
        }
    }

    /// What a free worker should do.
    pub fn next(&mut self, state: &State) -> Next {
        if let Some(reason) = self.stop(state) {
            return Next::Stop(reason);
        }
        self.round.pop_front().map_or(Next::Wait, Next::Take)
    }

    /// Why to stop now, whether or not a worker is free. The samples under way are then given up.
    pub fn stop(&mut self, state: &State) -> Option<Stop> {
        let tally = state.tally();
        if self.policy.fail_fast && tally.is_lost() && tally.missing() > 0 {
            return Some(Stop::GateLost);
        }
        if self.round.is_empty() && state.under_way == 0 {
            self.round = self.next_round(state);
            if self.round.is_empty() {
                return Some(Stop::Done);
            }
        }
        None
    }

    /// How many cases are being sampled again.
    pub fn suspects(&self) -> usize {
        self.suspects.as_ref().map_or(0, Vec::len)
    }

    fn next_round(&mut self, state: &State) -> VecDeque<Job> {
        if !self.second_round.is_empty() {
            return std::mem::take(&mut self.second_round);
        }
        let suspects = self.suspects.get_or_insert_with(|| suspects(state, self.policy));
        let mut extra = state.extra_rows().to_vec();
        extra.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        let mut round = VecDeque::new();
        for (id, sample) in next_samples(suspects, &extra, state.plan.repeat) {
            if let Ok(case) = self.cases.binary_search(&id) {
                round.push_back(Job {
                    case,
                    sample,
                    purpose: Purpose::Settling,
                });
            }
        }
        round
    }
}

/// The cases that more samples could clear or convict.
fn suspects(state: &State, policy: Policy) -> Vec<Suspect> {
    let Some(baseline) = policy.baseline else {
        return Vec::new();
    };
    let candidate = state.clone().into_results(&Stop::Done, None);
    if candidate.verdict == Verdict::Fail && !policy.always_settle {
        return Vec::new();
    }
    match Comparison::of(baseline, &candidate) {
        Ok(comparison) if comparison.hangs_on_suspects(&candidate) => comparison.suspects,
        _ => Vec::new(),
    }
}
