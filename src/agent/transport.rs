//! The HTTP clients. Neither follows a redirect, and a proxy is used only for a remote host.

use std::time::Duration;

use anyhow::Result;
use http::{Request, Response};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use reqwest::{Body, Client, ClientBuilder};
use url::Url;

use super::address::{is_loopback, public};
use super::reply::{broken, root_cause};
use crate::conversation::{Fault, FaultKind};

pub const CLIENT_NAME: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

fn is_plain_and_local(url: &Url) -> bool {
    url.scheme() == "http" && is_loopback(url)
}

/// A client for the origin of `url`.
pub fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Reading the system's certificates takes longer than a small run does.
    if is_plain_and_local(url) {
        builder.tls_certs_only([])
    } else {
        builder
    }
}

#[derive(Clone, Debug)]
pub enum Transport {
    /// The client that reqwest is built on. With no TLS or proxy to handle, its layers only cost a tenth more CPU.
    Local(Box<legacy::Client<HttpConnector, Body>>),
    General(Client),
}

impl Transport {
    pub fn to(url: &Url) -> Result<Self> {
        if !is_plain_and_local(url) {
            return Ok(Self::General(client_for(url).connect_timeout(CONNECT_TIMEOUT).build()?));
        }
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Ok(Self::Local(
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(connector)
                .into(),
        ))
    }

    /// `url` is the request's, for messages.
    pub async fn send(&self, request: Request<Body>, url: &Url) -> Result<Response<Body>, Fault> {
        let fault = |error: &(dyn std::error::Error + 'static), is_connect: bool| match is_connect {
            true => Fault::new(
                FaultKind::Unreachable,
                format!("cannot connect to {}: {}", public(url), root_cause(error)),
            ),
            false => broken(error),
        };
        match self {
            Self::Local(client) => match client.request(request).await {
                Ok(response) => Ok(response.map(Body::wrap)),
                Err(error) => Err(fault(&error, error.is_connect())),
            },
            Self::General(client) => {
                let sent = Box::pin(async { client.execute(request.try_into()?).await });
                sent.await
                    .map(Response::from)
                    .map_err(|error| fault(&error, error.is_connect()))
            }
        }
    }
}
