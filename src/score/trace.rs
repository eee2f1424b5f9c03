//! `spans` and `no_span_errors`: what the agent's own spans show.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Scope};
use super::grade::{Grade, numbered, tool_name};
use super::rule::Rule;
use super::times::Times;
use crate::conversation::{CallStatus, Fault, Span, SpanKind};
use crate::matcher::{Keys, Matcher};
use crate::setting::{List, MainKey, Period, Short, Text};
use crate::trace::Tree;

const SCORE: &str = "trace";

/// Spans that the agent must have made.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spans(List<Short<ExpectedSpans>>);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExpectedSpans {
    /// The span's name, or that of its tool, model or agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<SpanKind>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, Matcher>,
    /// Exactly this many. With no count at all, one or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_count: Option<usize>,
    /// The longest that any of them may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_duration: Option<Period>,
}

impl MainKey for ExpectedSpans {
    const MAIN_KEY: &'static str = "name";
}

impl ExpectedSpans {
    fn times(&self) -> Times {
        Times {
            count: self.count,
            min_count: self.min_count,
            max_count: self.max_count,
        }
    }

    fn select<'a>(&self, tree: &Tree<'a>) -> Vec<&'a Span> {
        let mut spans = self.named_in(tree);
        spans.retain(|span| self.kind.is_none_or(|kind| kind == span.kind) && self.fits_attributes(span));
        spans
    }

    /// Nested spans of one operation count once, unless they are asked for by their own name.
    fn named_in<'a>(&self, tree: &Tree<'a>) -> Vec<&'a Span> {
        use SpanKind::{Agent, Guardrail, Handoff, Model, Other, Tool};
        let name = self.name.as_deref();
        let by_own_name: Vec<&Span> = tree.spans().filter(|span| name == Some(&span.name)).collect();
        if !by_own_name.is_empty() {
            return by_own_name;
        }
        let mut spans = tree.runs_of(&[Agent, Model, Tool, Handoff, Guardrail]);
        spans.extend(tree.spans().filter(|span| span.kind == Other));
        spans.retain(|span| name.is_none_or(|name| span.label() == name));
        spans
    }

    fn fits_attributes(&self, span: &Span) -> bool {
        let mut expected = self.attributes.iter();
        expected.all(|(key, value)| value.differences(span.attributes.get(key), Keys::Subset).is_empty())
    }

    fn problem(&self, spans: &[&Span]) -> Option<String> {
        let found = spans.len();
        let fewest = self.times().fewest();
        if found < fewest {
            return Some(format!("matches {found} spans, fewer than {fewest}"));
        }
        if let Some(most) = self.times().most()
            && found > most
        {
            return Some(format!("matches {found} spans, more than {most}"));
        }
        let longest = spans.iter().map(|span| span.duration()).max()?;
        let limit = self.max_duration.filter(|limit| longest > limit.0)?;
        Some(format!("took {} ms, over the limit of {limit}", longest.as_millis()))
    }

    /// Having no span of a kind keeps to any limit, but may only mean that nothing makes such spans.
    fn ensure_instrumented(&self, tree: &Tree, seen: &mut Evidence) {
        let has_any = |kind: SpanKind| tree.spans().any(|span| span.kind == kind);
        let could_be = |kind: SpanKind| self.kind.is_none_or(|wanted| wanted == kind);
        if could_be(SpanKind::Tool) && !has_any(SpanKind::Tool) {
            let name = self.name.as_deref();
            let calls = seen.calls(name.map_or(Scope::AllRuns, Scope::RunsOf));
            let mut ran = calls.iter().filter(|call| call.status == CallStatus::Made);
            if ran.any(|call| name.is_none_or(|name| call.name == name)) {
                seen.note_gap(not_instrumented("tools"));
            }
        }
        if self.kind == Some(SpanKind::Model) && !has_any(SpanKind::Model) && seen.usage().model_calls != Some(0) {
            seen.note_gap(not_instrumented("model calls"));
        }
    }
}

fn not_instrumented(what: &str) -> Fault {
    Fault::ungradable(format!(
        "the agent makes no spans for its {what}; turn on its framework's instrumentation"
    ))
}

impl Rule for Spans {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let tree = Tree::new(seen.spans()?);
        let selected: Vec<Vec<&Span>> = self.0.iter().map(|expected| expected.select(&tree)).collect();
        for (at, (Short(expected), spans)) in self.0.iter().zip(&selected).enumerate() {
            if let Some(problem) = expected.problem(spans) {
                let known = tree.spans().filter(|span| span.kind != SpanKind::Other);
                let described = known.map(|span| format!("{} ({})", span.name, span.kind));
                return Ok(Grade::fail(
                    format!("span expectation {} {problem}", at + 1),
                    &serde_json::to_string(expected).unwrap_or_default(),
                    &numbered(described, "no agent, model or tool span"),
                ));
            }
        }
        for (expected, spans) in self.0.iter().zip(&selected) {
            if spans.is_empty() {
                expected.ensure_instrumented(&tree, seen);
            }
        }
        Ok(Grade::PASS)
    }

    fn cannot_fail(&self) -> bool {
        let mut entries = self.0.iter();
        entries.all(|expected| expected.times().allows_any_number() && expected.max_duration.is_none())
    }
}

/// None of the agent's own spans may have failed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "bool")]
pub struct NoSpanErrors;

impl TryFrom<bool> for NoSpanErrors {
    type Error = &'static str;

    fn try_from(wanted: bool) -> Result<Self, Self::Error> {
        if wanted {
            Ok(Self)
        } else {
            Err("`false` would check nothing; leave the key out")
        }
    }
}

impl Rule for NoSpanErrors {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let causes = Tree::new(seen.spans()?).root_causes();
        let Some(first) = causes.first() else {
            return Ok(Grade::PASS);
        };
        let message = match first.kind {
            SpanKind::Tool => format!("the span of {} failed", tool_name(first.label())),
            kind => format!("a span of kind {kind} failed"),
        };
        let described = causes
            .iter()
            .map(|span| format!("{}: {}", span.name, span.error.as_deref().unwrap_or_default()));
        // In a turn that broke off, the failed span may be the outage itself.
        Ok(Grade::fail(message, "no failed span", &numbered(described, "")).final_if(seen.is_whole()))
    }
}
