//! The OTLP export.

mod collector;
mod content;
mod failures;
#[path = "../../live/telemetry/large.rs"]
mod large;
mod replay;
mod settings;
mod signals;

use large::large;

use crate::support::{Outcome, Project};

const HELLO: &str = "{id: hello, turns: [{user: How is the payments service doing?, expect: {contains: down}}]}";

/// One passing sample of the demo agent: 3 spans and 12 gauge points.
fn small() -> Project {
    Project::with("agent: {type: demo}", HELLO)
}

/// Runs a command with more variables. A name stands for `EVAL_OTEL_EXPORTER_OTLP_{name}` if it begins with `_`.
fn run_with(project: &Project, arguments: &str, variables: &[(&str, &str)]) -> Outcome {
    let full = |name: &str| {
        if name.starts_with('_') {
            format!("EVAL_OTEL_EXPORTER_OTLP{name}")
        } else {
            name.into()
        }
    };
    project
        .command(arguments)
        .envs(variables.iter().map(|(name, value)| (full(name), value)))
        .output()
        .unwrap()
        .into()
}
