//! Lets `rmcp` reach a real server through the harness's one HTTP client.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse};
use url::Url;

use crate::agent::address::public;
use crate::agent::endpoint::Endpoint;
use crate::agent::reply::{Reply, parse, root_cause};
use crate::agent::transport::HttpClient;
use crate::conversation::Fault;

const SESSION_ID: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Error = StreamableHttpError<std::io::Error>;

#[derive(Clone)]
pub struct Client {
    http: HttpClient,
    url: Url,
    uri: Uri,
    headers: HeaderMap,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        let endpoint = endpoint.with_header("accept", "application/json, text/event-stream");
        Ok(Self {
            http: HttpClient::to(&endpoint.url)?,
            uri: endpoint.url.as_str().parse()?,
            headers: endpoint.headers().clone(),
            url: endpoint.url,
        })
    }

    async fn send(
        &self,
        method: Method,
        body: Vec<u8>,
        session: Option<&str>,
        extra: Headers,
    ) -> Result<Response<Incoming>, Error> {
        let mut request = Request::new(body.into());
        *request.method_mut() = method;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(extra);
        if let Some(Ok(id)) = session.map(HeaderValue::from_str) {
            request.headers_mut().insert(SESSION_ID, id);
        }
        let outcome = self.http.request(request).await;
        outcome.map_err(|error| failure(format!("cannot reach {}: {}", public(&self.url), root_cause(&error))))
    }
}

impl StreamableHttpClient for Client {
    type Error = std::io::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let body = serde_json::to_vec(&message)?;
        let response = self.send(Method::POST, body, session.as_deref(), headers).await?;
        let status = response.status();
        let refusal = || failure(format!("{} answered with status {status}", public(&self.url)));
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) || status.is_server_error() {
            return Err(refusal());
        }
        let JsonRpcMessage::Request(request) = message else {
            return if status.is_success() {
                Ok(StreamableHttpPostResponse::Accepted)
            } else {
                Err(refusal())
            };
        };

        let new_session = response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok());
        let new_session = new_session.map(str::to_owned);
        let answer = read_answer(Reply(response)).await;
        if status.is_success() {
            let answer = answer.map_err(|fault| failure(fault.message))?;
            return Ok(StreamableHttpPostResponse::Json(answer, new_session));
        }
        // Since 2026-07-28, an error of the protocol has a status of its own.
        let Ok(JsonRpcMessage::Error(answer)) = answer else {
            return Err(refusal());
        };
        let answer = ServerJsonRpcMessage::error(answer.error, Some(request.id));
        Ok(StreamableHttpPostResponse::Json(answer, None))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.send(Method::DELETE, Vec::new(), Some(&session), headers)
            .await
            .map(drop)
    }

    /// What a server says of its own accord is not passed on.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        Err(StreamableHttpError::ServerDoesNotSupportSse)
    }
}

/// In a stream, notifications of progress may come first.
async fn read_answer(reply: Reply) -> Result<ServerJsonRpcMessage, Fault> {
    const WHAT: &str = "a JSON-RPC message";
    if !reply.is_event_stream() {
        return parse(&reply.bytes().await?, WHAT);
    }
    let mut frames = pin!(reply.frames());
    while let Some(frame) = frames.next().await {
        if let Ok(answer @ (JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))) = parse(&frame?, WHAT) {
            return Ok(answer);
        }
    }
    Err(Fault::unreadable("the stream ended without an answer"))
}

fn failure(message: String) -> Error {
    StreamableHttpError::Client(std::io::Error::other(message))
}
