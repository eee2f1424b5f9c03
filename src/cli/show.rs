use anyhow::{Result, bail};

use super::{Exit, command_line, print};
use crate::report::findings::Findings;
use crate::report::text::line;
use crate::report::{session, terminal};
use crate::results::{Results, Row, Status, by_case, counted};
use crate::setting::suggest;
use crate::store::{self, Recording};

const MOST_CASES: usize = 20;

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
    let (rows, left_out) = choose(&run, args.case.as_deref())?;
    for row in rows {
        let record = recording
            .as_mut()
            .map(|recording| recording.get(&row.id, row.sample))
            .transpose()?
            .flatten();
        let mut out = String::new();
        session::render(&mut out, row, record.as_ref());
        print(out)?;
    }

    let mut out = String::new();
    if recording.is_none() && !run.cases.is_empty() {
        line!(
            out,
            "The journal of this run is not in .eval/, so there are no conversations to show.\n"
        );
    }
    if left_out > 0 {
        line!(
            out,
            "{} not shown; see one with `{}`.\n",
            counted(left_out, "more case"),
            command_line(["show", &name, "CASE"])
        );
    }
    if args.case.is_none() {
        let mut findings = Findings::default();
        let has_spans = run.transport == "demo" || run.cases.iter().any(|row| !row.turns.is_empty());
        for recording in recording.iter_mut().filter(|_| has_spans) {
            recording.for_each(|record| {
                findings.add(&record);
                Ok(())
            })?;
        }
        terminal::figures(&mut out, &run, &findings);
        line!(out, "\n{}", terminal::verdict(&run));
    }
    print(out)
}

/// The samples to show, and how many more cases would have qualified.
fn choose<'a>(run: &'a Results, case: Option<&str>) -> Result<(Vec<&'a Row>, usize)> {
    if let Some(id) = case {
        let rows: Vec<&Row> = run
            .cases
            .iter()
            .chain(&run.extra_samples)
            .filter(|row| row.answers_to(id))
            .collect();
        if rows.is_empty() {
            bail!(
                "`{}` has no case `{id}`; {}",
                run.run_id,
                suggest(id, run.cases.iter().map(|row| row.id.as_str()))
            );
        }
        return Ok((rows, 0));
    }
    let mut worst: Vec<&Row> = by_case(&run.cases)
        .filter_map(|rows| rows.iter().min_by_key(|row| row.status))
        .collect();
    worst.sort_by_key(|row| row.status);
    if worst.first().is_some_and(|row| row.status != Status::Passed) {
        worst.retain(|row| row.status != Status::Passed);
    }
    let left_out = worst.len().saturating_sub(MOST_CASES);
    worst.truncate(MOST_CASES);
    Ok((worst, left_out))
}
