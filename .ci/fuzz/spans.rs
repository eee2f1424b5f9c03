//! Any bytes as OTLP/JSON, through the tree and all that is read from it.
#![no_main]

use agentops_eval::conversation::{Input, Turn};
use agentops_eval::report::waterfall;
use agentops_eval::trace::{Tree, attach, otlp};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(received) = otlp::from_json(data) else { return };
    let mut turn = Turn::new(Input::User(String::new()));
    attach(&mut turn, received.into_iter().map(|received| received.span).collect());
    waterfall::render(&mut String::new(), &Tree::new(&turn.spans));
});
