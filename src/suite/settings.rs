//! The keys of a suite file. A new key is a field here, and one in `Suite`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::file::{Data, Node, Problem};
use super::model_proxy::ModelProxy;
use super::port::Port;
use super::repeat::{MaxSamples, Repeat};
use super::world::WorldSettings;
use crate::agent::{AgentSettings, Connection, ModelSettings};
use crate::score::Expect;
use crate::setting::{Count, List, MainKey, Period, Rate, Short, Text, from_percent, nearest};
use crate::{mcp, privacy};

pub type Concurrency = Count<4096>;

/// An agent, its scenarios, and the gate that they must meet.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Suite")]
pub struct SuiteFile {
    /// The default is the file's name.
    pub name: Option<Text>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "agent")]
    #[schemars(with = "AgentSettings")]
    _agent: IgnoredAny,
    /// Files, folders or globs of scenarios and ADK eval files.
    #[serde(rename = "scenarios")]
    _scenarios: List<Text>,
    /// Samples per case, or `auto` to let the harness choose. The default is 1.
    pub repeat: Option<Repeat>,
    /// The most samples that a run may take in all. With `repeat: auto` and a baseline, the default is 5 a case.
    pub max_samples: Option<MaxSamples>,
    /// Samples that talk to the agent at once. The default is 8.
    pub concurrency: Option<Concurrency>,
    /// The longest that a turn may take. The default is 2m.
    pub timeout: Option<Period>,
    pub max_requests_per_second: Option<PerSecond>,
    /// Checked on every turn of every scenario.
    #[serde(rename = "expect")]
    #[schemars(with = "Option<Expect>")]
    _expect: Option<IgnoredAny>,
    #[serde(default)]
    pub gate: GateSettings,
    /// Commands that set up, show and tear down what the agent acts on.
    #[serde(default)]
    pub world: WorldSettings,
    #[serde(default)]
    pub mcp: mcp::Servers,
    /// The model for `judge` checks.
    pub judge: Option<ModelSettings>,
    /// The model that plays a simulated user. The default is the judge.
    pub simulator: Option<ModelSettings>,
    /// Receive the agent's spans: `true` on a free port, or a fixed port.
    pub traces: Option<Short<Traces>>,
    /// See the agent's requests to its model, and keep them for `--replay`.
    pub model_proxy: Option<Short<ModelProxy>>,
    pub prices: Option<Prices>,
    /// The ADK config for the suite's evalsets, in place of the one beside each.
    #[serde(rename = "adk_config")]
    _adk_config: Option<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    /// The share of samples that must pass. The default is 1.
    pub min_pass_rate: Option<Rate>,
    /// The share of samples that may end in an error. The default is 0.
    pub max_error_rate: Option<Rate>,
    /// Scenarios that must pass their rule-based scores in every sample.
    #[serde(default)]
    pub required: Vec<String>,
    /// By tag: the share of its samples that must pass.
    #[serde(default)]
    pub tags: std::collections::BTreeMap<String, Rate>,
    /// How many more tokens than the baseline a run may use: 0.2 or 20% for a fifth more.
    pub max_token_increase: Option<Increase>,
}

/// The price of a million tokens, in any currency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input_per_million: f64,
    pub output_per_million: f64,
}

impl Prices {
    pub fn are_plausible(self) -> bool {
        let plausible = 0.0..1e12;
        plausible.contains(&self.input_per_million) && plausible.contains(&self.output_per_million)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Increase(pub f64);

impl TryFrom<String> for Increase {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => from_percent(percent),
            // A bare 20 is far more likely to mean 20% than 2000%.
            None => text.parse().ok().filter(|share| *share <= 2.0),
        };
        match share {
            Some(share) if share.is_finite() && share >= 0.0 => Ok(Self(share)),
            _ => Err(format!("`{text}` is not a share; write 0.2 or 20%")),
        }
    }
}

/// The most requests that the agent is sent in a second.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct PerSecond {
    #[schemars(skip)]
    pub gap: Duration,
}

impl TryFrom<f64> for PerSecond {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        match Duration::try_from_secs_f64(1.0 / rate) {
            Ok(gap) if rate >= 0.001 => Ok(Self { gap }),
            _ => Err("expected a number, 0.001 or more"),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traces {
    #[serde(default)]
    pub port: Port,
    /// The longest to wait for a sample's spans. The default is 10s.
    pub wait: Option<Period>,
}

impl MainKey for Traces {
    const MAIN_KEY: &'static str = "port";
}

/// Reads `agent`, whose keys are partly shared and partly those of its `type`.
pub fn read_agent(node: &Node) -> Result<AgentSettings, Problem> {
    let is_shared = |key: &str| Connection::KEYS.contains(&key);
    // These come first, so that credentials are known before any message is printed.
    let connection: Connection = node.only(is_shared).parse()?;
    for (name, value) in &connection.env {
        privacy::remember_if_credential(name, value);
    }
    // `agent: demo` is short for `agent: {type: demo}`.
    let type_node = node.near("type");
    let Some(type_name) = type_node.text() else {
        return Err(missing_type(node));
    };
    let own = type_node.with(node.only(|key| key != "type" && !is_shared(key)).data);
    let tagged = type_node.with(Data::Map(vec![(type_name.to_lowercase(), own)]));
    let kind = tagged
        .parse()
        .map_err(|problem| problem.also_knowing(Connection::KEYS))?;
    Ok(AgentSettings { kind, connection })
}

fn missing_type(agent: &Node) -> Problem {
    for (key, value) in agent.entries() {
        if key != "type" && nearest(key, &["type"]).is_some() {
            return Problem::unknown_key(key, &["type"]).at(value.place);
        }
    }
    agent.problem("`agent` needs a `type`")
}
