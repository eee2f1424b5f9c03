//! The one HTTP client. It follows no redirect, and uses a proxy only for a remote host.
//!
//! This is the client that reqwest is built on, without the layers that cost a tenth more CPU for each request.

mod connect;
mod tls;

use std::error::Error;
use std::task::{Context, Poll};

use anyhow::Result;
use bytes::Bytes;
use http::header::PROXY_AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use url::Url;

use connect::Connector;

pub const CLIENT_NAME: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Debug, Default)]
pub struct Options {
    /// The certificates to trust in place of the system's.
    pub authorities: Option<Vec<CertificateDer<'static>>>,
    /// The client's own certificate chain and key.
    pub identity: Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>,
    /// Speak HTTP/2 from the first byte, as gRPC does. Otherwise TLS negotiates the version.
    pub http2_only: bool,
}

/// A pool of connections to one origin.
#[derive(Debug)]
pub struct HttpClient<B = Full<Bytes>> {
    pool: legacy::Client<Connector, B>,
    /// For a proxy that forwards each request. A tunnel gets its credentials when it is opened.
    proxy_authorization: Option<HeaderValue>,
}

impl<B> HttpClient<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    /// A client for the origin of `url`.
    pub fn to(url: &Url) -> Result<Self> {
        Self::with(url, Options::default())
    }

    pub fn with(url: &Url, options: Options) -> Result<Self> {
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).http2_only(options.http2_only);
        let connector = Connector::to(url, options)?;
        Ok(Self {
            proxy_authorization: connector.proxy_authorization(),
            pool: builder.build(connector),
        })
    }

    /// Gives the reply as soon as its head has come, whatever its status. The body streams.
    pub fn request(&self, mut request: Request<B>) -> ResponseFuture {
        if let Some(credentials) = &self.proxy_authorization {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        self.pool.request(request)
    }
}

impl<B> Clone for HttpClient<B> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            proxy_authorization: self.proxy_authorization.clone(),
        }
    }
}

impl<B> tower_service::Service<Request<B>> for HttpClient<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<Incoming>;
    type Error = legacy::Error;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.request(request)
    }
}
