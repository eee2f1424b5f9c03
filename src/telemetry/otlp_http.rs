//! OTLP over HTTP, in protobuf.

use std::io::Write;

use anyhow::Result;
use bytes::Bytes;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, Uri};
use http_body_util::{BodyExt, Full, Limited};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use serde_json::Value;
use url::Url;

use super::reply::{Receipt, Refusal, Retry, quoted};
use super::request::{Compression, Request};
use crate::agent::refusal::retry_after;
use crate::agent::transport::{HttpClient, Options};

const MAX_REPLY_BYTES: usize = 4 << 20;
const OTHER_PORT: &str = "if this is the gRPC port, set EVAL_OTEL_EXPORTER_OTLP_PROTOCOL=grpc";

pub struct Client {
    http: HttpClient,
    uri: Uri,
    compression: Compression,
}

impl Client {
    pub fn new(url: &Url, tls: Options, compression: Compression) -> Result<Self> {
        Ok(Self {
            http: HttpClient::with(url, tls)?,
            uri: url.as_str().parse()?,
            compression,
        })
    }

    pub async fn export(&self, request: &Request, headers: &HeaderMap) -> Result<Receipt, Refusal> {
        let post = self.post(request, headers);
        let post = post.map_err(|error| Refusal::for_good(format!("cannot compress: {error}")))?;
        let response = self.http.request(post).await;
        let response = response.map_err(|error| Refusal::unanswered(&error, OTHER_PORT))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|error| Refusal::unanswered(&*error, OTHER_PORT))?;
        read_reply(&head, &body.to_bytes())
    }

    fn post(&self, request: &Request, headers: &HeaderMap) -> std::io::Result<http::Request<Full<Bytes>>> {
        let mut headers = headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        let mut body = request.encode();
        if self.compression == Compression::Gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
        }
        let mut post = http::Request::new(body.into());
        *post.method_mut() = Method::POST;
        *post.uri_mut() = self.uri.clone();
        *post.headers_mut() = headers;
        Ok(post)
    }
}

fn read_reply(head: &Parts, body: &[u8]) -> Result<Receipt, Refusal> {
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or("no content type");
    if content_type.starts_with("application/grpc") {
        return Err(Refusal::for_good(format!("HTTP {}; {OTHER_PORT}", head.status)));
    }
    if !head.status.is_success() {
        return Err(refusal(head, &explanation(content_type, body)));
    }
    receipt(content_type, body)
        .ok_or_else(|| Refusal::for_good(format!("the reply is not OTLP{}", quoted(content_type))))
}

fn explanation(content_type: &str, body: &[u8]) -> String {
    if content_type.contains("protobuf") {
        tonic_types::Status::decode(body).unwrap_or_default().message
    } else if content_type.contains("html") {
        String::new()
    } else {
        String::from_utf8_lossy(body).into()
    }
}

fn refusal(head: &Parts, explanation: &str) -> Refusal {
    let mut cause = format!("HTTP {}", head.status);
    if head.status.is_redirection() {
        cause += "; redirects are not followed";
    }
    cause += &quoted(explanation);
    let retry = match head.status.as_u16() {
        429 | 502..=504 => retry_after(&head.headers).map_or(Retry::WithBackoff, Retry::After),
        _ => Retry::Never,
    };
    Refusal { cause, retry }
}

/// `None` for a reply that is not OTLP's, such as a page that asks to sign in.
fn receipt(content_type: &str, body: &[u8]) -> Option<Receipt> {
    if content_type.contains("html") {
        None
    } else if body.is_empty() {
        Some(Receipt::default())
    } else if content_type.contains("json") {
        json_receipt(body)
    } else if content_type.starts_with("text/") {
        None
    } else {
        // The replies to spans and to points differ only in the names of their fields.
        ExportTraceServiceResponse::decode(body).ok().map(Receipt::from)
    }
}

/// Some backends answer in JSON whatever they were sent.
fn json_receipt(body: &[u8]) -> Option<Receipt> {
    let reply: serde_json::Map<String, Value> = serde_json::from_slice(body).ok()?;
    // Langfuse replies with the job that it queued.
    let is_langfuse = reply.get("name").is_some_and(|name| name == "otel-ingestion-job");
    if reply.is_empty() || is_langfuse {
        return Some(Receipt::default());
    }
    let partial = reply.get("partialSuccess")?;
    let rejected = match partial.get("rejectedSpans").or(partial.get("rejectedDataPoints")) {
        None => 0,
        Some(Value::String(digits)) => digits.parse().ok()?,
        Some(number) => number.as_u64()?,
    };
    let message = partial["errorMessage"].as_str().unwrap_or_default().into();
    Some(Receipt { rejected, message })
}
