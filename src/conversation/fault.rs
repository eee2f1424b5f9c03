use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::setting::is_name;

/// Why a sample could not be graded. A fault is never a failed check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause in the harness's own words. It holds no conversation text, so it may go anywhere.
    pub message: String,
    /// What the other side said, which may hold conversation text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// No connection could be made.
    Unreachable,
    Timeout,
    RateLimited,
    /// A 5xx status or a broken connection.
    Unavailable,
    /// Wrong credentials, address or program: every call will fail alike.
    Misconfigured,
    /// This one request was refused.
    Rejected,
    Unreadable,
    /// The agent reported an exception, or crashed.
    Agent,
    /// A check needs something that the agent did not show.
    Ungradable,
    /// With `--offline`, the tape has no answer to a request.
    NotRecorded,
}

impl FaultKind {
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::Timeout | Self::RateLimited | Self::Unavailable
        )
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            detail: String::new(),
            retry_after: None,
        }
    }

    pub fn unreadable(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Unreadable, message)
    }

    pub fn ungradable(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Ungradable, message)
    }

    /// A reply that is not a whole answer. One that the provider broke off is worth another attempt.
    pub fn cut_short(reason: &str) -> Self {
        let kind = match reason {
            "error" | "abort" => FaultKind::Unavailable,
            _ => FaultKind::Agent,
        };
        if is_name(reason) {
            Self::new(kind, format!("the reply was cut short ({reason})"))
        } else {
            Self::new(kind, "the reply was cut short").with_detail(reason)
        }
    }

    /// An exception that the agent reports. It is worth another attempt only if it names a rate limit or an outage.
    pub fn reported(code: &str, text: &str) -> Self {
        let what = if is_name(code) { code } else { "an error" };
        Self::new(kind_named_in(&[code, text]), format!("the agent reported {what}")).with_detail(text)
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    /// Says who had the fault, when it was not the agent.
    pub fn of(self, party: &str) -> Self {
        Self {
            message: format!("{party}: {}", self.message),
            ..self
        }
    }
}

fn kind_named_in(texts: &[&str]) -> FaultKind {
    const RATE_LIMIT: &str = r"(?i-u)\b429\b|rate[ _-]?limit|resource[ _]?exhausted|too many requests";
    const OUTAGE: &str = concat!(
        r"(?-u)\bUNAVAILABLE\b|(?i)\b50[234]\b|service[ _]?unavailable|overloaded|bad gateway|gateway time",
        r"|deadline[ _]?exceeded|(api|connect|read)timeout|connection ?(refused|reset|error)|connecterror",
    );
    static SIGNS: LazyLock<[(FaultKind, Option<Regex>); 2]> = LazyLock::new(|| {
        [
            (FaultKind::RateLimited, Regex::new(RATE_LIMIT).ok()),
            (FaultKind::Unavailable, Regex::new(OUTAGE).ok()),
        ]
    });
    for (kind, sign) in &*SIGNS {
        if let Some(sign) = sign
            && texts.iter().any(|text| sign.is_match(text))
        {
            return *kind;
        }
    }
    FaultKind::Agent
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}
