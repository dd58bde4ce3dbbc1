//! MCP servers: their tools, called by the model or by its scripts, and their prompts.

mod channel;
mod connect;
mod content;
mod dialects;
mod faults;
mod http;
mod invoke;
mod link;
mod names;
mod oauth;
mod offer;
mod process;
mod prompts;
mod schema;
mod search;
mod servers;
mod wire;

pub use channel::{Channel, ScriptHandler, ScriptReply, ScriptRequest, send_to_agent};
pub use oauth::{Login, sign_out};
pub use prompts::PromptCommand;
pub use servers::{ServerState, ServerStatus, Servers};
