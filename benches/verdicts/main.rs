//! How often the verdict is wrong: `AGENTOPS_EVAL_TRIALS=trials.tsv cargo bench --bench verdicts [-- SECTION...]`.
//!
//! It prints the tables of docs/statistics.md, which also says where the real agents' trials come from.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod false_alarms;
mod power;
#[path = "../../tests/properties/simulated.rs"]
mod simulation;

use agents::Agent;

const SIZES: [usize; 4] = [16, 80, 200, 1000];

fn main() {
    let path = std::env::var("AGENTOPS_EVAL_TRIALS").expect("set AGENTOPS_EVAL_TRIALS to the real agents' trials");
    let mut agents = Agent::real(&std::fs::read_to_string(path).unwrap());
    agents.extend(Agent::made_up());

    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sections = [
        ("power", power::spread_harm as fn(&[Agent])),
        ("models", power::changes_of_model),
        ("broken", power::broken_case),
        ("cost", power::scheduler_cost),
        ("replay", false_alarms::with_replay),
        ("alarms", false_alarms::table),
    ];
    for (name, section) in sections {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            section(&agents);
            println!();
        }
    }
}

/// The mean of each figure over seeded trials. A trial that gives `None` does not count.
fn means<const N: usize>(
    trials: usize,
    seed: u64,
    mut trial: impl FnMut(&mut fastrand::Rng) -> Option<[f64; N]>,
) -> [f64; N] {
    let mut random = fastrand::Rng::with_seed(seed);
    let outcomes: Vec<[f64; N]> = (0..trials).filter_map(|_| trial(&mut random)).collect();
    std::array::from_fn(|at| outcomes.iter().map(|figures| figures[at]).sum::<f64>() / outcomes.len() as f64)
}

fn percent(share: f64) -> String {
    if share.is_nan() {
        "–".into()
    } else {
        format!("{:.1}", share * 100.0)
    }
}

fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
