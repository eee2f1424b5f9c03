//! One request to a model, and its reply.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_64;

use super::MAX_TAPE_BYTES;
use crate::conversation::{Fault, Usage};
use crate::privacy;

#[derive(Clone, Debug)]
pub struct Exchange {
    /// The agent's turn, from 1. It is 1 for all other parties.
    pub turn: u32,
    pub request: Request,
    pub reply: Reply,
    /// When the model was really asked. Like the duration, it is the same in every replay.
    pub started_at: Timestamp,
    pub duration_us: u64,
    pub usage: Usage,
    /// It was answered from a tape.
    pub replayed: bool,
    /// Why the provider gave no proper reply. It is not stored.
    pub fault: Option<Box<Fault>>,
}

/// All of a request that decides the reply.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method, the path and the query.
    pub target: Arc<str>,
    /// Only those that choose a version or a feature of the API.
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// 0 until the provider answers.
    pub status: u16,
    pub content_type: Cow<'static, str>,
    pub is_gzip: bool,
    pub body: Vec<u8>,
    /// It came to its end, and reports no outage. Only such a reply is replayed.
    pub is_whole: bool,
}

impl Exchange {
    pub fn begin(request: Request) -> Self {
        Self {
            turn: 0,
            request,
            reply: Reply::default(),
            started_at: Timestamp::now(),
            duration_us: 0,
            usage: Usage::default(),
            replayed: false,
            fault: None,
        }
    }

    /// One that has just ended with this JSON.
    pub fn answered(request: Request, json: &[u8], took: Duration, usage: Usage) -> Self {
        let now = Self::begin(request);
        Self {
            reply: Reply {
                status: 200,
                content_type: "application/json".into(),
                is_gzip: false,
                body: json.into(),
                is_whole: true,
            },
            started_at: now.started_at.checked_sub(took).unwrap_or(now.started_at),
            duration_us: took.as_micros() as u64,
            usage,
            ..now
        }
    }

    /// Notes that the reply has taken until now.
    pub fn stop_clock(&mut self) {
        let elapsed = Timestamp::now().as_microsecond() - self.started_at.as_microsecond();
        self.duration_us = elapsed.try_into().unwrap_or_default();
    }

    /// In microseconds since 1970.
    pub fn interval(&self) -> std::ops::Range<i64> {
        let start = self.started_at.as_microsecond();
        start..start.saturating_add_unsigned(self.duration_us)
    }

    pub fn has_succeeded(&self) -> bool {
        self.reply.is_whole && self.reply.is_success()
    }
}

impl Request {
    /// The body as a tape keeps and compares it: without credentials, and with a digest in place of each file.
    pub fn text(&self) -> Cow<'_, str> {
        let Ok(text) = std::str::from_utf8(&self.body) else {
            return digest_of(&self.body).into();
        };
        match without_files(text) {
            Cow::Borrowed(text) => privacy::scrub(text),
            Cow::Owned(text) => privacy::scrub(&text).into_owned().into(),
        }
    }
}

/// A file is sent in base64, as a data URL or under the key `data`.
fn without_files(text: &str) -> Cow<'_, str> {
    const PATTERN: &str = r#"(;base64,)((?:[A-Za-z0-9+/=_-]|\\/)+)|("data": ?")((?:[A-Za-z0-9+/=_-]|\\/){16,})"#;
    static FILE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PATTERN).ok());
    if (text.contains(";base64,") || text.contains("\"data\":"))
        && let Some(file) = &*FILE
    {
        return file.replace_all(text, |found: &Captures| {
            let (_, [opening, base64]) = found.extract();
            format!("{opening}{}", digest_of(base64.as_bytes()))
        });
    }
    text.into()
}

fn digest_of(bytes: &[u8]) -> String {
    format!("[{} bytes, digest {:016x}]", bytes.len(), xxh3_64(bytes))
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body, without its compression.
    pub fn plain_body(&self) -> Cow<'_, [u8]> {
        if !self.is_gzip {
            return Cow::Borrowed(&self.body);
        }
        let mut plain = Vec::new();
        let mut decoder = flate2::read::MultiGzDecoder::new(&*self.body).take(MAX_TAPE_BYTES as u64);
        // A stream that was cut still holds what came before the cut.
        let _ = decoder.read_to_end(&mut plain);
        plain.into()
    }
}
