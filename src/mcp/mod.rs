//! MCP servers for the agent under test: mocked from the suite, or in front of a real one. Either way the harness sees
//! every call.

mod handler;
mod http_client;
mod ledger;
mod listener;
mod settings;
mod upstream;

pub use handler::Handler;
pub use ledger::Ledger;
pub use listener::Listener;
pub use settings::{Backing, ServerName, ServerSettings, Servers};
pub use upstream::Upstream;
