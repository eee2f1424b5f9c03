//! The agent card, which says where to call an A2A agent and in which version.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::agent::endpoint::Endpoint;
use crate::agent::{Call, misconfigured};
use crate::conversation::{Fault, FaultKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Version {
    #[serde(rename = "0.3")]
    V0_3,
    #[serde(rename = "1.0")]
    V1_0,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Card {
    supported_interfaces: Vec<Interface>,
    url: Option<String>,
    preferred_transport: Option<String>,
    additional_interfaces: Option<Vec<Interface>>,
    capabilities: Capabilities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Interface {
    url: String,
    #[serde(alias = "transport")]
    protocol_binding: String,
    protocol_version: String,
    tenant: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    streaming: Option<bool>,
}

/// How to call the agent.
pub struct Route {
    pub endpoint: Endpoint,
    pub version: Version,
    pub streaming: bool,
    pub tenant: Option<String>,
}

impl Route {
    pub async fn discover(named: &Endpoint, wanted: Option<Version>, call: &Call) -> Result<Self, Fault> {
        let names_card = named.url.path().ends_with(".json");
        let fetch = async |endpoint: Endpoint| endpoint.get(call).await?.json::<Card>("an A2A agent card").await;
        let card = match fetch(if names_card {
            named.clone()
        } else {
            named.join([".well-known", "agent-card.json"])
        })
        .await
        {
            Err(fault) if fault.kind == FaultKind::Misconfigured && !names_card => {
                fetch(named.join([".well-known", "agent.json"]))
                    .await
                    .map_err(|_| fault)
            }
            outcome => outcome,
        }?;

        let main = card.url.map(|url| Interface {
            url,
            protocol_binding: card.preferred_transport.unwrap_or("JSONRPC".into()),
            ..Interface::default()
        });
        // Those that state no version are listed the 0.3 way.
        let offered = card
            .supported_interfaces
            .into_iter()
            .map(|interface| (!interface.protocol_version.starts_with("0."), interface));
        let older = main
            .into_iter()
            .chain(card.additional_interfaces.into_iter().flatten())
            .map(|interface| (false, interface));
        let (version, interface) = offered
            .chain(older)
            .filter(|(_, interface)| interface.protocol_binding.eq_ignore_ascii_case("JSONRPC"))
            .map(|(is_1_0, interface)| (if is_1_0 { Version::V1_0 } else { Version::V0_3 }, interface))
            .min_by_key(|(version, _)| *version != wanted.unwrap_or(Version::V1_0))
            .ok_or_else(|| Fault::new(FaultKind::Misconfigured, "the agent's card lists no JSON-RPC interface"))?;

        let listed = named
            .url
            .join(&interface.url)
            .map_err(|_| Fault::new(FaultKind::Misconfigured, "the agent's card has an invalid URL"))?;
        let endpoint = named
            .at(if names_card {
                listed
            } else {
                on_origin_of(&named.url, listed)
            })
            .map_err(misconfigured)?;
        let version = wanted.unwrap_or(version);
        let endpoint = if version == Version::V1_0 {
            endpoint.with_header("a2a-version", "1.0")
        } else {
            endpoint
        };
        Ok(Self {
            endpoint,
            version,
            streaming: card.capabilities.streaming == Some(true),
            tenant: interface.tenant.filter(|tenant| !tenant.is_empty()),
        })
    }
}

/// Cards often name a fixed port or the production host. The agent under test is the one that the suite names.
fn on_origin_of(named: &Url, listed: Url) -> Url {
    if listed.origin() == named.origin() {
        return listed;
    }
    let mut url = named.clone();
    if named.path() == "/" {
        url.set_path(listed.path());
    }
    url
}
