//! A span as it was exported, before any dialect is read.

use serde_json::{Map, Value};

pub type Attributes = Map<String, Value>;

/// The names under which OpenTelemetry has other formats carry these two, and the dialects find them.
pub const SCOPE: &str = "otel.scope.name";
pub const STATUS_MESSAGE: &str = "otel.status_description";

#[derive(Debug, Default)]
pub struct RawSpan {
    pub trace_id: u128,
    pub id: u64,
    /// 0 for a root.
    pub parent: u64,
    pub name: String,
    /// The name of the instrumentation that made it.
    pub scope: Value,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The status's message, if the status is an error.
    pub failure: Option<Value>,
    pub attributes: Attributes,
    /// The SDK dropped some attributes, as it does past 128.
    pub lost_attributes: bool,
    pub events: Vec<RawEvent>,
    pub linked_traces: Vec<u128>,
}

#[derive(Debug)]
pub struct RawEvent {
    pub name: String,
    pub attributes: Attributes,
}

impl RawSpan {
    /// The attribute `key`, or for `event:key` that of an event.
    pub fn get(&self, key: &str) -> Option<&Value> {
        if let Some((name, key)) = key.split_once(':') {
            let mut events = self.events.iter().filter(|event| event.name == name);
            return events.find_map(|event| event.attributes.get(key));
        }
        match key {
            SCOPE => Some(&self.scope),
            STATUS_MESSAGE => self.failure.as_ref(),
            _ => self.attributes.get(key),
        }
    }
}
