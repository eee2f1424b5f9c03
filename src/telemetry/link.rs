//! The connection to a collector: each request with its retries, within one deadline.

use std::time::Duration;

use anyhow::{Result, bail};
use http::HeaderMap;
use http::header::{AUTHORIZATION, USER_AGENT};
use tokio::time::{Instant, sleep, timeout_at};
use url::Url;

use super::reply::{Refusal, Retry};
use super::request::{Request, Signal};
use super::{otlp_grpc, otlp_http};
use crate::agent::address::public;
use crate::privacy;

/// About three seconds of backing off, which outlasts the pause of a Collector's memory limiter.
const RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

pub struct Link {
    pub signal: Signal,
    pub client: Client,
    pub url: Url,
    pub headers: HeaderMap,
    /// For one request, with its retries.
    pub timeout: Duration,
}

pub enum Client {
    Http(Box<otlp_http::Client>),
    Grpc(Box<otlp_grpc::Client>),
}

impl Link {
    pub fn place(&self) -> String {
        let address = public(&self.url);
        let address = address.trim_end_matches('/');
        match self.client {
            Client::Http(_) => address.into(),
            Client::Grpc(_) => format!("{address} (gRPC)"),
        }
    }

    /// Any header may be a credential. Until the export, only those named like one are remembered, since a project's
    /// name must not be cut from the journal.
    pub fn remember_headers(&self) {
        for (name, value) in &self.headers {
            if name != USER_AGENT {
                privacy::remember_if_credential(AUTHORIZATION.as_str(), &String::from_utf8_lossy(value.as_bytes()));
            }
        }
    }

    pub async fn send(&self, request: &Request) -> Result<()> {
        let deadline = Instant::now() + self.timeout;
        let mut retries = 0;
        let mut earlier_cause = String::new();
        while let Ok(outcome) = timeout_at(deadline, self.attempt(request)).await {
            let Err(Refusal { cause, retry }) = outcome else {
                return Ok(());
            };
            tracing::info!(signal = self.signal.name(), error = cause, "export request failed");
            let time_left = deadline.saturating_duration_since(Instant::now());
            match pause(&retry, retries) {
                Some(pause) if pause < time_left => sleep(pause).await,
                _ => bail!(cause),
            }
            retries += 1;
            earlier_cause = format!("; before that, {cause}");
        }
        let timeout = humantime::format_duration(self.timeout);
        bail!("timed out after {timeout}{earlier_cause}")
    }

    async fn attempt(&self, request: &Request) -> Result<(), Refusal> {
        let receipt = match &self.client {
            Client::Http(client) => client.export(request, &self.headers).await?,
            Client::Grpc(client) => client.export(request, &self.headers).await?,
        };
        receipt.ensure_whole(self.signal)
    }
}

/// How long to wait before the next attempt. `None` if there is to be none.
fn pause(retry: &Retry, retries_so_far: u32) -> Option<Duration> {
    if retries_so_far >= RETRIES {
        return None;
    }
    let jitter = FIRST_BACKOFF.mul_f64(fastrand::f64());
    let backoff = FIRST_BACKOFF * 2_u32.pow(retries_so_far) + jitter;
    match retry {
        Retry::Never => None,
        Retry::Once if retries_so_far > 0 => None,
        Retry::Once | Retry::WithBackoff => Some(backoff),
        Retry::After(pause) => Some(*pause),
    }
}
