//! OpenAI Responses, without state on the server.

mod body;
mod reader;

pub(super) use body::Body;
pub(super) use reader::Reader;
