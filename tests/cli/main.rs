//! Tests of the real binary, against mocks on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod adk_agent;
mod alternatives;
mod auto;
mod bad_input;
mod checks;
mod command_agent;
mod compare;
mod daily;
mod datasets;
mod demo;
mod discovery;
mod evalsets;
mod faults;
mod file_secrets;
mod files;
mod gate;
mod getting_started;
mod history;
mod history_files;
mod http_agent;
mod idle_checks;
mod judge;
mod known_failures;
mod lifecycle;
mod long_runs;
mod manual;
mod mcp;
mod openai_agent;
mod privacy;
mod processes;
mod protocols;
mod proxy;
mod regressions;
mod reports;
mod scores;
mod span_evidence;
mod spans;
mod streaming_agents;
mod telemetry;
mod together;
mod trace_files;
mod transport;
mod workers;
mod world;
