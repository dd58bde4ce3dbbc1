//! What each wire protocol provides to read its stream.

use serde_json::Value;

use super::failure::Failure;
use super::partial_reply::PartialReply;
use crate::session::Stop;

/// How a stream ended, if no event of its protocol ended it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamEnd {
    /// The server sent `[DONE]`.
    Done,
    Closed,
    Broken,
}

pub(super) trait StreamReader: Send {
    /// Returns the reason to stop if this event ends the stream.
    fn event(&mut self, kind: &str, event: &Value, reply: &mut PartialReply)
    -> Result<Option<Stop>, Failure>;

    /// The reason to stop, if the reply is whole all the same.
    fn end_of_stream(&mut self, _end: StreamEnd, _reply: &mut PartialReply) -> Option<Result<Stop, Failure>> {
        None
    }
}
