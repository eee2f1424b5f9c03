//! The `EVAL_OTEL_*` variables: OpenTelemetry's own settings, with `EVAL_` in front.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use url::Url;

use super::attributes::Attributes;
use super::link::{Client, Link};
use super::outlet::{Outlet, Sink};
use super::request::{Compression, Signal};
use super::{otlp_grpc, otlp_http};
use crate::agent::address::{Address, take_basic_auth};
use crate::agent::transport::{CLIENT_NAME, Options};
use crate::environment::variable;
use crate::privacy::{self, Content};

const SERVICE_NAME: &str = "service.name";
const DEFAULT_SERVICE: &str = "agentops-evals";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

const SWITCH: &[(&str, bool)] = &[("true", true), ("false", false)];
const EXPORTERS: &[(&str, Exporter)] = &[
    ("otlp", Exporter::Otlp),
    ("console", Exporter::Console),
    ("none", Exporter::None),
];
const PROTOCOLS: &[(&str, Protocol)] = &[("http/protobuf", Protocol::Http), ("grpc", Protocol::Grpc)];
const COMPRESSIONS: &[(&str, Compression)] = &[("gzip", Compression::Gzip), ("none", Compression::None)];

pub struct Settings {
    /// Empty when the export is off.
    pub outlets: Vec<Outlet>,
    pub wants_content: bool,
}

#[derive(Clone, Copy)]
enum Exporter {
    Otlp,
    Console,
    None,
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Http,
    Grpc,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let outlets = outlets()?;
        let has_traces = outlets.iter().any(|to| to.signal == Signal::Traces);
        Ok(Self {
            wants_content: Content::for_export()? == Content::Exported && has_traces,
            outlets,
        })
    }
}

fn outlets() -> Result<Vec<Outlet>> {
    let mut outlets = Vec::new();
    if read("SDK_DISABLED", one_of(SWITCH))? == Some(true) {
        return Ok(outlets);
    }
    for signal in [Signal::Traces, Signal::Metrics] {
        if let Some(sink) = sink(signal)? {
            let resource = resource()?;
            outlets.push(Outlet { signal, sink, resource });
        }
    }
    Ok(outlets)
}

/// `None` when the signal is off.
fn sink(signal: Signal) -> Result<Option<Sink>> {
    let name = format!("{}_EXPORTER", signal.name().to_uppercase());
    Ok(match read(&name, one_of(EXPORTERS))?.unwrap_or(Exporter::Otlp) {
        Exporter::None => None,
        Exporter::Console => Some(Sink::Console),
        Exporter::Otlp => link(signal)?.map(|link| Sink::Collector(link.into())),
    })
}

/// Parses `EVAL_OTEL_{name}` if it is set.
fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let name = format!("EVAL_OTEL_{name}");
    match variable(&name).unwrap_or_default().trim() {
        "" => Ok(None),
        text => parse(text).context(name).map(Some),
    }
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

fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T> {
    move |text| {
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(*chosen);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        bail!("`{text}` is not one of {}", names.join(", "))
    }
}

/// `None` when the signal has no endpoint.
fn link(signal: Signal) -> Result<Option<Link>> {
    let Some(mut url) = otlp(signal, "ENDPOINT", address)? else {
        return Ok(None);
    };
    let protocol = otlp(signal, "PROTOCOL", one_of(PROTOCOLS))?.unwrap_or(Protocol::Http);
    // A signal's own endpoint is whole as it stands.
    let is_whole = read(&own_name(signal, "ENDPOINT"), address)?.is_some();
    if protocol == Protocol::Http && !is_whole {
        url.set_path(&format!("{}/v1/{}", url.path().trim_end_matches('/'), signal.name()));
    }

    let mut headers = otlp(signal, "HEADERS", headers)?.unwrap_or_default();
    headers
        .entry(USER_AGENT)
        .or_insert(HeaderValue::from_static(CLIENT_NAME));
    if let Some(credentials) = take_basic_auth(&mut url) {
        headers.entry(AUTHORIZATION).or_insert(credentials);
    }

    let tls = tls(signal)?;
    let compression = otlp(signal, "COMPRESSION", one_of(COMPRESSIONS))?.unwrap_or(Compression::None);
    let client = client(protocol, &url, tls, compression).context("cannot set up the export")?;
    let timeout = otlp(signal, "TIMEOUT", milliseconds)?.unwrap_or(DEFAULT_TIMEOUT);
    Ok(Some(Link {
        signal,
        client,
        url,
        headers,
        timeout,
    }))
}

fn client(protocol: Protocol, url: &Url, tls: Options, compression: Compression) -> Result<Client> {
    Ok(match protocol {
        Protocol::Http => Client::Http(otlp_http::Client::new(url, tls, compression)?.into()),
        Protocol::Grpc => Client::Grpc(otlp_grpc::Client::new(url, tls, compression)?.into()),
    })
}

fn address(text: &str) -> Result<Url> {
    let address = Address::try_from(text.to_owned()).map_err(anyhow::Error::msg)?;
    address.resolve(None)
}

fn milliseconds(text: &str) -> Result<Duration> {
    match text.parse::<u32>() {
        Ok(number @ 1..) => Ok(Duration::from_millis(number.into())),
        _ => bail!("`{text}` is not a positive number of milliseconds"),
    }
}

fn tls(signal: Signal) -> Result<Options> {
    let chain = otlp(signal, "CLIENT_CERTIFICATE", certificates)?;
    let key = otlp(signal, "CLIENT_KEY", private_key)?;
    ensure!(
        chain.is_some() == key.is_some(),
        "set both EVAL_OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY, or neither"
    );
    Ok(Options {
        authorities: otlp(signal, "CERTIFICATE", certificates)?,
        identity: chain.zip(key),
        ..Default::default()
    })
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&file(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => bail!("{path} holds no PEM certificate"),
    }
}

fn private_key(path: &str) -> Result<PrivateKeyDer<'static>> {
    // The parser's error may quote a line of the key.
    PrivateKeyDer::from_pem_slice(&file(path)?).or_else(|_| bail!("{path} holds no PEM private key"))
}

fn file(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {path}"))
}

/// `key=value,key=value`, with percent-encoded values. These may be credentials, so no error repeats them.
fn pairs(text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    for (entry, number) in entries.zip(1..) {
        let (key, value) = entry.split_once('=').unwrap_or_default();
        ensure!(!key.is_empty(), "entry {number} is not `key=value`");
        let value = percent_decode_str(value.trim()).decode_utf8_lossy();
        pairs.push((key.trim().into(), value.into()));
    }
    Ok(pairs)
}

fn headers(text: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for ((name, value), number) in pairs(text)?.into_iter().zip(1..) {
        privacy::remember_if_credential(&name, &value);
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            bail!("entry {number} is not a valid header");
        };
        headers.try_append(name, value)?;
    }
    Ok(headers)
}

fn resource() -> Result<Resource> {
    // Later values replace earlier ones.
    let mut values = BTreeMap::from([(SERVICE_NAME.to_owned(), DEFAULT_SERVICE.to_owned())]);
    values.extend(read("RESOURCE_ATTRIBUTES", pairs)?.unwrap_or_default());
    if let Some(name) = read("SERVICE_NAME", |name| Ok(name.to_owned()))? {
        values.insert(SERVICE_NAME.into(), name);
    }
    let mut attributes = Attributes::default();
    for (key, value) in &values {
        attributes.text(key, value);
    }
    Ok(Resource {
        attributes: attributes.0,
        ..Default::default()
    })
}
