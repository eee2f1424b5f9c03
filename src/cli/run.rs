use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::conclude::{Ending, Outputs, void};
use super::sampling::{Sampling, with_runner};
use super::{DEFAULT_SUITE, Exit};
use crate::privacy;
use crate::report::progress::note;
use crate::results::compare::ensure_comparable;
use crate::results::{Evalset, Gate, Results, RunId, Selection, Shard, Status, by_case};
use crate::runner::Job;
use crate::setting::{Rate, is_name};
use crate::store::{self, Claim, Journal, Recording};
use crate::suite::{self, Concurrency, Repeat, Suite};

/// Run a suite and apply its gate (the default command)
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentops-eval run --run-id baseline --repeat 3
  agentops-eval run --run-id candidate --baseline baseline --junit results/junit.xml
  agentops-eval run --tag safety --fail-fast")]
pub struct Args {
    /// The suite to run
    #[arg(long, value_name = "FILE", default_value = DEFAULT_SUITE)]
    suite: PathBuf,
    /// The run's name [default: a UUID]
    #[arg(long, value_name = "ID")]
    run_id: Option<RunId>,
    /// Run only this scenario or case; may be repeated
    #[arg(long, value_name = "ID")]
    scenario: Vec<String>,
    /// Run only the scenarios with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Samples per case, in place of the suite's
    #[arg(long, value_name = "N")]
    repeat: Option<Repeat>,
    /// Samples at once, in place of the suite's
    #[arg(long, value_name = "N")]
    concurrency: Option<Concurrency>,
    /// The share of samples that must pass, in place of the suite's
    #[arg(long, value_name = "R")]
    min_pass_rate: Option<Rate>,
    /// Keep a label with the run; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    outputs: Outputs,
    /// Also fail if the run regresses against this one (a run id or a results file)
    #[arg(long, value_name = "RUN", conflicts_with = "shard")]
    baseline: Option<String>,
    /// Run only the missing and errored samples of the latest attempt under this run id
    #[arg(long, requires = "run_id")]
    resume: bool,
    /// Run required cases first, and stop once the gate cannot be met
    #[arg(long)]
    fail_fast: bool,
    /// Run part I of N, for `merge` to put together
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    let label = text
        .split_once('=')
        .filter(|(key, value)| is_name(key) && value.len() <= 1024 && !value.contains(char::is_control));
    label
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write KEY=VALUE, with a key of letters, digits and `_-.:`, and a value of one line")
}

pub fn run(args: Args) -> Result<Exit> {
    let source = store::source_state();
    let mut run = Results::begin(args.run_id.clone());
    // The baseline may be the very file that this run is about to replace.
    let baseline = args.baseline.as_deref().map(store::open_finished).transpose();
    let mut claim = Claim::take(&run.run_id, args.shard)?;
    let output = void(&args.outputs, &run, args.shard)?;

    let is_own_baseline = args.baseline.as_deref() == Some(&run.run_id)
        || baseline.iter().flatten().any(|baseline| baseline.run_id == run.run_id);
    ensure!(
        !is_own_baseline,
        "the run `{}` cannot be its own baseline; give it another --run-id",
        run.run_id
    );
    let loaded = baseline.and_then(|baseline| {
        let suite = load(&args, &mut run)?;
        baseline
            .iter()
            .try_for_each(|baseline| ensure_common_ground(baseline, &suite))?;
        Ok((suite, baseline))
    });
    let (suite, baseline) = claim.unless_failed(loaded)?;
    store::ensure_not_narrower(&run, |id| suite.case(id).is_some())?;

    run.source = source();
    let earlier = claim
        .resumable()
        .filter(|_| args.resume)
        .map(Journal::read_description)
        .transpose()?;
    let mut ending = Ending::prepare(claim, output, &args.outputs)?;
    let mut sampling = match earlier {
        Some(earlier) => resume(&mut ending, run, earlier)?,
        None => {
            if args.resume {
                note(&format!(
                    "There is no journal of `{}` here, so it starts from the beginning",
                    run.run_id
                ));
            }
            ending.begin(run)?
        }
    };

    let phases = plan(&suite, &sampling.run, args.fail_fast);
    let outcome = with_runner(&suite, async |runner| {
        sampling.take(runner, phases, args.fail_fast).await?;
        // `compare` tells users to settle its doubts with --resume.
        let suspects = baseline
            .as_ref()
            .map(|baseline| sampling.suspects(baseline, args.resume))
            .unwrap_or_default();
        sampling.recheck(runner, &suite, &suspects).await
    })?;

    let mut again: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into())
        .filter(|word| word != "--resume")
        .collect();
    let unnamed = args
        .run_id
        .is_none()
        .then(|| ["--run-id".into(), sampling.run.run_id.to_string()]);
    again.extend(unnamed.into_iter().flatten().chain(["--resume".into()]));
    Ok(ending.conclude(sampling, outcome.err(), baseline.as_ref(), again))
}

/// Loads the suite, applies the flags to it, and describes it in `run`.
fn load(args: &Args, run: &mut Results) -> Result<Suite> {
    let mut suite = Suite::load(&args.suite)?;
    suite.select(&args.scenario, &args.tag)?;
    suite.repeat = args.repeat.map_or(suite.repeat, Repeat::get);
    suite.concurrency = args
        .concurrency
        .map_or(suite.concurrency, |concurrency| concurrency.get() as usize);
    suite.gate.min_pass_rate = args.min_pass_rate.or(suite.gate.min_pass_rate);
    let run_samples = suite.cases.len() * suite.repeat as usize;
    suite::within_sample_limit(run_samples)?;

    let sorted = |words: &[String]| {
        words
            .iter()
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    let shard = args.shard.map(|shard| Shard { run_samples, ..shard });
    run.selection = Selection {
        scenarios: sorted(&args.scenario),
        tags: sorted(&args.tag),
        shard,
    };
    run.expected_case_samples = shard.map_or(run_samples, |shard| {
        (0..run_samples).filter(|position| shard.holds(*position)).count()
    });
    run.labels = args
        .label
        .iter()
        .map(|(key, value)| (key.clone(), privacy::mask(value).into()))
        .collect();
    (run.transport, run.agent_digest) = (suite.agent.kind.protocol().name().into(), suite.agent_digest());
    (run.model.name, run.repeat) = (suite.agent.connection.model.clone(), suite.repeat);
    describe_grading(run, &suite);
    Ok(suite)
}

/// The suite that `run` was made from, or the one at `path`, narrowed as `run` was.
pub fn suite_of(run: &Results, path: Option<PathBuf>) -> Result<Suite> {
    let mut suite = Suite::load(&path.unwrap_or_else(|| run.evalset.file.clone().into()))?;
    suite.select(&run.selection.scenarios, &run.selection.tags)?;
    Ok(suite)
}

/// The part of a run's description that `rescore` renews.
pub fn describe_grading(run: &mut Results, suite: &Suite) {
    run.evalset = Evalset {
        id: suite.name.clone(),
        digest: suite.digest(),
        file: suite.file.to_string(),
    };
    (run.gate, run.prices) = (Gate::of(suite), suite.prices);
}

fn ensure_common_ground(baseline: &Results, suite: &Suite) -> Result<()> {
    ensure_comparable(baseline)?;
    let is_shared = |rows: &[crate::results::Row]| {
        suite
            .case(&rows[0].id)
            .is_some_and(|case| case.digest == rows[0].digest)
    };
    ensure!(
        by_case(&baseline.cases).any(is_shared),
        "the baseline `{}` and this run have no unchanged case in common",
        baseline.run_id
    );
    Ok(())
}

/// Continues `earlier` as `now` describes it, with the samples that were graded.
fn resume(ending: &mut Ending, now: Results, earlier: Results) -> Result<Sampling> {
    if let Some(what) = now.mismatch(&earlier) {
        bail!(
            "`{}` cannot be resumed: the suite has changed, and the {what} differ. Run it again without --resume",
            now.run_id
        );
    }
    let mut source = earlier.source;
    // Samples from two revisions do not describe either.
    source.dirty = if source.revision == now.source.revision {
        source.dirty.max(now.source.dirty)
    } else {
        Some(true)
    };
    let labels = earlier.labels.into_iter().chain(now.labels).collect();
    let description = Results {
        execution_id: earlier.execution_id,
        started_at: earlier.started_at,
        merged_from: earlier.merged_from,
        source,
        labels,
        ..now
    };
    let mut sampling = ending.begin(description)?;
    if let Some(mut recording) = Recording::of(&sampling.run)? {
        recording.for_each(|record| {
            if record.row.status != Status::Error {
                sampling.keep(record);
            }
            Ok(())
        })?;
    }
    sampling.run.summarize();
    Ok(sampling)
}

/// The samples still to take: required cases first, and every case once before any is repeated.
fn plan<'a>(suite: &'a Suite, run: &Results, fail_fast: bool) -> Vec<Vec<Job<'a>>> {
    let all = (1..=suite.repeat).flat_map(|sample| {
        suite
            .cases
            .iter()
            .enumerate()
            .map(move |(at, case)| (at * suite.repeat as usize + sample as usize - 1, Job { case, sample }))
    });
    let is_done = |job: &Job| {
        run.cases
            .binary_search_by(|row| row.key().cmp(&(&job.case.id, job.sample)))
            .is_ok()
    };
    let wanted = all
        .filter(|(position, job)| run.selection.shard.is_none_or(|shard| shard.holds(*position)) && !is_done(job))
        .map(|(_, job)| job);
    let (required, others): (Vec<Job>, Vec<Job>) =
        wanted.partition(|job| run.gate.requires(&job.case.id, &job.case.scenario.id));
    if fail_fast {
        vec![required, others]
    } else {
        vec![[required, others].concat()]
    }
}
