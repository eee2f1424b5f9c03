//! The calls that one worker's MCP servers get during an attempt.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::sync::watch;

use crate::agent::tools::{Cue, Player, Tool};
use crate::conversation::{CallStatus, Fault, ToolCall};

/// Shared between the worker and the tasks that serve its agent. Each attempt has a new one.
pub struct Ledger {
    entries: Mutex<Entries>,
    /// Whether a check may ask in which order the calls came.
    pub order_matters: bool,
    is_over: watch::Sender<bool>,
}

struct Entries {
    player: Player,
    calls: Vec<ToolCall>,
    /// How many of `calls` have gone into a turn.
    reported: usize,
    under_way: usize,
    batch: u32,
    /// The first thing that went wrong through no fault of the agent's.
    fault: Option<Fault>,
}

/// A call that is being served.
pub struct Entry {
    ledger: Arc<Ledger>,
    place: usize,
}

impl Ledger {
    pub fn new(player: Player, expected_calls: usize) -> Arc<Self> {
        Arc::new(Self {
            entries: Mutex::new(Entries {
                player,
                calls: Vec::new(),
                reported: 0,
                under_way: 0,
                batch: 0,
                fault: None,
            }),
            order_matters: expected_calls > 1,
            is_over: watch::Sender::new(false),
        })
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a call of `name`, which a mock may declare as `tool`. Calls that overlap in time are parallel.
    pub fn enter(self: &Arc<Self>, name: &str, args: Value, tool: Option<&Tool>) -> (Entry, Cue) {
        let mut entries = self.entries();
        if entries.under_way == 0 {
            entries.batch += 1;
        }
        entries.under_way += 1;
        let call = ToolCall {
            name: name.into(),
            args: Some(args),
            status: CallStatus::Made,
            batch: Some(entries.batch),
            ..ToolCall::default()
        };
        let cue = entries.player.cue(tool, &call);
        entries.calls.push(call);
        let entry = Entry {
            ledger: self.clone(),
            place: entries.calls.len() - 1,
        };
        (entry, cue)
    }

    pub fn note_fault(&self, fault: Fault) {
        self.entries().fault.get_or_insert(fault);
    }

    /// The calls that have begun since this was last asked.
    pub fn new_calls(&self) -> Vec<ToolCall> {
        let mut entries = self.entries();
        let calls = entries.calls[entries.reported..].to_vec();
        entries.reported = entries.calls.len();
        calls
    }

    pub fn take_fault(&self) -> Option<Fault> {
        self.entries().fault.take()
    }

    /// `is_ours` says which tools these servers answer for.
    pub fn ensure_faults_were_triggered(&self, is_ours: impl Fn(&str) -> bool) -> Result<(), Fault> {
        self.entries().player.ensure_faults_were_triggered(is_ours)
    }

    /// Ends the attempt. A call that is still stalled must not go on into the next one's world.
    pub fn close(&self) {
        self.is_over.send_replace(true);
    }

    pub async fn closed(&self) {
        // The sender lives as long as `self`.
        let _ = self.is_over.subscribe().wait_for(|is_over| *is_over).await;
    }
}

impl Entry {
    pub fn call(&self) -> ToolCall {
        self.ledger.entries().calls[self.place].clone()
    }

    pub fn returned(self, result: Value) {
        self.ledger.entries().calls[self.place].result = Some(result);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.ledger.entries().under_way -= 1;
    }
}
