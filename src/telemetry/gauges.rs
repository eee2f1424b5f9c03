//! A run as gauge points.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider as _;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Temporality};

use super::{attributes, scope};
use crate::results::{Results, Status, Verdict};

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
    value: f64,
    attributes: Vec<KeyValue>,
}

impl Point {
    pub fn size(&self) -> usize {
        attributes::size(&self.attributes)
    }
}

pub fn of_samples(run: &Results) -> impl Iterator<Item = Point> {
    let identity = attributes::identity(run);
    run.cases.iter().flat_map(move |row| {
        let sample = attributes::of_sample(&identity, row);
        let scores = row.scores.iter().map(|(name, value)| Point {
            gauge: &SCORE,
            value: *value,
            attributes: attributes::of_score(&sample, name),
        });
        let counts = [
            (&CASE_PASSED, Some(u64::from(row.status == Status::Passed))),
            (&TOKENS, row.usage.total_tokens),
            (&MODEL_CALLS, row.usage.model_calls),
        ];
        scores.chain(reported(counts, &sample)).collect::<Vec<_>>()
    })
}

pub fn of_run(run: &Results) -> Vec<Point> {
    // A pass rate is over the expected samples, so a backend must know of those that have no point.
    let missing = Some(run.summary.missing as u64).filter(|missing| *missing > 0);
    let counts = [
        (&MISSING, missing),
        (&RUN_PASSED, Some(u64::from(run.verdict == Verdict::Pass))),
    ];
    reported(counts, &attributes::of_run(run)).collect()
}

fn reported<const N: usize>(
    counts: [(&'static Gauge, Option<u64>); N],
    attributes: &[KeyValue],
) -> impl Iterator<Item = Point> {
    counts.into_iter().filter_map(|(gauge, count)| {
        Some(Point {
            gauge,
            value: count? as f64,
            attributes: attributes.into(),
        })
    })
}

/// Each batch gets a provider of its own. A lasting one would count earlier batches toward its limit on points.
pub fn collect(points: &[Point], resource: &Resource) -> Result<ResourceMetrics> {
    let reader = SharedReader::default();
    let provider = SdkMeterProvider::builder()
        .with_resource(resource.clone())
        .with_reader(reader.clone())
        .build();
    let meter = provider.meter_with_scope(scope());
    for Gauge {
        name,
        unit,
        description,
    } in [SCORE, CASE_PASSED, TOKENS, MODEL_CALLS, MISSING, RUN_PASSED]
    {
        let gauge = meter
            .f64_gauge(name)
            .with_unit(unit)
            .with_description(description)
            .build();
        for point in points.iter().filter(|point| point.gauge.name == name) {
            gauge.record(point.value, &point.attributes);
        }
    }
    let mut metrics = ResourceMetrics::default();
    reader.collect(&mut metrics)?;
    Ok(metrics)
}

/// A provider takes its reader for itself, and this leaves us a handle to it.
#[derive(Clone, Debug, Default)]
struct SharedReader(Arc<ManualReader>);

impl MetricReader for SharedReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
