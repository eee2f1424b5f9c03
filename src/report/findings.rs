//! What a run's summary needs beyond its rows, gathered as the samples go by so that none has to be kept.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::conversation::{Span, SpanKind};
use crate::privacy;
use crate::results::Status;
use crate::results::stats::percentile;
use crate::score::Miss;
use crate::setting::is_name;
use crate::store::Record;
use crate::trace::Tree;

pub const DETAILED_CASES: usize = 10;
const DETAILS_PER_ERROR: usize = 3;
/// Agents can make up any number of tool names.
const MOST_NAMES: usize = 500;

#[derive(Default)]
pub struct Findings {
    /// For each of the first few failed cases, the number and the misses of its first failed sample.
    pub failed: BTreeMap<String, (u32, Vec<Miss>)>,
    /// By error message: a few of the different things that the other side said.
    pub faults: BTreeMap<String, BTreeSet<String>>,
    /// How many samples had a failure that began at each place.
    pub root_causes: BTreeMap<String, usize>,
    durations: BTreeMap<(SpanKind, String), Vec<Duration>>,
}

pub struct Timing<'a> {
    pub kind: SpanKind,
    pub name: &'a str,
    pub calls: usize,
    pub p50: Duration,
    pub p95: Duration,
}

impl Findings {
    pub fn add(&mut self, record: &Record) {
        if let Some(fault) = record.fault().filter(|_| self.faults.len() < MOST_NAMES) {
            let details = self.faults.entry(fault.message.clone()).or_default();
            details.extend((details.len() < DETAILS_PER_ERROR).then(|| fault.detail.clone()));
        }
        if record.row.status == Status::Failed
            && self
                .failed
                .get(&record.row.id)
                .is_none_or(|(kept, _)| *kept > record.row.sample)
        {
            self.failed
                .insert(record.row.id.clone(), (record.row.sample, record.misses.clone()));
            if self.failed.len() > DETAILED_CASES {
                self.failed.pop_last();
            }
        }

        let mut causes = BTreeSet::new();
        for tree in record
            .conversation
            .all_turns()
            .filter(|turn| !turn.spans.is_empty())
            .map(|turn| Tree::new(&turn.spans))
        {
            causes.extend(tree.root_causes().into_iter().map(name_of));
            for span in tree.runs_of(&[SpanKind::Model, SpanKind::Tool]) {
                let key = (span.kind, name_of(span));
                if self.durations.len() < MOST_NAMES || self.durations.contains_key(&key) {
                    self.durations.entry(key).or_default().push(span.duration());
                }
            }
        }
        causes
            .into_iter()
            .for_each(|cause| *self.root_causes.entry(cause).or_default() += 1);
    }

    /// Slowest first.
    pub fn timings(&self) -> Vec<Timing<'_>> {
        let timings = self.durations.iter().filter_map(|((kind, name), durations)| {
            let mut sorted = durations.clone();
            sorted.sort_unstable();
            Some(Timing {
                kind: *kind,
                name,
                calls: sorted.len(),
                p50: percentile(&sorted, 0.5)?,
                p95: percentile(&sorted, 0.95)?,
            })
        });
        let mut timings: Vec<Timing> = timings.collect();
        timings.sort_by_key(|timing| std::cmp::Reverse(timing.p95));
        timings
    }
}

/// A span's name may hold conversation text, and the summary goes into CI logs.
fn name_of(span: &Span) -> String {
    match span.label() {
        label if label.split('/').all(is_name) && label.len() <= 100 => privacy::scrub(label).into(),
        _ => format!("unnamed {} span", span.kind),
    }
}
