//! How often real harm is caught with `repeat: auto` on both sides, and what that costs.

use std::time::Instant;

use agentops_eval::suite::Repeat::{self, Auto};

use crate::agents::Agent;
use crate::simulation::{run, scaled, with_a_broken_case};
use crate::{SIZES, header, means, percent};

pub fn spread_harm(agents: &[Agent]) {
    header(&[
        "Agent",
        "Cases",
        "Samples a case, unchanged",
        "Chances × 0.88",
        "× 0.75",
        "Odds halved",
    ]);
    for agent in agents {
        let Some(cases) = agent.tasks() else { continue };
        let [samples, caught @ ..] = means(1000, 1, |random| {
            let chances = agent.chances(cases, random);
            let baseline = run(&chances, Auto, None, random).results;
            let mut candidate = |chances: &[f64]| run(chances, Auto, Some(&baseline), random);
            let halved_odds: Vec<f64> = chances.iter().map(|chance| chance / (2.0 - chance)).collect();
            Some([
                candidate(&chances).samples() as f64 / cases as f64,
                candidate(&scaled(&chances, 0.88)).regressed().into(),
                candidate(&scaled(&chances, 0.75)).regressed().into(),
                candidate(&halved_odds).regressed().into(),
            ])
        });
        println!(
            "| {} | {cases} | {samples:.2} | {} |",
            agent.name,
            caught.map(percent).join(" | ")
        );
    }
}

pub fn changes_of_model(agents: &[Agent]) {
    header(&["Baseline", "Candidate", "Caught", "Samples a case"]);
    let changes = [
        ["droid_claude-4-1-opus", "droid_claude-4-sonnet"],
        ["orchestrator_claude-4-sonnet", "orchestrator_qwen-3-coder-480B"],
    ];
    for [before, after] in changes {
        let cases = Agent::named(agents, before).tasks().unwrap();
        let [caught, samples] = means(1000, 2, |random| {
            let [old, new] = [before, after].map(|name| Agent::named(agents, name).chances_from(0, cases, random));
            let baseline = run(&old, Auto, None, random).results;
            let candidate = run(&new, Auto, Some(&baseline), random);
            Some([candidate.regressed().into(), candidate.samples() as f64 / cases as f64])
        });
        println!("| {before} | {after} | {} | {samples:.2} |", percent(caught));
    }
}

pub fn broken_case(agents: &[Agent]) {
    header(&["One good case breaks", "16 cases", "80", "200", "1,000"]);
    let line = |name: &str, agent: &Agent, repeat: Repeat| {
        let caught = SIZES.map(|cases| {
            let [caught] = means((40_000 / cases).clamp(100, 500), 3, |random| {
                let chances = agent.chances(cases, random);
                let broken = with_a_broken_case(&chances, random)?;
                let baseline = run(&chances, repeat, None, random).results;
                Some([run(&broken, repeat, Some(&baseline), random).regressed().into()])
            });
            percent(caught)
        });
        println!("| {name} | {} |", caught.join(" | "));
    };
    for agent in agents {
        line(&agent.name, agent, Auto);
    }
    line(
        "deterministic, `repeat: 1`",
        Agent::named(agents, "deterministic"),
        Repeat::ONCE,
    );
}

/// The time includes making the rows and the verdict, so the scheduler's own is less.
pub fn scheduler_cost(agents: &[Agent]) {
    header(&[
        "Agent",
        "Workers busy, 80 cases",
        "Longest run of 10,000 cases, in seconds",
    ]);
    for agent in ["gpt-4o", "droid_claude-4-1-opus", "all 0.5"].map(|name| Agent::named(agents, name)) {
        let [busy] = means(200, 4, |random| {
            let chances = agent.chances(80, random);
            let baseline = run(&chances, Auto, None, random).results;
            Some([run(&chances, Auto, Some(&baseline), random).busy])
        });
        let random = &mut fastrand::Rng::with_seed(5);
        let chances = agent.chances(10_000, random);
        let baseline = run(&chances, Auto, None, random).results;
        let mut longest: f64 = 0.0;
        // A drop that is barely visible takes the most rounds.
        for factor in [1.0, 0.99, 0.98, 0.88] {
            let start = Instant::now();
            run(&scaled(&chances, factor), Auto, Some(&baseline), random);
            longest = longest.max(start.elapsed().as_secs_f64());
        }
        println!("| {} | {} | {longest:.2} |", agent.name, percent(busy));
    }
}
