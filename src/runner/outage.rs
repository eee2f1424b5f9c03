//! Tells an agent that is down from one that is slow, or that fails on a few cases.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::agent::Call;
use crate::conversation::{Conversation, Fault, FaultKind};
use crate::digest::Digest;

/// Longer than one sample's retries take, so that a few bad cases at the end of a run do not look like an outage.
const PATIENCE: Duration = Duration::from_secs(6);
const MANY_CASES: usize = 20;

pub struct Outage {
    cases: usize,
    under_way: Vec<Rc<Call>>,
    last_answer: Option<Instant>,
    /// The faults since the agent last answered.
    streak: Option<Streak>,
}

struct Streak {
    since: Instant,
    /// Up to [`MANY_CASES`] different ones.
    cases: Vec<Digest>,
    /// Set while the agent looks to be down.
    cause: Option<Fault>,
}

impl Outage {
    pub fn new(cases: usize) -> Self {
        Self {
            cases,
            under_way: Vec::new(),
            last_answer: None,
            streak: None,
        }
    }

    pub fn begin(&mut self, call: &Rc<Call>) {
        self.under_way.push(call.clone());
    }

    pub fn answered(&mut self) {
        (self.last_answer, self.streak) = (Some(Instant::now()), None);
    }

    /// Notes how an attempt ended. True when the agent looks to be down.
    pub fn end(&mut self, call: &Rc<Call>, case: &str, conversation: &Conversation, will_retry: bool) -> bool {
        if let Some(at) = self.under_way.iter().position(|other| Rc::ptr_eq(other, call)) {
            self.under_way.swap_remove(at);
        }
        let is_throttled = |fault: &Fault| fault.kind == FaultKind::RateLimited && will_retry;
        let Some(fault) = conversation.fault.as_ref().filter(|fault| !is_throttled(fault)) else {
            return false;
        };
        let since = Instant::now()
            .checked_sub(call.elapsed())
            .max(self.last_answer)
            .unwrap_or_else(Instant::now);
        let streak = self.streak.get_or_insert(Streak {
            since,
            cases: Vec::new(),
            cause: None,
        });
        if streak.cases.len() < MANY_CASES && !streak.cases.contains(&Digest::of(&case)) {
            streak.cases.push(Digest::of(&case));
        }
        let enough_cases = match fault.kind {
            FaultKind::Unreachable => 1,
            kind if kind.is_transient() || kind == FaultKind::Misconfigured => self.cases.min(3),
            _ => MANY_CASES,
        };
        // A call that has been under way for a while may yet be a slow success.
        let may_be_slow = |call: &Rc<Call>| call.elapsed() >= PATIENCE - Duration::from_secs(1);
        let is_silent = streak.since.elapsed() >= PATIENCE && !self.under_way.iter().any(may_be_slow);
        let never_let_in =
            fault.kind == FaultKind::Misconfigured && self.last_answer.is_none() && streak.cases.len() == MANY_CASES;
        streak.cause = (is_silent && streak.cases.len() >= enough_cases || never_let_in).then(|| fault.clone());
        streak.cause.is_some()
    }

    /// A few bad cases in a row are no outage while the gate `tolerates` that many errors.
    pub fn cause(&self, tolerates: impl Fn(usize) -> bool) -> Option<Fault> {
        let Streak { cases, cause, .. } = self.streak.as_ref()?;
        let is_plain = |fault: &Fault| {
            fault.kind == FaultKind::Unreachable || cases.len() >= self.cases.min(MANY_CASES) || !tolerates(cases.len())
        };
        cause.clone().filter(is_plain)
    }
}
