//! What a turn's spans add to the turn, and where their silence proves something.

use std::collections::{HashMap, HashSet};

use super::calls::{Cause, SeenCall, calls_of};
use super::dialects::{Mark, Received};
use super::order::put_in_order;
use super::steps::{Step, Steps};
use crate::conversation::{AnswerEnd, CallStatus, Coverage, Event, Known, Origin, Source, Span, SpanKind, Turn};

const NO_MODEL_SPAN: &str = "its spans hold no model call, so instrument its framework or its model client";
const NO_CONTENT: &str = "its spans do not hold the model's whole replies, so set its instrumentation to record content \
    (often OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY) and to keep every attribute";
const NO_TOOLS: &str = "its spans show a model that was offered no tools, so instrument its framework or its tools";
const NO_OUTCOME: &str = "its spans do not show whether a call ran or waits, so instrument its framework, with content, \
    or use an agent type that carries approvals";
const NO_CAUSE: &str = "no model reply in its spans asked for these calls, so report them in the agent's reply";

/// What was read from one turn's spans.
#[derive(Default)]
pub struct SpanEvidence {
    spans: Vec<Span>,
    source: Source,
    /// The tool spans that say themselves that nothing ran.
    not_run: HashSet<u64>,
    cut_reply: Option<CutReply>,
    is_partial: bool,
}

struct CutReply {
    reason: String,
    /// Empty if it was not recorded.
    text: String,
}

impl SpanEvidence {
    pub fn of(received: &[&Received]) -> Self {
        let steps = Steps::new(received);
        let mut calls = calls_of(&steps);
        put_in_order(&mut calls, &steps);

        let mut spans: Vec<Span> = received.iter().map(|one| one.span.clone()).collect();
        name_calls(&mut spans, &calls);
        let says_not_run = |run: &&Step| run.has(Mark::Waits) || run.has(Mark::Rejected);
        Self {
            spans,
            not_run: steps.runs.iter().filter(says_not_run).map(|run| run.span.id).collect(),
            cut_reply: steps.model_calls.last().and_then(cut_reply),
            is_partial: false,
            source: Source {
                origin: Origin::Spans,
                known: known(&steps, &calls),
                usage: steps.tree.usage(),
                answered_by: last_speaker(&steps).map(str::to_owned),
                events: events(&steps, calls),
            },
        }
    }

    /// Some spans never came. The others still show what they show, but prove nothing absent.
    pub fn mark_partial(&mut self) {
        self.is_partial = true;
        self.source.known = Known::default();
        self.source.answered_by = None;
        self.cut_reply = None;
    }

    pub fn attach_to(mut self, turn: &mut Turn) {
        if self.spans.is_empty() {
            return;
        }
        // The last model call may have made something else, such as a title.
        if let Some(cut) = self.cut_reply
            && turn.answer().contains(cut.text.trim())
        {
            self.source.known.answer = AnswerEnd::Cut(cut.reason);
        }
        turn.merge(self.source);

        let calls = turn.events.iter().filter_map(Event::call);
        let statuses: HashMap<&str, CallStatus> = calls.map(|call| (call.id.as_str(), call.status)).collect();
        for span in self.spans.iter_mut().filter(|span| span.kind == SpanKind::Tool) {
            let did_not_run = match span.call_id.as_deref().and_then(|id| statuses.get(id)) {
                Some(CallStatus::AwaitingApproval | CallStatus::Rejected) => true,
                // It was recorded with content, and yet has no result.
                Some(CallStatus::Proposed) => span.args.is_some(),
                _ => false,
            };
            if did_not_run || self.not_run.contains(&span.id) {
                span.kind = SpanKind::Other;
                span.error = None;
            }
        }
        turn.spans = self.spans;
        turn.spans_partial = self.is_partial;
    }
}

/// Gives each tool span the id of its call, which some dialects have only in the model's reply.
fn name_calls(spans: &mut [Span], calls: &[SeenCall]) {
    let mut ids = HashMap::new();
    for seen in calls.iter().filter(|seen| !seen.call.id.is_empty()) {
        if let Some(run) = seen.run {
            ids.insert(run.span.id, &seen.call.id);
        }
    }
    for span in spans {
        if let Some(&id) = ids.get(&span.id) {
            span.call_id = Some(id.clone());
        }
    }
}

fn events(steps: &Steps, calls: Vec<SeenCall>) -> Vec<Event> {
    let mut events = Vec::new();
    for seen in calls {
        events.push(match seen.cause {
            Cause::EarlierTurn => Event::Resumed(seen.call),
            Cause::Reply(_) | Cause::Unknown => Event::Call(seen.call),
        });
    }
    for handoff in steps.tree.handoffs() {
        if let Some(to) = handoff.to {
            events.push(Event::Handoff {
                from: handoff.from.map(str::to_owned),
                to: to.into(),
            });
        }
    }
    events
}

fn known(steps: &Steps, calls: &[SeenCall]) -> Known {
    let gap = gap_in_calls(steps, calls);
    let mut known = Known {
        usage: !steps.model_calls.is_empty(),
        advice: gap.or_else(|| gap_in_details(steps, calls)).map(Into::into),
        ..Known::default()
    };
    if gap.is_none() {
        known.calls_run = Coverage::All;
        known.calls_proposed = Coverage::All;
    } else if !calls.iter().any(may_have_run) {
        // A tool that has a span at all has one each time it runs.
        let with_spans = calls.iter().filter(|seen| seen.run.is_some());
        known.calls_run = Coverage::Tools(with_spans.map(|seen| seen.call.name.clone()).collect());
    }
    known
}

fn may_have_run(seen: &SeenCall) -> bool {
    seen.cause == Cause::EarlierTurn && seen.call.status == CallStatus::Proposed
}

/// Why there may have been calls that the spans do not show, and what to do about it.
fn gap_in_calls(steps: &Steps, calls: &[SeenCall]) -> Option<&'static str> {
    let shows_its_calls = |model_call: &Step| {
        let has_failed = model_call.span.error.is_some() && model_call.reply().is_none();
        has_failed || model_call.whole_reply().is_some() || model_call.has(Mark::SpansEveryCall)
    };
    // Otherwise the agent may read its calls out of the model's text.
    let calls_through_model = !calls.is_empty()
        || steps
            .model_calls
            .iter()
            .any(|model_call| model_call.has(Mark::OffersTools))
        || steps.tree.spans().any(|span| span.kind == SpanKind::Agent);

    if steps.model_calls.is_empty() {
        Some(NO_MODEL_SPAN)
    } else if !steps.model_calls.iter().all(shows_its_calls) {
        Some(NO_CONTENT)
    } else if !calls_through_model {
        Some(NO_TOOLS)
    } else if calls.iter().any(may_have_run) {
        Some(NO_OUTCOME)
    } else {
        None
    }
}

/// Why something about a call that was seen is not known.
fn gap_in_details(steps: &Steps, calls: &[SeenCall]) -> Option<&'static str> {
    if calls.is_empty() {
        None
    } else if steps.model_calls.iter().any(|model_call| model_call.reply().is_none()) {
        Some(NO_CONTENT)
    } else if calls.iter().any(|seen| seen.call.status == CallStatus::Proposed) {
        Some(NO_OUTCOME)
    } else if calls
        .iter()
        .any(|seen| seen.cause == Cause::Unknown && seen.call.batch.is_none())
    {
        Some(NO_CAUSE)
    } else {
        None
    }
}

fn cut_reply(model_call: &Step) -> Option<CutReply> {
    Some(CutReply {
        reason: model_call.parts.last()?.cut_reason.clone()?,
        text: model_call.reply().map(|reply| reply.text.clone()).unwrap_or_default(),
    })
}

/// The agent that made the last model call.
fn last_speaker<'a>(steps: &Steps<'a>) -> Option<&'a str> {
    let last = steps.model_calls.last()?;
    if let Some(named) = last.parts.iter().find_map(|part| part.agent.as_deref()) {
        return Some(named);
    }
    let agents = steps.tree.nearest_ancestors(|span| span.kind == SpanKind::Agent);
    agents.get(&last.span.id).map(|agent| agent.label())
}
