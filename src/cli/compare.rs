use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, command_line, print};
use crate::report::comparison;
use crate::report::text::line;
use crate::results::compare::{Comparison, Outcome};
use crate::store;

/// Compare two finished runs, without calling an agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentops-eval compare baseline candidate --output results/comparison.json")]
pub struct Args {
    /// A run id or a results file
    baseline: String,
    /// A run id or a results file
    candidate: String,
    /// Also write the comparison as JSON
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let compared = store::open_finished(&args.baseline).and_then(|baseline| {
        let candidate = store::open_finished(&args.candidate)?;
        Ok((Comparison::of(&baseline, &candidate)?, candidate))
    });
    if let Some(output) = &args.output {
        store::ensure_outside_archive(output)?;
        match &compared {
            Ok((comparison, _)) => store::write_output(output, |out| store::write_json(out, comparison))?,
            // An earlier comparison must not be taken for this one.
            Err(_) if std::fs::read(output).is_ok_and(|old| serde_json::from_slice::<Comparison>(&old).is_ok()) => {
                std::fs::remove_file(output)?
            }
            Err(_) => {}
        }
    }
    let (comparison, candidate) = compared?;

    let mut out = String::new();
    comparison::render(&mut out, &comparison);
    if comparison.verdict == Outcome::Inconclusive && !comparison.unsettled.is_empty() {
        let arguments = candidate.resume_arguments();
        line!(
            out,
            "\nTo settle it, sample those cases again:\n  {}",
            command_line(
                arguments
                    .iter()
                    .map(String::as_str)
                    .chain(["--baseline", &args.baseline])
            )
        );
    }
    print(out)?;
    Ok(match comparison.verdict {
        Outcome::Regressed => Exit::GateMissed,
        Outcome::Inconclusive => Exit::Incomplete,
        Outcome::Improved | Outcome::NoChange => Exit::Success,
    })
}
