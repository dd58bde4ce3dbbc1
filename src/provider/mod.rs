//! Talking to models: three wire protocols behind one client.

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
