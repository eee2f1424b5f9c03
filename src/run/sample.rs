//! One sample: attempts at its conversation until one counts, and then its grade.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tracing::Instrument;

use super::conversation::{Stage, Talk};
use super::grade::Grader;
use super::outage::Outage;
use super::schedule::{Job, Policy};
use super::sheet::Observed;
use super::stop::{Cancelled, Stop, Stopper};
use crate::agent::{Agent, Call, Model, ModelSettings, Pacer, Retries, Surroundings};
use crate::conversation::{Fault, FaultKind};
use crate::store::Record;
use crate::suite::{Case, Suite, TracePort};
use crate::trace::Receiver;

/// A finished conversation has been paid for, so its spans are worth this wait even when the run is stopping.
const SPAN_GRACE: Duration = Duration::from_secs(1);

/// One of the suite's `concurrency`. A sample holds one while it talks to the agent.
pub struct Slot<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

pub struct Sampler<'a> {
    stage: Stage<'a>,
    agent: Rc<dyn Agent>,
    grader: &'a Grader<'a>,
    stopper: &'a Stopper,
    pacer: Option<Rc<Pacer>>,
    slots: Semaphore,
    fail_fast: bool,
    looks_down: Notify,
}

/// One try at a sample's conversation.
struct Attempt {
    observed: Observed,
    /// Set when its fault is worth another try.
    pause: Option<Duration>,
}

impl<'a> Sampler<'a> {
    /// An error is a setting that cannot work here. `None` means that the run stopped before the agent was ready.
    pub async fn start(
        suite: &'a Arc<Suite>,
        grader: &'a Grader<'a>,
        stopper: &'a Stopper,
        policy: Policy<'_>,
    ) -> Result<Option<Self>> {
        ensure_open_files(suite)?;
        let receiver = match suite.traces.map(|traces| traces.port) {
            Some(TracePort::Fixed(port)) => Some(Receiver::start(Some(port)).await?),
            Some(TracePort::Free) => Some(Receiver::start(None).await?),
            Some(TracePort::Off) | None => None,
        };
        let simulator = match suite.simulator() {
            Some(settings) => Some(Model::new(
                "the simulated user",
                settings,
                suite.timeout,
                suite.concurrency,
            )?),
            None => None,
        };
        let models = suite.judge.iter().chain(suite.simulator());
        let surroundings = Surroundings {
            folder: suite.folder.clone(),
            trace_receiver: receiver.as_ref().map(|receiver| receiver.address.clone()),
            withheld: models.flat_map(ModelSettings::credentials).collect(),
        };
        let agent = match stopper.guard(suite.agent.launch(surroundings)).await {
            Ok(Ok(agent)) => agent,
            Ok(Err(fault)) => {
                stopper.stop(Stop::Outage(fault));
                return Ok(None);
            }
            Err(Cancelled) => return Ok(None),
        };
        Ok(Some(Self {
            stage: Stage {
                suite,
                simulator,
                receiver,
                outage: RefCell::new(Outage::new(suite.cases.len())),
            },
            agent,
            grader,
            stopper,
            pacer: suite.request_gap.map(|gap| Rc::new(Pacer::new(gap))),
            slots: Semaphore::new(suite.concurrency),
            fail_fast: policy.fail_fast,
            looks_down: Notify::new(),
        }))
    }

    pub async fn shut_down(self) {
        self.agent.shut_down().await;
    }

    pub async fn free_slot(&self) -> Slot<'_> {
        Slot {
            _permit: self.slots.acquire().await.ok(),
        }
    }

    /// How many samples may be under way. Those that back off, or wait for the judge or for spans, hold no slot.
    pub fn capacity(&self) -> usize {
        let waiting_for_spans = if self.stage.receiver.is_some() { 1024 } else { 0 };
        self.grader.capacity() + waiting_for_spans
    }

    /// Ends when an attempt gives reason to look at [`Self::outage`].
    pub async fn agent_looks_down(&self) {
        self.looks_down.notified().await;
    }

    /// Why the agent or the simulated user is down, if either is.
    pub fn outage(&self, tolerates: impl Fn(usize) -> bool) -> Option<Fault> {
        let of_simulator = self.stage.simulator.as_ref().and_then(Model::outage);
        of_simulator.or_else(|| self.stage.outage.borrow().cause(tolerates))
    }

    pub async fn sample<'s>(&'s self, job: Job, slot: Slot<'s>) -> Result<Record, Cancelled> {
        let case = &self.stage.suite.cases[job.case];
        let span = tracing::info_span!("sample", case = case.id, sample = job.sample);
        self.take(job, case, slot).instrument(span).await
    }

    async fn take<'s>(&'s self, job: Job, case: &Case, slot: Slot<'s>) -> Result<Record, Cancelled> {
        let mut slot = Some(slot);
        let mut retries = Retries::default();
        let mut attempts = 0;
        let observed = loop {
            attempts += 1;
            let Attempt { mut observed, pause } = self.attempt(case, &mut slot, &mut retries).await?;
            observed.attempts = attempts;
            let (Some(pause), Some(fault)) = (pause, &observed.conversation.fault) else {
                break observed;
            };
            // An agent that says it is too busy should not be sent another sample in this one's place.
            if fault.kind != FaultKind::RateLimited {
                slot = None;
            }
            if self.grader.fails_already(job, &observed).await? {
                break observed;
            }
            tracing::info!(cause = %fault, pause_ms = pause.as_millis() as u64, "retrying");
            self.stopper.guard(tokio::time::sleep(pause)).await?;
            if slot.is_none() {
                slot = Some(self.stopper.guard(self.free_slot()).await?);
            }
        };

        // With --fail-fast, this grade may mean that the next sample is not needed.
        if !self.fail_fast {
            slot = None;
        }
        let checked = self.grader.apply_checks(job, observed).await?;
        drop(slot);
        let record = self.grader.ask_judge(job, checked).await?;
        tracing::info!(status = ?record.row.status, duration_ms = record.row.duration_ms, attempts, "sample ended");
        Ok(record)
    }

    /// Each attempt is a fresh session, since a turn that is sent again may repeat a write.
    /// The session is closed however the attempt ends.
    async fn attempt(
        &self,
        case: &Case,
        slot: &mut Option<Slot<'_>>,
        retries: &mut Retries,
    ) -> Result<Attempt, Cancelled> {
        let call = Rc::new(Call::new(self.pacer.clone()));
        self.stage.outage.borrow_mut().begin(&call);
        let mut talk = Talk::new(&self.stage, case, &call);
        let held = self.stopper.guard(talk.hold(self.agent.clone())).await;

        let pause = talk.fault().and_then(|fault| retries.pause_after(fault));
        self.note_ending(&call, case, talk.fault(), pause);
        let outcome = match held {
            Ok(()) => self.wait_for_spans(&mut talk, slot).await,
            Err(cancelled) => Err(cancelled),
        };
        let observed = talk.close().await;
        outcome.map(|()| Attempt { observed, pause })
    }

    fn note_ending(&self, call: &Rc<Call>, case: &Case, fault: Option<&Fault>, pause: Option<Duration>) {
        let mut outage = self.stage.outage.borrow_mut();
        outage.end(call);
        let Some(fault) = fault else { return };
        let is_only_throttled = fault.kind == FaultKind::RateLimited && pause.is_some();
        if !is_only_throttled && outage.failed(call, &case.id, fault) {
            self.looks_down.notify_one();
        }
    }

    async fn wait_for_spans(&self, talk: &mut Talk<'_>, slot: &mut Option<Slot<'_>>) -> Result<(), Cancelled> {
        if self.stage.receiver.is_none() {
            return Ok(());
        }
        // A process of the sample's own stays alive until its spans are out, and counts toward the concurrency.
        let is_throttled = talk.fault().is_some_and(|fault| fault.kind == FaultKind::RateLimited);
        if !is_throttled && !self.stage.suite.agent.runs_per_sample() {
            *slot = None;
        }
        self.stopper.guard_with_grace(SPAN_GRACE, talk.collect_spans()).await
    }
}

/// Makes sure that every slot can have its sockets and pipes.
fn ensure_open_files(suite: &Suite) -> Result<()> {
    const PER_PROCESS: u64 = 6;
    const PER_CONNECTION: u64 = 2;
    let mut per_slot = if suite.agent.runs_per_sample() {
        PER_PROCESS
    } else {
        PER_CONNECTION
    };
    if suite.judge.is_some() {
        per_slot += 1;
    }
    if suite.cases.iter().any(super::scripts::has_any) {
        per_slot += PER_PROCESS;
    }
    let needed = suite.concurrency as u64 * per_slot + 32;
    let allowed = rlimit::increase_nofile_limit(needed.max(1024) * 2).unwrap_or(u64::MAX);
    ensure!(
        allowed >= needed,
        "a concurrency of {} needs {needed} open files, and the limit is {allowed}; lower it, or raise `ulimit -n`",
        suite.concurrency
    );
    Ok(())
}
