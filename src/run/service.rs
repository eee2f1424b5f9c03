//! What the harness serves to one worker's agent. Since no other agent has its address, all that it sees belongs to
//! that worker's sample.

use anyhow::Result;
use async_trait::async_trait;

use super::mcp::Mcp;
use super::schedule::Job;
use super::sheet::Observed;
use crate::agent::Surroundings;
use crate::conversation::{Fault, Turn};
use crate::suite::{Case, ModelTraffic, Suite};

#[async_trait(?Send)]
pub trait Service {
    /// Adds the variables and placeholders that lead the agent here.
    fn point(&self, surroundings: &mut Surroundings);

    /// Starts what a warm agent needs when it starts. This comes before each attempt, and before the world's setup.
    async fn warm_up(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// An attempt begins. What was seen before it belongs to no sample.
    async fn begin(&self, job: Job, case: &Case) -> Result<(), Fault>;

    /// Merges what was seen into `turn`, which may be a broken one. A fault takes the place of the agent's own.
    async fn end_turn(&self, turn: &mut Turn) -> Result<(), Fault>;

    /// The attempt is over, perhaps before it began. A fault counts only if the conversation has none.
    async fn end(&self, observed: &mut Observed) -> Result<(), Fault>;

    async fn shut_down(&self) {}
}

/// Whether a worker has any service: the model proxy, or one that [`start`] gives.
pub fn is_any(suite: &Suite) -> bool {
    suite.model_traffic() == ModelTraffic::Proxied || !suite.mcp.is_empty()
}

/// The services of one worker. An error is a setting that cannot work here.
pub async fn start(suite: &Suite) -> Result<Vec<Box<dyn Service>>> {
    let mut services: Vec<Box<dyn Service>> = Vec::new();
    if !suite.mcp.is_empty() {
        services.push(Box::new(Mcp::start(suite).await?));
    }
    Ok(services)
}
