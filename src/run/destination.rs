//! Where an execution is stored. From the moment it is chosen, no earlier verdict stands in for the new one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::driver::Ended;
use super::state::State;
use super::stop::Stop;
use crate::results::{Execution, Results, Shard};
use crate::store::{self, Journal, NameLock};

pub struct Destination {
    pub execution: Execution,
    /// Where the results go.
    pub output: PathBuf,
    pub(super) name: NameLock,
}

impl Destination {
    pub fn take(execution: Execution, shard: Option<Shard>, output: Option<PathBuf>) -> Result<Self> {
        let output = output.unwrap_or_else(|| store::default_output(&execution.run_id, shard));
        store::withdraw_verdict(&output, &execution)?;
        let name = NameLock::take(&execution.run_id, shard)?;
        Ok(Self {
            execution,
            output,
            name,
        })
    }

    /// An execution that cannot begin is still its name's latest, so that no command takes an older one for it.
    pub fn count_if_failed<T>(&mut self, step: Result<T>) -> Result<T> {
        if step.is_err() {
            self.name.add_execution(self.execution.id)?;
        }
        step
    }

    /// Makes the execution its name's latest, and opens its journal.
    pub(super) fn begin(&mut self, state: &State) -> Result<Arc<Journal>> {
        self.name.add_execution(state.execution.id)?;
        Ok(Arc::new(Journal::open(&state.description())?))
    }

    /// Gives the run its verdict and stores it, along with whatever `write_reports` writes.
    /// If any of that fails, the results say `incomplete`, and the error comes with them.
    pub fn save(
        &mut self,
        ended: Ended,
        baseline: Option<&Results>,
        write_reports: impl FnOnce(&Results) -> Result<()>,
    ) -> (Results, Option<anyhow::Error>) {
        let results = ended.state.into_results(&ended.stop, baseline);
        let saved = store::save(&results, &self.output, &mut self.name).and_then(|()| write_reports(&results));
        let Err(error) = saved else { return (results, None) };

        let results = State::from(results).into_results(&Stop::disk(&error), None);
        // This fails too when it was the results that could not be written, and they still say `incomplete`.
        let _ = store::write_results(&self.output, &results);
        (results, Some(error))
    }
}
