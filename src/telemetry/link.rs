//! The connection to a collector.
//!
//! opentelemetry-otlp encodes, compresses and retries each batch, and hands it to a [`Link`] to carry. Its own
//! transports would hide why a request failed, take a partial success or a web page for a success, and choose proxies
//! by other rules than ours.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use http::header::{AUTHORIZATION, RETRY_AFTER};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Compression, RetryPolicy, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use reqwest::{Body, Client};
use url::Url;

use super::Signal;
use super::wire::{MAX_REPLY_BYTES, Protocol, Refusal, Retry};
use crate::agent::address::public;
use crate::agent::reply::root_cause;
use crate::privacy;

/// About three seconds of backing off, which outlasts the pause of a Collector's memory limiter.
const RETRIES: usize = 5;
/// An address that gives no answer this often is down or wrong.
const CONNECTION_ATTEMPTS: usize = 2;

#[derive(Debug)]
pub struct Link {
    pub signal: Signal,
    pub protocol: Protocol,
    pub client: Client,
    pub url: Url,
    pub headers: HeaderMap,
    /// For one batch, with its retries.
    pub timeout: Duration,
    pub gzip: bool,
    /// The cause of each failed attempt at the current batch.
    pub failures: Mutex<Vec<String>>,
}

impl Link {
    pub fn place(&self) -> String {
        let protocol = if self.protocol == Protocol::Grpc { " (gRPC)" } else { "" };
        format!("{}{protocol}", public(&self.url).trim_end_matches('/'))
    }

    /// Any header may be a credential. Until the export, only those named like one are remembered, since a project's
    /// name must not be cut from the journal.
    pub fn remember_headers(&self) {
        // The client turns a URL's user and password into one more header.
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).build();
        for value in request.iter().flat_map(|request| request.headers().values()) {
            privacy::remember_if_credential(AUTHORIZATION.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
    }

    /// Makes an exporter send through this link.
    pub fn equip<B: WithHttpConfig + WithExportConfig>(self: &Arc<Self>, builder: B) -> B {
        let builder = builder
            .with_shared_http_client(self.clone())
            .with_timeout(self.timeout)
            .with_retry_policy(RetryPolicy::recommended().with_max_retries(RETRIES));
        if self.gzip {
            builder.with_compression(Compression::Gzip)
        } else {
            builder
        }
    }

    /// Waits for the export of one batch, and names the cause if it fails.
    pub async fn watch(&self, export: impl Future<Output = OTelSdkResult>) -> Result<()> {
        let outcome = tokio::time::timeout(self.timeout, export).await;
        let timed_out = format!("timed out after {}", humantime::format_duration(self.timeout));
        match (outcome, std::mem::take(&mut *self.failures()).pop()) {
            (Ok(Ok(())), _) => Ok(()),
            (Ok(Err(error)), cause) => bail!(cause.unwrap_or_else(|| error.to_string())),
            (Err(_), None) => bail!(timed_out),
            (Err(_), Some(cause)) => bail!("{timed_out}; before that, {cause}"),
        }
    }

    fn failures(&self) -> MutexGuard<'_, Vec<String>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn carry(&self, message: Bytes) -> Result<(), Refusal> {
        let post = self
            .protocol
            .request(&self.client, self.url.clone(), self.signal, message, self.gzip);
        let response = post
            .headers(self.headers.clone())
            .send()
            .await
            .map_err(|error| match error.is_connect() {
                true => self.unanswered(format!("cannot connect: {}", root_cause(&error))),
                false => self.broken(&error),
            })?;
        let (head, body) = Response::<Body>::from(response).into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES)
            .collect()
            .await
            .map_err(|error| self.broken(&*error))?;
        self.protocol.check(self.signal, &head, body)
    }

    fn broken(&self, error: &(dyn std::error::Error + 'static)) -> Refusal {
        self.unanswered(format!(
            "no OTLP reply came: {}; {}",
            root_cause(error),
            self.protocol.wrong_port()
        ))
    }

    fn unanswered(&self, cause: String) -> Refusal {
        let retry = if self.failures().len() + 1 < CONNECTION_ATTEMPTS {
            Retry::Soon
        } else {
            Retry::Never
        };
        Refusal { cause, retry }
    }
}

#[async_trait]
impl HttpClient for Link {
    /// The exporter needs to learn only whether, and when, to try again.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let mut response = Response::builder();
        if let Err(Refusal { cause, retry }) = self.carry(request.into_body()).await {
            tracing::info!(signal = self.signal.name(), error = cause, "export request failed");
            self.failures().push(cause);
            response = match retry {
                Retry::Never => response.status(StatusCode::BAD_REQUEST),
                Retry::Soon => response.status(StatusCode::SERVICE_UNAVAILABLE),
                Retry::After(delay) => response
                    .status(StatusCode::TOO_MANY_REQUESTS)
                    .header(RETRY_AFTER, delay),
            };
        }
        Ok(response.body(Bytes::new())?)
    }
}
