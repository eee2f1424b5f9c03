//! HTTP requests for every protocol.

use std::cell::OnceCell;

use anyhow::Result;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT};
use http::{Method, Request, Uri};
use http_body_util::Full;
use serde::Serialize;
use url::Url;

use super::Call;
use super::address::{Headers, Secret, header_value, public, take_basic_auth};
use super::refusal::refusal;
use super::reply::{Reply, broken, root_cause};
use super::transport::{CLIENT_NAME, HttpClient};
use crate::conversation::{Fault, FaultKind};

/// A URL, with the client and the headers that requests to it need.
#[derive(Clone, Debug)]
pub struct Endpoint {
    client: HttpClient,
    headers: HeaderMap,
    pub url: Url,
    /// `url` as the client takes it, parsed once.
    uri: OnceCell<Option<Uri>>,
}

impl Endpoint {
    pub fn new(mut url: Url, api_key: Option<&Secret>, extra: &Headers) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        headers.insert(USER_AGENT, HeaderValue::from_static(CLIENT_NAME));
        if let Some(credentials) = take_basic_auth(&mut url) {
            headers.insert(AUTHORIZATION, credentials);
        }
        if let Some(Secret(key)) = api_key
            && !key.is_empty()
        {
            headers.insert(AUTHORIZATION, header_value("api_key", &format!("Bearer {key}"))?);
        }
        headers.extend(extra.0.clone());
        Ok(Self {
            client: HttpClient::to(&url)?,
            headers,
            url,
            uri: OnceCell::new(),
        })
    }

    /// The same server and credentials, further down the path.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self.on_same_origin(url)
    }

    /// An endpoint at any `url`. It keeps the credentials only within this one's origin.
    pub fn at(&self, url: Url) -> Result<Self> {
        if url.origin() == self.url.origin() {
            return Ok(self.on_same_origin(url));
        }
        Self::new(url, None, &Headers::default())
    }

    fn on_same_origin(&self, url: Url) -> Self {
        Self {
            client: self.client.clone(),
            headers: self.headers.clone(),
            url,
            uri: OnceCell::new(),
        }
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub fn with_header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    pub async fn get(&self, call: &Call) -> Result<Reply, Fault> {
        self.send(Method::GET, Bytes::new(), call).await
    }

    pub async fn post(&self, body: &impl Serialize, call: &Call) -> Result<Reply, Fault> {
        self.send(Method::POST, json_body(body)?, call).await
    }

    pub(super) async fn send(&self, method: Method, body: Bytes, call: &Call) -> Result<Reply, Fault> {
        let request = self.request(method, body, call)?;
        call.pace().await;
        let response = self.client.request(request).await.map_err(|error| {
            if !error.is_connect() {
                return broken(&error);
            }
            let message = format!("cannot connect to {}: {}", public(&self.url), root_cause(&error));
            Fault::new(FaultKind::Unreachable, message)
        })?;
        if !response.status().is_success() {
            return Err(refusal(&self.url, response).await);
        }
        Ok(Reply(response))
    }

    fn request(&self, method: Method, body: Bytes, call: &Call) -> Result<Request<Full<Bytes>>, Fault> {
        let Some(uri) = self.uri.get_or_init(|| self.url.as_str().parse().ok()) else {
            return Err(Fault::new(FaultKind::Misconfigured, "the URL is not valid"));
        };
        let mut request = Request::new(body.into());
        *request.method_mut() = method;
        *request.uri_mut() = uri.clone();
        *request.headers_mut() = self.headers.clone();
        if let Some(parent) = call.traceparent()
            && let Ok(value) = HeaderValue::try_from(String::from(parent))
        {
            request.headers_mut().insert("traceparent", value);
        }
        Ok(request)
    }
}

pub(super) fn json_body(body: &impl Serialize) -> Result<Bytes, Fault> {
    let json = serde_json::to_vec(body).map_err(|error| Fault::new(FaultKind::Rejected, error.to_string()))?;
    Ok(json.into())
}
