//! Seeded property tests and simulations, on the library's pure parts.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod evidence;
mod matching;
mod merging;
mod parsing;
mod simulated;
mod simulation;
mod spans;
mod statistics;
mod world;

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 512,
        ..Default::default()
    }
}

/// Any JSON value, with keys and texts that are likely to recur.
fn json() -> impl proptest::strategy::Strategy<Value = serde_json::Value> {
    use proptest::prelude::*;
    use serde_json::Value;
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..3).prop_map(Value::from),
        (-1e3..1e3).prop_map(Value::from),
        "\\PC{0,3}".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        let object = prop::collection::btree_map("[a-c$]", inner.clone(), 0..4)
            .prop_map(|map| Value::Object(map.into_iter().collect()));
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
    })
}
