//! The keys of a suite file.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::file::{Data, Node, Problem};
use crate::agent::{AgentSettings, Connection, ModelSettings};
use crate::score::Expect;
use crate::setting::{Count, List, MainKey, Period, Rate, Short, Text, from_percent};

pub type Repeat = Count<1000>;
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
    pub scenarios: List<Text>,
    /// Samples per case. The default is 1.
    pub repeat: Option<Repeat>,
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
    /// The model for `judge` checks.
    pub judge: Option<ModelSettings>,
    /// The model that plays a simulated user. The default is the judge.
    pub simulator: Option<ModelSettings>,
    /// Receive the agent's spans: `true` on a free port, or a fixed port.
    pub traces: Option<Short<Traces>>,
    pub prices: Option<Prices>,
    /// The ADK config for the suite's evalsets, in place of the one beside each.
    pub adk_config: Option<Text>,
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

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Increase(pub f64);

impl TryFrom<String> for Increase {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let share = text.strip_suffix('%').map_or_else(|| text.parse().ok(), from_percent);
        // A bare 20 is far more likely to mean 20% than 2000%.
        let is_plain = |share: &f64| share.is_finite() && *share >= 0.0 && (*share <= 2.0 || text.ends_with('%'));
        share
            .filter(is_plain)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a share; write 0.2 or 20%"))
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
        let gap = Duration::try_from_secs_f64(1.0 / rate).ok().filter(|_| rate >= 0.001);
        gap.map(|gap| Self { gap }).ok_or("expected a number, 0.001 or more")
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traces {
    #[serde(default)]
    pub port: TracePort,
    /// The longest to wait for a sample's spans. The default is 10s.
    pub wait: Option<Period>,
}

impl MainKey for Traces {
    const MAIN_KEY: &'static str = "port";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub enum TracePort {
    Off,
    #[default]
    Free,
    Fixed(u16),
}

impl TryFrom<String> for TracePort {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.parse()) {
            ("true" | "yes" | "on", _) => Ok(Self::Free),
            ("false" | "no" | "off", _) => Ok(Self::Off),
            (_, Ok(port @ 1..)) => Ok(Self::Fixed(port)),
            _ => Err(format!("`{text}` is not true, false or a port")),
        }
    }
}

/// Reads `agent`, whose keys are partly shared and partly those of its `type`.
pub fn read_agent(node: &Node) -> Result<AgentSettings, Problem> {
    let is_shared = |key: &str| Connection::KEYS.contains(&key);
    // These come first, so that credentials are known before any message is printed.
    let connection: Connection = node.only(is_shared).parse()?;
    connection
        .env
        .iter()
        .for_each(|(name, value)| crate::privacy::remember_if_credential(name, value));
    let Some(kind) = node.get("type").or(node.text().map(|_| node)) else {
        let near = node
            .entries()
            .iter()
            .find(|(key, _)| strsim::damerau_levenshtein(&key.to_lowercase(), "type") <= 1);
        return Err(near.map_or(node.problem("`agent` needs a `type`"), |(key, value)| {
            value.problem(format!("unknown key `{key}`; did you mean `type`?"))
        }));
    };
    let own = Node {
        line: kind.line,
        ..node.only(|key| key != "type" && !is_shared(key))
    };
    let tagged = Node {
        line: node.line,
        data: Data::Map(vec![(kind.text().unwrap_or_default().to_lowercase(), own)]),
    };
    Ok(AgentSettings {
        kind: tagged
            .parse()
            .map_err(|problem| problem.also_knowing(Connection::KEYS))?,
        connection,
    })
}
