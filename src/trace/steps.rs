//! A turn's model calls and tool runs, each with all that its spans show.

use std::collections::HashMap;

use super::dialects::{Mark, Message, Received};
use super::tree::Tree;
use crate::conversation::{Span, SpanKind};

/// A model call, a tool run or a hand-off.
pub struct Step<'a> {
    /// The outermost of its spans.
    pub span: &'a Span,
    pub parts: Vec<&'a Received>,
    /// The span of the tool inside which it ran, as a nested agent's steps do.
    pub inside_tool: Option<u64>,
    /// Some frameworks keep a model's span open while they act on its reply.
    pub is_inside_model_call: bool,
}

/// Each list is in the order its steps began.
pub struct Steps<'a> {
    pub tree: Tree<'a>,
    pub model_calls: Vec<Step<'a>>,
    pub runs: Vec<Step<'a>>,
    /// The agent stopped to ask for approval.
    pub has_paused: bool,
    /// The positions in `model_calls`, by [`Step::inside_tool`].
    model_calls_inside: HashMap<Option<u64>, Vec<usize>>,
}

impl<'a> Steps<'a> {
    pub fn new(received: &[&'a Received]) -> Self {
        let by_id: HashMap<u64, &Received> = received.iter().map(|&one| (one.span.id, one)).collect();
        let tree = Tree::new(received.iter().map(|one| &one.span));
        let tools = tree.nearest_ancestors(|span| span.kind == SpanKind::Tool);
        let models = tree.nearest_ancestors(|span| span.kind == SpanKind::Model);

        let mut model_calls = Vec::new();
        let mut runs = Vec::new();
        let mut model_calls_inside: HashMap<Option<u64>, Vec<usize>> = HashMap::new();
        for operation in tree.operations() {
            let span = operation.outermost;
            let step = Step {
                span,
                parts: operation.spans.iter().map(|part| by_id[&part.id]).collect(),
                inside_tool: tools.get(&span.id).map(|tool| tool.id),
                is_inside_model_call: models.contains_key(&span.id),
            };
            match span.kind {
                SpanKind::Model => {
                    model_calls_inside
                        .entry(step.inside_tool)
                        .or_default()
                        .push(model_calls.len());
                    model_calls.push(step);
                }
                SpanKind::Tool | SpanKind::Handoff => runs.push(step),
                _ => {}
            }
        }
        Self {
            tree,
            model_calls,
            runs,
            has_paused: received.iter().any(|one| one.has(Mark::Paused)),
            model_calls_inside,
        }
    }

    /// The position of the last model call that began before `run`, leaving out those of other nested agents.
    pub fn model_call_before(&self, run: &Step) -> Option<usize> {
        let positions = self.model_calls_inside.get(&run.inside_tool)?;
        let begun = positions.partition_point(|&at| self.model_calls[at].span.start_ns <= run.span.start_ns);
        positions[..begun].last().copied()
    }

    pub fn has_model_call_after(&self, run: &Step) -> bool {
        let last = self
            .model_calls_inside
            .get(&run.inside_tool)
            .and_then(|positions| positions.last());
        last.is_some_and(|&at| self.model_calls[at].span.start_ns > run.span.start_ns)
    }
}

impl<'a> Step<'a> {
    pub fn has(&self, mark: Mark) -> bool {
        self.parts.iter().any(|part| part.has(mark))
    }

    /// Empty if it was not recorded.
    pub fn prompt(&self) -> &'a [Message] {
        let recorded = self.parts.iter().find(|part| !part.prompt.is_empty());
        recorded.map_or(&[], |part| &part.prompt)
    }

    pub fn reply(&self) -> Option<&'a Message> {
        self.whole_reply()
            .or_else(|| self.parts.iter().find_map(|part| part.reply.as_ref()))
    }

    /// The reply, if it shows every call that the model asked for.
    pub fn whole_reply(&self) -> Option<&'a Message> {
        let mut whole = self.parts.iter().filter(|part| !part.has(Mark::HidesCalls));
        whole.find_map(|part| part.reply.as_ref())
    }
}
