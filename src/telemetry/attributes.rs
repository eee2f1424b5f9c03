//! The attributes that spans and gauges share, by which a backend joins them.

use std::sync::Arc;

use opentelemetry::{KeyValue, Value};

use crate::results::{Results, Row};

/// On everything. Resource attributes would not do, since Prometheus keeps them off the series.
pub fn identity(run: &Results) -> Vec<KeyValue> {
    vec![
        text("eval.run.id", &run.run_id),
        text("agentops.eval.execution_id", &run.execution_id.to_string()),
    ]
}

/// On the run's own span and gauges.
pub fn of_run(run: &Results) -> Vec<KeyValue> {
    let mut attributes = identity(run);
    attributes.extend([
        text("agentops.eval.evalset", &run.evalset.id),
        text("agentops.eval.transport", &run.transport),
    ]);
    attributes.extend(known([
        ("gen_ai.request.model", run.model.name.as_deref()),
        ("agentops.source.revision", run.source.revision.as_deref()),
    ]));
    attributes.extend(
        run.source
            .dirty
            .map(|dirty| KeyValue::new("agentops.source.dirty", dirty)),
    );
    attributes
}

pub fn of_sample(identity: &[KeyValue], row: &Row) -> Vec<KeyValue> {
    [
        identity,
        &[
            text("agentops.eval.case_id", &row.id),
            count("agentops.eval.sample", row.sample),
        ],
    ]
    .concat()
}

pub fn of_score(sample: &[KeyValue], name: &str) -> Vec<KeyValue> {
    [sample, &[text("agentops.eval.score_name", name)]].concat()
}

/// Shared text, since most attributes are copied many times.
pub fn text(key: &'static str, value: &str) -> KeyValue {
    KeyValue::new(key, Arc::<str>::from(value))
}

pub fn count(key: &'static str, value: impl TryInto<i64>) -> KeyValue {
    KeyValue::new(key, value.try_into().unwrap_or(i64::MAX))
}

/// Leaves out what has no value.
pub fn known<const N: usize>(pairs: [(&'static str, Option<&str>); N]) -> impl Iterator<Item = KeyValue> {
    pairs
        .into_iter()
        .filter_map(|(key, value)| Some(text(key, value.filter(|value| !value.is_empty())?)))
}

/// At least the bytes that `attributes` take in a request.
pub fn size(attributes: &[KeyValue]) -> usize {
    const FRAMING: usize = 20;
    let length = |value: &Value| {
        if let Value::String(text) = value {
            text.as_str().len()
        } else {
            0
        }
    };
    attributes
        .iter()
        .map(|pair| pair.key.as_str().len() + length(&pair.value) + FRAMING)
        .sum()
}
