//! The `EVAL_OTEL_*` variables: OpenTelemetry's own settings, with `EVAL_` in front.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Client, Identity};
use url::Url;

use super::link::Link;
use super::wire::Protocol;
use super::{Signal, Target};
use crate::agent::address::Address;
use crate::agent::reply::root_cause;
use crate::agent::transport::{CLIENT_NAME, client_for};
use crate::environment::variable;
use crate::privacy::{self, Content};

const SERVICE: &str = "agentops-evals";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    /// Empty when the export is off.
    pub targets: Vec<Target>,
    pub wants_content: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Exporter {
    Otlp,
    Console,
    None,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let disabled = read("SDK_DISABLED", |text| one_of(text, &[("true", true), ("false", false)]))?;
        let exporters = [
            ("otlp", Exporter::Otlp),
            ("console", Exporter::Console),
            ("none", Exporter::None),
        ];
        let mut targets = Vec::new();
        for signal in [Signal::Traces, Signal::Metrics]
            .into_iter()
            .filter(|_| disabled != Some(true))
        {
            let name = format!("{}_EXPORTER", signal.name().to_uppercase());
            let link = match read(&name, |text| one_of(text, &exporters))?.unwrap_or(Exporter::Otlp) {
                Exporter::None => continue,
                Exporter::Console => None,
                Exporter::Otlp => match link(signal)? {
                    None => continue,
                    link => link.map(Arc::new),
                },
            };
            targets.push(Target {
                signal,
                link,
                resource: resource()?,
            });
        }
        let has_traces = targets.iter().any(|target| target.signal == Signal::Traces);
        Ok(Self {
            targets,
            wants_content: Content::for_export()? == Content::Exported && has_traces,
        })
    }
}

/// Parses `EVAL_OTEL_{name}` if it is set.
fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let name = format!("EVAL_OTEL_{name}");
    variable(&name)
        .filter(|text| !text.trim().is_empty())
        .map(|text| parse(text.trim()).context(name))
        .transpose()
}

fn own_name(signal: Signal, name: &str) -> String {
    format!("EXPORTER_OTLP_{}_{name}", signal.name().to_uppercase())
}

/// An OTLP setting: the signal's own form, or else the general one.
fn otlp<T>(signal: Signal, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    match read(&own_name(signal, name), &parse)? {
        None => read(&format!("EXPORTER_OTLP_{name}"), parse),
        own => Ok(own),
    }
}

fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text))
        .map(|(_, value)| *value);
    chosen.with_context(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        format!("`{text}` is not one of {}", names.join(", "))
    })
}

/// `None` when the signal has no endpoint.
fn link(signal: Signal) -> Result<Option<Link>> {
    let address = |text: &str| {
        Address::try_from(text.to_owned())
            .map_err(anyhow::Error::msg)?
            .resolve(None)
    };
    let Some(mut url) = otlp(signal, "ENDPOINT", address)? else {
        return Ok(None);
    };
    let protocols = [("http/protobuf", Protocol::Http), ("grpc", Protocol::Grpc)];
    let protocol = otlp(signal, "PROTOCOL", |text| one_of(text, &protocols))?.unwrap_or(Protocol::Http);
    // A signal's own endpoint is whole as it stands.
    if protocol == Protocol::Http && read(&own_name(signal, "ENDPOINT"), address)?.is_none() {
        url.set_path(&format!("{}/v1/{}", url.path().trim_end_matches('/'), signal.name()));
    }
    let milliseconds = |text: &str| match text.parse::<u32>() {
        Ok(number @ 1..) => Ok(Duration::from_millis(number.into())),
        _ => bail!("`{text}` is not a positive number of milliseconds"),
    };
    Ok(Some(Link {
        signal,
        protocol,
        client: client(signal, protocol, &url)?,
        url,
        headers: otlp(signal, "HEADERS", headers)?.unwrap_or_default(),
        timeout: otlp(signal, "TIMEOUT", milliseconds)?.unwrap_or(DEFAULT_TIMEOUT),
        gzip: otlp(signal, "COMPRESSION", |text| {
            one_of(text, &[("gzip", true), ("none", false)])
        })? == Some(true),
        failures: Default::default(),
    }))
}

fn client(signal: Signal, protocol: Protocol, url: &Url) -> Result<Client> {
    let file = |path: &str| std::fs::read(path).with_context(|| format!("cannot read {path}"));
    let certificates = |path: &str| {
        let found = Certificate::from_pem_bundle(&file(path)?).unwrap_or_default();
        ensure!(!found.is_empty(), "{path} holds no PEM certificate");
        Ok(found)
    };
    let mut builder = client_for(url).user_agent(CLIENT_NAME);
    if protocol == Protocol::Grpc {
        builder = builder.http2_prior_knowledge();
    }
    if let Some(authorities) = otlp(signal, "CERTIFICATE", certificates)? {
        builder = builder.tls_certs_only(authorities);
    }
    let identity = [
        otlp(signal, "CLIENT_CERTIFICATE", file)?,
        otlp(signal, "CLIENT_KEY", file)?,
    ];
    if identity.iter().any(Option::is_some) {
        let identity = Identity::from_pem(&identity.map(Option::unwrap_or_default).join(&b'\n')).ok();
        builder = builder.identity(identity.context(
            "EVAL_OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must name a PEM certificate and its key",
        )?);
    }
    builder
        .build()
        .or_else(|error| bail!("cannot set up TLS for the export: {}", root_cause(&error)))
}

/// `key=value,key=value`, with percent-encoded values. These may be credentials, so no error repeats them.
fn pairs(text: &str) -> Result<Vec<(&str, String)>> {
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty()).zip(1..);
    entries
        .map(|(entry, number)| {
            let pair = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            let (key, value) = pair.with_context(|| format!("entry {number} is not `key=value`"))?;
            Ok((
                key.trim(),
                percent_decode_str(value.trim()).decode_utf8_lossy().into_owned(),
            ))
        })
        .collect()
}

fn headers(text: &str) -> Result<HeaderMap> {
    let header = |((name, value), number): ((&str, String), u32)| {
        privacy::remember_if_credential(name, &value);
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.with_context(|| format!("entry {number} is not a valid header"))
    };
    pairs(text)?.into_iter().zip(1..).map(header).collect()
}

fn resource() -> Result<Resource> {
    let attributes = |text: &str| {
        Ok(pairs(text)?
            .into_iter()
            .map(|(key, value)| KeyValue::new(key.to_owned(), value))
            .collect())
    };
    let given: Vec<KeyValue> = read("RESOURCE_ATTRIBUTES", attributes)?.unwrap_or_default();
    // Later attributes replace earlier ones.
    Ok(Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name(SERVICE)
        .with_attributes(given)
        .with_attributes(read("SERVICE_NAME", |name| {
            Ok(KeyValue::new("service.name", name.to_owned()))
        })?)
        .build())
}
