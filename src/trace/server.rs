//! The OTLP endpoint. One port takes HTTP protobuf, HTTP JSON and gRPC.

use std::convert::Infallible;
use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::body::Body;
use tonic::codec::CompressionEncoding;
use tonic::codegen::Service;

use super::formats;
use super::inbox::Inbox;

/// Before and after decompression.
const MAX_REQUEST_BYTES: usize = 32 << 20;
const JSON: &str = "application/json";

#[derive(Clone)]
struct Endpoint {
    inbox: watch::Sender<Inbox>,
}

pub async fn serve(listener: TcpListener, inbox: watch::Sender<Inbox>) {
    let endpoint = Endpoint { inbox };
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let endpoint = endpoint.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| endpoint.clone().handle(request));
            let server = auto::Builder::new(TokioExecutor::new());
            // The exporter reports its own broken connections.
            let _ = server.serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

impl Endpoint {
    async fn handle(self, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        if header_starts(request.headers(), CONTENT_TYPE, "application/grpc") {
            let grpc = TraceServiceServer::new(self).accept_compressed(CompressionEncoding::Gzip);
            return grpc.max_decoding_message_size(MAX_REQUEST_BYTES).call(request).await;
        }
        let response = if header_starts(request.headers(), CONTENT_TYPE, JSON) {
            Response::builder()
                .header(CONTENT_TYPE, JSON)
                .body(Body::new(Full::from("{}")))
        } else {
            Response::builder()
                .header(CONTENT_TYPE, "application/x-protobuf")
                .body(Body::empty())
        };
        let mut response = response.unwrap_or_default();
        if let Err(status) = self.take(request).await {
            *response.status_mut() = status;
        }
        Ok(response)
    }

    async fn take(&self, request: Request<Incoming>) -> Result<(), StatusCode> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
        let mut body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
        // Accepting the other signals spares the agent's log an error on every export.
        if head.uri.path().ends_with("/v1/metrics") || head.uri.path().ends_with("/v1/logs") {
            return Ok(());
        }
        if header_starts(&head.headers, CONTENT_ENCODING, "gzip") {
            body = gunzip(&body)?;
        }
        let spans = if header_starts(&head.headers, CONTENT_TYPE, JSON) {
            formats::from_json(&body).map_err(|_| StatusCode::BAD_REQUEST)?
        } else {
            formats::from_protobuf(Message::decode(body).map_err(|_| StatusCode::BAD_REQUEST)?)
        };
        self.inbox.send_modify(|inbox| inbox.deliver(spans));
        Ok(())
    }
}

#[tonic::async_trait]
impl TraceService for Endpoint {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        let spans = formats::from_protobuf(request.into_inner());
        self.inbox.send_modify(|inbox| inbox.deliver(spans));
        Ok(tonic::Response::new(ExportTraceServiceResponse::default()))
    }
}

fn header_starts(headers: &HeaderMap, name: HeaderName, start: &str) -> bool {
    headers
        .get(name)
        .is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
}

fn gunzip(compressed: &[u8]) -> Result<Bytes, StatusCode> {
    let mut plain = Vec::new();
    let mut limited = flate2::read::MultiGzDecoder::new(compressed).take(MAX_REQUEST_BYTES as u64 + 1);
    match limited.read_to_end(&mut plain) {
        Ok(..=MAX_REQUEST_BYTES) => Ok(plain.into()),
        Ok(_) => Err(StatusCode::PAYLOAD_TOO_LARGE),
        Err(_) => Err(StatusCode::BAD_REQUEST),
    }
}
