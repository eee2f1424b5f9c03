//! A run as spans. Every id and time follows from the results, so exporting again sends the same spans.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, SpanFlags, Status};
use xxhash_rust::xxh3::xxh3_64;

use super::attributes::Attributes;
use super::content;
use crate::conversation::{TraceParent, unix_ns};
use crate::privacy::excerpt;
use crate::results::{self, Failure, Results, Row, TurnTrace, Verdict};
use crate::store::{Record, Recording};

const KIND: &str = "openinference.span.kind";
const TURN: &str = "agentops.eval.turn";
const STATUS_CHARS: usize = 1024;
/// Keeps a long conversation's span within one request.
const TURNS_WITH_CONTENT: usize = 100;
/// W3C's `sampled`, and that the parent is known not to be remote.
const FLAGS: u32 = 1 | SpanFlags::ContextHasIsRemoteMask as u32;

/// The run's trace has the digits of its execution id, so either leads to the other.
pub fn trace_id(run: &Results) -> String {
    run.execution_id.simple().to_string()
}

/// The root comes first, so that an export which breaks off still shows a tree.
pub fn of(run: &Results, mut recording: Option<&mut Recording>) -> impl Iterator<Item = Result<Span>> {
    let rows = run.cases.iter().chain(&run.extra_samples);
    let samples = rows.flat_map(move |row| match Sample::new(run, row, recording.as_deref_mut()) {
        Ok(sample) => sample.spans().into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    std::iter::once(Ok(run_span(run))).chain(samples)
}

fn run_span(run: &Results) -> Span {
    let suite_status = match run.verdict {
        Verdict::Pass => "success",
        Verdict::Fail => "failure",
        Verdict::Incomplete | Verdict::Shard => "aborted",
    };
    let mut attributes = Attributes::of_run(run);
    attributes.text(KIND, "CHAIN");
    attributes.word("agentops.eval.verdict", run.verdict);
    attributes.number("agentops.eval.pass_rate", run.summary.pass_rate);
    attributes.count("agentops.eval.expected_samples", run.plan.expected_case_samples);
    attributes.text("test.suite.name", &run.plan.evalset.id);
    attributes.text("test.suite.run.status", suite_status);
    attributes.text_if_known("vcs.ref.head.revision", run.plan.source.revision.as_deref());
    attributes.text_if_known("vcs.ref.head.name", run.plan.source.branch.as_deref());
    attributes.text_if_known("vcs.repository.url.full", run.plan.source.repository.as_deref());
    for (key, value) in &run.plan.labels {
        attributes.text(&format!("agentops.eval.label.{key}"), value);
    }

    let start = unix_ns(run.started_at);
    let end = run.completed_at.map_or(start, unix_ns).max(start);
    let mut span = span("agentops.eval.run", ids(run, &[]), start..end, attributes);
    if run.verdict != Verdict::Pass {
        span.status = Some(failed(&run.reasons));
    }
    span
}

struct Sample<'a> {
    run: &'a Results,
    row: &'a Row,
    /// Only if the spans are to carry the conversation.
    record: Option<Record>,
    /// Of the case span.
    ids: TraceParent,
    /// On each of the sample's spans.
    shared: Attributes,
}

impl<'a> Sample<'a> {
    fn new(run: &'a Results, row: &'a Row, recording: Option<&mut Recording>) -> Result<Self> {
        let record = match recording {
            Some(recording) => recording.get(&row.id, row.sample)?,
            None => None,
        };
        let mut shared = Attributes::of_sample(run, row);
        if row.sample > run.plan.repeat_of(&row.id) {
            shared.flag("agentops.eval.extra_sample", true);
        }
        if let Some(replay) = row.replay {
            shared.word("agentops.eval.replay", replay);
        }
        let ids = ids(run, &[&row.id, &row.sample.to_string()]);
        Ok(Self {
            run,
            row,
            record,
            ids,
            shared,
        })
    }

    fn spans(&self) -> Vec<Span> {
        let mut spans = vec![self.case_span()];
        for (name, value) in self.row.scores.iter() {
            spans.push(self.score_span(name, *value));
        }
        for (turn, number) in self.row.turns.iter().zip(1..) {
            spans.push(self.turn_span(turn, number));
        }
        spans
    }

    fn times(&self) -> Range<u64> {
        lasting(self.row.started_at, self.row.duration_ms.saturating_mul(1000))
    }

    /// The attributes of the case span and of its turns.
    fn in_conversation(&self) -> Attributes {
        let own_id = format!("{:016x}", self.ids.span_id);
        let conversation = self.row.conversation_id.as_ref().unwrap_or(&own_id);
        let mut attributes = self.shared.clone();
        attributes.text(KIND, "CHAIN");
        attributes.text("gen_ai.conversation.id", conversation);
        attributes.text("session.id", conversation);
        attributes
    }

    fn case_span(&self) -> Span {
        let row = self.row;
        let mut span = span("agentops.eval.case", self.ids, self.times(), self.case_attributes());
        span.parent_span_id = ids(self.run, &[]).span_id.to_be_bytes().into();
        span.links = row.turns.iter().map(|turn| link(turn.traceparent)).collect();
        if row.status != results::Status::Passed {
            let mut reasons: Vec<String> = row.failures.iter().map(describe).collect();
            if let Some(error) = &row.error {
                reasons.push(error.message.clone());
            }
            span.status = Some(failed(&reasons));
        }
        if let Some(record) = &self.record {
            add_turn_events(&mut span, record);
        }
        span
    }

    fn case_attributes(&self) -> Attributes {
        let row = self.row;
        let result = match row.status {
            results::Status::Passed => "pass",
            results::Status::Failed | results::Status::Error => "fail",
        };
        let mut attributes = self.in_conversation();
        attributes.word("agentops.eval.status", row.status);
        attributes.count("agentops.eval.attempts", row.attempts);
        attributes.text("test.case.name", &row.id);
        attributes.text("test.case.result.status", result);
        let spent = row.spent();
        attributes.count_if_known("gen_ai.usage.input_tokens", spent.input_tokens);
        attributes.count_if_known("gen_ai.usage.output_tokens", spent.output_tokens);
        attributes.count_if_known("agentops.eval.tokens", spent.total_tokens);
        attributes.count_if_known("agentops.eval.model_calls", spent.model_calls);
        if let Some(saved) = &row.saved {
            attributes.count_if_known("agentops.eval.saved_tokens", saved.total_tokens);
        }
        if let Some(error) = &row.error {
            attributes.word("error.type", error.kind);
        }
        if let Some(record) = &self.record {
            content::add_of_case(&mut attributes, record);
        }
        attributes
    }

    /// Grading is not timed, so a score is an instant at the end of its case.
    fn score_span(&self, name: &str, value: f64) -> Span {
        let failures = self.row.failures.iter().filter(|failure| failure.score == name);
        let reasons: Vec<String> = failures.map(describe).collect();
        let mut result = Attributes::default();
        result.text("gen_ai.evaluation.name", name);
        result.number("gen_ai.evaluation.score.value", value);
        let label = if reasons.is_empty() { "pass" } else { "fail" };
        result.text("gen_ai.evaluation.score.label", label);
        if let Some(record) = &self.record {
            content::add_of_score(&mut result, record, name);
        }

        let mut attributes = self.shared.for_score(name);
        attributes.text(KIND, "EVALUATOR");
        // The convention asks for an event, but most backends search only a span's own attributes.
        attributes.0.extend_from_slice(&result.0);
        let ids = ids(self.run, &[&self.row.id, &self.row.sample.to_string(), name]);
        let end = self.times().end;
        let mut span = span("agentops.eval.score", ids, end..end, attributes);
        span.parent_span_id = self.ids.span_id.to_be_bytes().into();
        span.events.push(event("gen_ai.evaluation.result", end, result));
        if !reasons.is_empty() {
            span.status = Some(failed(&reasons));
        }
        span
    }

    /// The parent that the agent was given for its own spans.
    fn turn_span(&self, turn: &TurnTrace, number: usize) -> Span {
        let mut attributes = self.in_conversation();
        attributes.count(TURN, number);
        let times = lasting(turn.started_at, turn.duration_us);
        let mut span = span(TURN, turn.traceparent, times, attributes);
        span.links.push(link(self.ids));
        span
    }
}

fn add_turn_events(span: &mut Span, record: &Record) {
    for (turn, number) in record.conversation.all_turns().zip(1..) {
        if number > TURNS_WITH_CONTENT {
            span.dropped_events_count += 1;
            continue;
        }
        let mut attributes = Attributes::default();
        attributes.count(TURN, number);
        content::add_of_turn(&mut attributes, turn);
        span.events.push(event(TURN, unix_ns(turn.started_at), attributes));
    }
}

/// The span of the run's trace that `path` leads to.
fn ids(run: &Results, path: &[&str]) -> TraceParent {
    let key = serde_json::to_vec(&(run.execution_id, path)).unwrap_or_default();
    TraceParent {
        trace_id: run.execution_id.as_u128(),
        span_id: xxh3_64(&key).max(1),
    }
}

/// In nanoseconds since 1970.
fn lasting(start: Timestamp, microseconds: u64) -> Range<u64> {
    let start = unix_ns(start);
    start..start.saturating_add(microseconds.saturating_mul(1000))
}

fn span(name: &str, ids: TraceParent, times: Range<u64>, attributes: Attributes) -> Span {
    Span {
        trace_id: ids.trace_id.to_be_bytes().into(),
        span_id: ids.span_id.to_be_bytes().into(),
        flags: FLAGS,
        name: name.into(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: times.start,
        end_time_unix_nano: times.end,
        attributes: attributes.0,
        status: Some(Status::default()),
        ..Default::default()
    }
}

fn link(to: TraceParent) -> Link {
    Link {
        trace_id: to.trace_id.to_be_bytes().into(),
        span_id: to.span_id.to_be_bytes().into(),
        flags: FLAGS,
        ..Default::default()
    }
}

fn event(name: &str, time_unix_nano: u64, attributes: Attributes) -> Event {
    Event {
        time_unix_nano,
        name: name.into(),
        attributes: attributes.0,
        ..Default::default()
    }
}

fn describe(failure: &Failure) -> String {
    let Failure {
        check,
        message,
        file,
        line,
        ..
    } = failure;
    format!("{check}: {message} ({file}:{line})")
}

/// `reasons` come from the results, which hold no conversation text.
fn failed(reasons: &[String]) -> Status {
    Status {
        message: excerpt(&reasons.join("; "), STATUS_CHARS),
        code: StatusCode::Error.into(),
    }
}
