//! Reads spans out of OTLP, as protobuf or as JSON.

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as proto};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::dialect;
use crate::conversation::Span;
use crate::matcher::as_text;
use crate::privacy;

/// Whole prompts and tool lists travel as attributes, and would swell the journal.
const ATTRIBUTE_CHARS: usize = 2048;

/// A span, and what ties it to a turn.
#[derive(Debug, Deserialize)]
#[serde(try_from = "JsonSpan")]
pub struct Received {
    pub trace_id: u128,
    pub conversation_id: Option<String>,
    pub linked_traces: Vec<u128>,
    pub span: Span,
}

impl Received {
    /// `status` is the error status's message, and `exception` the text of an exception event.
    fn new(
        trace_id: u128,
        linked_traces: Vec<u128>,
        mut span: Span,
        status: Option<String>,
        exception: Option<String>,
    ) -> Self {
        // Healthy spans record exceptions too, so only the status marks a failure.
        let error_type = || span.attributes.get("error.type").map(|name| as_text(name).into_owned());
        span.error = status.map(|message| {
            if message.is_empty() {
                exception.or_else(error_type).unwrap_or_default()
            } else {
                message
            }
        });
        span.parent = span.parent.filter(|parent| *parent != 0);
        let mut span = dialect::interpret(span);
        for value in span.attributes.values_mut() {
            if let Some(long) = value.as_str().filter(|text| text.len() > ATTRIBUTE_CHARS) {
                *value = privacy::excerpt(long, ATTRIBUTE_CHARS).into();
            }
        }
        Self {
            trace_id,
            conversation_id: dialect::conversation_id(&span),
            linked_traces,
            span,
        }
    }
}

fn id(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |id, byte| id << 8 | u128::from(*byte))
}

pub fn from_protobuf(request: ExportTraceServiceRequest) -> Vec<Received> {
    let spans = request
        .resource_spans
        .into_iter()
        .flat_map(|resource| resource.scope_spans)
        .flat_map(|scope| scope.spans);
    let read = |raw: proto::Span| {
        let exception = raw
            .events
            .into_iter()
            .flat_map(|event| event.attributes)
            .find(|pair| pair.key == "exception.message");
        let span = Span {
            id: id(&raw.span_id) as u64,
            parent: Some(id(&raw.parent_span_id) as u64),
            name: raw.name,
            start_ns: raw.start_time_unix_nano,
            end_ns: raw.end_time_unix_nano,
            attributes: raw.attributes.into_iter().map(pair).collect(),
            ..Span::default()
        };
        let status = raw
            .status
            .filter(|status| status.code == StatusCode::Error as i32)
            .map(|status| status.message);
        let links = raw.links.iter().map(|link| id(&link.trace_id)).collect();
        Received::new(
            id(&raw.trace_id),
            links,
            span,
            status,
            exception.map(|found| as_text(&pair(found).1).into_owned()),
        )
    };
    spans.map(read).collect()
}

fn pair(attribute: KeyValue) -> (String, Value) {
    (attribute.key, attribute.value.map(value).unwrap_or_default())
}

fn value(any: AnyValue) -> Value {
    match any.value {
        Some(any_value::Value::StringValue(text)) => text.into(),
        Some(any_value::Value::BoolValue(flag)) => flag.into(),
        Some(any_value::Value::IntValue(number)) => number.into(),
        Some(any_value::Value::DoubleValue(number)) => number.into(),
        Some(any_value::Value::ArrayValue(list)) => list.values.into_iter().map(value).collect(),
        Some(any_value::Value::KvlistValue(map)) => Value::Object(map.values.into_iter().map(pair).collect()),
        _ => Value::Null,
    }
}

/// Reads one export or several, one after the other as the Collector's file exporter writes them.
///
/// The generated types are too strict for this: Tempo has other field names, base64 ids and enum names.
pub fn from_json(text: &[u8]) -> Result<Vec<Received>> {
    let mut received = Vec::new();
    let mut is_otlp = false;
    for export in serde_json::Deserializer::from_slice(text).into_iter::<JsonExport>() {
        let export = export?;
        let resources = export.trace.map_or(export.resource_spans, |trace| trace.resource_spans);
        is_otlp |= resources.is_some();
        received.extend(
            resources
                .into_iter()
                .flatten()
                .flat_map(|resource| resource.scope_spans)
                .flat_map(|scope| scope.spans),
        );
    }
    ensure!(
        is_otlp || text.trim_ascii() == b"{}",
        "expected OTLP/JSON (`resourceSpans`) or a Tempo trace (`batches`)"
    );
    Ok(received)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonExport {
    #[serde(alias = "batches", alias = "resource_spans")]
    resource_spans: Option<Vec<JsonResource>>,
    /// Tempo's second API wraps the export.
    trace: Option<Box<JsonExport>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonResource {
    #[serde(default, alias = "instrumentationLibrarySpans", alias = "scope_spans")]
    scope_spans: Vec<JsonScope>,
}

#[derive(Deserialize)]
struct JsonScope {
    #[serde(default)]
    spans: Vec<Received>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonSpan {
    #[serde(alias = "trace_id")]
    trace_id: String,
    #[serde(alias = "span_id")]
    span_id: String,
    #[serde(alias = "parent_span_id")]
    parent_span_id: Option<String>,
    name: String,
    #[serde(alias = "start_time_unix_nano")]
    start_time_unix_nano: Value,
    #[serde(alias = "end_time_unix_nano")]
    end_time_unix_nano: Value,
    attributes: Vec<JsonPair>,
    status: JsonStatus,
    /// Events and links have the few fields that are read of them in common with spans.
    events: Vec<JsonSpan>,
    links: Vec<JsonSpan>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonStatus {
    code: Value,
    message: String,
}

#[derive(Deserialize)]
struct JsonPair {
    key: String,
    #[serde(default)]
    value: JsonValue,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonValue {
    #[serde(
        alias = "stringValue",
        alias = "boolValue",
        alias = "doubleValue",
        alias = "string_value",
        alias = "bool_value",
        alias = "double_value"
    )]
    plain: Option<Value>,
    #[serde(alias = "int_value")]
    int_value: Option<Value>,
    array_value: Option<Values<JsonValue>>,
    kvlist_value: Option<Values<JsonPair>>,
}

#[derive(Deserialize)]
struct Values<T> {
    #[serde(default = "Vec::new")]
    values: Vec<T>,
}

impl From<JsonValue> for Value {
    fn from(any: JsonValue) -> Self {
        let int = || {
            any.int_value
                .and_then(|digits| as_text(&digits).parse::<i64>().ok())
                .map(Value::from)
        };
        let list = || {
            any.array_value
                .map(|list| list.values.into_iter().map(Value::from).collect())
        };
        let map = || {
            any.kvlist_value.map(|map| {
                Value::Object(
                    map.values
                        .into_iter()
                        .map(|pair| (pair.key, pair.value.into()))
                        .collect(),
                )
            })
        };
        any.plain.or_else(int).or_else(list).or_else(map).unwrap_or_default()
    }
}

impl TryFrom<JsonSpan> for Received {
    type Error = anyhow::Error;

    fn try_from(raw: JsonSpan) -> Result<Self> {
        let attributes = |pairs: Vec<JsonPair>| -> Map<String, Value> {
            pairs.into_iter().map(|pair| (pair.key, pair.value.into())).collect()
        };
        let time = |time: &Value| as_text(time).parse().unwrap_or_default();
        let span = Span {
            id: text_id(&raw.span_id)? as u64,
            parent: Some(text_id(&raw.parent_span_id.unwrap_or_default())? as u64),
            name: raw.name,
            start_ns: time(&raw.start_time_unix_nano),
            end_ns: time(&raw.end_time_unix_nano),
            attributes: attributes(raw.attributes),
            ..Span::default()
        };
        let status = (raw.status.code == 2 || raw.status.code == "STATUS_CODE_ERROR").then_some(raw.status.message);
        let exception = raw
            .events
            .into_iter()
            .find_map(|event| attributes(event.attributes).remove("exception.message"));
        let links = raw
            .links
            .iter()
            .map(|link| text_id(&link.trace_id))
            .collect::<Result<_>>()?;
        Ok(Self::new(
            text_id(&raw.trace_id)?,
            links,
            span,
            status,
            exception.map(|text| as_text(&text).into_owned()),
        ))
    }
}

/// OTLP/JSON writes ids in hexadecimal. Tempo writes them in base64, which at these lengths ends in `=`.
fn text_id(text: &str) -> Result<u128> {
    let parsed = match text {
        "" => Some(0),
        _ if text.ends_with('=') => BASE64_STANDARD.decode(text).ok().map(|bytes| id(&bytes)),
        _ => u128::from_str_radix(text, 16).ok(),
    };
    parsed.with_context(|| format!("`{}` is not a trace or span id", privacy::excerpt(text, 40)))
}
