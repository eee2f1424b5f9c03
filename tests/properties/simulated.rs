//! Simulated agents, sampled by the product's own scheduler and judged by its own verdict.

use agentops_eval::digest::Digest;
use agentops_eval::results::compare::Outcome;
use agentops_eval::results::{Execution, Plan, Replay, Results, Row, Status};
use agentops_eval::run::{Job, Next, Policy, Purpose, Schedule, State};
use agentops_eval::suite::Repeat;
use fastrand::Rng;

const WORKERS: usize = 4;

/// 70% of the cases always pass, 10% never do, and 20% are flaky.
pub fn mostly_steady(cases: usize, random: &mut Rng) -> Vec<f64> {
    let chance = |case: usize| match case * 10 / cases {
        0..7 => 1.0,
        7 => 0.0,
        _ => 0.2 + 0.75 * random.f64(),
    };
    (0..cases).map(chance).collect()
}

/// Four cases in five always pass, and the rest never do.
pub fn deterministic(cases: usize) -> Vec<f64> {
    (0..cases).map(|case| f64::from(case % 5 != 4)).collect()
}

pub fn scaled(chances: &[f64], factor: f64) -> Vec<f64> {
    chances.iter().map(|chance| chance * factor).collect()
}

/// One case with a chance of 0.9 or more never passes again. `None` if there is no such case.
pub fn with_a_broken_case(chances: &[f64], random: &mut Rng) -> Option<Vec<f64>> {
    let good: Vec<usize> = (0..chances.len()).filter(|case| chances[*case] >= 0.9).collect();
    let mut chances = chances.to_vec();
    chances[random.choice(good)?] = 0.0;
    Some(chances)
}

pub struct Run {
    pub results: Results,
    /// The share of the workers' time in which they had a sample.
    pub busy: f64,
}

impl Run {
    pub fn outcome(&self) -> Outcome {
        self.results.comparison.as_ref().unwrap().verdict
    }

    pub fn regressed(&self) -> bool {
        self.outcome() == Outcome::Regressed
    }

    pub fn samples(&self) -> usize {
        self.results.cases.len() + self.results.extra_samples.len()
    }
}

/// Runs an agent that passes each case with the given chance.
pub fn run(chances: &[f64], repeat: Repeat, baseline: Option<&Results>, random: &mut Rng) -> Run {
    let mut luck = random.fork();
    let agent = |job: Job| row(job, luck.f64() < chances[job.case]);
    run_with(chances.len(), agent, repeat, baseline, random)
}

/// Which of a baseline's samples call a tool whose output has changed, and so miss their tape.
#[derive(Clone, Copy, Debug)]
pub enum Misses {
    Passing,
    Failing,
    /// Four in five of those that pass, and one in five of the others.
    MostlyPassing,
}

/// Runs a baseline, and replays it on an agent whose chances are the same. A sample that misses goes on live, from the
/// path that it has taken, and so passes as often as the samples on that path do.
pub fn replay(chances: &[f64], repeat: Repeat, misses: Misses, random: &mut Rng) -> Run {
    let (if_passing, if_failing) = match misses {
        Misses::Passing => (1.0, 0.0),
        Misses::Failing => (0.0, 1.0),
        Misses::MostlyPassing => (0.8, 0.2),
    };
    let mut luck = random.fork();
    let record = |job: Job| Row {
        tape: Some(Digest::default()),
        ..row(job, luck.f64() < chances[job.case])
    };
    let baseline = run_with(chances.len(), record, repeat, None, random).results;

    let agent = |job: Job| {
        let chance = chances[job.case];
        if job.purpose == Purpose::Settling {
            return row(job, luck.f64() < chance);
        }
        let twin = &baseline.cases[job.case * baseline.plan.repeat as usize + job.sample as usize - 1];
        let chance_to_miss = if twin.status == Status::Passed {
            if_passing
        } else {
            if_failing
        };
        if luck.f64() >= chance_to_miss {
            return Row {
                replay: Some(Replay::Whole),
                ..twin.clone()
            };
        }
        let chance_on_this_path = chance * if_passing / (chance * if_passing + (1.0 - chance) * if_failing);
        Row {
            replay: Some(Replay::Partly),
            ..row(job, luck.f64() < chance_on_this_path)
        }
    };
    run_with(chances.len(), agent, repeat, Some(&baseline), random)
}

/// Each sample takes between a half and one and a half units of time, so they end out of order.
pub fn run_with(
    cases: usize,
    mut agent: impl FnMut(Job) -> Row,
    repeat: Repeat,
    baseline: Option<&Results>,
    random: &mut Rng,
) -> Run {
    let ids: Vec<String> = (0..cases).map(id).collect();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    let mut plan = Plan::default();
    plan.gate.min_pass_rate = 0.0;
    plan.set_samples(&ids, repeat, None, baseline).unwrap();
    let mut state = State::new(Execution::new(None), plan);
    let policy = Policy {
        baseline,
        ..Policy::default()
    };
    let mut schedule = Schedule::new(ids, &state, policy);

    let mut under_way: Vec<(f64, Job)> = Vec::new();
    let mut now = 0.0;
    let mut worked = 0.0;
    loop {
        while under_way.len() < WORKERS {
            match schedule.next(&state) {
                Next::Take(job) => {
                    let length = 0.5 + random.f64();
                    worked += length;
                    under_way.push((now + length, job));
                    state.under_way += 1;
                }
                Next::Wait => break,
                Next::Stop(stop) => {
                    return Run {
                        results: state.into_results(&stop, baseline),
                        busy: worked / (now * WORKERS as f64),
                    };
                }
            }
        }
        under_way.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (end, job) = under_way.pop().expect("the schedule waits for nothing");
        now = end;
        state.under_way -= 1;
        state.add(agent(job));
    }
}

fn id(case: usize) -> String {
    format!("{case:05}")
}

pub fn row(job: Job, passed: bool) -> Row {
    Row {
        replay: None,
        tape: None,
        saved: None,
        replay_miss: None,
        id: id(job.case),
        sample: job.sample,
        digest: Default::default(),
        definition: None,
        status: if passed { Status::Passed } else { Status::Failed },
        scores: Default::default(),
        failures: Vec::new(),
        warnings: Vec::new(),
        error: None,
        usage: Default::default(),
        started_at: Default::default(),
        duration_ms: 0,
        attempts: 1,
        conversation_id: None,
        turns: Vec::new(),
    }
}
