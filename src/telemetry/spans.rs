//! A run as spans. Every id and time follows from the results, so exporting again sends the same spans.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use opentelemetry::trace::{Event, Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::SpanData;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::attributes::{self, count, known, text};
use super::{content, scope};
use crate::conversation::unix_ns;
use crate::privacy::excerpt;
use crate::results::{self, Failure, Results, Row, Verdict};
use crate::store::{Record, Recording};

const KIND: &str = "openinference.span.kind";
const TURN: &str = "agentops.eval.turn";
const STATUS_CHARS: usize = 1024;
/// Keeps a long conversation's span within one request.
const TURNS_WITH_CONTENT: usize = 100;

/// The run's trace has the digits of its execution id, so either leads to the other.
pub fn trace_id(run: &Results) -> TraceId {
    run.execution_id.as_u128().into()
}

/// The root comes first, so that an export which breaks off still shows a tree.
pub fn of(run: &Results, mut recording: Option<&mut Recording>) -> impl Iterator<Item = Result<SpanData>> {
    let maker = Maker {
        run,
        identity: attributes::identity(run),
        scope: scope(),
    };
    let root = maker.run_span();
    let samples = run.cases.iter().chain(&run.extra_samples).flat_map(move |row| {
        match recording
            .as_mut()
            .map_or(Ok(None), |recording| recording.get(&row.id, row.sample))
        {
            Ok(record) => maker.sample_spans(row, record.as_ref()).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    });
    [Ok(root)].into_iter().chain(samples)
}

/// At least the bytes that `span` takes in a request.
pub fn size(span: &SpanData) -> usize {
    const FIXED: usize = 128;
    let status = if let Status::Error { description } = &span.status {
        description.len()
    } else {
        0
    };
    let events: usize = span
        .events
        .iter()
        .map(|event| FIXED + attributes::size(&event.attributes))
        .sum();
    FIXED * (1 + span.links.len()) + status + events + attributes::size(&span.attributes)
}

struct Maker<'a> {
    run: &'a Results,
    identity: Vec<KeyValue>,
    scope: InstrumentationScope,
}

impl Maker<'_> {
    fn run_span(&self) -> SpanData {
        let (run, summary) = (self.run, &self.run.summary);
        let times = time(run.started_at, 0)..time(run.completed_at.unwrap_or(run.started_at).max(run.started_at), 0);
        let mut span = self.span("agentops.eval.run", self.context(&[]), times, attributes::of_run(run));
        let suite_status = match run.verdict {
            Verdict::Pass => "success",
            Verdict::Fail => "failure",
            Verdict::Incomplete | Verdict::Shard => "aborted",
        };
        span.attributes.extend([
            KeyValue::new(KIND, "CHAIN"),
            text("agentops.eval.verdict", &serde_name(run.verdict)),
            KeyValue::new("agentops.eval.pass_rate", summary.pass_rate),
            count("agentops.eval.expected_samples", run.expected_case_samples),
            text("test.suite.name", &run.evalset.id),
            KeyValue::new("test.suite.run.status", suite_status),
        ]);
        span.attributes.extend(known([
            ("vcs.ref.head.revision", run.source.revision.as_deref()),
            ("vcs.ref.head.name", run.source.branch.as_deref()),
            ("vcs.repository.url.full", run.source.repository.as_deref()),
        ]));
        let labels = run
            .labels
            .iter()
            .map(|(key, value)| (format!("agentops.eval.label.{key}"), value.clone()));
        span.attributes
            .extend(labels.map(|(key, value)| KeyValue::new(key, value)));
        if run.verdict != Verdict::Pass {
            span.status = failed(run.reasons.iter().cloned());
        }
        span
    }

    fn sample_spans(&self, row: &Row, record: Option<&Record>) -> Vec<SpanData> {
        let mut sample = attributes::of_sample(&self.identity, row);
        sample.extend((row.sample > self.run.repeat).then(|| KeyValue::new("agentops.eval.extra_sample", true)));
        let context = self.context(&[&row.id, &row.sample.to_string()]);
        let conversation = row
            .conversation_id
            .clone()
            .unwrap_or_else(|| context.span_id().to_string());
        let in_conversation = [
            &sample[..],
            &[
                KeyValue::new(KIND, "CHAIN"),
                text("gen_ai.conversation.id", &conversation),
                text("session.id", &conversation),
            ],
        ]
        .concat();

        let mut case = self.case_span(row, record, context, in_conversation.clone());
        let mut spans = Vec::new();
        for (name, value) in row.scores.iter() {
            spans.push(self.score_span(row, record, &case, attributes::of_score(&sample, name), name, *value));
        }
        for (turn, number) in row.turns.iter().zip(1..) {
            let context = sampled(turn.traceparent.trace_id.into(), turn.traceparent.span_id);
            case.links.links.push(Link::with_context(context.clone()));
            let times = time(turn.started_at, 0)..time(turn.started_at, turn.duration_us);
            let mut span = self.span(TURN, context, times, in_conversation.clone());
            span.attributes.push(count(TURN, number));
            span.links.links.push(Link::with_context(case.span_context.clone()));
            spans.push(span);
        }
        spans.insert(0, case);
        spans
    }

    fn case_span(&self, row: &Row, record: Option<&Record>, context: SpanContext, shared: Vec<KeyValue>) -> SpanData {
        let times = time(row.started_at, 0)..time(row.started_at, row.duration_ms.saturating_mul(1000));
        let mut span = self.span("agentops.eval.case", context, times, shared);
        span.parent_span_id = self.context(&[]).span_id();
        let passed = row.status == results::Status::Passed;
        span.attributes.extend([
            text("agentops.eval.status", &serde_name(row.status)),
            count("agentops.eval.attempts", row.attempts),
            text("test.case.name", &row.id),
            KeyValue::new("test.case.result.status", label(passed)),
        ]);
        let usage = [
            ("gen_ai.usage.input_tokens", row.usage.input_tokens),
            ("gen_ai.usage.output_tokens", row.usage.output_tokens),
            ("agentops.eval.tokens", row.usage.total_tokens),
            ("agentops.eval.model_calls", row.usage.model_calls),
        ];
        span.attributes
            .extend(usage.into_iter().filter_map(|(key, value)| Some(count(key, value?))));
        span.attributes.extend(
            row.error
                .as_ref()
                .map(|error| text("error.type", &serde_name(error.kind))),
        );
        if !passed {
            span.status = failed(
                row.failures
                    .iter()
                    .map(describe)
                    .chain(row.error.iter().map(|e| e.message.clone())),
            );
        }
        if let Some(record) = record {
            span.attributes.extend(content::of_case(record));
            let mut turns = record.conversation.all_turns();
            for (number, turn) in (1..=TURNS_WITH_CONTENT).zip(&mut turns) {
                let attributes = [count(TURN, number)]
                    .into_iter()
                    .chain(content::of_turn(turn))
                    .collect();
                span.events
                    .events
                    .push(Event::new(TURN, time(turn.started_at, 0), attributes, 0));
            }
            span.events.dropped_count = turns.count() as u32;
        }
        span
    }

    /// Grading is not timed, so a score is an instant at the end of its case.
    fn score_span(
        &self,
        row: &Row,
        record: Option<&Record>,
        case: &SpanData,
        shared: Vec<KeyValue>,
        name: &str,
        value: f64,
    ) -> SpanData {
        let context = self.context(&[&row.id, &row.sample.to_string(), name]);
        let mut span = self.span("agentops.eval.score", context, case.end_time..case.end_time, shared);
        span.parent_span_id = case.span_context.span_id();
        let mut failures = row.failures.iter().filter(|failure| failure.score == name).peekable();
        let passed = failures.peek().is_none();
        let mut result = vec![
            text("gen_ai.evaluation.name", name),
            KeyValue::new("gen_ai.evaluation.score.value", value),
            KeyValue::new("gen_ai.evaluation.score.label", label(passed)),
        ];
        result.extend(record.into_iter().flat_map(|record| content::of_score(record, name)));
        // The convention asks for an event, but most backends search only a span's own attributes.
        span.attributes
            .extend([KeyValue::new(KIND, "EVALUATOR")].into_iter().chain(result.clone()));
        span.events
            .events
            .push(Event::new("gen_ai.evaluation.result", case.end_time, result, 0));
        if !passed {
            span.status = failed(failures.map(describe));
        }
        span
    }

    /// The span of the run's trace that `path` leads to.
    fn context(&self, path: &[&str]) -> SpanContext {
        let key = serde_json::to_vec(&(self.run.execution_id, path)).unwrap_or_default();
        sampled(trace_id(self.run), xxh3_64(&key).max(1))
    }

    fn span(
        &self,
        name: &'static str,
        span_context: SpanContext,
        times: Range<SystemTime>,
        attributes: Vec<KeyValue>,
    ) -> SpanData {
        SpanData {
            span_context,
            parent_span_id: SpanId::INVALID,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: times.start,
            end_time: times.end,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: self.scope.clone(),
        }
    }
}

fn sampled(trace: TraceId, span: u64) -> SpanContext {
    SpanContext::new(trace, span.into(), TraceFlags::SAMPLED, false, TraceState::NONE)
}

fn time(start: Timestamp, microseconds_later: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::from_nanos(unix_ns(start).saturating_add(microseconds_later.saturating_mul(1000)))
}

fn label(passed: bool) -> &'static str {
    if passed { "pass" } else { "fail" }
}

/// The word that results.json has for `value`.
fn serde_name(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn describe(failure: &Failure) -> String {
    format!(
        "{}: {} ({}:{})",
        failure.check, failure.message, failure.file, failure.line
    )
}

/// `reasons` come from the results, which hold no conversation text.
fn failed(reasons: impl Iterator<Item = String>) -> Status {
    Status::error(excerpt(&reasons.collect::<Vec<_>>().join("; "), STATUS_CHARS))
}
