//! One attempt's world: the hooks that set it up and tear it down, and the looks at it in between.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::background::Background;
use super::stop::{Cancelled, Stopper};
use super::worker::Worker;
use crate::agent::process::Process;
use crate::agent::{Call, Session};
use crate::conversation::world::{Observation, Snapshot, diff};
use crate::conversation::{Fault, FaultKind};
use crate::privacy;
use crate::setting::Argv;
use crate::suite::{Case, Observe, Suite};

const MAX_STATE_BYTES: usize = 32 << 20;
/// A smaller state stays readable in the journal.
const PACKED_FROM_BYTES: usize = 16 << 10;
/// How long `teardown` still has once the run stops. It leaves time to end the agents within the run's own deadline.
const TEARDOWN_GRACE: Duration = Duration::from_secs(10);

pub struct World<'a> {
    suite: &'a Suite,
    worker: &'a Worker,
    background: &'a Background,
    /// What each hook reads.
    input: String,
    /// What `setup` has left running, such as a database, lives until the teardown is over.
    left_by_setup: Option<Process>,
    /// The latest state, as JSON text. Parsed, it would take ten times the memory.
    latest: Option<Arc<Vec<u8>>>,
    /// The first state, until an observation takes it into the conversation.
    start: Option<Snapshot>,
}

/// A sample that is cancelled, is tried again or has another fault cannot tell of its teardown, so the run does.
#[derive(Default)]
pub struct FailedTeardowns {
    pub count: usize,
    pub first: Option<Fault>,
}

impl FailedTeardowns {
    pub fn add(&mut self, fault: &Fault) {
        self.count += 1;
        self.first.get_or_insert_with(|| privacy::mask_fault(fault.clone()));
    }
}

impl<'a> World<'a> {
    pub fn new(suite: &'a Suite, worker: &'a Worker, background: &'a Background, case: &Case, call: &Call) -> Self {
        let mut input = String::new();
        if suite.world.has_hooks() {
            let session_id = call.fix_session_id();
            input = json!({"case": case.id, "fixture": case.setup.fixture, "session_id": session_id}).to_string();
        }
        Self {
            suite,
            worker,
            background,
            input: input + "\n",
            left_by_setup: None,
            latest: None,
            start: None,
        }
    }

    pub async fn set_up(&mut self) -> Result<(), Fault> {
        if let Some(argv) = &self.suite.world.setup {
            self.left_by_setup = Some(self.within_limit("setup", self.run(argv)).await?);
        }
        Ok(())
    }

    pub async fn tear_down(self, stopper: &Stopper) -> Result<(), Fault> {
        let Some(argv) = &self.suite.world.teardown else {
            return Ok(());
        };
        let running = self.within_limit("teardown", self.run(argv));
        match stopper.guard_with_grace(TEARDOWN_GRACE, running).await {
            Ok(outcome) => outcome.map(drop),
            Err(Cancelled) => Err(Fault::ungradable("it was killed, since the run had stopped").of("world.teardown")),
        }
    }

    /// Whether [`Self::observe_start`] needs an open session.
    pub fn is_in_session(&self) -> bool {
        matches!(self.suite.world.observe, Some(Observe::Session))
    }

    pub async fn observe_start(&mut self, session: Option<&mut Box<dyn Session>>) -> Result<(), Fault> {
        let state = self.look(session).await?;
        self.latest = Some(state.clone());
        self.start = Some(self.in_background(move || parse(&state).map(snapshot)).await?);
        Ok(())
    }

    pub async fn observe(&mut self, session: Option<&mut Box<dyn Session>>) -> Result<Observation, Fault> {
        let after = self.look(session).await?;
        let before = self.latest.replace(after.clone()).unwrap_or_default();
        let compare = move || {
            if before == after {
                return Ok(Vec::new());
            }
            Ok(diff(&parse(&before)?, &parse(&after)?))
        };
        Ok(Observation {
            changes: self.in_background(compare).await?,
            start: self.start.take(),
        })
    }

    async fn look(&self, session: Option<&mut Box<dyn Session>>) -> Result<Arc<Vec<u8>>, Fault> {
        let state = match (&self.suite.world.observe, session) {
            (Some(Observe::Hook(argv)), _) => self.within_limit("observe", self.read_output(argv)).await?,
            // This is a request to the agent, so its faults keep their kind, and an outage is tried again.
            (Some(Observe::Session), Some(session)) => {
                let call = Call::new(None);
                let state = call.within(self.limit(), session.state(&call)).await;
                state.map_err(|fault| fault.of("world.observe"))?.to_string().into()
            }
            _ => return Err(Fault::ungradable("the suite has no `world.observe`")),
        };
        Ok(Arc::new(state))
    }

    fn start(&self, argv: &Argv) -> Result<Process, Fault> {
        let facts = self.worker.facts()?;
        let mut process = Process::script(&facts.fill_in(argv), &self.suite.folder, &facts)?;
        process.feed(self.input.clone());
        Ok(process)
    }

    async fn run(&self, argv: &Argv) -> Result<Process, Fault> {
        let mut process = self.start(argv)?;
        process.log_stdout();
        process.succeed().await?;
        Ok(process)
    }

    async fn read_output(&self, argv: &Argv) -> Result<Vec<u8>, Fault> {
        let mut process = self.start(argv)?;
        let mut output = Vec::new();
        let mut stdout = process.stdout()?.take(MAX_STATE_BYTES as u64 + 1);
        // What could not be read will not parse.
        let _ = stdout.read_to_end(&mut output).await;
        if output.len() > MAX_STATE_BYTES {
            return Err(Fault::ungradable(format!(
                "the state is larger than the limit of {} MiB; print only the part that the checks need",
                MAX_STATE_BYTES >> 20
            )));
        }
        process.succeed().await?;
        Ok(output)
    }

    fn limit(&self) -> Duration {
        self.suite.world.timeout.map_or(self.suite.timeout, |timeout| timeout.0)
    }

    async fn within_limit<T>(&self, hook: &str, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let outcome = tokio::time::timeout(self.limit(), work).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.limit());
            Err(Fault::ungradable(format!("it did not finish within {limit}")))
        });
        outcome.map_err(|fault| fault.of(&format!("world.{hook}")))
    }

    /// Parsing a large state on this thread would count as the time of other workers' agents.
    async fn in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        match self.background.run(move || Ok(work())).await {
            Ok(outcome) => outcome,
            Err(crash) => Err(Fault::new(FaultKind::Ungradable, crash.to_string())),
        }
    }
}

fn snapshot(state: Value) -> Snapshot {
    let json = state.to_string().into_bytes();
    // The journal removes credentials from text, and could not find them in a packed state.
    if json.len() < PACKED_FROM_BYTES || privacy::holds_secret(&json) {
        return Snapshot::Json(state);
    }
    Snapshot::packed(&json).unwrap_or(Snapshot::Json(state))
}

fn parse(output: &[u8]) -> Result<Value, Fault> {
    let json = output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output);
    serde_json::from_slice(json).map_err(|error| {
        let beginning = String::from_utf8_lossy(&json[..json.len().min(8 << 10)]);
        let message = format!("its output is not one JSON value ({error})");
        Fault::ungradable(message).with_detail(beginning).of("world.observe")
    })
}
