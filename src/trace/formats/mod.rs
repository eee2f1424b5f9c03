//! The formats that spans are exported in.

mod ids;
mod jaeger;
mod otlp_json;
mod otlp_protobuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

pub use otlp_protobuf::from_protobuf;

use super::dialects::Received;
use super::raw::RawSpan;

/// Any of the JSON documents that hold spans.
#[derive(Deserialize)]
#[serde(expecting = "an export of spans")]
struct Export {
    #[serde(rename = "resourceSpans", alias = "resource_spans", alias = "batches")]
    resources: Option<Vec<otlp_json::Resource>>,
    /// Tempo's second API and Jaeger's third wrap an OTLP export.
    #[serde(alias = "result")]
    trace: Option<Box<Export>>,
    /// The traces of a download from Jaeger.
    data: Option<Vec<Export>>,
    /// One of those traces.
    spans: Option<Vec<jaeger::Span>>,
}

impl Export {
    fn is_known(&self) -> bool {
        let wraps_one = self.trace.as_ref().is_some_and(|inner| inner.is_known());
        let lists_traces = self
            .data
            .as_ref()
            .is_some_and(|traces| traces.iter().all(Self::is_known));
        self.resources.is_some() || self.spans.is_some() || wraps_one || lists_traces
    }

    fn add_to(self, spans: &mut Vec<RawSpan>) {
        for resource in self.resources.into_iter().flatten() {
            resource.add_to(spans);
        }
        spans.extend(self.spans.into_iter().flatten().map(RawSpan::from));
        if let Some(inner) = self.trace {
            inner.add_to(spans);
        }
        for trace in self.data.into_iter().flatten() {
            trace.add_to(spans);
        }
    }
}

/// Reads one export, a list of them, or one after the other as the Collector's file exporter writes them.
pub fn from_json(text: &[u8]) -> Result<Vec<Received>> {
    let exports: Vec<Export> = if text.trim_ascii_start().starts_with(b"[") {
        serde_json::from_slice(text)?
    } else {
        serde_json::Deserializer::from_slice(text)
            .into_iter()
            .collect::<Result<_, _>>()?
    };
    // An exporter with nothing to send may send an empty object.
    let is_empty = exports.is_empty() || text.trim_ascii() == b"{}";
    ensure!(
        is_empty || exports.iter().any(Export::is_known),
        "expected OTLP/JSON (`resourceSpans`), a Tempo trace (`batches`) or Jaeger's JSON (`data`)"
    );
    let mut spans = Vec::new();
    for export in exports {
        export.add_to(&mut spans);
    }
    Ok(spans.into_iter().map(Received::from).collect())
}
