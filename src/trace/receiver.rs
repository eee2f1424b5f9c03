//! An OTLP receiver on loopback. One port takes HTTP protobuf, HTTP JSON and gRPC.

use std::convert::Infallible;
use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use jiff::Timestamp;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use tonic::body::Body;
use tonic::codec::CompressionEncoding;
use tonic::codegen::Service;

use super::inbox::{Found, Inbox};
use super::otlp;
use crate::conversation::{Conversation, Fault, TraceParent, Turn, unix_ns};

/// Before and after decompression.
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// Spans that seem complete are taken once no more have come for this long.
const QUIET: Duration = Duration::from_millis(120);

#[derive(Clone)]
struct Mailbox(Arc<watch::Sender<Inbox>>);

pub struct Receiver {
    /// The base URL for an exporter.
    pub address: String,
    mailbox: Mailbox,
    server: JoinHandle<()>,
}

impl Receiver {
    /// Listens on `port`, or on a free one.
    pub async fn start(port: Option<u16>) -> Result<Self> {
        let port = port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot receive the agent's spans on port {port}"))?;
        let mailbox = Mailbox(Arc::new(watch::Sender::new(Inbox::default())));
        Ok(Self {
            address: format!("http://{}", listener.local_addr()?),
            server: tokio::spawn(serve(listener, mailbox.clone())),
            mailbox,
        })
    }

    pub fn expect(&self, turn: TraceParent) {
        self.mailbox.0.send_if_modified(|inbox| {
            inbox.expect(turn.trace_id);
            false
        });
    }

    pub async fn collect(&self, conversation: &mut Conversation, limit: Duration) {
        self.collect_from(conversation, 0, limit).await;
    }

    /// Waits up to `limit` for the spans of the turns from `first_turn` on, and attaches those that came.
    pub async fn collect_from(&self, conversation: &mut Conversation, first_turn: usize, limit: Duration) {
        let found = self.wait_for(conversation, first_turn, Instant::now() + limit).await;
        let turns = conversation
            .turns
            .iter_mut()
            .chain(conversation.broken_turn.as_deref_mut());
        for (turn, found) in turns.skip(first_turn).zip(found) {
            self.mailbox.0.send_if_modified(|inbox| {
                turn.traceparent
                    .into_iter()
                    .for_each(|parent| inbox.forget(parent.trace_id));
                false
            });
            match found.over_limit {
                true => drop(
                    conversation
                        .fault
                        .get_or_insert_with(|| Fault::ungradable("a turn's spans are over the limit of 64 MiB")),
                ),
                false if found.is_partial() => (turn.spans, turn.spans_partial) = (found.spans, true),
                false => super::attach(turn, found.spans),
            }
        }
    }

    async fn wait_for(&self, conversation: &Conversation, first_turn: usize, deadline: Instant) -> Vec<Found> {
        let turns: Vec<&Turn> = conversation.all_turns().collect();
        let ended_ns = unix_ns(Timestamp::now());
        let mut inbox = self.mailbox.0.subscribe();
        let (mut count, mut quiet_at) = (0, Instant::now() + QUIET);
        loop {
            let (mut found, last_export_ns) = {
                let inbox = inbox.borrow_and_update();
                (inbox.find(conversation.id.as_deref(), &turns), inbox.last_export_ns)
            };
            found.drain(..first_turn.min(turns.len()));
            let spans = || found.iter().flat_map(|found| &found.spans);
            if std::mem::replace(&mut count, spans().count()) != count {
                quiet_at = Instant::now() + QUIET;
            }
            // An exporter sends spans in the order they ended, so a later export has nothing of ours behind it.
            let reaches_end = last_export_ns >= ended_ns
                || spans().any(|span| span.end_ns.saturating_add(QUIET.as_nanos() as u64) >= ended_ns);
            let seems_complete = reaches_end
                && found
                    .iter()
                    .all(|found| !found.spans.is_empty() && found.orphans.is_empty());
            let until = if seems_complete {
                quiet_at.min(deadline)
            } else {
                deadline
            };
            if found.is_empty() || Instant::now() >= until || timeout_at(until, inbox.changed()).await.is_err() {
                return found;
            }
        }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, mailbox: Mailbox) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let mailbox = mailbox.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| mailbox.clone().handle(request));
            // The exporter reports its own broken connections.
            let _ = auto::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .await;
        });
    }
}

impl Mailbox {
    async fn handle(self, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let header = |name| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let (is_json, is_gzip) = (
            header(CONTENT_TYPE).starts_with("application/json"),
            header(CONTENT_ENCODING) == "gzip",
        );
        if header(CONTENT_TYPE).starts_with("application/grpc") {
            let grpc = TraceServiceServer::new(self).accept_compressed(CompressionEncoding::Gzip);
            return grpc.max_decoding_message_size(MAX_REQUEST_BYTES).call(request).await;
        }
        let status = self
            .take(request, is_json, is_gzip)
            .await
            .err()
            .unwrap_or(StatusCode::OK);
        let (content_type, body) = if is_json {
            ("application/json", "{}")
        } else {
            ("application/x-protobuf", "")
        };
        let response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, content_type)
            .body(Body::new(Full::from(body)));
        Ok(response.unwrap_or_default())
    }

    async fn take(&self, request: Request<Incoming>, is_json: bool, is_gzip: bool) -> Result<(), StatusCode> {
        let path = request.uri().path().to_owned();
        let mut body = Limited::new(request.into_body(), MAX_REQUEST_BYTES)
            .collect()
            .await
            .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?
            .to_bytes();
        // Accepting the other signals spares the agent's log an error on every export.
        if path.ends_with("/v1/metrics") || path.ends_with("/v1/logs") {
            return Ok(());
        }
        if is_gzip {
            body = gunzip(&body)?;
        }
        let spans = if is_json {
            otlp::from_json(&body).ok()
        } else {
            ExportTraceServiceRequest::decode(body).ok().map(otlp::from_protobuf)
        };
        let spans = spans.ok_or(StatusCode::BAD_REQUEST)?;
        self.0.send_modify(|inbox| inbox.deliver(spans));
        Ok(())
    }
}

fn gunzip(compressed: &[u8]) -> Result<Bytes, StatusCode> {
    let mut plain = Vec::new();
    match flate2::read::MultiGzDecoder::new(compressed)
        .take(MAX_REQUEST_BYTES as u64 + 1)
        .read_to_end(&mut plain)
    {
        Ok(..=MAX_REQUEST_BYTES) => Ok(plain.into()),
        Ok(_) => Err(StatusCode::PAYLOAD_TOO_LARGE),
        Err(_) => Err(StatusCode::BAD_REQUEST),
    }
}

#[tonic::async_trait]
impl TraceService for Mailbox {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        let spans = otlp::from_protobuf(request.into_inner());
        self.0.send_modify(|inbox| inbox.deliver(spans));
        Ok(tonic::Response::new(ExportTraceServiceResponse::default()))
    }
}
