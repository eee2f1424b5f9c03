use anyhow::{Result, bail};

use super::{Exit, command_line, print};
use crate::report::findings::Findings;
use crate::report::text::line;
use crate::report::{problems, session, terminal};
use crate::results::{Results, Row, Status, counted};
use crate::setting::suggest;
use crate::store::{self, Recording};

const MOST_CASES: usize = 20;
const NO_JOURNAL: &str = "The journal of this run is not in .eval/, so there are no conversations to show.";

/// Show conversations with their failed checks and span waterfalls
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentops-eval show candidate\n  agentops-eval show candidate restart-approved")]
pub struct Args {
    /// A run id or a results file [default: the latest run]
    run: Option<String>,
    /// A case or scenario, for all of its samples [default: one sample of each case that did not pass]
    case: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let name = store::given_or_latest(args.run.as_deref())?;
    let run = store::open_latest(&name)?;
    let mut recording = Recording::of(&run)?;
    let mut rows = match &args.case {
        Some(id) => samples_of(&run, id)?,
        None => worst_samples(&run),
    };
    let mut left_out = 0;
    if args.case.is_none() && rows.len() > MOST_CASES {
        left_out = rows.split_off(MOST_CASES).len();
    }
    for row in rows {
        let record = match &mut recording {
            Some(recording) => recording.get(&row.id, row.sample)?,
            None => None,
        };
        let mut out = String::new();
        session::render(&mut out, row, record.as_ref());
        print(out)?;
    }

    let mut out = String::new();
    if recording.is_none() && !run.cases.is_empty() {
        line!(out, "{NO_JOURNAL}\n");
    }
    if left_out > 0 {
        let show = command_line(["show", &name, "CASE"]);
        line!(
            out,
            "{} not shown; see one with `{show}`.\n",
            counted(left_out, "more case")
        );
    }
    if args.case.is_none() {
        terminal::figures(&mut out, &run, &span_findings(&run, recording)?);
        line!(out, "\n{}", terminal::verdict(&run));
    }
    print(out)
}

/// Every sample of a case or scenario.
fn samples_of<'a>(run: &'a Results, id: &str) -> Result<Vec<&'a Row>> {
    let all = run.cases.iter().chain(&run.extra_samples);
    let rows: Vec<&Row> = all.filter(|row| row.answers_to(id)).collect();
    if rows.is_empty() {
        let hint = suggest(id, run.cases.iter().map(|row| row.id.as_str()));
        bail!("`{}` has no case `{id}`; {hint}", run.run_id);
    }
    Ok(rows)
}

/// One sample of each case that did not pass, or of every case if all did.
fn worst_samples(run: &Results) -> Vec<&Row> {
    let mut worst: Vec<&Row> = problems::cases_by_id(run).map(|case| case.worst).collect();
    if worst.iter().any(|row| row.status != Status::Passed) {
        worst.retain(|row| row.status != Status::Passed);
    }
    worst.sort_by_key(|row| row.status);
    worst
}

/// Reading a whole journal takes time, so it is done only for a run that may have spans.
fn span_findings(run: &Results, recording: Option<Recording>) -> Result<Findings> {
    let mut findings = Findings::default();
    let may_have_spans = run.plan.transport == "demo" || run.cases.iter().any(|row| !row.turns.is_empty());
    if may_have_spans && let Some(mut recording) = recording {
        recording.for_each(|record| {
            findings.add(&record);
            Ok(())
        })?;
    }
    Ok(findings)
}
