//! The order of a turn's calls. It follows the model's replies, since the timing of parallel calls is chance.

use std::collections::{HashMap, HashSet};

use super::calls::{Cause, SeenCall};
use super::steps::{Step, Steps};

/// JavaScript dates a span's start to the millisecond, so spans that follow each other may seem to overlap.
const CLOCK_ERROR_NS: u64 = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    /// How many model calls had begun.
    replies_before: usize,
    /// No reply is known to have asked for it.
    is_unasked: bool,
}

/// Sorts the calls, and gives a batch to each whose place is known.
pub fn put_in_order(calls: &mut [SeenCall], steps: &Steps) {
    calls.sort_by_key(|seen| place_of(seen, steps));
    let agents_ran_side_by_side = replies_overlap(calls, steps);
    let mut tools_without_order = HashSet::new();
    let batches = calls.chunk_by_mut(|a, b| place_of(a, steps) == place_of(b, steps));
    for (batch, together) in (0..).zip(batches) {
        let is_alone = together.len() == 1;
        for seen in together {
            let step = match seen.cause {
                Cause::Reply(at) => Some(&steps.model_calls[at]),
                Cause::EarlierTurn | Cause::Unknown => seen.run,
            };
            let inside_tool = step.and_then(|step| step.inside_tool);
            let races_others =
                agents_ran_side_by_side || inside_tool.is_some_and(|id| tools_without_order.contains(&id));
            if !races_others && (is_alone || seen.cause != Cause::Unknown) {
                seen.call.batch = Some(batch);
            }
            if let Some(run) = seen.run
                && (races_others || !is_alone)
            {
                tools_without_order.extend(run.parts.iter().map(|part| part.span.id));
            }
        }
    }
}

fn place_of(seen: &SeenCall, steps: &Steps) -> Place {
    let replies_before = match seen.cause {
        Cause::EarlierTurn => 0,
        Cause::Reply(at) => at + 1,
        Cause::Unknown => {
            let start_ns = seen.run.map_or(0, |run| run.span.start_ns);
            steps.model_calls.partition_point(|step| step.span.start_ns < start_ns)
        }
    };
    Place {
        replies_before,
        is_unasked: seen.cause == Cause::Unknown,
    }
}

/// Whether two model calls that asked for tools ran at the same time, with neither nested in the other's work.
fn replies_overlap(sorted: &[SeenCall], steps: &Steps) -> bool {
    let mut askers: Vec<&Step> = Vec::new();
    for seen in sorted {
        if let Cause::Reply(at) = seen.cause {
            askers.push(&steps.model_calls[at]);
        }
    }
    askers.dedup_by_key(|step| step.span.id);

    let mut last_ends: HashMap<Option<u64>, u64> = HashMap::new();
    for step in askers.into_iter().filter(|step| !step.is_inside_model_call) {
        let last_end = last_ends.insert(step.inside_tool, step.span.end_ns);
        if last_end.is_some_and(|end| end > step.span.start_ns.saturating_add(CLOCK_ERROR_NS)) {
            return true;
        }
    }
    false
}
