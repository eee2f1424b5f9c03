//! Attributes, and those that spans and gauges share, by which a backend joins them.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use serde::Serialize;

use crate::results::{Results, Row};

#[derive(Clone, Default)]
pub struct Attributes(pub Vec<KeyValue>);

impl Attributes {
    /// On everything. Resource attributes would not do, since Prometheus keeps them off the series.
    pub fn identity(run: &Results) -> Self {
        let mut attributes = Self::default();
        attributes.text("eval.run.id", &run.run_id);
        attributes.text("agentops.eval.execution_id", &run.execution_id.to_string());
        attributes
    }

    /// On the run's own span, and on the gauges that say how it ended.
    pub fn of_run(run: &Results) -> Self {
        let mut attributes = Self::identity(run);
        attributes.text("agentops.eval.evalset", &run.plan.evalset.id);
        attributes.text("agentops.eval.transport", &run.plan.transport);
        attributes.text_if_known("gen_ai.request.model", run.plan.model.name.as_deref());
        attributes.text_if_known("agentops.source.revision", run.plan.source.revision.as_deref());
        if let Some(dirty) = run.plan.source.dirty {
            attributes.flag("agentops.source.dirty", dirty);
        }
        if !run.plan.selection.is_whole_suite() || run.summary.missing > 0 {
            attributes.flag("agentops.eval.partial", true);
        }
        if let Some(comparison) = &run.comparison {
            let baseline = &comparison.baseline;
            attributes.word("agentops.eval.comparison.verdict", comparison.verdict);
            attributes.text("agentops.eval.baseline.run_id", &baseline.run_id);
            attributes.text(
                "agentops.eval.baseline.execution_id",
                &baseline.execution_id.to_string(),
            );
        }
        attributes
    }

    pub fn of_sample(run: &Results, row: &Row) -> Self {
        let mut attributes = Self::identity(run);
        attributes.text("agentops.eval.case_id", &row.id);
        attributes.count("agentops.eval.sample", row.sample);
        if run.plan.gate.known_failure(&row.id).is_some() {
            attributes.flag("agentops.eval.known_failure", true);
        }
        attributes
    }

    /// The same attributes, for one score.
    pub fn for_score(&self, name: &str) -> Self {
        let mut attributes = self.clone();
        attributes.text("agentops.eval.score_name", name);
        attributes
    }

    pub fn text(&mut self, key: &str, value: &str) {
        self.add(key, Value::StringValue(value.into()));
    }

    pub fn text_if_known(&mut self, key: &str, value: Option<&str>) {
        if let Some(value) = value
            && !value.is_empty()
        {
            self.text(key, value);
        }
    }

    /// The word that results.json has for `value`.
    pub fn word(&mut self, key: &str, value: impl Serialize) {
        self.text_if_known(key, serde_json::json!(value).as_str());
    }

    pub fn count(&mut self, key: &str, value: impl TryInto<i64>) {
        self.add(key, Value::IntValue(value.try_into().unwrap_or(i64::MAX)));
    }

    pub fn count_if_known(&mut self, key: &str, value: Option<u64>) {
        if let Some(value) = value {
            self.count(key, value);
        }
    }

    pub fn number(&mut self, key: &str, value: f64) {
        self.add(key, Value::DoubleValue(value));
    }

    pub fn flag(&mut self, key: &str, value: bool) {
        self.add(key, Value::BoolValue(value));
    }

    fn add(&mut self, key: &str, value: Value) {
        self.0.push(KeyValue {
            key: key.into(),
            value: Some(AnyValue { value: Some(value) }),
            ..Default::default()
        });
    }
}
