//! The cases as the page lists them: enough of each sample to filter and sort by. The rest is packed apart.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use anyhow::Result;
use serde::Serialize;

use super::details::Details;
use super::overview::{check_key, root_cause_key};
use super::pack::Packer;
use crate::report::findings::{Findings, root_causes_of};
use crate::report::text::printable;
use crate::report::{problems, session};
use crate::results::{Replay, Results, Row, Status, by_case};
use crate::store::{Record, Recording};

/// Samples beyond this much of the file keep only their scores, so that a browser can always open it.
const CONVERSATION_BYTES: usize = 48 << 20;

#[derive(Serialize)]
pub struct Sides<'a> {
    pub candidate: Side<'a>,
    pub baseline: Option<Side<'a>>,
}

/// The run that is reported on, or its baseline.
#[derive(Serialize)]
pub struct Side<'a> {
    name: &'a str,
    /// The command that prints a conversation, without the case.
    show: String,
    has_journal: bool,
    /// The samples whose conversation is cut or left out.
    shortened: usize,
    #[serde(skip)]
    pub(super) run: &'a Results,
    #[serde(skip)]
    pub(super) findings: Findings,
    #[serde(skip)]
    recording: Option<Recording>,
}

#[derive(Default, Serialize)]
pub struct Case<'a> {
    id: String,
    candidate: Vec<Sample<'a>>,
    baseline: Vec<Sample<'a>>,
    /// The comparison took its two sides for the same case.
    #[serde(skip_serializing_if = "Not::not")]
    paired: bool,
    #[serde(skip_serializing_if = "Not::not")]
    required: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    change: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// Why it is outside the gate, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    known_failure: Option<String>,
}

#[derive(Serialize)]
struct Sample<'a> {
    number: u32,
    status: Status,
    /// Where its [`Details`] are packed.
    line: usize,
    costs: String,
    /// A replayed sample has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<u64>,
    /// Taken only to settle the comparison.
    #[serde(skip_serializing_if = "Not::not")]
    extra: bool,
    #[serde(skip_serializing_if = "Not::not")]
    retried: bool,
    #[serde(skip_serializing_if = "Not::not")]
    warned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<Replay>,
    /// The first thing that went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    failed_scores: BTreeSet<&'a str>,
    /// The keys by which the overview's problems find their samples.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    problems: BTreeSet<String>,
}

impl<'a> Sides<'a> {
    /// The worst cases come first, so theirs are the last conversations to be left out.
    pub fn pack(&mut self, packer: &mut Packer) -> Result<Vec<Case<'a>>> {
        let run = self.candidate.run;
        let mut extra_rows = by_id(&run.extra_samples);
        let mut baseline_rows = by_id(self.baseline.as_ref().map_or(&[], |side| &side.run.cases));
        let mut cases = Vec::new();
        for case in problems::cases_worst_first(run) {
            let id = case.worst.id.as_str();
            let mut candidate = self.candidate.pack(packer, case.rows)?;
            for sample in self.candidate.pack(packer, extra_rows.remove(id).unwrap_or_default())? {
                candidate.push(Sample { extra: true, ..sample });
            }
            cases.push(Case {
                candidate,
                baseline: self.pack_baseline(packer, baseline_rows.remove(id).unwrap_or_default())?,
                required: case.required,
                ..Case::named(run, id)
            });
        }
        for (id, rows) in baseline_rows {
            let baseline = self.pack_baseline(packer, rows)?;
            cases.push(Case {
                baseline,
                ..Case::named(run, id)
            });
        }
        Ok(cases)
    }

    fn pack_baseline(&mut self, packer: &mut Packer, rows: &'a [Row]) -> Result<Vec<Sample<'a>>> {
        match &mut self.baseline {
            Some(baseline) => baseline.pack(packer, rows),
            None => Ok(Vec::new()),
        }
    }
}

fn by_id(rows: &[Row]) -> BTreeMap<&str, &[Row]> {
    by_case(rows).map(|rows| (rows[0].id.as_str(), rows)).collect()
}

impl<'a> Side<'a> {
    pub fn new(run: &'a Results, show: String) -> Result<Self> {
        let recording = Recording::of(run)?;
        Ok(Self {
            name: run.run_id.short(),
            show,
            has_journal: recording.is_some(),
            shortened: 0,
            run,
            findings: Findings::default(),
            recording,
        })
    }

    fn pack(&mut self, packer: &mut Packer, rows: &'a [Row]) -> Result<Vec<Sample<'a>>> {
        let mut samples = Vec::new();
        for row in rows {
            let record = match &mut self.recording {
                Some(recording) => recording.get(&row.id, row.sample)?,
                None => None,
            };
            if let Some(record) = &record {
                self.findings.add(record);
            }
            let has_room = packer.written() < CONVERSATION_BYTES;
            let details = Details::of(row, if has_room { record.as_ref() } else { None });
            if !details.is_whole() {
                self.shortened += 1;
            }
            samples.push(Sample::new(row, record.as_ref(), packer.add(&details)?));
        }
        Ok(samples)
    }
}

impl Case<'_> {
    fn named(run: &Results, id: &str) -> Self {
        let comparison = run.comparison.as_ref();
        Self {
            id: printable(id).into(),
            paired: comparison.is_none_or(|comparison| comparison.why_unpaired(id).is_none()),
            change: problems::change(run, id),
            tags: run
                .plan
                .tags
                .of_case(id)
                .iter()
                .map(|tag| printable(tag).into())
                .collect(),
            known_failure: run.plan.gate.known_failure(id).map(|reason| printable(reason).into()),
            ..Self::default()
        }
    }
}

impl<'a> Sample<'a> {
    fn new(row: &'a Row, record: Option<&Record>, line: usize) -> Self {
        let mut sample = Self {
            number: row.sample,
            status: row.status,
            line,
            costs: session::sample_costs(row),
            duration_ms: row.latency_ms(),
            tokens: row.usage.total_tokens,
            extra: false,
            retried: row.attempts > 1,
            warned: !row.warnings.is_empty(),
            replay: row.replay,
            why: None,
            failed_scores: row.failures.iter().map(|failure| &*failure.score).collect(),
            problems: BTreeSet::new(),
        };
        for failure in &row.failures {
            sample.add_problem(check_key(failure), &failure.message);
        }
        if let Some(error) = &row.error {
            sample.add_problem(printable(&error.message).into(), &error.message);
        }
        for warning in &row.warnings {
            sample.add_problem(check_key(warning), &warning.message);
        }
        for cause in record.map(root_causes_of).unwrap_or_default() {
            sample.add_problem(root_cause_key(&cause), &format!("{cause} failed"));
        }
        sample
    }

    fn add_problem(&mut self, key: String, message: &str) {
        self.why.get_or_insert_with(|| printable(message).into());
        self.problems.insert(key);
    }
}
