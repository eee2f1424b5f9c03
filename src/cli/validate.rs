use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{DEFAULT_SUITE, Exit, fail, print};
use crate::report::progress::note;
use crate::report::text::{mark, printable};
use crate::results::{Status, counted};
use crate::suite::inspect::{Contents, Counts, inspect};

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
    let mut total = Counts::default();
    let mut exit = Exit::Success;
    for file in &args.files {
        let contents = match inspect(file) {
            Ok(contents) => contents,
            Err(error) => {
                exit = fail(&error);
                continue;
            }
        };
        total.add(&contents.counts);
        show_notes(&contents.notes);
        if !args.json {
            print(summary(file, &contents))?;
        }
    }
    if args.json && exit == Exit::Success {
        print(serde_json::to_string(&total)? + "\n")?;
    }
    Ok(exit)
}

pub fn show_notes(notes: &[String]) {
    for text in notes {
        note(&format!("note: {}", printable(text)));
    }
}

fn summary(file: &Path, contents: &Contents) -> String {
    let counts = &contents.counts;
    let mut parts = vec![contents.kind.to_owned()];
    if counts.cases > 0 {
        parts.push(counted(counts.cases, "case"));
        parts.push(counted(counts.turns, "turn"));
        parts.push(counted(counts.expected_tool_calls, "expected tool call"));
    }
    let name = file.to_string_lossy();
    format!("{} {}: {}\n", mark(Status::Passed), printable(&name), parts.join(", "))
}
