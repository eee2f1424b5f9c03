//! A case that passed every baseline sample and failed every candidate sample: broken, or only unlucky?

use crate::results::{Row, Status};

#[derive(Clone, Debug)]
pub struct Suspect {
    pub id: String,
    /// Its failures in the candidate's regular samples.
    pub(super) failures: usize,
    /// This many failures in a row settle it.
    pub(super) limit: usize,
    /// The runs alone settle it: it is required, or nothing in either run varied.
    pub(super) evident: bool,
    pub(super) required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Finding {
    Cleared,
    Broken,
    Unsettled,
}

impl Suspect {
    /// A short baseline is weaker proof that the case used to be steady, so more failures are asked for.
    pub(super) fn limit_for(baseline_samples: u32) -> usize {
        if baseline_samples >= 3 { 20 } else { 30 }
    }

    /// Its own rows among sorted `extra` samples.
    fn rows<'a>(&self, extra: &'a [Row]) -> &'a [Row] {
        &extra[extra.partition_point(|row| row.id < self.id)..extra.partition_point(|row| row.id <= self.id)]
    }

    fn sampled_finding(&self, extra: &[Row]) -> Finding {
        let rows = self.rows(extra);
        if self.required {
            Finding::Broken
        } else if rows
            .iter()
            .any(|row| row.status != Status::Error && row.error.is_none() && !row.failed_a_rule())
        {
            Finding::Cleared
        } else if self.failures + rows.iter().filter(|row| row.failed_a_rule()).count() >= self.limit {
            Finding::Broken
        } else {
            Finding::Unsettled
        }
    }

    pub(super) fn finding(&self, extra: &[Row]) -> Finding {
        match self.sampled_finding(extra) {
            Finding::Unsettled if self.evident => Finding::Broken,
            finding => finding,
        }
    }
}

/// The next extra samples to take, as case id and sample number. There are none once the verdict is settled.
pub fn next_samples<'a>(suspects: &'a [Suspect], extra: &[Row], repeat: u32) -> Vec<(&'a str, u32)> {
    const ERRORS_BEFORE_GIVING_UP: usize = 3;
    if suspects
        .iter()
        .any(|suspect| suspect.sampled_finding(extra) == Finding::Broken)
    {
        return Vec::new();
    }
    let open = suspects
        .iter()
        .filter(|suspect| suspect.sampled_finding(extra) == Finding::Unsettled)
        .map(|suspect| (suspect, suspect.rows(extra)));
    open.filter(|(_, rows)| rows.iter().filter(|row| !row.failed_a_rule()).count() < ERRORS_BEFORE_GIVING_UP)
        .map(|(suspect, rows)| (suspect.id.as_str(), rows.last().map_or(repeat, |row| row.sample) + 1))
        .collect()
}
