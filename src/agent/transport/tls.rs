//! Whom a TLS connection trusts, and who it says that it is.

use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, Result};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use super::Options;

/// Reading the system's certificates takes longer than a small run does, so it is done once, and only for `https`.
static SYSTEM_TRUST: LazyLock<Result<Arc<Verifier>, rustls::Error>> =
    LazyLock::new(|| Verifier::new(default_provider().into()).map(Arc::new));

/// The settings for a connection whose URL has this `scheme`.
pub fn config(scheme: &str, options: Options) -> Result<ClientConfig> {
    let builder =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let builder = if scheme == "https" && options.authorities.is_none() {
        let trust = SYSTEM_TRUST.clone().context("cannot read the system's certificates")?;
        builder.dangerous().with_custom_certificate_verifier(trust)
    } else {
        let mut roots = RootCertStore::empty();
        for authority in options.authorities.unwrap_or_default() {
            roots.add(authority).context("a certificate is not valid")?;
        }
        builder.with_root_certificates(roots)
    };
    match options.identity {
        Some((chain, key)) => builder
            .with_client_auth_cert(chain, key)
            .context("the client's certificate and key cannot be used"),
        None => Ok(builder.with_no_client_auth()),
    }
}
