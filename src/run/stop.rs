//! Why sampling ends, and how the samples under way learn of it.

use std::cell::OnceCell;
use std::time::Duration;

use tokio::sync::Notify;

use crate::conversation::Fault;

#[derive(Clone, Debug)]
pub enum Stop {
    /// No sample is left to take.
    Done,
    /// With `--fail-fast`, nothing could pass the gate any more.
    GateLost,
    /// The agent, the judge or the simulated user is down.
    Outage(Fault),
    /// A file could not be written, or a journal could not be read.
    Disk(String),
    /// The number of the signal that arrived.
    Signal(u8),
}

impl Stop {
    pub fn disk(error: &anyhow::Error) -> Self {
        Self::Disk(format!("{error:#}"))
    }

    /// The run did not come to an end of its own.
    pub fn is_abrupt(&self) -> bool {
        matches!(self, Self::Disk(_) | Self::Signal(_))
    }
}

/// The run stopped before the work was done.
#[derive(Clone, Copy, Debug)]
pub struct Cancelled;

/// Tells all work under way that the run is stopping. The first reason given stands.
#[derive(Default)]
pub struct Stopper {
    reason: OnceCell<Stop>,
    stopping: Notify,
}

impl Stopper {
    pub fn stop(&self, reason: Stop) {
        if self.reason.set(reason).is_ok() {
            self.stopping.notify_waiters();
        }
    }

    /// Stops the run, for work that cannot go on itself.
    pub fn cancel(&self, reason: Stop) -> Cancelled {
        self.stop(reason);
        Cancelled
    }

    pub fn is_stopping(&self) -> bool {
        self.reason.get().is_some()
    }

    pub fn into_reason(self) -> Stop {
        self.reason.into_inner().unwrap_or(Stop::Done)
    }

    pub async fn stopped(&self) {
        if !self.is_stopping() {
            self.stopping.notified().await;
        }
    }

    /// Does `work`, unless the run stops first.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Cancelled),
            outcome = work => Ok(outcome),
        }
    }

    /// For work that is worth a short wait: it gets `grace` more once the run stops.
    pub async fn guard_with_grace<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        let give_up = async {
            self.stopped().await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = give_up => Err(Cancelled),
        }
    }
}
