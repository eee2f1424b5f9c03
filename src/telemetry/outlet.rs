//! Where one signal goes, and its export request by request.

use std::io::Write;

use anyhow::{Context as _, Result};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;

use super::gauges::{self, Point};
use super::link::Link;
use super::request::{Request, Signal, batches};
use super::spans;
use crate::results::Results;
use crate::store::Recording;

pub struct Outlet {
    pub signal: Signal,
    pub(super) sink: Sink,
    pub(super) resource: Resource,
}

pub(super) enum Sink {
    /// Each request as one line of OTLP/JSON on stdout.
    Console,
    Collector(Box<Link>),
}

/// How an export went.
pub struct Delivery {
    /// The spans or points that were taken.
    pub accepted: usize,
    /// What kept the rest from arriving.
    pub failure: Option<anyhow::Error>,
}

impl Outlet {
    pub fn place(&self) -> String {
        match &self.sink {
            Sink::Console => "stdout".into(),
            Sink::Collector(link) => link.place(),
        }
    }

    /// Stops at the first failure, so that a silent collector costs one timeout.
    /// Spans carry conversations only if they are given a `recording`.
    pub async fn export(&self, run: &Results, recording: Option<&mut Recording>) -> Delivery {
        if let Sink::Collector(link) = &self.sink {
            link.remember_headers();
        }
        let mut accepted = 0;
        let outcome = match self.signal {
            Signal::Traces => self.export_spans(run, recording, &mut accepted).await,
            Signal::Metrics => self.export_gauges(run, &mut accepted).await,
        };
        let failure = outcome.err();
        Delivery { accepted, failure }
    }

    async fn export_spans(&self, run: &Results, recording: Option<&mut Recording>, accepted: &mut usize) -> Result<()> {
        let spans = spans::of(run, recording);
        for batch in batches(spans, |span| span.as_ref().map_or(0, Message::encoded_len)) {
            let batch = batch.into_iter().collect::<Result<Vec<_>>>()?;
            let count = batch.len();
            self.send(&Request::of_spans(batch, &self.resource)).await?;
            *accepted += count;
        }
        Ok(())
    }

    async fn export_gauges(&self, run: &Results, accepted: &mut usize) -> Result<()> {
        // The verdict goes last and in a request of its own, so that it marks a whole export.
        for batch in batches(gauges::of_samples(run), Point::size).chain([gauges::of_run(run)]) {
            let count = batch.len();
            self.send(&Request::of_metrics(gauges::as_metrics(batch), &self.resource))
                .await?;
            *accepted += count;
        }
        Ok(())
    }

    async fn send(&self, request: &Request) -> Result<()> {
        match &self.sink {
            Sink::Console => print(request).await,
            Sink::Collector(link) => link.send(request).await,
        }
    }
}

async fn print(request: &Request) -> Result<()> {
    let mut line = serde_json::to_vec(request)?;
    line.push(b'\n');
    std::io::stdout().write_all(&line).context("cannot write")?;
    // Lets a signal through, since nothing else here waits.
    tokio::task::yield_now().await;
    Ok(())
}
