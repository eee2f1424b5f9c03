//! Every type of agent, and what a turn costs the harness.

use crate::measure::{Folder, SCENARIO, heading, median, ours};

pub fn run(mock: &str) {
    let url = format!("url: '{mock}/instant'");
    let agents = [
        ("demo", "demo".to_owned()),
        ("openai", format!("openai, model: m, {url}")),
        ("openai, Responses", format!("openai, api: responses, model: m, {url}")),
        ("adk", format!("adk, app: x, {url}")),
        ("a2a", format!("a2a, {url}")),
        ("http", format!("http, answer: $.answer, {url}")),
        (
            "command",
            format!(
                "command, command: ['{}', converse]",
                std::env::current_exe().unwrap().display()
            ),
        ),
    ];
    heading(&["Agent", "10 turns", "10,000", "100,000", "CPU per turn"]);
    for (name, agent) in agents {
        // A `command` agent is a process per sample, so its samples are long enough to leave start-up aside.
        let turns_per_sample = |turns: usize| if name == "command" { turns.min(100) } else { 1 };
        let costs = [10, 10_000, 100_000].map(|turns| {
            let (folder, scenario) = (
                Folder::new(),
                if name == "demo" {
                    SCENARIO
                        .replace("answer, question", "look, up")
                        .replace(r"number \d+", r"logs")
                } else {
                    SCENARIO.into()
                },
            );
            folder.cases(turns / turns_per_sample(turns));
            folder.write(
                "s.yaml",
                [
                    scenario.clone(),
                    scenario
                        .split_once("turns:\n")
                        .unwrap()
                        .1
                        .repeat(turns_per_sample(turns) - 1),
                ],
            );
            folder.suite(&format!("agent: {{type: {agent}}}"), "s.yaml");
            median((0..3).map(|_| folder.time(&mut ours("--run-id r"))).collect())
        });
        println!(
            "| {name} | {} | {:.0} µs |",
            costs.map(|cost| cost.to_string()).join(" | "),
            costs[2].cpu * 10.0
        );
    }
}
