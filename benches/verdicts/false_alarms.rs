//! How often an unchanged agent is called a regression.

use agentops_eval::results::Verdict;
use agentops_eval::results::compare::{Comparison, Outcome};
use agentops_eval::suite::Repeat::{self, Auto, Times};
use fastrand::Rng;

use crate::agents::Agent;
use crate::simulation::{Misses, replay, run};
use crate::{SIZES, header, means, percent};

/// A way to compare two runs of the same agent, and whether it raised an alarm.
type Setting = fn(&[f64], &mut Rng) -> bool;

const SETTINGS: [(&str, Setting); 6] = [
    ("1 and 1", |chances, random| gate(chances, Times(1), Times(1), random)),
    ("3 and 3", |chances, random| gate(chances, Times(3), Times(3), random)),
    ("`compare`, 3 and 3", compare),
    ("1 and `auto`", |chances, random| gate(chances, Times(1), Auto, random)),
    ("3 and `auto`", |chances, random| gate(chances, Times(3), Auto, random)),
    ("Both `auto`, any exit but 0", any_exit),
];

fn gate(chances: &[f64], before: Repeat, after: Repeat, random: &mut Rng) -> bool {
    let baseline = run(chances, before, None, random).results;
    run(chances, after, Some(&baseline), random).regressed()
}

fn compare(chances: &[f64], random: &mut Rng) -> bool {
    let [baseline, candidate] = [(); 2].map(|()| run(chances, Times(3), None, random).results);
    Comparison::of(&baseline, &candidate).unwrap().verdict == Outcome::Regressed
}

fn any_exit(chances: &[f64], random: &mut Rng) -> bool {
    let baseline = run(chances, Auto, None, random).results;
    run(chances, Auto, Some(&baseline), random).results.verdict != Verdict::Pass
}

pub fn table(agents: &[Agent]) {
    header(&[&["Agent"], &SETTINGS.map(|(name, _)| name)[..]].concat());
    for agent in agents {
        let cells = SETTINGS.map(|(_, setting)| SIZES.map(|cases| percent(rate(agent, cases, setting))).join(", "));
        println!("| {} | {} |", agent.name, cells.join(" | "));
    }
}

/// The agent is unchanged, but which cases miss their tapes depends on how the baseline's samples went.
pub fn with_replay(agents: &[Agent]) {
    let settings: [(&str, Setting); 5] = [
        ("`auto`, passes miss", |chances, random| {
            replay(chances, Auto, Misses::Passing, random).regressed()
        }),
        ("`auto`, failures miss", |chances, random| {
            replay(chances, Auto, Misses::Failing, random).regressed()
        }),
        ("`auto`, mostly passes", |chances, random| {
            replay(chances, Auto, Misses::MostlyPassing, random).regressed()
        }),
        ("1, mostly passes", |chances, random| {
            replay(chances, Times(1), Misses::MostlyPassing, random).regressed()
        }),
        ("3, mostly passes", |chances, random| {
            replay(chances, Times(3), Misses::MostlyPassing, random).regressed()
        }),
    ];
    header(&[&["Agent"], &settings.map(|(name, _)| name)[..]].concat());
    for agent in ["gpt-4o", "droid_claude-4-1-opus", "all 0.5"].map(|name| Agent::named(agents, name)) {
        let cells = settings.map(|(_, setting)| {
            [16, 80, 200]
                .map(|cases| percent(rate(agent, cases, setting)))
                .join(", ")
        });
        println!("| {} | {} |", agent.name, cells.join(" | "));
    }
}

/// Among so many figures, some are high by chance. One over 4% is measured afresh, on five times the trials.
fn rate(agent: &Agent, cases: usize, setting: Setting) -> f64 {
    let trials = (60_000 / cases).clamp(200, 1000);
    let measure = |trials: usize, seed: u64| {
        let seed = agent
            .name
            .bytes()
            .fold(seed, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        let [rate] = means(trials, seed, |random| {
            Some([setting(&agent.chances(cases, random), random).into()])
        });
        rate
    };
    let first = measure(trials, cases as u64);
    if first > 0.04 {
        measure(trials * 5, cases as u64 + 1)
    } else {
        first
    }
}
