//! OTLP's two protocols: how each wraps a request, and what its replies mean.

use std::io::Read;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, TE};
use http::response::Parts;
use http::{HeaderValue, StatusCode};
use http_body_util::Collected;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tonic::{Code, Status};
use tonic_types::StatusExt;
use url::Url;

use super::Signal;
use crate::privacy;
use crate::results::counted;

pub const MAX_REPLY_BYTES: usize = 4 << 20;
const QUOTED_CHARS: usize = 300;
const GRPC: &str = "application/grpc";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Grpc,
}

/// Why a batch was not taken whole.
pub struct Refusal {
    pub cause: String,
    pub retry: Retry,
}

pub enum Retry {
    Never,
    Soon,
    /// As in a `Retry-After` header.
    After(HeaderValue),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self {
            cause,
            retry: Retry::Never,
        }
    }
}

impl Protocol {
    /// The POST of an encoded `message`, which is already compressed if `gzip` is set.
    pub fn request(self, client: &Client, mut url: Url, signal: Signal, message: Bytes, gzip: bool) -> RequestBuilder {
        let (request, encoding) = match self {
            Self::Http => (
                client
                    .post(url)
                    .header(CONTENT_TYPE, "application/x-protobuf")
                    .body(message),
                CONTENT_ENCODING.as_str(),
            ),
            Self::Grpc => {
                url.set_path(match signal {
                    Signal::Traces => "opentelemetry.proto.collector.trace.v1.TraceService/Export",
                    Signal::Metrics => "opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
                });
                let frame = [&[u8::from(gzip)][..], &(message.len() as u32).to_be_bytes(), &message].concat();
                (
                    client
                        .post(url)
                        .header(CONTENT_TYPE, GRPC)
                        .header(TE, "trailers")
                        .body(frame),
                    "grpc-encoding",
                )
            }
        };
        if gzip {
            request.header(encoding, "gzip")
        } else {
            request
        }
    }

    /// Whether the reply says that the whole batch was taken.
    pub fn check(self, signal: Signal, head: &Parts, body: Collected<Bytes>) -> Result<(), Refusal> {
        let content_type = head
            .headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        if content_type.starts_with(GRPC) != (self == Self::Grpc) {
            let refusal = http_refusal(head, "");
            return Err(Refusal {
                cause: format!("{}; {}", refusal.cause, self.wrong_port()),
                ..refusal
            });
        }
        let receipt = match self {
            Self::Http => http_receipt(head, content_type, body.to_bytes())?,
            Self::Grpc => grpc_receipt(head, body)?,
        };
        let shown_type = if content_type.is_empty() {
            "no content type"
        } else {
            content_type
        };
        match receipt.ok_or_else(|| format!("the reply is not OTLP{}", quoted(shown_type)))? {
            Receipt { rejected: 0, message } if message.is_empty() => {}
            Receipt { rejected: 0, message } => tracing::warn!("the collector took all, and warns{}", quoted(&message)),
            Receipt { rejected, message } => {
                let rejected = counted(rejected as usize, signal.item());
                return Err(format!("the collector rejected {rejected}{}", quoted(&message)).into());
            }
        }
        Ok(())
    }

    /// The usual reason for a reply in another protocol.
    pub fn wrong_port(self) -> &'static str {
        match self {
            Self::Http => "if this is the gRPC port, set EVAL_OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
            Self::Grpc => "if this is the HTTP port, set EVAL_OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
        }
    }
}

/// OTLP's `partial_success`.
#[derive(Default)]
struct Receipt {
    rejected: u64,
    message: String,
}

impl Receipt {
    /// The replies to spans and to points differ only in the names of their fields.
    fn from_protobuf(bytes: &[u8]) -> Option<Self> {
        let partial = ExportTraceServiceResponse::decode(bytes)
            .ok()?
            .partial_success
            .unwrap_or_default();
        Some(Self {
            rejected: partial.rejected_spans.unsigned_abs(),
            message: partial.error_message,
        })
    }

    /// Some backends answer in JSON whatever they were sent.
    fn from_json(bytes: &[u8]) -> Option<Self> {
        let reply: serde_json::Map<String, Value> = serde_json::from_slice(bytes).ok()?;
        let Some(partial) = reply.get("partialSuccess") else {
            // Langfuse replies with the job that it queued.
            let is_langfuse = reply.get("name").is_some_and(|name| name == "otel-ingestion-job");
            return (reply.is_empty() || is_langfuse).then(Self::default);
        };
        let rejected = ["rejectedSpans", "rejectedDataPoints"]
            .iter()
            .find_map(|key| partial.get(key));
        Some(Self {
            rejected: rejected.map_or(Some(0), |count| count.as_u64().or_else(|| count.as_str()?.parse().ok()))?,
            message: partial["errorMessage"].as_str().unwrap_or_default().into(),
        })
    }
}

fn http_receipt(head: &Parts, content_type: &str, body: Bytes) -> Result<Option<Receipt>, Refusal> {
    let is_page = content_type.contains("html");
    if !head.status.is_success() {
        let explanation = match content_type.contains("protobuf") {
            true => tonic_types::Status::decode(body).unwrap_or_default().message,
            false if is_page => String::new(),
            false => String::from_utf8_lossy(&body).into(),
        };
        return Err(http_refusal(head, &explanation));
    }
    Ok(match body.is_empty() {
        _ if is_page => None,
        true => Some(Receipt::default()),
        false if content_type.contains("json") => Receipt::from_json(&body),
        false if content_type.starts_with("text/") => None,
        false => Receipt::from_protobuf(&body),
    })
}

fn http_refusal(head: &Parts, explanation: &str) -> Refusal {
    let retry = match head.status.as_u16() {
        429 | 502..=504 => head.headers.get(RETRY_AFTER).cloned().map_or(Retry::Soon, Retry::After),
        _ => Retry::Never,
    };
    let note = if head.status.is_redirection() {
        "; redirects are not followed"
    } else {
        ""
    };
    Refusal {
        cause: format!("HTTP {}{note}{}", head.status, quoted(explanation)),
        retry,
    }
}

fn grpc_receipt(head: &Parts, body: Collected<Bytes>) -> Result<Option<Receipt>, Refusal> {
    // A call that fails at once has its status in the headers.
    match Status::from_header_map(body.trailers().unwrap_or(&head.headers)) {
        Some(status) if status.code() != Code::Ok => Err(grpc_refusal(&status)),
        Some(_) if head.status == StatusCode::OK => Ok(match &*body.to_bytes() {
            [0, _, _, _, _, message @ ..] => Receipt::from_protobuf(message),
            [1, _, _, _, _, compressed @ ..] => {
                let mut message = Vec::new();
                let read = flate2::read::GzDecoder::new(compressed)
                    .take(MAX_REPLY_BYTES as u64)
                    .read_to_end(&mut message);
                read.ok().and_then(|_| Receipt::from_protobuf(&message))
            }
            _ => None,
        }),
        _ => Ok(None),
    }
}

fn grpc_refusal(status: &Status) -> Refusal {
    use Code::{Aborted, Cancelled, DataLoss, DeadlineExceeded, OutOfRange, ResourceExhausted, Unavailable};
    let is_transient =
        [Cancelled, DeadlineExceeded, Aborted, OutOfRange, Unavailable, DataLoss].contains(&status.code());
    let retry = match status.get_details_retry_info().and_then(|info| info.retry_delay) {
        Some(delay) if is_transient || status.code() == ResourceExhausted => {
            Retry::After((delay.as_secs_f64().ceil() as u64).into())
        }
        _ if is_transient => Retry::Soon,
        _ => Retry::Never,
    };
    Refusal {
        cause: format!("gRPC status {:?}{}", status.code(), quoted(status.message())),
        retry,
    }
}

/// The collector's own words, to follow ours.
fn quoted(text: &str) -> String {
    match text.trim() {
        "" => String::new(),
        text => format!(" ({})", privacy::excerpt(text, QUOTED_CHARS)),
    }
}
