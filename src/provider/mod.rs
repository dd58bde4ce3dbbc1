//! Talking to models: three wire protocols behind one client.

mod bill;
mod chat;
mod client;
mod draft;
mod endpoint;
mod events;
mod failure;
mod messages;
mod models;
mod request;
mod responses;
mod stream;
mod turns;
mod warmth;

pub use client::{Client, ModelInfo};
pub use endpoint::http_client;
pub use failure::{Failure, FailureKind};
pub use models::{ModelListing, catalog_models, choose_model, list_models, try_key};
pub use stream::{Assembler, Attempt};

/// A piece of a reply that is still streaming.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// A call to this tool has begun.
    Call(String),
    /// More of the latest call's arguments.
    Arguments(String),
}
