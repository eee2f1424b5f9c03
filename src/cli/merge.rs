use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::Exit;
use super::conclude::{Ending, Outputs, void};
use super::run::suite_of;
use super::sampling::with_runner;
use crate::results::compare::{Comparison, ensure_comparable};
use crate::results::{self, Results};
use crate::store::{self, Claim};
use crate::suite::Suite;

/// Put a run's shards together, apply the gate, and export
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentops-eval merge results/shards/*.json --baseline baseline")]
pub struct Args {
    /// Every shard's results file
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also fail if the run regresses against this one (a run id or a results file)
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// The suite, should cases have to be sampled again for --baseline [default: the shards']
    #[arg(long, value_name = "FILE", requires = "baseline")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<Exit> {
    let shards: Result<Vec<(String, Results)>> = args
        .files
        .iter()
        .map(|file| Ok((file.display().to_string(), store::read_results(file)?)))
        .collect();
    let baseline = args.baseline.as_deref().map(store::open_finished).transpose();
    let output = args
        .outputs
        .output
        .as_ref()
        .and_then(|output| output.canonicalize().ok());
    ensure!(
        output.is_none() || args.files.iter().all(|file| file.canonicalize().ok() != output),
        "--output would overwrite one of the shards"
    );
    let output = void(&args.outputs, &Results::begin(None), None)?;

    let (mut run, baseline) = (results::merge(shards?)?, baseline?);
    if let Some(baseline) = &baseline {
        ensure!(
            baseline.run_id != run.run_id,
            "the run `{}` cannot be its own baseline",
            run.run_id
        );
        if run.is_finished() {
            Comparison::of(baseline, &run).map(drop)
        } else {
            ensure_comparable(baseline)
        }?;
    }
    store::ensure_not_narrower(&run, |id| {
        run.cases.binary_search_by(|row| row.id.as_str().cmp(id)).is_ok()
    })?;
    let mut ending = Ending::prepare(Claim::take(&run.run_id, None)?, output, &args.outputs)?;
    let rows = std::mem::take(&mut run.cases);
    let mut sampling = ending.begin(run.described())?;
    sampling.run.cases = rows;

    let suspects = baseline
        .as_ref()
        .map(|baseline| sampling.suspects(baseline, false))
        .unwrap_or_default();
    let mut halt = None;
    if !suspects.is_empty() {
        let suite = load_suite(args.suite, &sampling.run)
            .context("some cases have to be sampled again, to tell a break from bad luck")?;
        halt = with_runner(&suite, async |runner| sampling.recheck(runner, &suite, &suspects).await)?.err();
    }
    Ok(ending.conclude(sampling, halt, baseline.as_ref(), Vec::new()))
}

fn load_suite(path: Option<PathBuf>, run: &Results) -> Result<Suite> {
    let suite = suite_of(run, path)?;
    ensure!(
        (suite.digest(), suite.agent_digest()) == (run.evalset.digest, run.agent_digest),
        "{} is not the suite that the shards ran",
        suite.file
    );
    Ok(suite)
}
