//! A run as gauge points.

use jiff::Timestamp;
use opentelemetry_proto::tonic::metrics::v1::{self as otlp, Metric, NumberDataPoint, metric, number_data_point};
use prost::Message;

use super::attributes::Attributes;
use crate::conversation::{Usage, unix_ns};
use crate::results::{Results, Row, Status, Verdict, by_case};

struct Gauge {
    name: &'static str,
    unit: &'static str,
    description: &'static str,
}

const fn gauge(name: &'static str, unit: &'static str, description: &'static str) -> Gauge {
    Gauge {
        name,
        unit,
        description,
    }
}

const SCORE: Gauge = gauge("agentops.eval.score", "1", "A sample's score, from 0 to 1");
const CASE_PASSED: Gauge = gauge("agentops.eval.case.passed", "1", "1 if the sample passed, else 0");
const TOKENS: Gauge = gauge("agentops.eval.tokens", "{token}", "The tokens a sample paid for");
const MODEL_CALLS: Gauge = gauge("agentops.eval.model_calls", "{call}", "The calls a sample paid for");

const RUN_PASSED: Gauge = gauge("agentops.eval.run.passed", "1", "1 if the verdict is pass, else 0");
const COMPLETED_AT: Gauge = gauge("agentops.eval.run.completed_at", "s", "When the run ended, since 1970");
const MISSING: Gauge = gauge("agentops.eval.run.missing_samples", "{sample}", "The samples not taken");
const PASS_RATE: Gauge = gauge("agentops.eval.run.pass_rate", "1", "The run's pass rate");
const RUN_SCORE: Gauge = gauge("agentops.eval.run.score", "1", "A score's mean over the run");
const RUN_TOKENS: Gauge = gauge("agentops.eval.run.tokens", "{token}", "The tokens the run paid for");
const RUN_CALLS: Gauge = gauge("agentops.eval.run.model_calls", "{call}", "The calls the run paid for");
const MEAN_TOKENS: Gauge = gauge(
    "agentops.eval.run.mean_tokens",
    "{token}",
    "The tokens of a mean sample",
);
const MEAN_CALLS: Gauge = gauge(
    "agentops.eval.run.mean_model_calls",
    "{call}",
    "The calls of a mean sample",
);

pub struct Point {
    gauge: &'static Gauge,
    data: NumberDataPoint,
}

impl Gauge {
    /// A point bears the time of the export, since Prometheus drops old ones.
    fn point(&'static self, value: f64, attributes: Attributes) -> Point {
        let data = NumberDataPoint {
            attributes: attributes.0,
            time_unix_nano: unix_ns(Timestamp::now()),
            value: Some(number_data_point::Value::AsDouble(value)),
            ..Default::default()
        };
        Point { gauge: self, data }
    }
}

impl Point {
    pub fn size(&self) -> usize {
        self.data.encoded_len()
    }
}

pub fn of_samples(run: &Results) -> impl Iterator<Item = Point> {
    run.cases.iter().flat_map(|row| of_sample(run, row))
}

fn of_sample(run: &Results, row: &Row) -> Vec<Point> {
    let sample = Attributes::of_sample(run, row);
    let mut points = Vec::new();
    for (name, value) in row.scores.iter() {
        points.push(SCORE.point(*value, sample.for_score(name)));
    }
    let spent = row.spent();
    if let Some(tokens) = spent.total_tokens {
        points.push(TOKENS.point(tokens as f64, sample.clone()));
    }
    if let Some(calls) = spent.model_calls {
        points.push(MODEL_CALLS.point(calls as f64, sample.clone()));
    }
    points.push(CASE_PASSED.point(f64::from(row.status == Status::Passed), sample));
    points
}

pub fn of_run(run: &Results) -> Vec<Point> {
    let mut points = figures(run);
    let attributes = Attributes::of_run(run);
    if run.summary.missing > 0 {
        points.push(MISSING.point(run.summary.missing as f64, attributes.clone()));
    }
    // A resumed run is exported again, perhaps with other attributes. This tells which of them are the latest.
    let completed_at = run.completed_at.unwrap_or(run.started_at).as_millisecond() as f64 / 1000.0;
    points.push(COMPLETED_AT.point(completed_at, attributes.clone()));
    points.push(RUN_PASSED.point(f64::from(run.verdict == Verdict::Pass), attributes));
    points
}

/// The summary as results.json has it. A query over the samples' points could not follow its rules for errors, uneven
/// repeats and replay, and would be slow over many runs.
fn figures(run: &Results) -> Vec<Point> {
    let summary = &run.summary;
    let identity = Attributes::identity(run);
    let mut points = Vec::new();
    if summary.gated_samples() > 0 {
        points.push(PASS_RATE.point(summary.pass_rate, identity.clone()));
    }
    for (name, mean) in summary.scores.iter() {
        points.push(RUN_SCORE.point(*mean, identity.for_score(name)));
    }
    let mut add_if_known = |gauge: &'static Gauge, value: Option<f64>| {
        if let Some(value) = value {
            points.push(gauge.point(value, identity.clone()));
        }
    };
    add_if_known(&RUN_TOKENS, summary.usage.total_tokens.map(|total| total as f64));
    add_if_known(&RUN_CALLS, summary.usage.model_calls.map(|total| total as f64));
    add_if_known(&MEAN_TOKENS, mean_per_sample(run, |usage| usage.total_tokens));
    add_if_known(&MEAN_CALLS, mean_per_sample(run, |usage| usage.model_calls));
    points
}

/// As a comparison takes it: each case in the gate weighs the same, replayed or not, and every graded sample must have
/// the count.
fn mean_per_sample(run: &Results, count: fn(Usage) -> Option<u64>) -> Option<f64> {
    let mut of_cases = Vec::new();
    for rows in by_case(&run.cases) {
        if run.plan.gate.known_failure(&rows[0].id).is_some() {
            continue;
        }
        let mut counts = Vec::new();
        for row in rows.iter().filter(|row| row.status != Status::Error) {
            counts.push(count(row.usage)? as f64);
        }
        of_cases.extend(mean(&counts));
    }
    mean(&of_cases)
}

fn mean(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    Some(values.iter().sum::<f64>() / values.len() as f64)
}

/// One metric for each gauge that `points` belong to.
pub fn as_metrics(mut points: Vec<Point>) -> Vec<Metric> {
    let mut metrics = Vec::new();
    while let Some(gauge) = points.first().map(|point| point.gauge) {
        let own = points.extract_if(.., |point| point.gauge.name == gauge.name);
        let data_points = own.map(|point| point.data).collect();
        metrics.push(Metric {
            name: gauge.name.into(),
            description: gauge.description.into(),
            unit: gauge.unit.into(),
            data: Some(metric::Data::Gauge(otlp::Gauge { data_points })),
            ..Default::default()
        });
    }
    metrics
}
