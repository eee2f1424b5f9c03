//! A run as gauge points.

use jiff::Timestamp;
use opentelemetry_proto::tonic::metrics::v1::{self as otlp, Metric, NumberDataPoint, metric, number_data_point};
use prost::Message;

use super::attributes::Attributes;
use crate::conversation::unix_ns;
use crate::results::{Results, Row, Status, Verdict};

struct Gauge {
    name: &'static str,
    unit: &'static str,
    description: &'static str,
}

const SCORE: Gauge = Gauge {
    name: "agentops.eval.score",
    unit: "1",
    description: "A sample's score, from 0 to 1",
};
const CASE_PASSED: Gauge = Gauge {
    name: "agentops.eval.case.passed",
    unit: "1",
    description: "1 if the sample passed, else 0",
};
const TOKENS: Gauge = Gauge {
    name: "agentops.eval.tokens",
    unit: "{token}",
    description: "The tokens a sample used",
};
const MODEL_CALLS: Gauge = Gauge {
    name: "agentops.eval.model_calls",
    unit: "{call}",
    description: "The model calls a sample made",
};
const RUN_PASSED: Gauge = Gauge {
    name: "agentops.eval.run.passed",
    unit: "1",
    description: "1 if the run's verdict is pass, else 0",
};
const MISSING: Gauge = Gauge {
    name: "agentops.eval.run.missing_samples",
    unit: "{sample}",
    description: "The samples that a run which stopped early never took",
};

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
    if let Some(tokens) = row.usage.total_tokens {
        points.push(TOKENS.point(tokens as f64, sample.clone()));
    }
    if let Some(calls) = row.usage.model_calls {
        points.push(MODEL_CALLS.point(calls as f64, sample.clone()));
    }
    points.push(CASE_PASSED.point(f64::from(row.status == Status::Passed), sample));
    points
}

pub fn of_run(run: &Results) -> Vec<Point> {
    let attributes = Attributes::of_run(run);
    let mut points = Vec::new();
    // A pass rate is over the expected samples, so a backend must know of those that have no point.
    if run.summary.missing > 0 {
        points.push(MISSING.point(run.summary.missing as f64, attributes.clone()));
    }
    points.push(RUN_PASSED.point(f64::from(run.verdict == Verdict::Pass), attributes));
    points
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
