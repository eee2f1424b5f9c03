//! OTLP over gRPC, with tonic's clients.

use std::error::Error as _;

use anyhow::Result;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Uri};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use tonic::body::Body;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};
use tonic_types::StatusExt;
use url::Url;

use super::reply::{Receipt, Refusal, Retry, quoted};
use super::request::{Compression, Request};
use crate::agent::transport::{HttpClient, Options};

const OTHER_PORT: &str = "if this is the HTTP port, set EVAL_OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf";
/// The codes that OTLP says to retry.
const TRANSIENT: [Code; 6] = [
    Code::Cancelled,
    Code::DeadlineExceeded,
    Code::Aborted,
    Code::OutOfRange,
    Code::Unavailable,
    Code::DataLoss,
];

pub struct Client {
    traces: TraceServiceClient<HttpClient<Body>>,
    metrics: MetricsServiceClient<HttpClient<Body>>,
}

impl Client {
    pub fn new(url: &Url, tls: Options, compression: Compression) -> Result<Self> {
        let options = Options {
            http2_only: true,
            ..tls
        };
        let http = HttpClient::with(url, options)?;
        let origin: Uri = url.origin().ascii_serialization().parse()?;
        let mut traces = TraceServiceClient::with_origin(http.clone(), origin.clone()).accept_compressed(Gzip);
        let mut metrics = MetricsServiceClient::with_origin(http, origin).accept_compressed(Gzip);
        if compression == Compression::Gzip {
            traces = traces.send_compressed(Gzip);
            metrics = metrics.send_compressed(Gzip);
        }
        Ok(Self { traces, metrics })
    }

    pub async fn export(&self, request: &Request, headers: &HeaderMap) -> Result<Receipt, Refusal> {
        match request {
            Request::Traces(spans) => receipt(self.traces.clone().export(call(spans, headers)).await),
            Request::Metrics(points) => receipt(self.metrics.clone().export(call(points, headers)).await),
        }
    }
}

fn call<T: Clone>(message: &T, headers: &HeaderMap) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message.clone());
    *request.metadata_mut() = MetadataMap::from_headers(headers.clone());
    request
}

fn receipt(reply: tonic::Result<tonic::Response<impl Into<Receipt>>>) -> Result<Receipt, Refusal> {
    match reply {
        Ok(response) => Ok(response.into_inner().into()),
        Err(status) => Err(refusal(&status)),
    }
}

fn refusal(status: &Status) -> Refusal {
    // Only a status that tonic made from the connection's error has a source.
    if let Some(error) = status.source() {
        return Refusal::unanswered(error, OTHER_PORT);
    }
    let mut cause = format!("gRPC status {:?}{}", status.code(), quoted(status.message()));
    let content_type = status.metadata().get(CONTENT_TYPE.as_str());
    if content_type.is_some_and(|value| !value.as_bytes().starts_with(b"application/grpc")) {
        cause += &format!("; {OTHER_PORT}");
    }
    let is_transient = TRANSIENT.contains(&status.code());
    let retry = match status.get_details_retry_info().and_then(|info| info.retry_delay) {
        Some(delay) if is_transient || status.code() == Code::ResourceExhausted => Retry::After(delay),
        _ if is_transient => Retry::WithBackoff,
        _ => Retry::Never,
    };
    Refusal { cause, retry }
}
