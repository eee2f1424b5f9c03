//! What went wrong in a run, chosen and worded once for the terminal, JUnit, Markdown, annotations and HTML.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::text::{line, printable};
use super::{comparison, failure};
use crate::privacy::Content;
use crate::results::stats::Passes;
use crate::results::{
    Failure, KnownFailureSummary, Results, Row, Status, Summary, TagSummary, Verdict, by_case, counted, some_of,
};
use crate::store::{Record, Recording};

/// Terminal text without its colours. An agent's own escapes were already made printable.
pub fn plain(text: &str) -> String {
    console::strip_ansi_codes(text).into()
}

pub fn verdict_word(run: &Results) -> &'static str {
    match run.verdict {
        Verdict::Pass => "PASS",
        Verdict::Fail => "FAIL",
        Verdict::Incomplete => "INCOMPLETE",
        Verdict::Shard => "SHARD",
    }
}

/// Why the run has its verdict, in one line.
pub fn why(run: &Results) -> String {
    let mut parts = match (run.verdict, run.plan.selection.shard, &run.comparison) {
        (Verdict::Pass, _, None) => vec!["the gate is met".into()],
        (Verdict::Pass, _, Some(compared)) => {
            vec![format!(
                "the gate is met, with no regression against {}",
                compared.baseline.run_id.short()
            )]
        }
        (Verdict::Shard, Some(shard), _) => vec![format!("shard {shard} finished, and `merge` will apply the gate")],
        _ => run.reasons.clone(),
    };
    if let Some(compared) = &run.comparison {
        parts.extend(comparison::caveats(compared));
    } else if let Some(replay) = &run.summary.replay
        && replay.cases > 0
    {
        parts.push(comparison::replayed(replay.cases));
    }
    let mended = run.summary.known_failures.iter().filter(|known| known.now_passes);
    let mended: Vec<&String> = mended.map(|known| &known.scenario).collect();
    if !mended.is_empty() {
        parts.push(format!("known failures now pass: {}", some_of(mended)));
    }
    parts.join("; ")
}

/// Why the run has its verdict, for a report that is read without the run's other output.
pub fn reasons(run: &Results) -> Vec<String> {
    let mut reasons = run.reasons.clone();
    if reasons.is_empty() {
        reasons.push(why(run));
    }
    if !run.is_finished() && run.plan.selection.shard.is_none() {
        let graded = run.summary.passed + run.summary.failed;
        let expected = counted(run.summary.gated_samples(), "sample");
        reasons.push(format!("the run is not finished: {graded} of {expected} graded"));
    }
    reasons
}

/// Whether `--resume` could give the run a verdict.
pub fn needs_resuming(run: &Results) -> bool {
    let has_more_to_take = run.completed_at.is_none() || run.summary.missing + run.summary.errors > 0;
    run.verdict == Verdict::Incomplete && has_more_to_take
}

/// `scenarios/refund.yaml:12`
pub fn place(failure: &Failure) -> String {
    format!("{}:{}", printable(&failure.file), failure.line)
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
    /// Why it is outside the gate, if it is.
    pub known_failure: Option<&'a str>,
}

impl<'a> Case<'a> {
    /// What stands beside the name of a failed case.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let Passes { passed, samples } = Passes::graded(self.rows);
        if samples > 1 {
            notes.push(format!("failed {} of {samples}", samples - passed));
        }
        if self.required {
            notes.push("required".into());
        }
        if self.known_failure.is_some() {
            notes.push("known failure".into());
        }
        notes
    }

    pub fn fails_in_the_gate(&self) -> bool {
        self.worst.status == Status::Failed && self.known_failure.is_none()
    }

    fn samples_lost(&self) -> usize {
        self.rows.iter().filter(|row| row.status != Status::Passed).count()
    }
}

pub fn cases_by_id(run: &Results) -> impl Iterator<Item = Case<'_>> {
    by_case(&run.cases).filter_map(|rows| {
        let worst = rows.iter().min_by_key(|row| row.status)?;
        let required = run.plan.gate.requires(&worst.id);
        let known_failure = run.plan.gate.known_failure(&worst.id);
        Some(Case {
            rows,
            worst,
            required,
            known_failure,
        })
    })
}

/// The run's cases, those that most need a look first.
pub fn cases_worst_first(run: &Results) -> Vec<Case<'_>> {
    let mut cases: Vec<Case> = cases_by_id(run).collect();
    cases.sort_by_cached_key(|case| {
        let lost = case.samples_lost();
        let breaks_the_gate = case.required && lost > 0;
        let has_changed = !change(run, &case.worst.id).is_empty();
        (
            case.known_failure.is_some(),
            case.worst.status,
            Reverse((breaks_the_gate, has_changed, lost)),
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

/// In the order of [`cases_worst_first`].
pub fn failed_checks(run: &Results) -> Vec<FailedCheck<'_>> {
    let cases = cases_worst_first(run).into_iter().filter(Case::fails_in_the_gate);
    by_check(cases.flat_map(|case| case.rows), |row| &row.failures)
}

/// Those that have a minimum first, and then the lowest.
pub fn tags_worst_first(summary: &Summary) -> Vec<(&String, &TagSummary)> {
    let mut tags: Vec<_> = summary.tags.iter().collect();
    tags.sort_by(|(_, a), (_, b)| a.pass_rate.total_cmp(&b.pass_rate));
    tags.sort_by_key(|(_, tag)| tag.minimum_pass_rate.is_none());
    tags
}

/// How a known failure fared: `failed 2 of 3`.
pub fn known_outcome(known: &KnownFailureSummary) -> String {
    let samples = known.samples();
    if known.now_passes {
        "passed every sample; remove its `known_failure`".into()
    } else if known.errors == 0 {
        format!("failed {} of {samples}", known.failed)
    } else {
        format!(
            "failed {} of {samples}, {}",
            known.failed,
            counted(known.errors, "error")
        )
    }
}

/// The commonest first.
pub fn warnings(run: &Results) -> Vec<FailedCheck<'_>> {
    let mut warnings = by_check(run.cases.iter(), |row| &row.warnings);
    warnings.sort_by_key(|warning| Reverse(warning.rows.len()));
    warnings
}

fn by_check<'a>(rows: impl Iterator<Item = &'a Row>, misses: fn(&Row) -> &[Failure]) -> Vec<FailedCheck<'a>> {
    let mut checks = Vec::new();
    let mut positions = BTreeMap::new();
    for row in rows {
        for failure in misses(row) {
            let place = (&failure.file, failure.line, &failure.check);
            let position = *positions.entry(place).or_insert(checks.len());
            if position == checks.len() {
                let rows = Vec::new();
                checks.push(FailedCheck { failure, rows });
            }
            // A suite's own check can fail on several turns of one sample.
            let rows = &mut checks[position].rows;
            if rows.last().is_none_or(|last| last.key() != row.key()) {
                rows.push(row);
            }
        }
    }
    checks
}

/// An error, and the samples that it hit.
pub struct SharedError<'a> {
    pub message: &'a str,
    pub rows: Vec<&'a Row>,
}

impl SharedError<'_> {
    /// The first few of the cases that it hit.
    pub fn some_cases(&self) -> String {
        some_cases(&self.rows)
    }
}

/// The cases of the first few of `rows`.
pub fn some_cases(rows: &[&Row]) -> String {
    let mut ids: Vec<&str> = rows.iter().map(|row| row.id.as_str()).collect();
    ids.dedup();
    some_of(ids)
}

/// The commonest first.
pub fn errors(run: &Results) -> Vec<SharedError<'_>> {
    let mut rows_by_message: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in run.cases.iter().chain(&run.extra_samples) {
        if let Some(error) = &row.error {
            rows_by_message.entry(&error.message).or_default().push(row);
        }
    }
    let mut errors: Vec<SharedError> = rows_by_message
        .into_iter()
        .map(|(message, rows)| SharedError { message, rows })
        .collect();
    errors.sort_by_key(|error| Reverse(error.rows.len()));
    errors
}

/// Explains samples to other systems, with only as much of the conversation as `content` allows.
pub struct Explainer {
    recording: Option<Recording>,
    content: Content,
}

impl Explainer {
    pub fn new(run: &Results, content: Content) -> Result<Self> {
        let recording = match content {
            Content::Withheld => None,
            Content::Exported | Content::Shown => Recording::of(run)?,
        };
        Ok(Self { recording, content })
    }

    /// The sample's failed checks and its error, as the terminal words them.
    pub fn sample(&mut self, row: &Row) -> Result<String> {
        let record = self.record(row)?;
        let mut out = String::new();
        for check in failure::all_of(row, record.as_ref()) {
            check.render(&mut out, self.content);
        }
        if let Some(error) = &row.error {
            line!(out, "  error: {}", printable(&error.message));
            if let Some(fault) = record.as_ref().and_then(Record::fault) {
                failure::fault_detail(&mut out, &fault.detail, self.content);
            }
        }
        Ok(plain(&out))
    }

    pub fn warnings(&mut self, row: &Row) -> Result<String> {
        let record = self.record(row)?;
        let mut out = String::new();
        for warning in failure::warnings_of(row, record.as_ref()) {
            warning.render(&mut out, self.content);
        }
        Ok(plain(&out))
    }

    /// One of the sample's failed checks or warnings.
    pub fn check(&mut self, row: &Row, wanted: &Failure) -> Result<String> {
        let record = self.record(row)?;
        let mut out = String::new();
        for check in failure::all_of(row, record.as_ref()).chain(failure::warnings_of(row, record.as_ref())) {
            if check.failure == wanted {
                check.render(&mut out, self.content);
            }
        }
        Ok(plain(&out))
    }

    fn record(&mut self, row: &Row) -> Result<Option<Record>> {
        match &mut self.recording {
            Some(recording) => recording.get(&row.id, row.sample),
            None => Ok(None),
        }
    }
}
