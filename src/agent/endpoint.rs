//! HTTP requests for every protocol, and what each kind of refusal means.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{Method, Request, Response, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use reqwest::Body;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER, USER_AGENT};
use serde::Serialize;
use url::Url;

use super::Call;
use super::address::{Headers, Secret, header_value, public};
use super::reply::Reply;
use super::transport::{CLIENT_NAME, Transport};
use crate::conversation::{Fault, FaultKind};
use crate::privacy;

#[derive(Clone, Debug)]
pub struct Endpoint {
    transport: Transport,
    headers: HeaderMap,
    pub url: Url,
    /// `url` as the clients take it, parsed once.
    uri: OnceCell<Option<Uri>>,
}

impl Endpoint {
    pub fn new(mut url: Url, api_key: Option<&Secret>, extra: &Headers) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        headers.insert(USER_AGENT, HeaderValue::from_static(CLIENT_NAME));
        if url.password().is_some() || !url.username().is_empty() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>());
            privacy::remember(&encoded);
            headers.insert(AUTHORIZATION, header_value("url", &format!("Basic {encoded}"))?);
            let _ = (url.set_password(None), url.set_username(""));
        }
        if let Some(Secret(key)) = api_key.filter(|key| !key.0.is_empty()) {
            headers.insert(AUTHORIZATION, header_value("api_key", &format!("Bearer {key}"))?);
        }
        headers.extend(extra.0.clone());
        Ok(Self {
            transport: Transport::to(&url)?,
            headers,
            url,
            uri: OnceCell::new(),
        })
    }

    /// The same server and credentials, further down the path.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut below = Self {
            uri: OnceCell::new(),
            ..self.clone()
        };
        if let Ok(mut path) = below.url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        below
    }

    /// An endpoint at any `url`. It keeps the credentials only within this one's origin.
    pub fn at(&self, url: Url) -> Result<Self> {
        match url.origin() == self.url.origin() {
            true => Ok(Self {
                url,
                uri: OnceCell::new(),
                ..self.clone()
            }),
            false => Self::new(url, None, &Headers::default()),
        }
    }

    pub fn with_header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    pub async fn get(&self, call: &Call) -> Result<Reply, Fault> {
        self.send(Method::GET, Body::default(), call).await
    }

    pub async fn post(&self, body: &impl Serialize, call: &Call) -> Result<Reply, Fault> {
        let body = serde_json::to_vec(body).map_err(|error| Fault::new(FaultKind::Rejected, error.to_string()))?;
        self.send(Method::POST, body.into(), call).await
    }

    async fn send(&self, method: Method, body: Body, call: &Call) -> Result<Reply, Fault> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.headers_mut()) = (method, self.headers.clone());
        *request.uri_mut() = self
            .uri
            .get_or_init(|| self.url.as_str().parse().ok())
            .clone()
            .ok_or_else(|| Fault::new(FaultKind::Misconfigured, "the URL is not valid"))?;
        if let Some(value) = call
            .traceparent()
            .and_then(|parent| HeaderValue::try_from(String::from(parent)).ok())
        {
            request.headers_mut().insert("traceparent", value);
        }
        call.pace().await;
        let response = self.transport.send(request, &self.url).await?;
        match response.status().is_success() {
            true => Ok(Reply(response)),
            false => Err(self.refusal(response).await),
        }
    }

    async fn refusal(&self, response: Response<Body>) -> Fault {
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let body = Reply(response).bytes().await.unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        let (kind, note) = match status.as_u16() {
            429 if body.contains("insufficient_quota") => (FaultKind::Misconfigured, "; the quota is used up"),
            429 => (FaultKind::RateLimited, ""),
            408 | 500.. => (FaultKind::Unavailable, ""),
            300..=399 => (
                FaultKind::Misconfigured,
                "; redirects are not followed, so give the final address as `url`",
            ),
            401..=405 | 407 => (FaultKind::Misconfigured, ""),
            _ => (FaultKind::Rejected, ""),
        };
        let message = format!("{} answered HTTP {}{note}", public(&self.url), describe(status));
        Fault {
            retry_after,
            ..Fault::new(kind, message).with_detail(body.trim())
        }
    }
}

fn describe(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default())
        .trim_end()
        .to_owned()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        ),
    }
}
