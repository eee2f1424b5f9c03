//! A model that works for the harness: the judge, or the simulated user.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use super::address::{Address, Headers, Secret};
use super::endpoint::Endpoint;
use super::openai::client::{Api, Client, Item};
use super::reply::parse;
use super::{Call, Retries};
use crate::conversation::{Fault, FaultKind};
use crate::digest::{self, Digest};
use crate::setting::Text;

/// A model behind an OpenAI-compatible API.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    url: Address,
    pub model: Text,
    api_key: Option<Secret>,
    #[serde(default)]
    headers: Headers,
    #[serde(default)]
    api: Api,
    /// More request fields, such as `temperature`.
    #[serde(default)]
    params: Map<String, Value>,
}

impl ModelSettings {
    /// Covers what decides the model's replies, but not where it is served.
    pub fn digest(&self) -> Digest {
        Digest::of(&(&self.model, digest::sorted(&self.params)))
    }

    pub fn check(&self) -> Result<()> {
        self.client().map(drop)
    }

    fn client(&self) -> Result<Client> {
        let endpoint = Endpoint::new(self.url.resolve(None)?, self.api_key.as_ref(), &self.headers)?;
        Client::new(endpoint, self.api, &self.model, self.params.clone())
    }

    pub fn credentials(&self) -> impl Iterator<Item = String> {
        let key = self.api_key.iter().map(|key| key.0.as_str());
        key.chain(self.headers.values())
            .filter(|value| crate::privacy::scrub(value) != *value)
            .map(str::to_owned)
    }
}

pub struct Model {
    /// Who the model plays, for messages.
    role: &'static str,
    client: Client,
    pub digest: Digest,
    timeout: Duration,
    slots: Semaphore,
    outages_in_a_row: Cell<u32>,
    last_outage: RefCell<Option<Fault>>,
}

impl Model {
    pub fn new(role: &'static str, settings: &ModelSettings, timeout: Duration, concurrency: usize) -> Result<Self> {
        let (client, slots) = (settings.client()?, Semaphore::new(concurrency));
        Ok(Self {
            role,
            client,
            digest: settings.digest(),
            timeout,
            slots,
            outages_in_a_row: Cell::default(),
            last_outage: RefCell::default(),
        })
    }

    /// Asks for a JSON object with `fields`, each a name and a JSON type. Anything else, however close, is a fault.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        instructions: &str,
        prompt: String,
        fields: &[(&str, &str)],
    ) -> Result<T, Fault> {
        let properties: Map<String, Value> = fields
            .iter()
            .map(|(name, kind)| ((*name).into(), json!({"type": kind})))
            .collect();
        let schema = &json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties, "additionalProperties": false});
        let history = [
            Item::Text {
                role: "system",
                content: instructions.into(),
            },
            Item::Text {
                role: "user",
                content: prompt,
            },
        ];
        let mut retries = Retries::default();
        let outcome = loop {
            let outcome = self.attempt(&history, schema).await;
            match outcome.as_ref().err().and_then(|fault| retries.pause_after(fault)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break outcome.map_err(|fault| fault.of(self.role)),
            }
        };
        let outage = outcome
            .as_ref()
            .err()
            .filter(|fault| fault.kind.is_transient() || fault.kind == FaultKind::Misconfigured);
        self.outages_in_a_row
            .set(outage.map_or(0, |_| self.outages_in_a_row.get() + 1));
        self.last_outage.replace(outage.cloned());
        outcome
    }

    async fn attempt<T: DeserializeOwned>(&self, history: &[Item], schema: &Value) -> Result<T, Fault> {
        let _slot = self.slots.acquire().await;
        let call = Call::new(None);
        let reply = call
            .within(self.timeout, self.client.complete(history, Some(schema), &call))
            .await?;
        if reply.cut_off {
            return Err(Fault::unreadable("the reply was cut off").with_detail(reply.text));
        }
        parse(
            crate::matcher::without_code_fence(&reply.text).as_bytes(),
            "the JSON object that was asked for",
        )
    }

    /// The cause, once the model has stayed away for several requests in a row.
    pub fn outage(&self) -> Option<Fault> {
        self.last_outage
            .borrow()
            .clone()
            .filter(|_| self.outages_in_a_row.get() >= 5)
    }
}
