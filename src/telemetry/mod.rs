//! A finished run, as OTLP spans and gauges.
//!
//! OpenTelemetry's SDK is not used. Its pipelines drop what does not fit their queues, and its exporters take a partial
//! rejection or a web page for a success. Here each request is built from the run's rows, sent, and answered before the
//! next one is built.

mod attributes;
mod content;
mod gauges;
mod link;
mod otlp_grpc;
mod otlp_http;
mod outlet;
mod reply;
mod request;
mod settings;
mod spans;

pub use outlet::{Delivery, Outlet};
pub use request::Signal;
pub use settings::Settings;
pub use spans::trace_id;
