//! Answers requests from a recorded tape. Each recorded exchange answers once, in whatever order the requests come.

use std::sync::Arc;

use super::exchange::{Exchange, Request};
use super::ignore::{Compared, Ignore};
use super::miss::{explain, not_recorded};
use crate::conversation::Fault;
use crate::digest::Digest;

/// What becomes of a request that the tape has no answer to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnMiss {
    GoLive,
    Refuse,
}

#[derive(Debug)]
pub struct Player {
    /// `None` if the sample has no tape.
    unused: Option<Vec<Recorded>>,
    ignore: Arc<[Ignore]>,
    pub(super) on_miss: OnMiss,
}

#[derive(Debug)]
struct Recorded {
    /// `None` if it is not to be replayed.
    key: Option<Digest>,
    exchange: Exchange,
}

impl Player {
    pub fn new(tape: Option<Vec<Exchange>>, ignore: Arc<[Ignore]>, on_miss: OnMiss) -> Self {
        Self {
            unused: tape.map(|exchanges| keyed(exchanges, &ignore)),
            ignore,
            on_miss,
        }
    }

    pub(super) fn take(&mut self, request: &Request) -> Option<Exchange> {
        let unused = self.unused.as_mut()?;
        let key = Some(Compared::of(request, &self.ignore).digest());
        let first = unused.iter().position(|recorded| recorded.key == key)?;
        // Requests made in parallel may differ only in what is ignored.
        let text = request.text();
        let is_identical = |recorded: &Recorded| recorded.key == key && recorded.exchange.request.body == *text;
        let at = unused.iter().position(is_identical).unwrap_or(first);
        Some(unused.remove(at).exchange)
    }

    /// Why [`Self::take`] found nothing.
    pub(super) fn explain(&self, request: &Request) -> Fault {
        let Some(unused) = &self.unused else {
            return not_recorded("there is no tape of this sample");
        };
        let compared = |request| Compared::of(request, &self.ignore);
        let recorded = unused.iter().map(|recorded| compared(&recorded.exchange.request));
        explain(&compared(request), recorded)
    }
}

fn keyed(exchanges: Vec<Exchange>, ignore: &[Ignore]) -> Vec<Recorded> {
    // A provider that refused every request had something against the account, and not against what was asked.
    let was_served = exchanges.iter().any(Exchange::has_succeeded);
    let mut all = Vec::new();
    for exchange in exchanges {
        let mut key = None;
        if was_served && exchange.reply.is_whole {
            key = Some(Compared::of(&exchange.request, ignore).digest());
        }
        all.push(Recorded { key, exchange });
    }
    all
}
