//! How long an agent's process lives, and so which samples it serves.

use anyhow::{Result, bail};

use super::{AgentSettings, Kind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    /// The harness runs no process for it.
    Outside,
    /// One server for all workers.
    Run,
    /// One process for each worker, which serves one sample after another.
    Worker,
    Sample,
}

impl Lifetime {
    /// Whether a worker has the agent to itself.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Worker | Self::Sample)
    }
}

impl AgentSettings {
    pub fn lifetime(&self) -> Lifetime {
        match (&self.kind, &self.connection.start) {
            (Kind::Command(program), _) if program.reuse => Lifetime::Worker,
            (Kind::Command(_), _) => Lifetime::Sample,
            (_, Some(start)) if start.per_sample => Lifetime::Sample,
            (_, Some(start)) if start.per_worker => Lifetime::Worker,
            (_, Some(_)) => Lifetime::Run,
            (_, None) => Lifetime::Outside,
        }
    }

    /// Makes sure that what the agent sends to a service of the harness, the suite's `key`, belongs to one sample.
    pub fn ensure_told_apart(&self, key: &str, fixed_port: Option<u16>, concurrency: usize) -> Result<()> {
        let lifetime = self.lifetime();
        if lifetime == Lifetime::Outside && fixed_port.is_none() {
            bail!(
                "the harness cannot give the address of `{key}` to an agent that it does not start; \
                 set `start` with `per_worker: true`, or give `{key}` a fixed `port` and set `concurrency: 1`"
            );
        }
        if concurrency == 1 {
            return Ok(());
        }
        if !lifetime.is_own() {
            bail!(
                "`{key}` cannot tell apart the samples of an agent that {concurrency} workers share; \
                 set `per_worker: true` in `start`, or `concurrency: 1`"
            );
        }
        if fixed_port.is_some() {
            bail!("{concurrency} workers cannot share the `port` of `{key}`; leave it out, or set `concurrency: 1`");
        }
        Ok(())
    }
}
