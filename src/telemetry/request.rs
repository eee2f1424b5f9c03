//! OTLP's export requests, and how many items go into one.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use serde::Serialize;

/// Well under the 4 MiB that a gRPC server takes by default.
const BATCH_BYTES: usize = 1 << 20;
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

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Request {
    Traces(ExportTraceServiceRequest),
    Metrics(ExportMetricsServiceRequest),
}

impl Request {
    pub fn of_spans(spans: Vec<Span>, resource: &Resource) -> Self {
        let scope_spans = vec![ScopeSpans {
            scope: Some(scope()),
            spans,
            ..Default::default()
        }];
        let resource_spans = vec![ResourceSpans {
            resource: Some(resource.clone()),
            scope_spans,
            ..Default::default()
        }];
        Self::Traces(ExportTraceServiceRequest { resource_spans })
    }

    pub fn of_metrics(metrics: Vec<Metric>, resource: &Resource) -> Self {
        let scope_metrics = vec![ScopeMetrics {
            scope: Some(scope()),
            metrics,
            ..Default::default()
        }];
        let resource_metrics = vec![ResourceMetrics {
            resource: Some(resource.clone()),
            scope_metrics,
            ..Default::default()
        }];
        Self::Metrics(ExportMetricsServiceRequest { resource_metrics })
    }

    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Traces(request) => request.encode_to_vec(),
            Self::Metrics(request) => request.encode_to_vec(),
        }
    }
}

fn scope() -> InstrumentationScope {
    InstrumentationScope {
        name: env!("CARGO_PKG_NAME").into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    }
}

/// `items` in lists that each fit one request. `size` gives an item's encoded bytes.
pub fn batches<T>(items: impl Iterator<Item = T>, size: impl Fn(&T) -> usize) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.peekable();
    std::iter::from_fn(move || {
        let first = items.next()?;
        let mut bytes = size(&first);
        let mut batch = vec![first];
        while let Some(next) = items.peek() {
            bytes += size(next);
            if bytes > BATCH_BYTES || batch.len() == BATCH_ITEMS {
                break;
            }
            batch.extend(items.next());
        }
        Some(batch)
    })
}
