//! The model proxy. It stands between an agent and its models, and so sees every call that a model asks for.

mod calls;
mod forward;
mod read;
mod routes;
mod server;
mod witness;

pub use server::{Listener, Proxy};
pub use witness::{Testimony, Witness};
