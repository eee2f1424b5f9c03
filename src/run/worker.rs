//! The suite's `concurrency`, as numbered workers. Each runs one sample at a time.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::model_proxy::{self, Watch};
use super::schedule::Job;
use super::service::{self, Service};
use super::sheet::Observed;
use super::tapes::Tapes;
use crate::agent::process::WorkerFacts;
use crate::agent::{Agent, Lifetime, Surroundings};
use crate::conversation::{Fault, Turn};
use crate::suite::{Case, Suite};

pub struct Worker {
    pub agent: Rc<dyn Agent>,
    surroundings: Surroundings,
    lifetime: Lifetime,
    services: Vec<Box<dyn Service>>,
    has_hooks: bool,
}

impl Worker {
    /// It has nothing of its own that a sample could leave a trace in, so there is nothing to prepare or clear up.
    pub fn is_plain(&self) -> bool {
        !self.lifetime.is_own() && self.services.is_empty() && !self.has_hooks
    }

    /// What its scripts and hooks are told.
    pub fn facts(&self) -> Result<WorkerFacts, Fault> {
        WorkerFacts::of(&self.surroundings, self.agent.port())
    }

    /// A warm agent keeps its files, unless a hook will put them back.
    pub async fn clear_scratch(&self, suite: &Suite) -> Result<(), Fault> {
        if self.lifetime == Lifetime::Sample || suite.world.setup.is_some() {
            self.surroundings.scratch.empty().await?;
        }
        Ok(())
    }

    /// Starts an agent that outlasts its samples, unless it is running.
    pub async fn warm_up(&self) -> Result<(), Fault> {
        for service in &self.services {
            service.warm_up().await?;
        }
        if self.lifetime == Lifetime::Worker {
            self.agent.start().await?;
        }
        Ok(())
    }

    pub async fn begin(&self, job: Job, case: &Case) -> Result<(), Fault> {
        for service in &self.services {
            service.begin(job, case).await?;
        }
        if self.lifetime == Lifetime::Sample {
            self.agent.start().await?;
        }
        Ok(())
    }

    /// Every service adds what it saw, even after another's fault.
    pub async fn end_turn(&self, turn: &mut Turn) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for service in &self.services {
            outcome = outcome.and(service.end_turn(turn).await);
        }
        outcome
    }

    pub async fn end(&self, observed: &mut Observed) {
        if self.lifetime.is_own() {
            self.agent.stop_if_spent().await;
        }
        for service in &self.services {
            if let Err(fault) = service.end(observed).await {
                observed.add_fault(fault);
            }
        }
    }

    async fn shut_down(&self) {
        self.agent.shut_down().await;
        for service in &self.services {
            service.shut_down().await;
        }
    }
}

pub struct Pool {
    workers: Vec<Worker>,
    /// The one that was freed last is taken first, so that no more agents start than are needed.
    idle: RefCell<Vec<usize>>,
    permits: Semaphore,
}

/// A worker, for as long as one sample has it.
pub struct Lease<'a> {
    pool: &'a Pool,
    index: usize,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    /// Starts no agent yet.
    pub async fn new(suite: &Suite, common: &Surroundings, tapes: &Tapes) -> Result<Self> {
        suite.check_sharing()?;
        let has_hooks = suite.world.has_hooks();
        let proxy = model_proxy::start(suite, tapes)?;
        let mut lifetime = suite.agent.lifetime();
        // A lone worker shares its server with no one.
        if lifetime == Lifetime::Run && suite.concurrency == 1 && (has_hooks || service::is_any(suite)) {
            lifetime = Lifetime::Worker;
        }
        let mut workers: Vec<Worker> = Vec::with_capacity(suite.concurrency);
        for number in 1..=suite.concurrency {
            let mut surroundings = Surroundings {
                worker: number,
                ..common.clone()
            };
            // The scripts of a server's samples look into that server's folder.
            if lifetime != Lifetime::Run {
                surroundings.scratch = Rc::default();
            }
            let mut services = service::start(suite).await?;
            if let Some(proxy) = &proxy {
                // It goes first, since a model that could not be reached explains all else.
                services.insert(0, Box::new(Watch::new(proxy.clone(), tapes).await?));
            }
            for service in &services {
                service.point(&mut surroundings);
            }
            let agent = match workers.first() {
                Some(first) if !lifetime.is_own() => first.agent.clone(),
                _ => suite.agent.instance(&surroundings, lifetime)?,
            };
            workers.push(Worker {
                agent,
                surroundings,
                lifetime,
                services,
                has_hooks,
            });
        }
        Ok(Self {
            idle: RefCell::new((0..workers.len()).rev().collect()),
            permits: Semaphore::new(workers.len()),
            workers,
        })
    }

    /// Starts the server that all workers share, if there is one.
    pub async fn start_shared_agent(&self) -> Result<(), Fault> {
        match self.workers.first() {
            Some(worker) if worker.lifetime == Lifetime::Run => worker.agent.start().await,
            _ => Ok(()),
        }
    }

    pub async fn lease(&self) -> Lease<'_> {
        let permit = self.permits.acquire().await.ok();
        Lease {
            pool: self,
            // There is an idle worker for each permit.
            index: self.idle.borrow_mut().pop().unwrap_or_default(),
            _permit: permit,
        }
    }

    pub async fn shut_down(&self) {
        join_all(self.workers.iter().map(Worker::shut_down)).await;
    }
}

impl<'a> Lease<'a> {
    /// Only a [plain](Worker::is_plain) worker may be used once its lease has ended.
    pub fn worker(&self) -> &'a Worker {
        &self.pool.workers[self.index]
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle.borrow_mut().push(self.index);
    }
}
