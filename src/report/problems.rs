//! What went wrong in a run, chosen and worded once for JUnit, Markdown, annotations and HTML.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::text::{line, printable};
use super::{comparison, terminal};
use crate::privacy::Content;
use crate::results::{Failure, Results, Row, Status, by_case, counted};
use crate::store::{Record, Recording};

/// Terminal text without its colours. An agent's own escapes were already made printable.
pub fn plain(text: &str) -> String {
    console::strip_ansi_codes(text).into()
}

/// The verdict in a word, and why.
pub fn verdict(run: &Results) -> (String, Vec<String>) {
    let mut reasons = run.reasons.clone();
    if reasons.is_empty() {
        reasons.push(terminal::why(run));
    }
    if !run.is_finished() && run.selection.shard.is_none() {
        let (graded, expected) = (run.summary.passed + run.summary.failed, run.expected_case_samples);
        reasons.push(format!(
            "the run is not finished: {graded} of {} graded",
            counted(expected, "sample")
        ));
    }
    (format!("{:?}", run.verdict).to_uppercase(), reasons)
}

/// What happened to a case since the baseline, if there is a word for it.
pub fn change(run: &Results, id: &str) -> &'static str {
    let Some(compared) = &run.comparison else { return "" };
    compared
        .why_unpaired(id)
        .unwrap_or_else(|| comparison::label(compared, id))
}

pub struct Case<'a> {
    pub rows: &'a [Row],
    /// The first failed sample, or else the first error, or else the first.
    pub worst: &'a Row,
    pub required: bool,
}

/// The run's cases, those that most need a look first.
pub fn cases(run: &Results) -> Vec<Case<'_>> {
    let cases = by_case(&run.cases).filter_map(|rows| {
        let worst = rows.iter().min_by_key(|row| row.status)?;
        Some(Case {
            rows,
            worst,
            required: run.gate.requires(&worst.id, worst.scenario()),
        })
    });
    let mut cases: Vec<Case> = cases.collect();
    cases.sort_by_cached_key(|Case { rows, worst, required }| {
        let lost = rows.iter().filter(|row| row.status != Status::Passed).count();
        (
            worst.status,
            !(*required && lost > 0),
            change(run, &worst.id).is_empty(),
            Reverse(lost),
        )
    });
    cases
}

/// A line of a scenario, and the samples that failed the check on it.
pub struct FailedCheck<'a> {
    /// As the first of `rows` failed it.
    pub failure: &'a Failure,
    pub rows: Vec<&'a Row>,
}

/// In the order of [`cases`].
pub fn failed_checks(run: &Results) -> Vec<FailedCheck<'_>> {
    let (mut checks, mut positions) = (Vec::new(), BTreeMap::new());
    for row in cases(run).into_iter().flat_map(|case| case.rows) {
        for failure in &row.failures {
            let at = *positions
                .entry((&failure.file, failure.line, &failure.check))
                .or_insert(checks.len());
            if at == checks.len() {
                checks.push(FailedCheck {
                    failure,
                    rows: Vec::new(),
                });
            }
            // A suite's own check can fail on several turns of one sample.
            if checks[at].rows.last().is_none_or(|last| last.key() != row.key()) {
                checks[at].rows.push(row);
            }
        }
    }
    checks
}

/// Explains samples to other systems, with only as much of the conversation as `content` allows.
pub struct Explainer {
    recording: Option<Recording>,
    content: Content,
}

impl Explainer {
    pub fn new(run: &Results, content: Content) -> Result<Self> {
        let recording = if content == Content::Withheld {
            None
        } else {
            Recording::of(run)?
        };
        Ok(Self { recording, content })
    }

    /// The sample's failed checks and its error, as the terminal words them.
    pub fn sample(&mut self, row: &Row) -> Result<String> {
        let record = self.record(row)?;
        let mut out = self.checks(row, record.as_ref(), |_| true);
        if let Some(error) = &row.error {
            line!(out, "  error: {}", printable(&error.message));
            record
                .iter()
                .filter_map(Record::fault)
                .for_each(|fault| terminal::fault_detail(&mut out, &fault.detail, self.content));
        }
        Ok(plain(&out))
    }

    pub fn check(&mut self, row: &Row, failure: &Failure) -> Result<String> {
        let record = self.record(row)?;
        Ok(plain(&self.checks(row, record.as_ref(), |other| other == failure)))
    }

    fn checks(&self, row: &Row, record: Option<&Record>, wanted: impl Fn(&Failure) -> bool) -> String {
        let mut out = String::new();
        for (at, failure) in row.failures.iter().enumerate().filter(|(_, failure)| wanted(failure)) {
            terminal::failed_check(
                &mut out,
                failure,
                record.and_then(|record| record.misses.get(at)),
                self.content,
            );
        }
        out
    }

    fn record(&mut self, row: &Row) -> Result<Option<Record>> {
        self.recording
            .as_mut()
            .map_or(Ok(None), |recording| recording.get(&row.id, row.sample))
    }
}
