//! The two ends of `run`, `rescore` and `merge`: first no old pass may stand, and last the verdict goes everywhere.

use std::path::PathBuf;

use anyhow::Result;

use super::sampling::{Halt, Sampling};
use super::{Exit, command_line, export, fail, print, report};
use crate::privacy::Content;
use crate::report::text::{fact, line, printable};
use crate::report::{comparison, terminal};
use crate::results::compare::Comparison;
use crate::results::{Results, Shard, Tally, Verdict};
use crate::store::{self, Claim};

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the results here [default: results/results.json]
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// Makes sure that no earlier verdict is left where this command's will go.
pub fn void(outputs: &Outputs, run: &Results, shard: Option<Shard>) -> Result<PathBuf> {
    let output = outputs
        .output
        .clone()
        .unwrap_or_else(|| store::default_output(&run.run_id, shard));
    store::ensure_outside_archive(&output)?;
    if output.is_file() || !output.exists() {
        store::write_output(&output, |out| store::write_json(out, run))?;
    }
    // Gone already, or it will be reported when the new one cannot be written.
    outputs
        .junit
        .iter()
        .filter(|junit| junit.is_file())
        .for_each(|junit| drop(std::fs::remove_file(junit)));
    Ok(output)
}

/// Flags that do not parse must not leave an old pass standing either. The usage error is the only one reported.
pub fn void_after_bad_usage() {
    let words: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into())
        .collect();
    if words
        .first()
        .is_some_and(|word| !word.starts_with('-') && !["run", "rescore", "merge"].contains(&word.as_str()))
    {
        return;
    }
    let value_of = |flag: &str| {
        let separate = words
            .array_windows()
            .find(|[word, _]| word == flag)
            .map(|[_, value]| value.as_str());
        separate.or_else(|| words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('=')))
    };
    let run = Results::begin(value_of("--run-id").and_then(|id| id.parse().ok()));
    let shard = value_of("--shard").and_then(|shard| shard.parse().ok());
    let output = value_of("--output").map_or_else(|| store::default_output(&run.run_id, shard), PathBuf::from);
    if store::read_results(&output).is_ok() {
        let _ = void(
            &Outputs {
                output: Some(output),
                junit: None,
            },
            &run,
            shard,
        );
    }
    if store::archive_path(&run.run_id).exists() && words.first().is_none_or(|word| word != "rescore") {
        let _ = Claim::take(&run.run_id, shard).and_then(|mut claim| claim.record(run.execution_id));
    }
}

/// All that the end of a run needs, checked before any agent is called.
pub struct Ending {
    claim: Claim,
    output: PathBuf,
    content: Content,
    exporter: export::AfterRun,
    reports: report::AfterRun,
}

impl Ending {
    pub fn prepare(mut claim: Claim, output: PathBuf, outputs: &Outputs) -> Result<Self> {
        let content = claim.unless_failed(Content::for_run_output())?;
        let exporter = claim.unless_failed(export::AfterRun::from_env())?;
        let reports = claim.unless_failed(report::AfterRun::new(outputs.junit.clone()))?;
        Ok(Self {
            claim,
            output,
            content,
            exporter,
            reports,
        })
    }

    /// Makes `description` the latest attempt under its name, and opens its journal.
    pub fn begin(&mut self, description: Results) -> Result<Sampling> {
        self.claim.record(description.execution_id)?;
        Sampling::begin(description)
    }

    /// `resume` holds the arguments that would continue the run.
    pub fn conclude(
        mut self,
        sampling: Sampling,
        halt: Option<Halt>,
        baseline: Option<&Results>,
        resume: Vec<String>,
    ) -> Exit {
        let Sampling { mut run, findings, .. } = sampling;
        decide(&mut run, halt.as_ref(), baseline);
        if let Err(error) = store::save(&run, &self.output, &mut self.claim).and_then(|()| self.reports.write(&run)) {
            fail(&error);
            (run.verdict, run.reasons) = (Verdict::Incomplete, vec![format!("{error:#}")]);
            // This fails too when it was the results that could not be written, and they still say `incomplete`.
            let _ = store::write_output(&self.output, |out| store::write_json(out, &run));
        }

        let mut out = String::from("\n");
        terminal::problems(&mut out, &run, &findings, self.content);
        if let Some(Halt::Down(fault)) = halt
            .as_ref()
            .filter(|halt| !matches!(halt, Halt::Down(fault) if findings.faults.contains_key(&fault.message)))
        {
            line!(out, "! {}", printable(&crate::privacy::mask(&fault.message)));
            terminal::fault_detail(&mut out, &fault.detail, self.content);
            line!(out);
        }
        if let Some(comparison) = &run.comparison {
            comparison::render(&mut out, comparison);
            line!(out);
        }
        terminal::figures(&mut out, &run, &findings);
        if let Some(baseline) = baseline.filter(|_| run.comparison.is_none() && !run.is_finished()) {
            fact(
                &mut out,
                "Baseline",
                &format!("not compared with {}, since only finished runs are", baseline.run_id),
            );
        }
        if self.content == Content::Withheld && run.summary.failed + run.summary.errors > 0 {
            fact(
                &mut out,
                "Text",
                "withheld, since CI is set; EVAL_CAPTURE_CONTENT=true shows it",
            );
        }
        fact(&mut out, "Results", &printable(&self.output.to_string_lossy()));
        next_steps(&mut out, &run, &self.output, baseline, &resume);
        // The exit code is the verdict, whether or not anyone reads on.
        let _ = print(out + "\n");

        let signal = if let Some(Halt::Signal(number)) = halt {
            Some(Exit::Signal(number))
        } else {
            None
        };
        if signal.is_none() && run.selection.shard.is_none() {
            self.exporter.export(&run);
        }
        let _ = print(terminal::verdict(&run) + "\n");
        signal.unwrap_or(run.verdict.into())
    }
}

fn decide(run: &mut Results, halt: Option<&Halt>, baseline: Option<&Results>) {
    run.completed_at = Some(jiff::Timestamp::now());
    run.decide();
    if let Some(baseline) = baseline.filter(|_| run.is_finished()) {
        match Comparison::of(baseline, run) {
            Ok(comparison) => comparison.apply_to(run),
            Err(error) if run.verdict != Verdict::Fail => {
                (run.verdict, run.reasons) = (Verdict::Incomplete, vec![error.to_string()])
            }
            Err(_) => {}
        }
    }
    match halt {
        None => {}
        Some(Halt::Lost) => run.reasons.push("--fail-fast stopped the run".into()),
        Some(Halt::Down(fault)) if run.verdict != Verdict::Pass => run
            .reasons
            .insert(0, format!("stopped early: {}", crate::privacy::mask(&fault.message))),
        Some(Halt::Down(_)) => {}
        Some(Halt::Disk(error)) => {
            (run.verdict, run.reasons, run.completed_at) = (Verdict::Incomplete, vec![format!("{error:#}")], None)
        }
        Some(Halt::Signal(_)) => {
            (run.verdict, run.reasons, run.completed_at) = (Verdict::Incomplete, vec!["interrupted".into()], None)
        }
    }
}

fn next_steps(
    out: &mut String,
    run: &Results,
    output: &std::path::Path,
    baseline: Option<&Results>,
    resume: &[String],
) {
    let output = output.to_string_lossy();
    let name: &str = if run.selection.shard.is_some() {
        &output
    } else {
        &run.run_id
    };
    if run.summary.failed + run.summary.errors > 0 || run.verdict == Verdict::Fail {
        fact(out, "Details", &command_line(["show", name]));
        let against = baseline
            .filter(|baseline| store::archive_path(&baseline.run_id).exists())
            .into_iter()
            .flat_map(|baseline| ["--baseline", &baseline.run_id]);
        fact(
            out,
            "Report",
            &command_line(["report", name].into_iter().chain(against).chain(["--format", "html"])),
        );
    }
    if run.verdict == Verdict::Incomplete
        && (run.completed_at.is_none() || !Tally::of(run).is_finished() || run.summary.errors > 0)
        && !resume.is_empty()
    {
        fact(out, "Resume", &command_line(resume.iter().map(String::as_str)));
    }
}

/// The arguments of a `run` that continues `run`.
pub fn resume_arguments(run: &Results) -> Vec<String> {
    let flags = [
        ("--suite", run.evalset.file.clone()),
        ("--run-id", run.run_id.to_string()),
        ("--repeat", run.repeat.to_string()),
        ("--min-pass-rate", run.gate.min_pass_rate.to_string()),
    ];
    let selection = run
        .selection
        .scenarios
        .iter()
        .map(|id| ("--scenario", id.clone()))
        .chain(run.selection.tags.iter().map(|tag| ("--tag", tag.clone())));
    flags
        .into_iter()
        .chain(selection)
        .flat_map(|(flag, value)| [flag.to_owned(), value])
        .chain(["--resume".into()])
        .collect()
}
