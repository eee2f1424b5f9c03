//! Answers one request, from the tape or from upstream, and records it. Nothing here parses a body.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use regex::bytes::Regex;
use serde_json::json;
use url::form_urlencoded;

use super::routes::{self, Route};
use crate::agent::address::{public, take_basic_auth};
use crate::agent::refusal::refused;
use crate::agent::reply::{MAX_REPLY_BYTES, broken, root_cause};
use crate::agent::transport::HttpClient;
use crate::conversation::{Fault, FaultKind};
use crate::privacy;
use crate::tape::{self, Entry, Track};

const MAX_REQUEST_BYTES: usize = 128 << 20;
/// These are about one connection, and so do not go on to the next.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];
/// The only request headers that a tape keeps, since they change what a model does.
const DECIDING_HEADERS: [&str; 3] = ["anthropic-beta", "anthropic-version", "openai-beta"];
const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

pub type ReplyBody = Either<Full<Bytes>, Recorded>;

pub struct Upstreams {
    pub routes: Vec<Route>,
    /// One for each route. One that cannot be made matters only if its route is used.
    clients: Vec<Result<HttpClient, String>>,
}

impl Upstreams {
    pub fn new(routes: Vec<Route>) -> Self {
        let client = |route: &Route| HttpClient::to(&route.upstream).map_err(|error| format!("{error:#}"));
        Self {
            clients: routes.iter().map(client).collect(),
            routes,
        }
    }

    pub async fn answer(&self, request: Request<Incoming>, path: &str, track: &Arc<Track>) -> Response<ReplyBody> {
        let (head, body) = request.into_parts();
        let Some((route, rest)) = routes::find(&self.routes, path, &head.headers) else {
            return own_error(
                StatusCode::NOT_FOUND,
                "there is no upstream for this request; set `upstream`",
            );
        };
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
            let message = format!(
                "the request is cut, or over the limit of {} MiB",
                MAX_REQUEST_BYTES >> 20
            );
            return own_error(StatusCode::PAYLOAD_TOO_LARGE, &message);
        };
        let body = body.to_bytes();
        remember_keys(&head);
        let taped = as_taped(&head, rest, &body);
        match track.play(&taped).await {
            Ok(Some(reply)) => return replayed(reply),
            Ok(None) => {}
            Err(miss) => return own_error(StatusCode::BAD_REQUEST, &miss.message),
        }

        let entry = track.begin(taped);
        match self
            .forward(route, rest, Request::from_parts(head, body.into()), &entry)
            .await
        {
            Ok(response) => response.map(|body| match body {
                Either::Left(whole) => Either::Left(whole),
                Either::Right(stream) => Either::Right(Recorded::new(stream, entry)),
            }),
            Err(fault) => {
                let response = own_error(StatusCode::BAD_GATEWAY, &fault.message);
                entry.fail(fault);
                response
            }
        }
    }

    async fn forward(
        &self,
        at: usize,
        rest: &str,
        request: Request<Full<Bytes>>,
        entry: &Entry,
    ) -> Result<Response<Either<Full<Bytes>, Incoming>>, Fault> {
        let route = &self.routes[at];
        let client = self.clients[at]
            .as_ref()
            .map_err(|cause| Fault::new(FaultKind::Misconfigured, cause))?;
        let response = client
            .request(readdressed(request, route, rest)?)
            .await
            .map_err(|error| {
                if !error.is_connect() {
                    return broken(&error);
                }
                let message = format!("cannot connect to {}: {}", public(&route.upstream), root_cause(&error));
                Fault::new(FaultKind::Unreachable, message)
            })?;

        let (mut head, body) = response.into_parts();
        head.version = http::Version::HTTP_11;
        remove_hop_by_hop(&mut head.headers);
        entry.update(|exchange| {
            exchange.reply.status = head.status.as_u16();
            exchange.reply.content_type = header(&head.headers, CONTENT_TYPE.as_str()).to_owned().into();
            exchange.reply.is_gzip = header(&head.headers, CONTENT_ENCODING.as_str()) == "gzip";
        });
        if head.status.is_success() {
            return Ok(Response::from_parts(head, Either::Right(body)));
        }
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|error| broken(&*error))?.to_bytes();
        let fault = refused(&route.upstream, &head, &body);
        entry.append(&body);
        entry.update(|exchange| {
            // A refusal of this very request would come again, as would the answer that there is no such thing.
            exchange.reply.is_whole = fault.kind == FaultKind::Rejected || head.status == StatusCode::NOT_FOUND;
            exchange.fault = Some(fault.into());
        });
        Ok(Response::from_parts(head, Either::Left(body.into())))
    }
}

fn readdressed(mut request: Request<Full<Bytes>>, route: &Route, rest: &str) -> Result<Request<Full<Bytes>>, Fault> {
    let url = route.url_of(rest, request.uri().query());
    *request.uri_mut() = url
        .parse()
        .map_err(|_| Fault::new(FaultKind::Misconfigured, "the URL is not valid"))?;
    *request.version_mut() = http::Version::HTTP_11;
    let headers = request.headers_mut();
    remove_hop_by_hop(headers);
    // The reply has to be read here too, and clients offer more kinds of compression than that could follow.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if let Some(credentials) = take_basic_auth(&mut route.upstream.clone()) {
        headers.insert(AUTHORIZATION, credentials);
    }
    Ok(request)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

/// The agent's keys come from its own environment, so this is the first that the harness sees of them.
fn remember_keys(head: &Parts) {
    let remember = |key: &str| {
        // Servers that need no key are sent a word such as `placeholder`, which must not be masked wherever it occurs.
        let is_a_word = key.len() < 20 && !key.contains(|c: char| c.is_ascii_digit());
        if !is_a_word && !privacy::holds_secret(key.as_bytes()) {
            privacy::remember(key);
        }
    };
    for name in KEY_HEADERS {
        remember(header(&head.headers, name).rsplit(' ').next().unwrap_or_default());
    }
    for (name, value) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
        if name == "key" {
            remember(&value);
        }
    }
}

fn as_taped(head: &Parts, rest: &str, body: &Bytes) -> tape::Request {
    let mut target = format!("{} {rest}", head.method);
    let mut separator = '?';
    for pair in head.uri.query().unwrap_or_default().split_terminator('&') {
        if !privacy::is_credential(pair.split('=').next().unwrap_or_default()) {
            target.push(separator);
            target += pair;
            separator = '&';
        }
    }
    let mut headers = BTreeMap::new();
    for name in DECIDING_HEADERS {
        if head.headers.contains_key(name) {
            headers.insert(name.into(), header(&head.headers, name).into());
        }
    }
    tape::Request {
        target: target.into(),
        headers,
        body: with_fixed_boundary(&head.headers, body),
    }
}

/// A client draws the boundary between the parts of a form anew for each request.
fn with_fixed_boundary(headers: &HeaderMap, body: &Bytes) -> Bytes {
    if let Some((_, boundary)) = header(headers, CONTENT_TYPE.as_str()).split_once("boundary=")
        && let Ok(search) = Regex::new(&format!("--{}", regex::escape(boundary.trim_matches('"'))))
    {
        return search.replace_all(body, b"--boundary").into_owned().into();
    }
    body.clone()
}

fn replayed(reply: tape::Reply) -> Response<ReplyBody> {
    let mut response = Response::new(Either::Left(reply.body.into()));
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or_default();
    if let Ok(content_type) = reply.content_type.parse() {
        response.headers_mut().insert(CONTENT_TYPE, content_type);
    }
    response
}

/// An error of the proxy's own, in a shape that all three providers' SDKs can show.
pub fn own_error(status: StatusCode, message: &str) -> Response<ReplyBody> {
    let message = format!("agentops-eval's model proxy: {message}");
    let error = json!({"type": "error", "error": {"code": status.as_u16(), "type": "proxy_error", "message": message}});
    replayed(tape::Reply {
        status: status.as_u16(),
        content_type: "application/json".into(),
        body: error.to_string().into(),
        ..tape::Reply::default()
    })
}

/// A reply on its way to the agent. Each piece is recorded before the agent can have seen it.
pub struct Recorded {
    stream: Incoming,
    entry: Entry,
}

impl Recorded {
    fn new(stream: Incoming, entry: Entry) -> Self {
        if stream.is_end_stream() {
            entry.finish();
        }
        Self { stream, entry }
    }
}

impl Body for Recorded {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.stream).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => {
                self.entry.append(frame.data_ref().map_or(&[], |data| data));
                if self.stream.is_end_stream() {
                    self.entry.finish();
                }
            }
            Some(Err(error)) => self.entry.fail(broken(error)),
            None => self.entry.finish(),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.stream.size_hint()
    }
}
