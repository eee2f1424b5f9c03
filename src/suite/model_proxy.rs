//! The suite's `model_proxy`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::port::Port;
use crate::agent::address::Address;
use crate::agent::{AgentSettings, Kind};
use crate::setting::MainKey;
use crate::tape::Ignore;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelProxy {
    /// Where every request goes. The default is where the agent's base URL variable pointed, or else the provider.
    pub upstream: Option<Address>,
    /// Regular expressions for text that may differ in a request that is replayed, such as a date.
    #[serde(default)]
    pub ignore: Vec<Ignore>,
    /// A fixed port, for an agent that is already running.
    #[serde(default)]
    port: Port,
}

impl MainKey for ModelProxy {
    const MAIN_KEY: &'static str = "port";
}

impl ModelProxy {
    pub(super) fn is_on(&self) -> bool {
        self.port != Port::Off
    }

    pub fn fixed_port(&self) -> Option<u16> {
        match self.port {
            Port::Fixed(port) => Some(port),
            Port::Free | Port::Off => None,
        }
    }
}

/// Where the agent's exchanges with its model can be seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelTraffic {
    Hidden,
    /// The agent is a model, and the harness sends the requests itself.
    Direct,
    Proxied,
}

impl ModelTraffic {
    /// An agent `acts_by_itself` if the suite watches for more than its replies: its spans, its world or its MCP calls.
    pub(super) fn of(agent: &AgentSettings, proxy: Option<&ModelProxy>, acts_by_itself: bool) -> Self {
        // An endpoint with code of its own must really run: a replay of its answers would pass whatever changed in it.
        let is_a_program = agent.connection.start.is_some()
            || acts_by_itself
            || proxy.is_some_and(|proxy| proxy.fixed_port().is_some());
        if matches!(agent.kind, Kind::Openai(_)) && !is_a_program {
            Self::Direct
        } else if proxy.is_some() {
            Self::Proxied
        } else {
            Self::Hidden
        }
    }
}
