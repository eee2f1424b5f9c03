//! Runs samples: scheduling, retries and deadlines.

mod converse;
mod grade;
mod outage;
mod sheet;
mod simulate;

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tracing::Instrument;

pub use grade::Grader;
use outage::Outage;

use crate::agent::{Agent, Call, Model, ModelSettings, Pacer, Retries, Surroundings};
use crate::conversation::{Conversation, Fault, FaultKind};
use crate::results::Status;
use crate::store::Record;
use crate::suite::{Case, Suite, TracePort};
use crate::trace::Receiver;

/// One sample to take.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub case: &'a Case,
    pub sample: u32,
}

pub struct Runner<'a> {
    suite: &'a Suite,
    agent: Rc<dyn Agent>,
    grader: Grader,
    simulator: Option<Model>,
    receiver: Option<Receiver>,
    pacer: Option<Rc<Pacer>>,
    /// A sample holds one while it talks to the agent.
    slots: Semaphore,
    outage: RefCell<Outage>,
    agent_is_down: Notify,
}

impl<'a> Runner<'a> {
    /// The outer error is a setting that cannot work here. The inner one is an agent that would not start.
    pub async fn start(suite: &'a Suite) -> Result<Result<Self, Fault>> {
        ensure_open_files(suite)?;
        let receiver = match suite.traces.map(|traces| traces.port) {
            Some(TracePort::Fixed(port)) => Some(Receiver::start(Some(port)).await?),
            Some(TracePort::Free) => Some(Receiver::start(None).await?),
            Some(TracePort::Off) | None => None,
        };
        let surroundings = Surroundings {
            folder: suite.folder.clone(),
            trace_receiver: receiver.as_ref().map(|receiver| receiver.address.clone()),
            withheld: suite
                .judge
                .iter()
                .chain(suite.simulator())
                .flat_map(ModelSettings::credentials)
                .collect(),
        };
        let grader = Grader::new(suite)?;
        let simulator = suite
            .simulator()
            .map(|settings| Model::new("the simulated user", settings, suite.timeout, suite.concurrency))
            .transpose()?;
        Ok(suite.agent.launch(surroundings).await.map(|agent| Self {
            suite,
            agent,
            grader,
            simulator,
            receiver,
            pacer: suite.request_gap.map(|gap| Rc::new(Pacer::new(gap))),
            slots: Semaphore::new(suite.concurrency),
            outage: Outage::new(suite.cases.len()).into(),
            agent_is_down: Notify::new(),
        }))
    }

    /// Takes the samples in order, and hands each to `record` as it ends.
    ///
    /// It stops early when `record` says so, or with the cause when the agent or a model is down and the run
    /// could not `tolerate` that many errors.
    pub async fn run<B>(
        &self,
        jobs: Vec<Job<'a>>,
        tolerates: impl Fn(usize) -> bool,
        mut record: impl FnMut(Record) -> ControlFlow<B>,
    ) -> Result<Option<B>, Fault> {
        // Samples that back off, or wait for the judge or for spans, hold no slot. This bounds how many there are.
        let in_flight = (self.suite.concurrency * 4).max(16) + if self.receiver.is_some() { 1024 } else { 0 };
        let mut at_risk = jobs.len();
        let admitted = stream::iter(jobs).then(|job| async move { (job, self.slots.acquire().await.ok()) });
        let mut records = pin!(
            admitted
                .map(|(job, slot)| Box::pin(self.sample(job, slot)))
                .buffer_unordered(in_flight)
        );
        let mut is_down = pin!(self.agent_is_down.notified());
        loop {
            let outage = tokio::select! {
                biased;
                next = records.next() => {
                    let Some(next) = next else { return Ok(None) };
                    at_risk -= usize::from(next.row.status != Status::Error);
                    if let ControlFlow::Break(reason) = record(next) {
                        return Ok(Some(reason));
                    }
                    self.grader.outage().or_else(|| self.simulator.as_ref()?.outage()).or_else(|| self.outage.borrow().cause(&tolerates))
                }
                () = &mut is_down => {
                    is_down.set(self.agent_is_down.notified());
                    self.outage.borrow().cause(&tolerates)
                }
            };
            if let Some(fault) = outage.filter(|_| !tolerates(at_risk)) {
                return Err(fault);
            }
        }
    }

    /// Each attempt is a fresh session, since a turn that is sent again may repeat a write.
    pub async fn sample(&self, job: Job<'a>, mut slot: Option<SemaphorePermit<'_>>) -> Record {
        let span = tracing::info_span!("sample", case = job.case.id, sample = job.sample);
        let (mut retries, mut attempts) = (Retries::default(), 0);
        loop {
            attempts += 1;
            let call = Rc::new(Call::new(self.pacer.clone()));
            self.outage.borrow_mut().begin(&call);
            let (mut conversation, session) = self.converse(job.case, &call).instrument(span.clone()).await;
            let pause = conversation.fault.as_ref().and_then(|fault| retries.pause_after(fault));
            if self
                .outage
                .borrow_mut()
                .end(&call, &job.case.id, &conversation, pause.is_some())
            {
                self.agent_is_down.notify_one();
            }
            // An agent that says it is too busy should not be sent another sample in this one's place.
            let is_throttled = conversation
                .fault
                .as_ref()
                .is_some_and(|fault| fault.kind == FaultKind::RateLimited);
            // A process of the sample's own stays alive until its spans are out, and counts toward the concurrency.
            let own_process = self.suite.agent.runs_per_sample();
            slot = slot.filter(|_| is_throttled || own_process);
            self.collect_spans(&mut conversation).await;
            if let Some(mut session) = session {
                session.close().await;
            }
            slot = slot.filter(|_| is_throttled);

            let record = self.grader.grade(job, conversation, &[], attempts).await;
            match (pause, record.fault()) {
                (Some(pause), Some(fault)) if record.row.status == Status::Error => {
                    span.in_scope(|| tracing::info!(cause = %fault, pause_ms = pause.as_millis() as u64, "retrying"));
                    tokio::time::sleep(pause).await;
                }
                _ => {
                    span.in_scope(|| tracing::info!(status = ?record.row.status, duration_ms = record.row.duration_ms, attempts, "sample ended"));
                    return record;
                }
            }
            if slot.is_none() {
                slot = self.slots.acquire().await.ok();
            }
        }
    }

    pub async fn shut_down(self) {
        self.agent.shut_down().await;
    }

    async fn collect_spans(&self, conversation: &mut Conversation) {
        let Some(receiver) = &self.receiver else { return };
        let limit = self
            .suite
            .traces
            .and_then(|traces| traces.wait)
            .map_or(Duration::from_secs(10), |wait| wait.0);
        // An agent that did not answer has probably made no spans either.
        let is_outage = conversation
            .fault
            .as_ref()
            .is_some_and(|fault| fault.kind.is_transient() || fault.kind == FaultKind::Misconfigured);
        receiver
            .collect(
                conversation,
                if is_outage {
                    limit.min(Duration::from_secs(1))
                } else {
                    limit
                },
            )
            .await;
    }
}

/// Makes sure that every slot can have its sockets and pipes.
fn ensure_open_files(suite: &Suite) -> Result<()> {
    let per_sample = if suite.agent.runs_per_sample() { 6 } else { 2 } + u64::from(suite.judge.is_some());
    let needed = suite.concurrency as u64 * per_sample + 32;
    let allowed = rlimit::increase_nofile_limit(needed.max(1024) * 2).unwrap_or(u64::MAX);
    ensure!(
        allowed >= needed,
        "a concurrency of {} needs {needed} open files, and the limit is {allowed}; lower it, or raise `ulimit -n`",
        suite.concurrency
    );
    Ok(())
}
