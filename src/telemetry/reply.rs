//! What a collector's reply means, in either protocol.

use std::error::Error;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceResponse;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;

use super::request::Signal;
use crate::agent::reply::root_cause;
use crate::privacy;
use crate::results::counted;

const QUOTED_CHARS: usize = 300;

/// OTLP's `partial_success`. The default is a request that was taken whole.
#[derive(Default)]
pub struct Receipt {
    pub rejected: u64,
    pub message: String,
}

impl Receipt {
    pub fn ensure_whole(self, signal: Signal) -> Result<(), Refusal> {
        let message = quoted(&self.message);
        if self.rejected > 0 {
            let rejected = counted(self.rejected as usize, signal.item());
            return Err(Refusal::for_good(format!("the collector rejected {rejected}{message}")));
        }
        if !message.is_empty() {
            tracing::warn!("the collector took all, and warns{message}");
        }
        Ok(())
    }
}

impl From<ExportTraceServiceResponse> for Receipt {
    fn from(response: ExportTraceServiceResponse) -> Self {
        let partial = response.partial_success.unwrap_or_default();
        Self {
            rejected: partial.rejected_spans.unsigned_abs(),
            message: partial.error_message,
        }
    }
}

impl From<ExportMetricsServiceResponse> for Receipt {
    fn from(response: ExportMetricsServiceResponse) -> Self {
        let partial = response.partial_success.unwrap_or_default();
        Self {
            rejected: partial.rejected_data_points.unsigned_abs(),
            message: partial.error_message,
        }
    }
}

/// Why a request was not taken whole.
pub struct Refusal {
    pub cause: String,
    pub retry: Retry,
}

pub enum Retry {
    Never,
    /// An address that gives no answer twice is down or wrong.
    Once,
    WithBackoff,
    /// The collector named the pause.
    After(Duration),
}

impl Refusal {
    pub fn for_good(cause: String) -> Self {
        let retry = Retry::Never;
        Self { cause, retry }
    }

    /// No reply came. `other_port` is the usual reason why one that was reached gives none.
    pub fn unanswered(error: &(dyn Error + 'static), other_port: &str) -> Self {
        let client_error = error.downcast_ref::<hyper_util::client::legacy::Error>();
        let cause = if client_error.is_some_and(|error| error.is_connect()) {
            format!("cannot connect: {}", root_cause(error))
        } else {
            format!("no OTLP reply came: {}; {other_port}", root_cause(error))
        };
        let retry = Retry::Once;
        Self { cause, retry }
    }
}

/// The collector's own words, to follow ours.
pub fn quoted(text: &str) -> String {
    match text.trim() {
        "" => String::new(),
        text => format!(" ({})", privacy::excerpt(text, QUOTED_CHARS)),
    }
}
