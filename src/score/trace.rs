//! `spans` and `no_span_errors`: what the agent's own spans show.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView, numbered, tool_name};
use crate::conversation::{Fault, Span, SpanKind};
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
    fn select<'a>(&self, tree: &Tree<'a>) -> Vec<&'a Span> {
        use SpanKind::{Agent, Guardrail, Handoff, Model, Tool};
        // Nested spans of one operation count once, unless they are asked for by their own name.
        let mut spans = match &self.name {
            Some(name) if tree.spans().any(|span| span.name == **name) => {
                tree.spans().filter(|span| span.name == **name).collect()
            }
            name => {
                let all = tree
                    .runs_of(&[Agent, Model, Tool, Handoff, Guardrail])
                    .into_iter()
                    .chain(tree.spans().filter(|span| span.kind == SpanKind::Other));
                all.filter(|span| name.as_ref().is_none_or(|name| *span.label() == **name))
                    .collect::<Vec<_>>()
            }
        };
        let has_attributes = |span: &Span| {
            self.attributes
                .iter()
                .all(|(key, want)| want.differences(span.attributes.get(key), Keys::Subset).is_empty())
        };
        spans.retain(|span| self.kind.is_none_or(|kind| kind == span.kind) && has_attributes(span));
        spans
    }

    fn problem(&self, spans: &[&Span]) -> Option<String> {
        let fewest = self
            .count
            .or(self.min_count)
            .unwrap_or(usize::from(self.max_count.is_none()));
        let most = self.count.or(self.max_count).unwrap_or(usize::MAX);
        let longest = spans.iter().map(|span| span.duration()).max().unwrap_or_default();
        match spans.len() {
            found if found < fewest => Some(format!("matches {found} spans, fewer than {fewest}")),
            found if found > most => Some(format!("matches {found} spans, more than {most}")),
            _ => self
                .max_duration
                .filter(|limit| longest > limit.0)
                .map(|limit| format!("took {} ms, over the limit of {limit}", longest.as_millis())),
        }
    }
}

impl Rule for Spans {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let tree = Tree::new(seen.spans()?);
        let unmet = self
            .0
            .iter()
            .zip(1..)
            .find_map(|(want, number)| Some((want, number, want.problem(&want.select(&tree))?)));
        let Some((want, number, problem)) = unmet else {
            return Ok(Grade::PASS);
        };
        let known = tree
            .spans()
            .filter(|span| span.kind != SpanKind::Other)
            .map(|span| format!("{} ({})", span.name, span.kind));
        let expected = serde_json::to_string(want).unwrap_or_default();
        Ok(Grade::fail(
            format!("span expectation {number} {problem}"),
            &expected,
            &numbered(known, "no agent, model or tool span"),
        ))
    }
}

/// None of the agent's own spans may have failed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "bool")]
pub struct NoSpanErrors;

impl TryFrom<bool> for NoSpanErrors {
    type Error = &'static str;

    fn try_from(wanted: bool) -> Result<Self, Self::Error> {
        wanted
            .then_some(Self)
            .ok_or("`false` would check nothing; leave the key out")
    }
}

impl Rule for NoSpanErrors {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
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
        Ok(Grade::fail(message, "no failed span", &numbered(described, "")))
    }
}
