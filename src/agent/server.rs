//! `agent.start`: the harness runs the agent's server itself.

use std::cell::RefCell;
use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;

use super::address::public;
use super::endpoint::Endpoint;
use super::process::Process;
use super::{Agent, AgentSettings, Call, Instance, Session, Setup, Surroundings, misconfigured};
use crate::conversation::{Fault, FaultKind, Input, Turn};
use crate::setting::{Argv, MainKey, Period};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// `{{port}}` and `{{scratch}}` stand for a free port and an empty folder, as do `PORT` and `SCRATCH_DIR`.
    pub command: Argv,
    /// A path that answers with status 200 once the server is ready. By default an open port is enough.
    ready: Option<String>,
    /// How long the server may take to become ready.
    #[serde(default = "a_minute")]
    #[schemars(skip_serializing)]
    pub timeout: Period,
    /// Give every sample a server and a scratch folder of its own.
    #[serde(default)]
    pub per_sample: bool,
}

fn a_minute() -> Period {
    Period(Duration::from_secs(60))
}

impl MainKey for Start {
    const MAIN_KEY: &'static str = "command";
}

pub async fn launch(
    settings: &Arc<AgentSettings>,
    start: &Start,
    surroundings: Surroundings,
) -> Result<Rc<dyn Agent>, Fault> {
    let launcher = Launcher {
        settings: settings.clone(),
        start: start.clone(),
        surroundings,
    };
    Ok(if start.per_sample {
        Rc::new(launcher)
    } else {
        launcher.start().await?
    })
}

struct Launcher {
    settings: Arc<AgentSettings>,
    start: Start,
    surroundings: Surroundings,
}

impl Launcher {
    async fn start(&self) -> Result<Rc<Server>, Fault> {
        let (connection, surroundings) = (&self.settings.connection, &self.surroundings);
        let port = Port::free().map_err(misconfigured)?;
        let endpoint = Instance {
            connection,
            surroundings,
            port: Some(port.0),
        }
        .endpoint()
        .map_err(misconfigured)?;
        if accepts_connections(&endpoint).await {
            let message = format!(
                "something already listens at {}; use `{{{{port}}}}` in `url` and `start`",
                public(&endpoint.url)
            );
            return Err(Fault::new(FaultKind::Misconfigured, message));
        }
        let mut process = Process::agent(&self.start.command, Some(port.0), &connection.env, surroundings)?;
        process.log_stdout();

        let call = Call::new(None);
        let ready = call.within(self.start.timeout.0, async {
            while !self.is_ready(&endpoint, &call).await {
                if process.has_exited() {
                    return Err(process
                        .post_mortem(FaultKind::Misconfigured, "the agent's server ended before it was ready")
                        .await);
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        });
        ready.await.map_err(|fault| match fault.kind {
            FaultKind::Timeout => {
                let message = format!(
                    "the agent's server was not ready at {} within {}",
                    public(&endpoint.url),
                    self.start.timeout
                );
                Fault::new(FaultKind::Misconfigured, message).with_detail(process.tail())
            }
            _ => fault,
        })?;
        let agent = self
            .settings
            .connect_to(Some(port.0), surroundings)
            .map_err(misconfigured)?;
        Ok(Rc::new(Server {
            agent,
            process: Some(process).into(),
            _port: port,
        }))
    }

    async fn is_ready(&self, endpoint: &Endpoint, call: &Call) -> bool {
        let Some(path) = &self.start.ready else {
            return accepts_connections(endpoint).await;
        };
        match endpoint.url.join(path).map(|url| endpoint.at(url)) {
            Ok(Ok(probe)) => probe.get(call).await.is_ok(),
            _ => false,
        }
    }
}

async fn accepts_connections(endpoint: &Endpoint) -> bool {
    let addresses = endpoint.url.socket_addrs(|| None).unwrap_or_default();
    TcpStream::connect(addresses.as_slice()).await.is_ok()
}

thread_local! {
    static PORTS_IN_USE: RefCell<Vec<u16>> = RefCell::default();
}

/// A port kept from other samples, since the system may offer it again before its server has bound it.
struct Port(u16);

impl Port {
    fn free() -> anyhow::Result<Self> {
        loop {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            if PORTS_IN_USE.with_borrow(|used| !used.contains(&port)) {
                PORTS_IN_USE.with_borrow_mut(|used| used.push(port));
                return Ok(Self(port));
            }
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        PORTS_IN_USE.with_borrow_mut(|used| used.retain(|port| *port != self.0));
    }
}

#[async_trait(?Send)]
impl Agent for Launcher {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        self.start().await?.open(setup, call).await
    }
}

struct Server {
    agent: Rc<dyn Agent>,
    process: RefCell<Option<Process>>,
    _port: Port,
}

impl Server {
    /// A lost connection says little, while the server's last words may say why.
    fn explain(&self, fault: Fault) -> Fault {
        match self
            .process
            .borrow_mut()
            .as_mut()
            .and_then(|process| process.has_exited().then(|| process.tail()))
        {
            Some(tail) => Fault {
                message: format!("the agent's server has exited; {fault}"),
                ..fault
            }
            .with_detail(tail),
            None => fault,
        }
    }
}

#[async_trait(?Send)]
impl Agent for Server {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, call: &Call) -> Result<Box<dyn Session>, Fault> {
        let session = self
            .agent
            .clone()
            .open(setup, call)
            .await
            .map_err(|fault| self.explain(fault))?;
        Ok(Box::new(ServedSession { session, server: self }))
    }

    async fn shut_down(&self) {
        if let Some(process) = self.process.take() {
            process.terminate().await;
        }
    }
}

struct ServedSession {
    session: Box<dyn Session>,
    server: Rc<Server>,
}

#[async_trait(?Send)]
impl Session for ServedSession {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        self.session
            .send(input, turn, call)
            .await
            .map_err(|fault| self.server.explain(fault))
    }

    fn awaits_approval(&self) -> bool {
        self.session.awaits_approval()
    }

    fn id(&self) -> Option<&str> {
        self.session.id()
    }

    async fn close(&mut self) -> Result<(), Fault> {
        let is_own_server = Rc::strong_count(&self.server) == 1;
        if is_own_server {
            self.server.shut_down().await;
        }
        self.session.close().await
    }
}
