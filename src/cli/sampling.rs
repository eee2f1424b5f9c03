//! Taking samples for a run: each goes into the journal first, and then into the results.

use std::ops::ControlFlow;

use anyhow::Result;

use super::signals::{Interrupted, block_on};
use crate::conversation::Fault;
use crate::report::findings::Findings;
use crate::report::progress::{Progress, note};
use crate::results::compare::{Comparison, Suspect, next_samples};
use crate::results::{Results, Tally, Verdict, counted};
use crate::runner::{Job, Runner};
use crate::store::{Journal, Record};
use crate::suite::Suite;

/// Why sampling ended before its last sample.
pub enum Halt {
    /// With `--fail-fast`, nothing could pass the gate any more.
    Lost,
    Down(Fault),
    Disk(anyhow::Error),
    Signal(u8),
}

impl From<Interrupted> for Halt {
    fn from(Interrupted(signal): Interrupted) -> Self {
        Self::Signal(signal)
    }
}

/// Starts the suite's agent, does `work`, and stops the agent again however that ends.
pub fn with_runner<'a, T>(
    suite: &'a Suite,
    work: impl AsyncFnOnce(&Runner<'a>) -> Result<T, Halt>,
) -> Result<Result<T, Halt>> {
    block_on(async |signals| {
        let runner = match signals.guard(Runner::start(suite)).await {
            Ok(started) => started?.map_err(Halt::Down),
            Err(signal) => Err(signal.into()),
        };
        Ok(match runner {
            Ok(runner) => {
                let outcome = signals.guard(work(&runner)).await;
                runner.shut_down().await;
                outcome.unwrap_or_else(|signal| Err(signal.into()))
            }
            Err(halt) => Err(halt),
        })
    })?
}

/// A run that is under way.
pub struct Sampling {
    pub run: Results,
    pub findings: Findings,
    journal: Journal,
}

impl Sampling {
    /// `description` is the run without any rows.
    pub fn begin(mut description: Results) -> Result<Self> {
        description
            .cases
            .reserve_exact(description.expected_case_samples.min(crate::suite::MAX_SAMPLES));
        Ok(Self {
            journal: Journal::open(&description)?,
            run: description,
            findings: Findings::default(),
        })
    }

    /// Counts a record that is in the journal already.
    pub fn keep(&mut self, record: Record) {
        if record.row.sample <= self.run.repeat {
            self.findings.add(&record);
        }
        self.run.add(record.row);
    }

    pub fn add(&mut self, record: Record) -> Result<(), Halt> {
        self.journal.append(&record).map_err(Halt::Disk)?;
        self.keep(record);
        Ok(())
    }

    /// Takes each phase's samples before any of the next phase's.
    pub async fn take<'a>(
        &mut self,
        runner: &Runner<'a>,
        phases: Vec<Vec<Job<'a>>>,
        fail_fast: bool,
    ) -> Result<(), Halt> {
        let (mut tally, mut progress) = (Tally::of(&self.run), Progress::start(&self.run));
        for jobs in phases {
            if fail_fast && tally.is_lost() {
                return Err(Halt::Lost);
            }
            let before = tally.clone();
            let record = |record: Record| {
                tally.add(&record.row);
                progress.advance(record.row.status, &tally);
                match self.add(record) {
                    Ok(()) if fail_fast && tally.is_lost() && tally.missing() > 0 => ControlFlow::Break(Halt::Lost),
                    Ok(()) => ControlFlow::Continue(()),
                    Err(halt) => ControlFlow::Break(halt),
                }
            };
            runner
                .run(jobs, |errors| before.tolerates(before.errors + errors), record)
                .await
                .map_err(Halt::Down)?
                .map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// The cases that more samples could clear or convict. A run that has missed its gate has none, unless
    /// `regardless` is set, since its verdict is settled.
    pub fn suspects(&mut self, baseline: &Results, regardless: bool) -> Vec<Suspect> {
        self.run.completed_at.get_or_insert_with(jiff::Timestamp::now);
        self.run.decide();
        if self.run.verdict == Verdict::Fail && !regardless {
            return Vec::new();
        }
        let comparison = Comparison::of(baseline, &self.run)
            .ok()
            .filter(|comparison| comparison.hangs_on_suspects(&self.run));
        let open =
            |suspects: &Vec<Suspect>| !next_samples(suspects, &self.run.extra_samples, self.run.repeat).is_empty();
        comparison
            .map(|comparison| comparison.suspects)
            .filter(open)
            .unwrap_or_default()
    }

    /// Samples the suspects again, a round at a time, until the verdict is settled.
    pub async fn recheck<'a>(
        &mut self,
        runner: &Runner<'a>,
        suite: &'a Suite,
        suspects: &[Suspect],
    ) -> Result<(), Halt> {
        if !suspects.is_empty() {
            note(&format!(
                "Sampling {} again, to tell a break from bad luck",
                counted(suspects.len(), "case")
            ));
        }
        loop {
            self.run.extra_samples.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
            let next = next_samples(suspects, &self.run.extra_samples, self.run.repeat);
            let jobs: Vec<Job> = next
                .into_iter()
                .filter_map(|(id, sample)| {
                    Some(Job {
                        case: suite.case(id)?,
                        sample,
                    })
                })
                .collect();
            if jobs.is_empty() {
                return Ok(());
            }
            let record = |record| self.add(record).map_or_else(ControlFlow::Break, ControlFlow::Continue);
            runner
                .run(jobs, |_| false, record)
                .await
                .map_err(Halt::Down)?
                .map_or(Ok(()), Err)?;
        }
    }
}
