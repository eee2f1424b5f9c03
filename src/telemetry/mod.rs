//! A finished run, as OTLP spans and gauges.
//!
//! The SDK's background pipelines drop what does not fit their queues, and still report success. So there is none
//! here: each batch is built from the run's rows, sent, and answered before the next one is built.

mod attributes;
mod content;
mod gauges;
mod link;
mod settings;
mod spans;
mod wire;

use std::io::Write;
use std::iter::from_fn;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use opentelemetry::InstrumentationScope;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::trace::SpanExporter as _;
use serde::Serialize;

use link::Link;
pub use settings::Settings;
pub use spans::trace_id;

use crate::results::Results;
use crate::store::Recording;

/// Well under the 4 MiB that a gRPC server takes by default.
const BATCH_BYTES: usize = 1 << 20;
/// Well under the 2,000 points that the SDK keeps of one gauge.
const BATCH_ITEMS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Metrics => "metrics",
        }
    }

    /// What the signal is made of.
    pub fn item(self) -> &'static str {
        match self {
            Self::Traces => "span",
            Self::Metrics => "gauge point",
        }
    }
}

/// Where one signal goes.
pub struct Target {
    pub signal: Signal,
    /// `None` for the console.
    link: Option<Arc<Link>>,
    resource: Resource,
}

impl Target {
    pub fn place(&self) -> String {
        self.link.as_ref().map_or("stdout".into(), |link| link.place())
    }

    /// Stops at the first failure, so that a silent collector costs one timeout. `sent` counts what was accepted.
    /// Spans carry conversations only if they are given a `recording`.
    pub async fn export(&self, run: &Results, recording: Option<&mut Recording>, sent: &mut usize) -> Result<()> {
        self.link.iter().for_each(|link| link.remember_headers());
        match self.signal {
            Signal::Traces => self.export_spans(run, recording, sent).await,
            Signal::Metrics => self.export_gauges(run, sent).await,
        }
    }

    async fn export_spans(&self, run: &Results, recording: Option<&mut Recording>, sent: &mut usize) -> Result<()> {
        let mut exporter = self
            .link
            .as_ref()
            .map(|link| link.equip(SpanExporter::builder().with_http()).build())
            .transpose()?;
        exporter
            .iter_mut()
            .for_each(|exporter| exporter.set_resource(&self.resource));
        for batch in batches(spans::of(run, recording), |span| span.as_ref().map_or(0, spans::size)) {
            let batch = batch.into_iter().collect::<Result<Vec<_>>>()?;
            let count = batch.len();
            match self.link.as_ref().zip(exporter.as_ref()) {
                Some((link, exporter)) => link.watch(exporter.export(batch)).await?,
                None => {
                    let resource_spans = group_spans_by_resource_and_scope(batch, &(&self.resource).into());
                    print(&ExportTraceServiceRequest { resource_spans }).await?;
                }
            }
            *sent += count;
        }
        Ok(())
    }

    async fn export_gauges(&self, run: &Results, sent: &mut usize) -> Result<()> {
        let exporter = self
            .link
            .as_ref()
            .map(|link| link.equip(MetricExporter::builder().with_http()).build())
            .transpose()?;
        // The verdict goes last and in a request of its own, so that it marks a whole export.
        for batch in batches(gauges::of_samples(run), gauges::Point::size).chain([gauges::of_run(run)]) {
            let metrics = gauges::collect(&batch, &self.resource)?;
            match self.link.as_ref().zip(exporter.as_ref()) {
                Some((link, exporter)) => link.watch(exporter.export(&metrics)).await?,
                None => print(&ExportMetricsServiceRequest::from(&metrics)).await?,
            }
            *sent += batch.len();
        }
        Ok(())
    }
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder(env!("CARGO_PKG_NAME"))
        .with_version(env!("CARGO_PKG_VERSION"))
        .build()
}

fn batches<T>(items: impl Iterator<Item = T>, size: impl Fn(&T) -> usize) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.peekable();
    from_fn(move || {
        let first = items.next()?;
        let mut bytes = size(&first);
        let mut fits = |item: &T| {
            bytes += size(item);
            bytes <= BATCH_BYTES
        };
        Some(
            [first]
                .into_iter()
                .chain(from_fn(|| items.next_if(&mut fits)))
                .take(BATCH_ITEMS)
                .collect(),
        )
    })
}

/// The console exporter: each request as one line of OTLP/JSON.
async fn print(request: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(request)?;
    line.push(b'\n');
    std::io::stdout().write_all(&line).context("cannot write")?;
    // Lets a signal through, since nothing else here waits.
    tokio::task::yield_now().await;
    Ok(())
}
