use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Context as _, Result, ensure};
use futures_util::{StreamExt, stream};

use super::Exit;
use super::conclude::{Ending, Outputs, resume_arguments, void};
use super::run::{describe_grading, suite_of};
use super::sampling::{Halt, Sampling};
use super::signals::block_on;
use crate::report::progress::note;
use crate::report::text::printable;
use crate::results::{Results, RunId, some_of};
use crate::runner::{Grader, Job};
use crate::store::{self, Claim, Record, Recording};
use crate::suite::{Case, Suite};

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
    let (recorded, fresh) = (
        store::open_finished(&args.run),
        Results::begin(Some(args.run_id.clone())),
    );
    let mut claim = Claim::take(&args.run_id, None)?;
    let output = void(&args.outputs, &fresh, None)?;
    let recorded = recorded?.described();
    ensure!(
        recorded.selection.shard.is_none(),
        "`{}` is one shard of a run; merge the shards first",
        recorded.run_id
    );
    let mut recording = Recording::of(&recorded)?.with_context(|| {
        format!(
            "the journal of `{}` is not in .eval/, and results hold no conversations",
            recorded.run_id
        )
    })?;

    let suite = suite_of(&recorded, args.suite);
    let suite = if recorded.run_id == args.run_id {
        suite
    } else {
        claim.unless_failed(suite)
    }?;
    let expected_case_samples = suite.cases.len() * recorded.repeat as usize;
    crate::suite::within_sample_limit(expected_case_samples)?;
    let mut run = Results {
        run_id: fresh.run_id,
        execution_id: fresh.execution_id,
        merged_from: Vec::new(),
        expected_case_samples,
        ..recorded
    };
    describe_grading(&mut run, &suite);
    store::ensure_not_narrower(&run, |id| suite.case(id).is_some())?;

    let grader = Grader::new(&suite)?;
    let mut ending = Ending::prepare(claim, output, &args.outputs)?;
    let mut sampling = ending.begin(run)?;
    let mut unrecorded = Vec::new();
    let outcome = block_on(async |signals| {
        signals
            .guard(regrade(&suite, &grader, &mut recording, &mut sampling, &mut unrecorded))
            .await
    })?;
    if !unrecorded.is_empty() {
        unrecorded.dedup();
        note(&format!(
            "These cases are new, or their messages or state changed, or a credential was removed from their record, so only a run can grade them: {}",
            printable(&some_of(unrecorded))
        ));
    }
    let again = resume_arguments(&sampling.run);
    Ok(ending.conclude(
        sampling,
        outcome.unwrap_or_else(|signal| Err(signal.into())).err(),
        None,
        again,
    ))
}

async fn regrade<'a>(
    suite: &'a Suite,
    grader: &Grader,
    recording: &mut Recording,
    sampling: &mut Sampling,
    unrecorded: &mut Vec<&'a str>,
) -> Result<(), Halt> {
    let repeat = sampling.run.repeat;
    let jobs = suite
        .cases
        .iter()
        .flat_map(|case| (1..=repeat).map(move |sample| Job { case, sample }));
    let recorded = jobs.filter_map(|job| {
        let found = recording
            .get(&job.case.id, job.sample)
            .map(|old| old.filter(|old| can_regrade(old, job.case)))
            .transpose();
        unrecorded.extend(found.is_none().then_some(job.case.id.as_str()));
        Some((job, found?))
    });
    let regraded = stream::iter(recorded).map(async |(job, old)| {
        let old = old.map_err(Halt::Disk)?;
        if old.scrubbed {
            return Ok(old);
        }
        let mut new = grader
            .grade(job, old.conversation, &old.verdicts, old.row.attempts)
            .await;
        new.row.started_at = old.row.started_at;
        // Lets a signal through, since rules alone never wait.
        tokio::task::coop::consume_budget().await;
        Ok::<_, Halt>(new)
    });
    let mut regraded = pin!(regraded.buffer_unordered(suite.concurrency));
    while let Some(record) = regraded.next().await {
        sampling.add(record?)?;
        grader.outage().map_or(Ok(()), |fault| Err(Halt::Down(fault)))?;
    }
    Ok(())
}

/// A scrubbed record could pass a check that the real conversation failed, so it stands only while its checks do.
fn can_regrade(old: &Record, case: &Case) -> bool {
    old.inputs == case.input_digest && (!old.scrubbed || old.row.digest == case.digest)
}
