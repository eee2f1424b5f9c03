//! What a run's summary needs beyond its rows, gathered as the samples go by so that none has to be kept.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::conversation::{Fault, Span, SpanKind};
use crate::privacy;
use crate::results::stats::percentile;
use crate::results::{Row, Status};
use crate::score::Miss;
use crate::setting::is_name;
use crate::store::Record;
use crate::trace::Tree;

pub const DETAILED_CASES: usize = 10;
const DETAILS_PER_ERROR: usize = 3;
/// Agents can make up any number of tool names.
const MOST_NAMES: usize = 500;
const LONGEST_NAME: usize = 100;
const LISTED_CAUSES: usize = 8;
const LISTED_TIMINGS: usize = 5;

#[derive(Default)]
pub struct Findings {
    /// By case, for the first few that failed.
    failed: BTreeMap<String, FirstFailed>,
    /// By error message: a few of the different things that the other side said.
    pub faults: BTreeMap<String, BTreeSet<String>>,
    /// How many samples had a failure that began at each place.
    root_causes: BTreeMap<String, usize>,
    hops: BTreeMap<(SpanKind, String), Hop>,
}

/// The calls of one model or tool.
#[derive(Default)]
struct Hop {
    durations: Vec<Duration>,
    slowest: SlowestCall,
}

#[derive(Default)]
pub struct SlowestCall {
    pub case: String,
    pub sample: u32,
    took: Duration,
}

/// The failed sample of a case that has the lowest number.
struct FirstFailed {
    sample: u32,
    misses: Vec<Miss>,
}

pub struct RootCause<'a> {
    pub name: &'a str,
    pub samples: usize,
}

pub struct Timing<'a> {
    pub kind: SpanKind,
    pub name: &'a str,
    pub calls: usize,
    pub p50: Duration,
    pub p95: Duration,
    pub slowest: &'a SlowestCall,
}

impl Findings {
    pub fn add(&mut self, record: &Record) {
        if let Some(fault) = record.fault() {
            self.add_fault(fault);
        }
        if let Some(miss) = record.tape.as_ref().and_then(|tape| tape.miss.as_ref()) {
            self.add_fault(miss);
        }
        if record.row.status == Status::Failed {
            self.add_failed(record);
        }
        self.add_spans(record);
    }

    fn add_fault(&mut self, fault: &Fault) {
        if self.faults.len() >= MOST_NAMES {
            return;
        }
        let details = self.faults.entry(fault.message.clone()).or_default();
        if details.len() < DETAILS_PER_ERROR {
            details.insert(fault.detail.clone());
        }
    }

    fn add_failed(&mut self, record: &Record) {
        let Row { id, sample, .. } = &record.row;
        if self.failed.get(id).is_some_and(|first| first.sample <= *sample) {
            return;
        }
        let first = FirstFailed {
            sample: *sample,
            misses: record.misses.clone(),
        };
        self.failed.insert(id.clone(), first);
        if self.failed.len() > DETAILED_CASES {
            self.failed.pop_last();
        }
    }

    fn add_spans(&mut self, record: &Record) {
        let mut causes = BTreeSet::new();
        for tree in trees(record) {
            causes.extend(root_causes_in(&tree));
            if record.row.replay.is_some() {
                continue;
            }
            for span in tree.runs_of(&[SpanKind::Model, SpanKind::Tool]) {
                self.add_call(span, &record.row);
            }
        }
        for cause in causes {
            *self.root_causes.entry(cause).or_default() += 1;
        }
    }

    fn add_call(&mut self, span: &Span, row: &Row) {
        let key = (span.kind, name_of(span));
        if self.hops.len() >= MOST_NAMES && !self.hops.contains_key(&key) {
            return;
        }
        let hop = self.hops.entry(key).or_default();
        let took = span.duration();
        if hop.durations.is_empty() || took > hop.slowest.took {
            hop.slowest = SlowestCall {
                case: row.id.clone(),
                sample: row.sample,
                took,
            };
        }
        hop.durations.push(took);
    }

    /// Expected beside actual, for the first failed sample of one of the first few failed cases.
    pub fn misses_of(&self, case: &str) -> &[Miss] {
        self.failed.get(case).map_or(&[], |first| &first.misses)
    }

    /// A few of the different things that the other side said with this error.
    pub fn details_of(&self, message: &str) -> impl Iterator<Item = &String> {
        self.faults.get(message).into_iter().flatten()
    }

    /// The commonest few.
    pub fn root_causes(&self) -> Vec<RootCause<'_>> {
        let mut causes = Vec::new();
        for (name, &samples) in &self.root_causes {
            causes.push(RootCause { name, samples });
        }
        causes.sort_by_key(|cause| Reverse(cause.samples));
        causes.truncate(LISTED_CAUSES);
        causes
    }

    /// The slowest few models and tools.
    pub fn slowest(&self) -> Vec<Timing<'_>> {
        let mut timings = Vec::new();
        for ((kind, name), hop) in &self.hops {
            let mut sorted = hop.durations.clone();
            sorted.sort_unstable();
            timings.push(Timing {
                kind: *kind,
                name,
                calls: sorted.len(),
                p50: percentile(&sorted, 0.5).unwrap_or_default(),
                p95: percentile(&sorted, 0.95).unwrap_or_default(),
                slowest: &hop.slowest,
            });
        }
        timings.sort_by_key(|timing| Reverse(timing.p95));
        timings.truncate(LISTED_TIMINGS);
        timings
    }
}

/// Where the failures in a sample's spans began, by the names that the summary counts.
pub fn root_causes_of(record: &Record) -> BTreeSet<String> {
    trees(record).flat_map(|tree| root_causes_in(&tree)).collect()
}

fn root_causes_in(tree: &Tree) -> Vec<String> {
    tree.root_causes().into_iter().map(name_of).collect()
}

fn trees(record: &Record) -> impl Iterator<Item = Tree<'_>> {
    let traced = record.conversation.all_turns().filter(|turn| !turn.spans.is_empty());
    traced.map(|turn| Tree::new(&turn.spans))
}

/// A span's name may hold conversation text, and the summary goes into CI logs.
fn name_of(span: &Span) -> String {
    let label = span.label();
    if label.len() <= LONGEST_NAME && label.split('/').all(is_name) {
        privacy::scrub(label).into()
    } else {
        format!("unnamed {} span", span.kind)
    }
}
