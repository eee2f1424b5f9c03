//! Simulated agents, through the product's own scheduler and verdict. docs/statistics.md shows the table that this makes.

use agentops_eval::results::compare::{Comparison, Outcome};
use agentops_eval::results::{Execution, Plan, Results, Row, Status};
use agentops_eval::run::{Next, Policy, Schedule, State};
use fastrand::Rng;

/// Each case's chance to pass: 70% always do, 10% never do, and 20% are flaky.
fn agent(cases: usize, random: &mut Rng) -> Vec<f64> {
    let chance = |at: usize| match at * 10 / cases {
        0..7 => 1.0,
        7 => 0.0,
        _ => 0.2 + 0.75 * random.f64(),
    };
    (0..cases).map(chance).collect()
}

fn sample(chances: &[f64], case: usize, sample: u32, random: &mut Rng) -> Row {
    Row {
        id: format!("{case:04}"),
        sample,
        digest: Default::default(),
        status: if random.f64() < chances[case] {
            Status::Passed
        } else {
            Status::Failed
        },
        scores: Default::default(),
        failures: Vec::new(),
        error: None,
        usage: Default::default(),
        started_at: Default::default(),
        duration_ms: 0,
        attempts: 1,
        conversation_id: None,
        turns: Vec::new(),
    }
}

fn run(chances: &[f64], repeat: u32, baseline: Option<&Results>, random: &mut Rng) -> Results {
    let mut plan = Plan {
        repeat,
        expected_case_samples: chances.len() * repeat as usize,
        ..Plan::default()
    };
    plan.gate.min_pass_rate = 0.0;
    let mut state = State::new(Execution::new(None), plan);
    let ids: Vec<String> = (0..chances.len()).map(|case| format!("{case:04}")).collect();
    let policy = Policy {
        baseline,
        ..Policy::default()
    };
    let mut schedule = Schedule::new(ids.iter().map(String::as_str).collect(), &state, policy);
    loop {
        match schedule.next(&state) {
            Next::Take(job) => state.add(sample(chances, job.case, job.sample, random)),
            Next::Wait => panic!("no sample is under way"),
            Next::Stop(stop) => return state.into_results(&stop, baseline),
        }
    }
}

/// Whether `compare` alone says `regressed`, whether `--baseline` goes red, and its extra calls as a share of the run's.
fn trial(baseline: &Results, chances: &[f64], random: &mut Rng) -> [f64; 3] {
    let mut candidate = run(chances, baseline.plan.repeat, Some(baseline), random);
    let settled = candidate.comparison.take().unwrap().verdict;
    assert_ne!(settled, Outcome::Inconclusive);
    let extra = std::mem::take(&mut candidate.extra_samples).len();
    let alone = if extra == 0 {
        settled
    } else {
        Comparison::of(baseline, &candidate).unwrap().verdict
    };
    [
        f64::from(alone == Outcome::Regressed),
        f64::from(settled == Outcome::Regressed),
        extra as f64 / candidate.cases.len() as f64,
    ]
}

fn table_row(cases: usize, repeat: u32) -> String {
    let trials = if cases <= 200 { 1000 } else { 400 };
    let mut random = Rng::with_seed(cases as u64 + u64::from(repeat));
    let mut totals = [0.0; 5];
    for _ in 0..trials {
        let chances = agent(cases, &mut random);
        let baseline = run(&chances, repeat, None, &mut random);
        let [alone, alarm, extra] = trial(&baseline, &chances, &mut random);
        let [_, broken, _] = trial(&baseline, &[&[0.0], &chances[1..]].concat(), &mut random);
        let [_, spread, _] = trial(
            &baseline,
            &chances.iter().map(|chance| chance * 0.88).collect::<Vec<_>>(),
            &mut random,
        );
        totals
            .iter_mut()
            .zip([alarm, extra, broken, spread, alone])
            .for_each(|(total, value)| *total += value);
    }
    let shares @ [alarm, extra, broken, spread, alone] = totals.map(|total| total / f64::from(trials));
    let row = format!(
        "| {cases} | {repeat} |{}",
        shares.map(|share| format!(" {:.1}% |", share * 100.0)).concat()
    );
    assert!(alarm <= 0.05 && alone <= 0.05 && broken >= 0.99, "{row}");
    assert!(repeat == 1 || extra <= 0.05 && (cases < 50 || spread >= 0.8), "{row}");
    row
}

#[test]
fn false_alarms_are_rare_and_real_harm_is_caught() {
    let rows = std::thread::scope(|threads| {
        let columns =
            [1, 3].map(|repeat| [16, 50, 200, 1000].map(|cases| threads.spawn(move || table_row(cases, repeat))));
        columns
            .into_iter()
            .flatten()
            .map(|row| row.join().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    });
    assert!(
        include_str!("../../docs/statistics.md").contains(&rows),
        "the table in docs/statistics.md should be:\n{rows}"
    );
}

#[test]
fn a_deterministic_agent_never_raises_an_alarm() {
    let mut random = Rng::with_seed(0);
    for (cases, repeat) in (1..40).flat_map(|cases| [(cases, 1), (cases, 3)]) {
        let chances: Vec<f64> = (0..cases).map(|_| f64::from(random.bool())).collect();
        assert_eq!(
            trial(&run(&chances, repeat, None, &mut random), &chances, &mut random),
            [0.0; 3]
        );
    }
}
