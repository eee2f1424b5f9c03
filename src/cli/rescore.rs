use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::conclude::{Context, Outputs, Reporters};
use crate::report::progress::Progress;
use crate::results::{Execution, RunId};
use crate::run::Rescore;
use crate::store;

/// Grade a recorded run under edited expectations, without calling the agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentops-eval rescore baseline --run-id baseline-stricter")]
pub struct Args {
    /// A run id or a results file
    run: String,
    /// The name of the new run
    #[arg(long, value_name = "ID")]
    run_id: RunId,
    /// The suite with the new expectations [default: the run's]
    #[arg(long, value_name = "FILE")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<Exit> {
    // The recorded run may be the very file that the new one is about to replace.
    let recorded = store::open_finished(&args.run);
    let mut destination = args.outputs.take(Execution::new(Some(args.run_id.clone())), None)?;

    let is_in_place = args.run == *args.run_id || recorded.as_ref().is_ok_and(|run| run.run_id == args.run_id);
    let loaded = recorded.and_then(|recorded| Rescore::load(recorded, args.suite.as_deref()));
    // A mistake in the suite must not put away the very run that is being rescored.
    let rescore = if is_in_place {
        loaded?
    } else {
        destination.count_if_failed(loaded)?
    };
    store::ensure_not_narrower(&args.run_id, &rescore.plan, |id| rescore.suite.case(id).is_some())?;
    let reporters = destination.count_if_failed(Reporters::from_env(&args.outputs))?;

    let resume = Some(rescore.plan.resume_arguments(&args.run_id));
    let mut progress = Progress::default();
    let ended = rescore.run(&mut destination, &mut progress)?;
    let context = Context {
        findings: &progress.findings,
        baseline: None,
        resume,
    };
    Ok(reporters.conclude(destination, ended, &context))
}
