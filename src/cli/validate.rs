use std::path::PathBuf;

use anyhow::Result;

use super::{DEFAULT_SUITE, Exit, fail, print};
use crate::report::progress::note;
use crate::report::text::{mark, printable};
use crate::results::{Status, counted};
use crate::suite::{Contents, inspect};

/// Check suites, scenario files and ADK eval files, without calling an agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentops-eval validate evals/*.yaml")]
pub struct Args {
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
    #[arg(value_name = "FILE", default_value = DEFAULT_SUITE)]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let (mut total, mut exit) = (Contents::default(), Exit::Success);
    for file in &args.files {
        let Ok(Contents {
            kind,
            cases,
            turns,
            expected_tool_calls,
            notes,
        }) = inspect(file).map_err(|error| exit = fail(&error))
        else {
            continue;
        };
        (total.cases, total.turns, total.expected_tool_calls) = (
            total.cases + cases,
            total.turns + turns,
            total.expected_tool_calls + expected_tool_calls,
        );
        notes
            .iter()
            .for_each(|text| note(&format!("note: {}", printable(text))));
        if !args.json {
            let counts = [
                counted(cases, "case"),
                counted(turns, "turn"),
                counted(expected_tool_calls, "expected tool call"),
            ];
            let counts = if cases > 0 {
                format!(", {}", counts.join(", "))
            } else {
                String::new()
            };
            print(format!(
                "{} {}: {kind}{counts}\n",
                mark(Status::Passed),
                printable(&file.to_string_lossy())
            ))?;
        }
    }
    if args.json && exit == Exit::Success {
        print(serde_json::to_string(&total)? + "\n")?;
    }
    Ok(exit)
}
