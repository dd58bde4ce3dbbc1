//! Tools from MCP servers, called by the model or by its scripts.

mod channel;
mod connect;
mod finding;
mod invoke;
mod schema;
mod servers;

pub use channel::{Channel, Errand, send_errand};
pub(super) use invoke::run;
pub use servers::{ServerState, ServerStatus, Servers};
