use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, span};
use serde_json::Value;

use super::ids::Id;
use crate::trace::dialects::Received;
use crate::trace::raw::{Attributes, RawEvent, RawSpan};

pub fn from_protobuf(request: ExportTraceServiceRequest) -> Vec<Received> {
    let mut received = Vec::new();
    for scoped in request
        .resource_spans
        .into_iter()
        .flat_map(|resource| resource.scope_spans)
    {
        let scope = scoped.scope.unwrap_or_default().name;
        received.extend(scoped.spans.into_iter().map(|span| Received::from(raw(span, &scope))));
    }
    received
}

fn raw(span: Span, scope: &str) -> RawSpan {
    let status = span.status.unwrap_or_default();
    let event = |event: span::Event| RawEvent {
        name: event.name,
        attributes: attributes(event.attributes),
    };
    RawSpan {
        trace_id: Id::from_bytes(&span.trace_id).of_trace(),
        id: Id::from_bytes(&span.span_id).of_span(),
        parent: Id::from_bytes(&span.parent_span_id).of_span(),
        name: span.name,
        scope: scope.into(),
        start_ns: span.start_time_unix_nano,
        end_ns: span.end_time_unix_nano,
        failure: (status.code() == StatusCode::Error).then(|| status.message.into()),
        attributes: attributes(span.attributes),
        lost_attributes: span.dropped_attributes_count > 0,
        events: span.events.into_iter().map(event).collect(),
        linked_traces: span
            .links
            .iter()
            .map(|link| Id::from_bytes(&link.trace_id).of_trace())
            .collect(),
    }
}

fn attributes(pairs: Vec<KeyValue>) -> Attributes {
    pairs
        .into_iter()
        .map(|pair| (pair.key, value(pair.value.unwrap_or_default())))
        .collect()
}

fn value(any: AnyValue) -> Value {
    match any.value {
        Some(any_value::Value::StringValue(text)) => text.into(),
        Some(any_value::Value::BoolValue(flag)) => flag.into(),
        Some(any_value::Value::IntValue(number)) => number.into(),
        Some(any_value::Value::DoubleValue(number)) => number.into(),
        Some(any_value::Value::ArrayValue(list)) => list.values.into_iter().map(value).collect(),
        Some(any_value::Value::KvlistValue(map)) => attributes(map.values).into(),
        _ => Value::Null,
    }
}
