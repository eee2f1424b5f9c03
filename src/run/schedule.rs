//! Which sample to take next. It does no input or output, so a simulation can drive it as the driver does.

use std::collections::{HashSet, VecDeque};

use super::state::State;
use super::stop::Stop;
use crate::results::compare::{Analysis, Candidate, OpenQuestions};
use crate::results::{Results, Row, STEADY_BASELINE_REPEAT};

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
    /// What can be handed out now.
    ready: VecDeque<Job>,
    /// With `--fail-fast`, the other cases wait for the required ones.
    after_required: VecDeque<Job>,
    /// What a baseline takes only if some case varies.
    if_flaky: VecDeque<Job>,
    /// By case.
    begun: Vec<Begun>,
    /// When samples were last chosen. They are chosen again once enough has changed.
    last_choice: Choice,
    open: OpenQuestions,
}

#[derive(Clone, Copy, Default)]
struct Begun {
    samples: usize,
    highest_number: u32,
}

#[derive(Clone, Copy, Default)]
struct Choice {
    /// The samples that had ended.
    ended: usize,
    /// Those that were under way.
    under_way: usize,
    /// Those that were then made ready.
    chosen: usize,
}

impl<'a> Schedule<'a> {
    /// Required cases come first, and every case is sampled once before any is repeated.
    pub fn new(cases: Vec<&'a str>, state: &State, policy: Policy<'a>) -> Self {
        let mut schedule = Self {
            begun: vec![Begun::default(); cases.len()],
            cases,
            policy,
            ready: VecDeque::new(),
            after_required: VecDeque::new(),
            if_flaky: VecDeque::new(),
            last_choice: Choice::default(),
            open: OpenQuestions::default(),
        };
        for row in state.rows().iter().chain(state.extra_rows()) {
            if let Ok(case) = schedule.cases.binary_search(&row.id.as_str()) {
                schedule.begun[case].add(row.sample);
            }
        }
        let mut jobs = regular_jobs(&schedule.cases, state);
        jobs.sort_by_key(|job| job.sample);
        for job in jobs {
            if state.plan.may_end_early() && job.sample > STEADY_BASELINE_REPEAT {
                schedule.if_flaky.push_back(job);
            } else if state.plan.gate.requires(schedule.cases[job.case]) {
                schedule.ready.push_back(job);
            } else {
                schedule.after_required.push_back(job);
            }
        }
        if !policy.fail_fast {
            schedule.ready.append(&mut schedule.after_required);
        }
        schedule.last_choice.chosen = state.plan.expected_case_samples;
        schedule
    }

    /// What a free worker should do.
    pub fn next(&mut self, state: &State) -> Next {
        if let Some(reason) = self.stop(state) {
            return Next::Stop(reason);
        }
        let Some(job) = self.ready.pop_front() else {
            return Next::Wait;
        };
        self.begun[job.case].add(job.sample);
        Next::Take(job)
    }

    /// Why to stop now, whether or not a worker is free. The samples under way are then given up.
    pub fn stop(&mut self, state: &State) -> Option<Stop> {
        let tally = state.tally();
        if self.policy.fail_fast && tally.is_lost() && tally.missing() > 0 {
            return Some(Stop::GateLost);
        }
        if self.ready.is_empty() {
            self.release_regular_jobs(state);
        }
        if let Some(baseline) = self.policy.baseline
            && self.may_settle(state)
            && self.is_time_to_choose(state)
        {
            self.choose(baseline, state);
        }
        (self.ready.is_empty() && state.under_way == 0).then_some(Stop::Done)
    }

    /// What the samples that are being handed out are to settle.
    pub fn open_questions(&self) -> OpenQuestions {
        self.open
    }

    fn release_regular_jobs(&mut self, state: &State) {
        if !self.after_required.is_empty() {
            if state.under_way == 0 {
                self.ready.append(&mut self.after_required);
            }
        } else if !state.plan.may_end_early() {
            self.if_flaky.clear();
        } else if state.has_varied() || state.under_way == 0 {
            self.ready.append(&mut self.if_flaky);
        }
    }

    fn may_settle(&self, state: &State) -> bool {
        let regular_jobs_are_left = self.ready.front().is_some_and(|job| job.purpose == Purpose::Regular)
            || !self.after_required.is_empty()
            || !self.if_flaky.is_empty();
        if regular_jobs_are_left || state.plan.selection.shard.is_some() {
            return false;
        }
        let tally = state.tally();
        if state.plan.takes_rounds() {
            !(self.policy.fail_fast && tally.is_lost())
        } else {
            tally.missing() == 0 && (self.policy.always_settle || !tally.is_lost())
        }
    }

    /// Choosing reads every row, so it is done only a few times a round.
    fn is_time_to_choose(&self, state: &State) -> bool {
        let last = self.last_choice;
        if self.ready.is_empty() {
            // Workers need not stand idle until the slowest sample of a round ends.
            return state.under_way <= (last.under_way + last.chosen) / 2;
        }
        // What was chosen ahead of those slow samples may be needless once they are in.
        last.under_way > 0 && state.samples_ended() - last.ended >= 2 * last.under_way
    }

    fn choose(&mut self, baseline: &Results, state: &State) {
        let begun = |id: &str| self.cases.binary_search(&id).map_or(0, |case| self.begun[case].samples);
        let candidate = Candidate {
            plan: &state.plan,
            rows: state.rows(),
            extra_rows: state.extra_rows(),
            begun: &begun,
            under_way: state.under_way,
        };
        let analysis = Analysis::of(baseline, &candidate, 1.0);
        self.open = analysis.open_questions();

        let was_idle = self.ready.is_empty();
        self.ready.clear();
        for request in analysis.requests() {
            let Ok(case) = self.cases.binary_search(&request.case) else {
                continue;
            };
            let first = self.begun[case].highest_number + 1;
            self.ready.extend((first..).take(request.samples).map(|sample| Job {
                case,
                sample,
                purpose: Purpose::Settling,
            }));
        }
        let is_second_look = !was_idle && !self.ready.is_empty();
        self.last_choice = Choice {
            ended: state.samples_ended(),
            under_way: if is_second_look { 0 } else { state.under_way },
            chosen: self.ready.len(),
        };
    }
}

impl Begun {
    fn add(&mut self, number: u32) {
        self.samples += 1;
        self.highest_number = self.highest_number.max(number);
    }
}

/// The regular samples that are this run's to take, case by case.
pub(super) fn regular_jobs(cases: &[&str], state: &State) -> Vec<Job> {
    let plan = &state.plan;
    let done: HashSet<(&str, u32)> = state.rows().iter().map(Row::key).collect();
    let mut jobs = Vec::new();
    let mut position = 0;
    for (case, id) in cases.iter().enumerate() {
        for sample in 1..=plan.repeat_of(id) {
            let is_ours = plan.selection.shard.is_none_or(|shard| shard.holds(position));
            if is_ours && !done.contains(&(*id, sample)) {
                jobs.push(Job {
                    case,
                    sample,
                    purpose: Purpose::Regular,
                });
            }
            position += 1;
        }
    }
    jobs
}
