//! A connection to a real MCP server.

use std::time::{Duration, Instant};

use rmcp::model::{ClientConfig, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{Peer, RoleClient};
use tokio::time::timeout;

use super::http_client::Client;
use super::settings::{Backing, ServerSettings};
use crate::agent::address::public;
use crate::agent::endpoint::Endpoint;
use crate::agent::process::Process;
use crate::agent::reply::root_cause;
use crate::agent::{Surroundings, misconfigured};
use crate::conversation::{Fault, FaultKind};
use crate::setting::Period;

pub struct Upstream {
    connection: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
    /// The tools that it had when it was first asked.
    pub tools: Vec<String>,
}

impl Upstream {
    /// `None` for a mock.
    ///
    /// It tries the handshake, and then on a new connection the newer opening. `rmcp`'s own probe gives a server 10 s
    /// and then shakes hands on the same connection, which one that was only slow to start refuses.
    pub async fn connect(settings: &ServerSettings, surroundings: &Surroundings) -> Result<Option<Self>, Fault> {
        let started = Instant::now();
        let first = Self::connect_by(ClientLifecycleMode::Initialize, settings, surroundings).await;
        if first.is_ok() || started.elapsed() >= settings.start_timeout.0 {
            return first;
        }
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let second = Self::connect_by(
            ClientLifecycleMode::Discover { preferred_versions },
            settings,
            surroundings,
        );
        second.await.or(first)
    }

    async fn connect_by(
        opening: ClientLifecycleMode,
        settings: &ServerSettings,
        surroundings: &Surroundings,
    ) -> Result<Option<Self>, Fault> {
        let limit = settings.start_timeout;
        match &settings.backing {
            Backing::Mock(_) => Ok(None),
            Backing::Url { url, headers } => {
                let endpoint = Endpoint::new(url.resolve(None).map_err(misconfigured)?, None, headers);
                let endpoint = endpoint.map_err(misconfigured)?;
                let address = public(&endpoint.url);
                let config = StreamableHttpClientTransportConfig::with_uri(address.as_str());
                let client = Client::new(endpoint).map_err(misconfigured)?;
                let transport = StreamableHttpClientTransport::with_client(client, config);
                match Self::open(transport, opening, limit).await {
                    Ok(upstream) => Ok(Some(upstream)),
                    Err(fault) => Err(Fault {
                        kind: FaultKind::Unreachable,
                        ..fault.of(&address)
                    }),
                }
            }
            Backing::Command { argv, env } => {
                let mut process = Process::agent(argv, None, env, surroundings)?;
                let (stdin, stdout) = process.pipes()?;
                match Self::open((stdout, stdin), opening, limit).await {
                    Ok(mut upstream) => {
                        upstream.process = Some(process);
                        Ok(Some(upstream))
                    }
                    Err(fault) => {
                        let last_words = process.post_mortem(fault.kind, "").await.detail;
                        let detail = format!("{last_words}\n{}", fault.detail);
                        Err(fault.with_detail(detail.trim()))
                    }
                }
            }
        }
    }

    async fn open<E, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        opening: ClientLifecycleMode,
        limit: Period,
    ) -> Result<Self, Fault>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let unusable = |message: &str| Fault::new(FaultKind::Misconfigured, message);
        let asking = async {
            let client = ClientConfig::default().with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
            let connection = client.serve_with_lifecycle(transport, opening).await;
            let connection = connection
                .map_err(|error| unusable("it does not answer as an MCP server").with_detail(root_cause(&error)))?;
            let tools = connection.list_all_tools().await;
            let tools =
                tools.map_err(|error| unusable("it does not list its tools").with_detail(root_cause(&error)))?;
            Ok(Self {
                connection,
                process: None,
                tools: tools.into_iter().map(|tool| tool.name.into()).collect(),
            })
        };
        let outcome = timeout(limit.0, asking).await;
        outcome.unwrap_or_else(|_| Err(unusable(&format!("it did not answer within {limit} (`start_timeout`)"))))
    }

    pub fn peer(&self) -> Peer<RoleClient> {
        self.connection.peer().clone()
    }

    pub fn has_gone(&mut self) -> bool {
        self.connection.is_transport_closed() || self.process.as_mut().is_some_and(Process::has_exited)
    }

    /// The last lines that its command logged.
    pub fn tail(&self) -> Option<String> {
        self.process.as_ref().map(Process::tail)
    }

    pub async fn close(mut self) {
        let _ = self.connection.close_with_timeout(Duration::from_secs(1)).await;
        if let Some(process) = self.process {
            process.terminate().await;
        }
    }
}
