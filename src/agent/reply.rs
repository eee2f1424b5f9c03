//! Reading a reply, whole or as a stream, within a size limit.

use std::error::Error;
use std::pin::pin;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::Body;
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;

use crate::conversation::{Fault, FaultKind};

pub const MAX_REPLY_BYTES: usize = 16 << 20;

fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, innermost)
}

/// The innermost error's text. The outer ones only repeat the URL, credentials and all.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    innermost(error).to_string()
}

pub(super) fn broken(error: &(dyn Error + 'static)) -> Fault {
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
pub struct Reply(pub(super) Response<Body>);

impl Reply {
    fn body(self) -> Limited<Body> {
        Limited::new(self.0.into_body(), MAX_REPLY_BYTES)
    }

    pub async fn bytes(self) -> Result<Bytes, Fault> {
        Ok(self.body().collect().await.map_err(|error| broken(&*error))?.to_bytes())
    }

    pub async fn json<T: DeserializeOwned>(self, what: &str) -> Result<T, Fault> {
        parse_any(&self.bytes().await?, what)
    }

    /// The data of each server-sent event. A reply that is not an event stream is a single frame.
    pub fn frames(self) -> impl Stream<Item = Result<Bytes, Fault>> {
        let content_type = self
            .0
            .headers()
            .get(CONTENT_TYPE)
            .map(|value| value.as_bytes().to_ascii_lowercase());
        match content_type.is_some_and(|value| value.starts_with(b"text/event-stream")) {
            true => event_data(
                self.body()
                    .into_data_stream()
                    .map(|chunk| chunk.map_err(std::io::Error::other)),
            )
            .left_stream(),
            false => stream::once(self.bytes()).right_stream(),
        }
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
pub fn event_data(chunks: impl Stream<Item = std::io::Result<Bytes>>) -> impl Stream<Item = Result<Bytes, Fault>> {
    // An unfinished last event would be dropped in silence, and it may be the one that reports an error.
    let closed = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    sse_stream::SseByteStream::new(closed).filter_map(|event| {
        std::future::ready(match event {
            Ok(event) => event
                .data
                .filter(|data| !data.trim().is_empty())
                .map(|data| Ok(data.into())),
            Err(sse_stream::Error::Body(error)) => Some(Err(
                match error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()) {
                    Some(inner) => broken(inner),
                    None => broken(&*error),
                },
            )),
            Err(error) => Some(Err(broken(&error))),
        })
    })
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
