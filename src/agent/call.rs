//! The timing of calls: pace, deadline and retries.

use std::cell::{Cell, OnceCell};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::conversation::{Fault, FaultKind, TraceParent};
use crate::tape::Track;

/// Spaces requests evenly, to keep under a suite's requests per second.
#[derive(Debug)]
pub struct Pacer {
    gap: Duration,
    next: Cell<Instant>,
}

impl Pacer {
    pub fn new(gap: Duration) -> Self {
        Self {
            gap,
            next: Instant::now().into(),
        }
    }
}

/// One timed exchange with an agent or a model. It may take several requests.
#[derive(Debug)]
pub struct Call {
    traceparent: Cell<Option<TraceParent>>,
    pacer: Option<Rc<Pacer>>,
    /// Moves later by the length of every wait, so that waiting counts toward neither time nor deadline.
    began: Cell<Instant>,
    session_id: OnceCell<String>,
    /// Where the requests that the harness itself sends to a model are recorded, and may be answered from.
    pub track: OnceCell<Arc<Track>>,
}

impl Call {
    pub fn new(pacer: Option<Rc<Pacer>>) -> Self {
        Self {
            traceparent: None.into(),
            pacer,
            began: Instant::now().into(),
            session_id: OnceCell::new(),
            track: OnceCell::new(),
        }
    }

    /// Begins the next exchange.
    pub fn restart(&self, traceparent: Option<TraceParent>) {
        self.traceparent.set(traceparent);
        self.began.set(Instant::now());
    }

    pub fn traceparent(&self) -> Option<TraceParent> {
        self.traceparent.get()
    }

    /// Chooses the session's id before it opens, so that others can be told.
    pub fn fix_session_id(&self) -> &str {
        self.session_id.get_or_init(super::new_id)
    }

    pub fn fixed_session_id(&self) -> Option<&str> {
        self.session_id.get().map(String::as_str)
    }

    /// The id to open a session with.
    pub fn session_id(&self) -> String {
        self.fixed_session_id().map_or_else(super::new_id, str::to_owned)
    }

    /// Waits until the next request may be sent.
    pub async fn pace(&self) {
        let Some(pacer) = &self.pacer else { return };
        let now = Instant::now();
        let slot = pacer.next.get().max(now);
        pacer.next.set(slot + pacer.gap);
        self.began.set(self.began.get() + (slot - now));
        sleep_until(slot).await;
    }

    pub fn elapsed(&self) -> Duration {
        self.began.get().elapsed()
    }

    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let mut work = pin!(work);
        while self.elapsed() < limit {
            if let Ok(outcome) = timeout_at(self.began.get() + limit, &mut work).await {
                return outcome;
            }
        }
        Err(Fault::new(
            FaultKind::Timeout,
            format!("no complete reply within {}", humantime::format_duration(limit)),
        ))
    }
}

/// Decides whether a fault gets another attempt, and after how long.
#[derive(Debug, Default)]
pub struct Retries {
    outages: Option<ExponentialBackoff>,
    rate_limits: Option<ExponentialBackoff>,
}

impl Retries {
    /// A server that asks for a longer pause has run out of quota, and waiting would only hang the run.
    const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

    pub fn pause_after(&mut self, fault: &Fault) -> Option<Duration> {
        let backoff = match fault.kind {
            FaultKind::RateLimited => self
                .rate_limits
                .get_or_insert_with(|| backoff(Duration::from_millis(500), 6)),
            kind if kind.is_transient() => self
                .outages
                .get_or_insert_with(|| backoff(Duration::from_millis(250), 3)),
            _ => return None,
        };
        let own_pause = backoff.next()?;
        let pause = fault.retry_after.unwrap_or(own_pause);
        if pause > Self::LONGEST_RETRY_AFTER {
            return None;
        }
        Some(pause)
    }
}

fn backoff(first_pause: Duration, times: usize) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(first_pause)
        .with_max_times(times)
        .with_jitter()
        .build()
}
