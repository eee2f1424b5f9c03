//! Where a server is, and the credentials for it. Reading one makes [`privacy`] remove it from all output.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Position, Url};

use crate::{privacy, template};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(inline)]
pub struct Secret(pub String);

impl From<String> for Secret {
    fn from(secret: String) -> Self {
        privacy::remember(&secret);
        Self(secret.trim().to_owned())
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

/// Extra request headers.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
#[schemars(inline, with = "BTreeMap<String, String>")]
pub struct Headers(pub(super) HeaderMap);

impl Headers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|value| value.to_str().ok())
    }
}

impl TryFrom<BTreeMap<String, String>> for Headers {
    type Error = anyhow::Error;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self> {
        for (name, value) in &written {
            privacy::remember_if_credential(name, value);
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &written {
            let Ok(parsed) = HeaderName::try_from(name) else {
                bail!("a header's name may hold only letters, digits and `-`");
            };
            headers.try_append(parsed, header_value(name, value)?)?;
        }
        Ok(Self(headers))
    }
}

pub(super) fn header_value(name: &str, value: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(value.trim())
        .ok()
        .with_context(|| format!("`{name}` holds a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// An http or https URL.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Address(String);

impl Address {
    pub fn resolve(&self, port: Option<u16>) -> Result<Url> {
        let text = template::fill(&self.0, |name| match (name, port) {
            ("port", Some(port)) => Ok(Cow::from(port.to_string())),
            _ => bail!("a URL's only placeholder is `{{{{port}}}}`, together with `start`"),
        })?;
        // The URL may hold a password, so no message repeats it.
        ensure!(
            text.to_lowercase().starts_with("http://") || text.to_lowercase().starts_with("https://"),
            "the URL must begin with http:// or https://"
        );
        Url::parse(&text).context("the URL is not valid")
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let address = Self(text.trim().to_owned());
        let url = address.resolve(Some(1)).map_err(|error| format!("{error:#}"))?;
        remember_credentials(&url);
        Ok(address)
    }
}

pub fn remember_credentials(url: &Url) {
    let password = url.password().unwrap_or_default();
    privacy::remember(password);
    privacy::remember(&percent_decode_str(password).decode_utf8_lossy());
    for (name, value) in url.query_pairs() {
        privacy::remember_if_credential(&name, &value);
    }
}

/// Takes the user and password out of `url`, as the value of an `Authorization` header.
pub fn take_basic_auth(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>());
    privacy::remember(&encoded);
    url.set_password(None).ok()?;
    url.set_username("").ok()?;
    header_value("url", &format!("Basic {encoded}")).ok()
}

/// `url` as a message may show it: without credentials or query.
pub fn public(url: &Url) -> String {
    let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
    privacy::scrub(&format!("{}://{host_and_path}", url.scheme())).into()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}
