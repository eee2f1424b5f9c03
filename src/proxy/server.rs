//! Gives each worker a loopback address of its own. The proxy has its own thread, so that no stream waits for the harness.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use http::header::{HOST, ORIGIN};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime;
use tokio::sync::oneshot;
use url::Url;

use super::forward::{ReplyBody, Upstreams, own_error};
use super::routes::{Route, below, routes};
use crate::agent::address::is_loopback;
use crate::environment;
use crate::tape::{OnMiss, Track};

const PLACEHOLDER: &str = "model_proxy";

/// It stops listening when it is dropped.
pub struct Proxy {
    runtime: runtime::Handle,
    upstreams: Arc<Upstreams>,
    port: Option<u16>,
    /// The variables that are the same for every worker.
    variables: Vec<(String, String)>,
    _stop: oneshot::Sender<Infallible>,
}

/// One worker's address.
pub struct Listener {
    pub variables: Vec<(String, String)>,
    pub placeholder: (String, String),
    gate: Arc<Gate>,
}

struct Gate {
    /// Only the worker's agent knows this start of the path. It is empty on a fixed port.
    secret_prefix: String,
    upstreams: Arc<Upstreams>,
    track: Mutex<Arc<Track>>,
}

impl Proxy {
    /// Without a `port`, each listener gets a free one. `env` is what the suite sets for the agent.
    pub fn start(
        upstream: Option<&Url>,
        port: Option<u16>,
        env: &BTreeMap<String, String>,
        on_miss: OnMiss,
    ) -> Result<Self> {
        let before = |name: &str| {
            let own = env
                .get(name)
                .filter(|value| !value.is_empty() && !value.contains(PLACEHOLDER));
            own.cloned().or_else(|| environment::variable(name))
        };
        let upstreams = Arc::new(Upstreams::new(routes(upstream, before)?));

        let mut variables = no_proxy(before);
        if on_miss == OnMiss::Refuse {
            let keys = upstreams.routes.iter().flat_map(Route::key_variables);
            let unset = keys.filter(|name| before(name).is_none());
            variables.extend(unset.map(|name| (name.to_string(), "offline".into())));
        }

        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped))?;
        Ok(Self {
            runtime: handle,
            upstreams,
            port,
            variables,
            _stop: stop,
        })
    }

    /// Requests go on `track` until [`Listener::switch_to`] names another.
    pub fn listen(&self, track: Arc<Track>) -> Result<Listener> {
        let port = self.port.unwrap_or(0);
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("the model proxy cannot listen on port {port}"))?;
        socket.set_nonblocking(true)?;
        let secret_prefix = match self.port {
            Some(_) => String::new(),
            None => format!("/{}", uuid::Uuid::new_v4().simple()),
        };
        let address = format!("http://{}{secret_prefix}", socket.local_addr()?);
        let gate = Arc::new(Gate {
            secret_prefix,
            upstreams: self.upstreams.clone(),
            track: Mutex::new(track),
        });
        let _on_its_thread = self.runtime.enter();
        self.runtime.spawn(serve(TcpListener::from_std(socket)?, gate.clone()));

        let mut variables = self.variables.clone();
        for route in &self.upstreams.routes {
            variables.push((route.variable.into(), format!("{address}{}", route.prefix)));
        }
        Ok(Listener {
            variables,
            placeholder: (PLACEHOLDER.into(), address),
            gate,
        })
    }
}

/// Many clients would send even a request for loopback to the machine's own HTTP proxy.
fn no_proxy(before: impl Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
    if proxies.into_iter().all(|name| before(name).is_none()) {
        return Vec::new();
    }
    let hosts = match before("no_proxy").or_else(|| before("NO_PROXY")) {
        Some(hosts) if hosts == "*" => hosts,
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".into(),
    };
    vec![("NO_PROXY".into(), hosts.clone()), ("no_proxy".into(), hosts)]
}

impl Listener {
    /// Gives back the track that it had.
    pub fn switch_to(&self, track: Arc<Track>) -> Arc<Track> {
        std::mem::replace(
            &mut self.gate.track.lock().unwrap_or_else(PoisonError::into_inner),
            track,
        )
    }

    pub fn track(&self) -> Arc<Track> {
        self.gate.track()
    }
}

async fn serve(socket: TcpListener, gate: Arc<Gate>) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let gate = gate.clone();
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            let service = service_fn(|request| gate.handle(request));
            let mut connection = http1::Builder::new();
            // The agent's client reports its own broken connections.
            let _ = connection
                .auto_date_header(false)
                .serve_connection(TokioIo::new(stream), service)
                .await;
        });
    }
}

impl Gate {
    fn track(&self) -> Arc<Track> {
        self.track.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn handle(&self, request: Request<Incoming>) -> Result<Response<ReplyBody>, Infallible> {
        let uri = request.uri().clone();
        let path = match below(uri.path(), &self.secret_prefix) {
            Some(path) if is_from_a_local_program(&request) => path,
            _ => {
                let message = "this address serves only the agent that was given it";
                return Ok(own_error(StatusCode::FORBIDDEN, message));
            }
        };
        Ok(self.upstreams.answer(request, path, &self.track()).await)
    }
}

/// Not from a web page, and not from a client that takes this for a general HTTP proxy.
fn is_from_a_local_program(request: &Request<Incoming>) -> bool {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
    let url = host.and_then(|host| Url::parse(&format!("http://{host}")).ok());
    url.is_some_and(|url| is_loopback(&url))
        && request.uri().authority().is_none()
        && !request.headers().contains_key(ORIGIN)
}
