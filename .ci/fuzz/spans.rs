//! Any bytes as a trace file, through the tree and all that is read from it.
#![no_main]

use agentops_eval::conversation::{Input, Turn};
use agentops_eval::report::waterfall;
use agentops_eval::trace::{self, SpanEvidence, Tree};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(received) = trace::from_json(data) else { return };
    let mut turn = Turn::new(Input::User(String::new()));
    SpanEvidence::of(&received.iter().collect::<Vec<_>>()).attach_to(&mut turn);
    waterfall::render(&mut String::new(), &Tree::new(&turn.spans));
});
