//! The agent card, which says where to call an A2A agent and in which version.

use std::path::Path;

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

/// Where a card was found, which decides how far to trust the address in it.
#[derive(Clone, Copy)]
enum Place {
    /// The suite gave the card's own URL.
    Named,
    BelowTheAgent,
    /// At the root of the origin, which several agents may share.
    Root,
}

impl Route {
    pub async fn discover(named: &Endpoint, wanted: Option<Version>, call: &Call) -> Result<Self, Fault> {
        let (card, place) = find_card(named, call).await?;
        let streaming = card.capabilities.streaming == Some(true);
        let preferred = wanted.unwrap_or(Version::V1_0);
        let interfaces = card.json_rpc_interfaces();
        let fitting = interfaces.iter().find(|interface| interface.version() == preferred);
        let Some(interface) = fitting.or(interfaces.first()) else {
            return Err(Fault::new(
                FaultKind::Misconfigured,
                "the agent's card lists no JSON-RPC interface",
            ));
        };
        let Ok(listed) = named.url.join(&interface.url) else {
            return Err(Fault::new(
                FaultKind::Misconfigured,
                "the agent's card has an invalid URL",
            ));
        };
        let url = match place {
            Place::Named => listed,
            Place::Root if !Path::new(listed.path()).starts_with(named.url.path()) => named.url.clone(),
            Place::Root | Place::BelowTheAgent => on_origin_of(&named.url, listed),
        };

        let version = wanted.unwrap_or(interface.version());
        let mut endpoint = named.at(url).map_err(misconfigured)?;
        if version == Version::V1_0 {
            endpoint = endpoint.with_header("a2a-version", "1.0");
        }
        Ok(Self {
            endpoint,
            version,
            streaming,
            tenant: interface.tenant.clone().filter(|tenant| !tenant.is_empty()),
        })
    }
}

async fn find_card(named: &Endpoint, call: &Call) -> Result<(Card, Place), Fault> {
    let fetch = async |endpoint: &Endpoint| endpoint.get(call).await?.json::<Card>("an A2A agent card").await;
    if named.url.path().ends_with(".json") {
        return Ok((fetch(named).await?, Place::Named));
    }
    let usual_place = named.join([".well-known", "agent-card.json"]);
    let refusal = match fetch(&usual_place).await {
        Err(fault) if fault.kind == FaultKind::Misconfigured => fault,
        outcome => return Ok((outcome?, Place::BelowTheAgent)),
    };
    let mut others = vec![(named.join([".well-known", "agent.json"]), Place::BelowTheAgent)];
    if named.url.path() != "/" {
        for name in ["agent-card.json", "agent.json"] {
            let mut url = named.url.clone();
            url.set_path(&format!("/.well-known/{name}"));
            others.push((named.at(url).map_err(misconfigured)?, Place::Root));
        }
    }
    for (endpoint, place) in others {
        if let Ok(card) = fetch(&endpoint).await {
            return Ok((card, place));
        }
    }
    Err(refusal)
}

impl Card {
    fn json_rpc_interfaces(self) -> Vec<Interface> {
        let mut listed_the_old_way = self.additional_interfaces.unwrap_or_default();
        if let Some(url) = self.url {
            let main = Interface {
                url,
                protocol_binding: self.preferred_transport.unwrap_or("JSONRPC".into()),
                ..Interface::default()
            };
            listed_the_old_way.insert(0, main);
        }
        let mut interfaces = self.supported_interfaces;
        for mut interface in listed_the_old_way {
            interface.protocol_version = "0.3".into();
            interfaces.push(interface);
        }
        interfaces.retain(|interface| interface.protocol_binding.eq_ignore_ascii_case("JSONRPC"));
        interfaces
    }
}

impl Interface {
    fn version(&self) -> Version {
        if self.protocol_version.starts_with("0.") {
            Version::V0_3
        } else {
            Version::V1_0
        }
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
