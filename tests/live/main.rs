//! Tests against real services. Run them with tests/live/run.sh, which starts what each module needs.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod adk;
mod browser;
mod corpus;
mod frameworks;
mod install;
mod langgraph;
mod model;
mod proxy;
mod reference;
mod telemetry;
mod tls;
mod tutorial;
mod world;

/// What run.sh says about a service. A test never skips for lack of one.
fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test through tests/live/run.sh"))
}
