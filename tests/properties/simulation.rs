//! A quick simulation on made-up agents. `cargo bench --bench verdicts` makes the full tables.

use agentops_eval::results::Verdict;
use agentops_eval::results::compare::{Comparison, Outcome};
use agentops_eval::suite::Repeat::{self, Auto, Times};
use fastrand::Rng;

use crate::simulated::{Misses, Run, deterministic, mostly_steady, replay, run, scaled, with_a_broken_case};

/// Chances of every size, and many near 0 and 1, as real agents have.
fn flaky(cases: usize, random: &mut Rng) -> Vec<f64> {
    let chance = |_| (random.f64() * std::f64::consts::FRAC_PI_2).sin().powi(2);
    (0..cases).map(chance).collect()
}

fn pair(before: &[f64], after: &[f64], repeats: [Repeat; 2], random: &mut Rng) -> Run {
    let baseline = run(before, repeats[0], None, random).results;
    run(after, repeats[1], Some(&baseline), random)
}

fn share(trials: u32, mut trial: impl FnMut(&mut Rng) -> bool) -> f64 {
    let mut random = Rng::with_seed(1);
    (0..trials).filter(|_| trial(&mut random)).count() as f64 / f64::from(trials)
}

#[test]
fn an_unchanged_agent_is_seldom_called_a_regression() {
    let agents: [fn(usize, &mut Rng) -> Vec<f64>; 3] = [flaky, mostly_steady, |cases, _| vec![0.1; cases]];
    for repeats in [[Times(1); 2], [Times(3); 2], [Times(1), Auto]] {
        for agent in agents {
            let alarms = share(200, |random| {
                let chances = agent(30, random);
                pair(&chances, &chances, repeats, random).regressed()
            });
            assert!(alarms <= 0.05, "{alarms} with {repeats:?}");
        }
    }
}

#[test]
fn auto_passes_an_unchanged_agent_on_few_samples_and_keeps_the_workers_busy() {
    let mut random = Rng::with_seed(1);
    let unchanged = |_| {
        let chances = flaky(50, &mut random);
        pair(&chances, &chances, [Auto; 2], &mut random)
    };
    let runs: Vec<Run> = (0..200).map(unchanged).collect();
    let mean = |figure: fn(&Run) -> f64| runs.iter().map(figure).sum::<f64>() / runs.len() as f64;
    assert!(mean(|run| (run.results.verdict != Verdict::Pass).into()) <= 0.05);
    assert!(mean(|run| run.samples() as f64 / 50.0) <= 2.5);
    assert!(mean(|run| run.busy) >= 0.9);
    assert!(runs.iter().all(|run| run.samples() <= 5 * 50));
}

#[test]
fn auto_catches_spread_harm_and_one_broken_case() {
    let caught = |harm: fn(&[f64], &mut Rng) -> Vec<f64>| {
        share(100, |random| {
            let chances = flaky(50, random);
            pair(&chances, &harm(&chances, random), [Auto; 2], random).regressed()
        })
    };
    assert!(caught(|chances, _| scaled(chances, 0.75)) >= 0.95);
    assert!(caught(|chances, _| scaled(chances, 0.88)) >= 0.7);
    assert!(caught(|chances, random| with_a_broken_case(chances, random).unwrap()) >= 0.95);
}

#[test]
fn a_deterministic_agent_costs_one_sample_a_case_and_any_break_is_caught() {
    let random = &mut Rng::with_seed(1);
    for cases in (1..25).chain([500]) {
        let chances = deterministic(cases);
        for repeats in [[Times(1); 2], [Times(2); 2], [Times(3), Auto], [Auto; 2]] {
            let unchanged = pair(&chances, &chances, repeats, random);
            assert_eq!(unchanged.outcome(), Outcome::NoChange);
            assert!(unchanged.results.extra_samples.is_empty());

            let broken = with_a_broken_case(&chances, random).unwrap();
            assert!(
                pair(&chances, &broken, repeats, random).regressed(),
                "{cases} cases, {repeats:?}"
            );
        }
    }
}

#[test]
fn a_replay_raises_no_more_alarms_when_the_baselines_luck_decides_what_misses() {
    for misses in [Misses::Passing, Misses::Failing, Misses::MostlyPassing] {
        let alarms = share(100, |random| replay(&[0.5; 60], Auto, misses, random).regressed());
        assert!(alarms <= 0.05, "{alarms} with {misses:?}");
    }
}

#[test]
fn several_candidates_raise_no_more_alarms_than_one() {
    let alarms = share(200, |random| {
        let chances = flaky(30, random);
        let [baseline, candidates @ ..] = [(); 6].map(|()| run(&chances, Times(3), None, random).results);
        let verdict = |candidate| Comparison::of_one_among(5, &baseline, candidate).unwrap().verdict;
        candidates
            .iter()
            .any(|candidate| verdict(candidate) == Outcome::Regressed)
    });
    assert!(alarms <= 0.05, "{alarms}");
}

#[test]
fn the_interval_of_the_difference_holds_the_true_one() {
    let held = share(200, |random| {
        let chances = flaky(30, random);
        let truth = -0.25 * chances.iter().sum::<f64>() / 30.0;
        let results = pair(&chances, &scaled(&chances, 0.75), [Times(1); 2], random).results;
        let [low, high] = results.comparison.unwrap().pass_rate_delta_interval.unwrap();
        (low..=high).contains(&truth)
    });
    assert!(held >= 0.95, "{held}");
}
