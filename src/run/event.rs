//! What a run tells its reporters as it goes.

use super::state::State;
use crate::conversation::Fault;
use crate::results::compare::OpenQuestions;
use crate::results::{Plan, RunId};
use crate::store::Record;

pub enum Event<'a> {
    /// `--resume` found nothing that it could keep.
    StartedAfresh {
        run_id: &'a RunId,
        why: Afresh,
    },
    /// Samples were kept from an execution before the latest.
    Recovered {
        samples: usize,
    },
    /// `rescore` has no conversation that it can grade for these cases.
    NotRecorded {
        cases: &'a [&'a str],
    },
    /// A regular sample has its outcome, whether it was just taken, graded again or kept from a journal.
    Recorded(&'a Record, &'a Plan),
    /// A resumed run had no sample left to take.
    NothingToTake,
    SamplingBegan(&'a State),
    SampleEnded(&'a State),
    /// A sample was begun to settle these questions of the comparison.
    Settling(&'a State, OpenQuestions),
    SamplingEnded,
    /// So many attempts may have left something of their world behind.
    NotTornDown {
        attempts: usize,
        cause: &'a Fault,
    },
}

pub enum Afresh {
    NoJournal,
    /// The run had finished, and this file has changed since.
    SourceChanged(String),
}

pub trait Observer {
    fn notice(&mut self, event: Event);
}
