//! The JSON that Jaeger's UI downloads, and its API gives at /api/traces.

use serde::Deserialize;
use serde_json::Value;

use super::ids::Id;
use crate::matcher::as_text;
use crate::trace::raw::{Attributes, RawEvent, RawSpan, SCOPE, STATUS_MESSAGE};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    #[serde(rename = "traceID")]
    trace_id: Id,
    #[serde(rename = "spanID")]
    span_id: Id,
    operation_name: String,
    references: Option<Vec<Reference>>,
    #[serde(rename = "startTime")]
    start_us: u64,
    #[serde(rename = "duration")]
    duration_us: u64,
    tags: Option<Vec<Tag>>,
    logs: Option<Vec<Log>>,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "traceID")]
    trace_id: Id,
    #[serde(rename = "spanID")]
    span_id: Id,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    value: Value,
}

#[derive(Deserialize)]
struct Log {
    fields: Option<Vec<Tag>>,
}

impl From<Span> for RawSpan {
    fn from(span: Span) -> Self {
        let mut tags = attributes(span.tags);
        let scope = tags.remove(SCOPE).or_else(|| tags.remove("otel.library.name"));
        let message = tags.remove(STATUS_MESSAGE).unwrap_or_default();
        let has_failed = tags.get("error").is_some_and(|flag| as_text(flag) == "true");
        // Jaeger lists the parent before any links.
        let parent = span
            .references
            .iter()
            .flatten()
            .find(|other| other.trace_id == span.trace_id);
        Self {
            trace_id: span.trace_id.of_trace(),
            id: span.span_id.of_span(),
            parent: parent.map_or(0, |parent| parent.span_id.of_span()),
            name: span.operation_name,
            scope: scope.unwrap_or_default(),
            start_ns: span.start_us.saturating_mul(1000),
            end_ns: span.start_us.saturating_add(span.duration_us).saturating_mul(1000),
            failure: has_failed.then_some(message),
            attributes: tags,
            events: span.logs.into_iter().flatten().map(event).collect(),
            ..Self::default()
        }
    }
}

fn event(log: Log) -> RawEvent {
    let mut attributes = attributes(log.fields);
    RawEvent {
        name: as_text(&attributes.remove("event").unwrap_or_default()).into_owned(),
        attributes,
    }
}

fn attributes(tags: Option<Vec<Tag>>) -> Attributes {
    tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect()
}
