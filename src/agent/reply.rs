//! Reading a reply, whole or as a stream, within a size limit.

use std::error::Error;
use std::io;
use std::pin::pin;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::Response;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;

use crate::conversation::{Fault, FaultKind};

pub const MAX_REPLY_BYTES: usize = 16 << 20;
/// The finish reason of a stream that ends where its protocol does not let it end.
pub const STREAM_STOPPED: &str = "stream_stopped";

fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, innermost)
}

/// The innermost error's text. The outer ones only repeat the URL, credentials and all.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    innermost(error).to_string()
}

pub fn broken(error: &(dyn Error + 'static)) -> Fault {
    match innermost(error) {
        cause if cause.is::<LengthLimitError>() => too_long(),
        cause if cause.is::<std::str::Utf8Error>() => Fault::unreadable("the reply is not UTF-8 text"),
        cause => Fault::new(FaultKind::Unavailable, format!("the connection broke: {cause}")),
    }
}

pub fn too_long() -> Fault {
    Fault::unreadable(format!(
        "the reply is longer than the limit of {} MiB",
        MAX_REPLY_BYTES >> 20
    ))
}

/// A reply with a 2xx status, not yet read.
pub struct Reply(pub Response<Incoming>);

impl Reply {
    fn body(self) -> Limited<Incoming> {
        Limited::new(self.0.into_body(), MAX_REPLY_BYTES)
    }

    pub async fn bytes(self) -> Result<Bytes, Fault> {
        Ok(self.body().collect().await.map_err(|error| broken(&*error))?.to_bytes())
    }

    pub async fn json<T: DeserializeOwned>(self, what: &str) -> Result<T, Fault> {
        parse_any(&self.bytes().await?, what)
    }

    pub fn is_event_stream(&self) -> bool {
        let content_type = self.0.headers().get(CONTENT_TYPE);
        content_type.is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
    }

    /// The data of each server-sent event. A reply that is not an event stream is a single frame.
    pub fn frames(self) -> impl Stream<Item = Result<Bytes, Fault>> {
        if !self.is_event_stream() {
            return stream::once(self.bytes()).right_stream();
        }
        event_data(self.body().into_data_stream().map_err(io::Error::other)).left_stream()
    }

    pub async fn for_each_frame(self, mut take: impl FnMut(&[u8]) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut frames = pin!(self.frames());
        while let Some(frame) = frames.next().await {
            take(&frame?)?;
        }
        Ok(())
    }
}

/// The data of each event in a stream of server-sent events.
pub fn event_data(chunks: impl Stream<Item = io::Result<Bytes>>) -> impl Stream<Item = Result<Bytes, Fault>> {
    // An unfinished last event would be dropped in silence, and it may be the one that reports an error.
    let closed = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    sse_stream::SseByteStream::new(closed)
        .map_err(broken_stream)
        .map_ok(|event| Bytes::from(event.data.unwrap_or_default()))
        .try_filter(|data| std::future::ready(!data.trim_ascii().is_empty()))
}

fn broken_stream(error: sse_stream::Error) -> Fault {
    let sse_stream::Error::Body(error) = error else {
        return broken(&error);
    };
    // An `io::Error` does not give what it wraps as its source.
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => broken(wrapped),
        None => broken(&*error),
    }
}

/// Reads a JSON object that should be `what`. Left to itself, serde would also fill a struct from a list.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Fault> {
    match bytes.trim_ascii_start().first() {
        Some(b'[') => Err(Fault::unreadable(format!("the reply should be {what}, but is a list"))
            .with_detail(String::from_utf8_lossy(bytes))),
        _ => parse_any(bytes, what),
    }
}

/// The parser's own message can quote the reply, so it goes into the detail.
fn parse_any<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Fault> {
    serde_json::from_slice(bytes).map_err(|error| {
        let found = match bytes.trim_ascii_start().first() {
            None => "empty",
            Some(b'<') => "an HTML page",
            _ if error.is_eof() => "JSON that is cut short",
            _ if error.is_data() => "JSON of another shape",
            _ => "not JSON",
        };
        Fault::unreadable(format!("the reply should be {what}, but is {found}"))
            .with_detail(format!("{error}: {}", String::from_utf8_lossy(bytes)))
    })
}
