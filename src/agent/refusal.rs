//! What a status other than 2xx means, and when to try again.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::response::Parts;
use http::{HeaderMap, Response};
use hyper::body::Incoming;
use url::Url;

use super::address::public;
use super::reply::Reply;
use crate::conversation::{Fault, FaultKind};

/// The fault for a reply from `url` whose status is not 2xx.
pub async fn refusal(url: &Url, response: Response<Incoming>) -> Fault {
    let (head, body) = response.into_parts();
    let body = Reply(Response::new(body)).bytes().await.unwrap_or_default();
    refused(url, &head, &body)
}

/// The same, for a reply that has been read.
pub fn refused(url: &Url, head: &Parts, body: &[u8]) -> Fault {
    let status = head.status;
    let retry_after = retry_after(&head.headers);
    let body = String::from_utf8_lossy(body);
    let asks_for_retry = head.headers.get("x-should-retry").is_some_and(|value| value == "true");
    let (kind, note) = match status.as_u16() {
        429 if body.contains("insufficient_quota") => (FaultKind::Misconfigured, "; the quota is used up"),
        429 => (FaultKind::RateLimited, ""),
        408 | 500.. => (FaultKind::Unavailable, ""),
        // OpenAI and Anthropic mark a refusal that will pass, such as a conflict over a lock.
        _ if asks_for_retry => (FaultKind::Unavailable, ""),
        300..=399 => (
            FaultKind::Misconfigured,
            "; redirects are not followed, so give the final address as `url`",
        ),
        // Gemini does not use 401 for this.
        400 if body.contains("API_KEY_INVALID") => (FaultKind::Misconfigured, "; the key is not valid"),
        401..=405 | 407 => (FaultKind::Misconfigured, ""),
        _ => (FaultKind::Rejected, ""),
    };
    let status = format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let message = format!("{} answered HTTP {}{note}", public(url), status.trim_end());
    Fault {
        retry_after,
        ..Fault::new(kind, message).with_detail(body.trim())
    }
}

/// OpenAI and Azure also state the pause in milliseconds, and their own clients prefer that.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    if let Some(milliseconds) = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok()) {
        return Duration::try_from_secs_f64(milliseconds / 1000.0).ok();
    }
    let text = header(RETRY_AFTER.as_str())?;
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
