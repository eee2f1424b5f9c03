//! Receives the agent's spans on loopback, and hands each turn its own.
//!
//! It all happens on a thread of its own. Decoding a large batch would otherwise be counted as some agent's time.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::runtime;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout_at};

use super::evidence::SpanEvidence;
use super::inbox::{Found, Inbox, Query, TurnStart};
use super::server::serve;
use crate::conversation::{Conversation, Fault, TraceParent, Turn, unix_ns};

/// Spans that seem complete are taken once no more have come for this long.
const QUIET: Duration = Duration::from_millis(120);

pub struct Receiver {
    /// The base URL for an exporter.
    pub address: String,
    /// Only tasks of `thread` lock it.
    inbox: watch::Sender<Inbox>,
    thread: runtime::Handle,
    /// Dropping it ends the thread.
    _stop: oneshot::Sender<()>,
}

impl Receiver {
    /// Listens on `port`, or on a free one.
    pub fn start(port: Option<u16>) -> Result<Self> {
        let port = port.unwrap_or(0);
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot receive the agent's spans on port {port}"))?;
        listener.set_nonblocking(true)?;
        let address = format!("http://{}", listener.local_addr()?);
        let inbox = watch::Sender::new(Inbox::default());

        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let thread = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        std::thread::Builder::new()
            .name("spans".into())
            .spawn(move || runtime.block_on(stopped))?;
        let _in_thread = thread.enter();
        thread.spawn(serve(TcpListener::from_std(listener)?, inbox.clone()));
        Ok(Self {
            address,
            inbox,
            thread: thread.clone(),
            _stop: stop,
        })
    }

    pub fn expect(&self, turn: TraceParent) {
        let inbox = self.inbox.clone();
        self.thread
            .spawn(async move { change_quietly(&inbox, |inbox| inbox.expect(turn.trace_id)) });
    }

    /// Waits up to `limit` for the spans of the turns from `first_turn` on, and attaches those that came.
    pub async fn collect(&self, conversation: &mut Conversation, first_turn: usize, limit: Duration) {
        let start = |turn: &Turn| TurnStart {
            traceparent: turn.traceparent,
            time_ns: unix_ns(turn.started_at),
        };
        let wait = Wait {
            query: Query {
                conversation_id: conversation.id.clone(),
                turns: conversation.all_turns().map(start).collect(),
            },
            first_turn,
            ended_ns: unix_ns(Timestamp::now()),
            deadline: Instant::now() + limit,
        };
        let evidence = self
            .thread
            .spawn(wait.read(self.inbox.clone()))
            .await
            .unwrap_or_default();
        let turns = conversation
            .turns
            .iter_mut()
            .chain(conversation.broken_turn.as_deref_mut());
        for (turn, evidence) in turns.skip(first_turn).zip(evidence) {
            match evidence {
                Ok(evidence) => evidence.attach_to(turn),
                Err(fault) if conversation.fault.is_none() => conversation.fault = Some(fault),
                Err(_) => {}
            }
        }
    }
}

/// The wait for one conversation's spans.
struct Wait {
    query: Query,
    first_turn: usize,
    /// When the last turn ended.
    ended_ns: u64,
    deadline: Instant,
}

impl Wait {
    async fn read(self, inbox: watch::Sender<Inbox>) -> Vec<Result<SpanEvidence, Fault>> {
        self.until_complete(inbox.subscribe()).await;
        let evidence = self.find(&inbox.borrow()).iter().map(evidence_of).collect();
        for turn in self.query.turns.iter().skip(self.first_turn) {
            if let Some(traceparent) = turn.traceparent {
                change_quietly(&inbox, |inbox| inbox.forget(traceparent.trace_id));
            }
        }
        evidence
    }

    async fn until_complete(&self, mut changes: watch::Receiver<Inbox>) {
        if self.first_turn >= self.query.turns.len() {
            return;
        }
        let mut last_count = 0;
        let mut quiet_at = Instant::now() + QUIET;
        loop {
            let mut until = self.deadline;
            {
                let inbox = changes.borrow_and_update();
                let found = self.find(&inbox);
                let count = found.iter().map(|turn| turn.spans.len()).sum();
                if count != last_count {
                    last_count = count;
                    quiet_at = Instant::now() + QUIET;
                }
                if self.seems_complete(&found, inbox.last_export_ns) {
                    until = until.min(quiet_at);
                }
            }
            if Instant::now() >= until || timeout_at(until, changes.changed()).await.is_err() {
                return;
            }
        }
    }

    fn find<'a>(&self, inbox: &'a Inbox) -> Vec<Found<'a>> {
        inbox.find(&self.query).into_iter().skip(self.first_turn).collect()
    }

    fn seems_complete(&self, found: &[Found], last_export_ns: u64) -> bool {
        let is_whole_tree = |turn: &Found| !turn.spans.is_empty() && turn.orphans.is_empty();
        let ends = found.iter().flat_map(|turn| &turn.spans).map(|one| one.span.end_ns);
        let reaches_end = ends.max().unwrap_or(0).saturating_add(QUIET.as_nanos() as u64) >= self.ended_ns;
        // An exporter sends spans in the order they ended, so a later export has nothing of ours behind it.
        let is_overtaken = last_export_ns >= self.ended_ns;
        found.iter().all(is_whole_tree) && (reaches_end || is_overtaken)
    }
}

fn evidence_of(found: &Found) -> Result<SpanEvidence, Fault> {
    if found.over_limit {
        return Err(Fault::ungradable("a turn's spans are over the limit of 64 MiB"));
    }
    let mut evidence = SpanEvidence::of(&found.spans);
    if found.is_partial() {
        evidence.mark_partial();
    }
    Ok(evidence)
}

/// Changes the inbox without waking those who wait for spans.
fn change_quietly(inbox: &watch::Sender<Inbox>, change: impl FnOnce(&mut Inbox)) {
    inbox.send_if_modified(|inbox| {
        change(inbox);
        false
    });
}
