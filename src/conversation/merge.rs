//! Adds what another source saw of a turn to what the agent's protocol showed: the union, each call once.

use std::collections::{HashMap, VecDeque};

use super::{AnswerEnd, CallStatus, Coverage, Event, Known, ToolCall, Turn, Usage};
use crate::digest::{self, Digest};

/// What one source saw of one turn.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub origin: Origin,
    /// Its calls and hand-offs, in the order they began. Its batches are numbered in its own way.
    pub events: Vec<Event>,
    pub usage: Usage,
    pub known: Known,
    pub answered_by: Option<String>,
}

/// Where two sources disagree about a call, the earlier one is believed, with the exceptions here.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Spans,
    /// Knows best which calls one reply asked for together.
    ModelProxy,
    /// Served its calls, so it knows best that they ran, and with which arguments.
    Mcp,
}

impl Turn {
    pub fn merge(&mut self, source: Source) {
        let mut calls = Vec::new();
        let mut handoffs = Vec::new();
        for event in source.events {
            match event {
                Event::Call(_) | Event::Resumed(_) => calls.push(event),
                Event::Handoff { .. } => handoffs.push(event),
                _ => {}
            }
        }
        self.merge_calls(calls, source.origin, &source.known.calls_run);
        if !self.events.iter().any(|event| matches!(event, Event::Handoff { .. })) {
            self.insert_after_calls(handoffs);
        }
        if let Some(Event::Answer(speech)) = self.events.last_mut()
            && speech.author.is_none()
        {
            speech.author = source.answered_by;
        }
        self.usage = match (self.known.usage, source.known.usage) {
            (true, false) => self.usage.raised_to(source.usage),
            (false, true) => source.usage.raised_to(self.usage),
            _ => self.usage.or(source.usage).raised_to(source.usage),
        };

        let known = &mut self.known;
        known.calls_run.widen_to(source.known.calls_run);
        known.calls_proposed.widen_to(source.known.calls_proposed);
        known.usage |= source.known.usage;
        known.advice = source.known.advice.or(known.advice.take());
        // Only the protocol sees the answer arrive, but any source may see that it was cut.
        if matches!(source.known.answer, AnswerEnd::Cut(_)) {
            known.answer = source.known.answer;
        }
    }

    fn merge_calls(&mut self, theirs: Vec<Event>, origin: Origin, their_runs: &Coverage) {
        let mut ours: Vec<&mut ToolCall> = self.events.iter_mut().filter_map(Event::call_mut).collect();
        let their_calls: Vec<&ToolCall> = theirs.iter().filter_map(Event::call).collect();
        let twins = find_twins(&ours, &their_calls, their_runs);

        // Two sources' batch numbers do not mix, so one that orders every call may replace the other.
        let they_order_all =
            twins.iter().flatten().count() == ours.len() && their_calls.iter().all(|call| call.batch.is_some());
        let we_order_all = twins.iter().all(Option::is_some) && ours.iter().all(|call| call.batch.is_some());
        let takes_their_order = they_order_all && (!we_order_all || origin == Origin::ModelProxy);

        let mut added = Vec::new();
        for (mut event, twin) in theirs.into_iter().zip(twins) {
            let Some(call) = event.call_mut() else { continue };
            if !takes_their_order {
                call.batch = None;
            }
            match twin {
                Some(at) => fill_in(ours[at], std::mem::take(call), origin),
                None => {
                    call.nested = self.known.own_calls;
                    added.push(event);
                }
            }
        }
        self.insert_after_calls(added);
        if takes_their_order {
            self.sort_calls();
        }
    }

    fn insert_after_calls(&mut self, events: Vec<Event>) {
        let last_call = self.events.iter().rposition(|event| event.call().is_some());
        let at = last_call.map_or(0, |at| at + 1);
        self.events.splice(at..at, events);
    }

    /// Puts the calls in the order of their batches, and leaves all other events where they are.
    fn sort_calls(&mut self) {
        let is_call = |event: &Event| event.call().is_some();
        let mut sorted: Vec<Event> = self.events.iter().filter(|event| is_call(event)).cloned().collect();
        sorted.sort_by_key(|event| event.call().and_then(|call| call.batch));
        for (place, call) in self.events.iter_mut().filter(|event| is_call(event)).zip(sorted) {
            *place = call;
        }
    }
}

fn fill_in(ours: &mut ToolCall, theirs: ToolCall, origin: Origin) {
    if origin == Origin::Mcp {
        ours.status = theirs.status;
        ours.args = theirs.args.or(ours.args.take());
    } else {
        if ours.status == CallStatus::Proposed {
            ours.status = theirs.status;
        }
        ours.args = ours.args.take().or(theirs.args);
    }
    // What a framework records as the result of a call that did not run is only a placeholder.
    if ours.status == CallStatus::Made {
        ours.result = ours.result.take().or(theirs.result);
    }
    if ours.id.is_empty() {
        ours.id = theirs.id;
    }
    ours.batch = theirs.batch.or(ours.batch);
}

/// For each of `theirs`, the place in `ours` of the same call. Sources may make up ids, or have none.
fn find_twins(ours: &[&mut ToolCall], theirs: &[&ToolCall], their_runs: &Coverage) -> Vec<Option<usize>> {
    let by_id = |call: &ToolCall| (!call.id.is_empty()).then(|| Digest::of(&(&call.name, &call.id)));
    let by_args = |call: &ToolCall| Some(Digest::of(&(&call.name, digest::sorted(call.args.as_ref()?))));
    let by_name = |call: &ToolCall| Some(Digest::of(&call.name));
    let lacks_args = |call: &ToolCall| call.args.is_none().then(|| Digest::of(&call.name));
    // A source that saw every run of a tool saw ours too, even if a default changed the arguments on the way.
    let must_be_theirs = |call: &ToolCall| {
        let is_covered = call.status == CallStatus::Made && their_runs.covers(&call.name);
        is_covered.then(|| Digest::of(&call.name))
    };

    let mut pairing = Pairing {
        ours: ours.iter().map(|call| Some(&**call)).collect(),
        theirs,
        twins: vec![None; theirs.len()],
    };
    pairing.pair(by_id, by_id);
    pairing.pair(by_args, by_args);
    pairing.pair(lacks_args, by_name);
    pairing.pair(by_name, lacks_args);
    pairing.pair(must_be_theirs, by_name);
    pairing.twins
}

struct Pairing<'a> {
    /// Each is taken out once it has a twin.
    ours: Vec<Option<&'a ToolCall>>,
    theirs: &'a [&'a ToolCall],
    twins: Vec<Option<usize>>,
}

impl Pairing<'_> {
    /// Pairs the calls that are left and have equal keys, one for one and in order.
    fn pair(&mut self, our_key: impl Fn(&ToolCall) -> Option<Digest>, their_key: impl Fn(&ToolCall) -> Option<Digest>) {
        let mut unpaired: HashMap<Digest, VecDeque<usize>> = HashMap::new();
        for (at, call) in self.ours.iter().enumerate() {
            if let Some(key) = call.and_then(&our_key) {
                unpaired.entry(key).or_default().push_back(at);
            }
        }
        for (call, twin) in self.theirs.iter().zip(&mut self.twins) {
            if twin.is_none()
                && let Some(key) = their_key(call)
                && let Some(at) = unpaired.get_mut(&key).and_then(VecDeque::pop_front)
            {
                *twin = Some(at);
                self.ours[at] = None;
            }
        }
    }
}
