//! The internals of the `agentops-eval` command. They are public for its tests and are not a stable API.
//!
//! Each module imports only from the modules listed before it. See ARCHITECTURE.md.

pub mod environment;

pub mod digest;

pub mod setting;

pub mod template;

pub mod matcher;

pub mod conversation;

pub mod privacy;

pub mod trace;

pub mod tape;

pub mod agent;

pub mod proxy;

pub mod mcp;

pub mod score;

pub mod suite;

pub mod results;

pub mod store;

pub mod run;

pub mod report;

pub mod telemetry;

pub mod cli;
