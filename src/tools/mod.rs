//! The tools, and the pipeline that every call goes through: parse, permit, run, shape.

mod arguments;
mod bash;
mod call;
mod change;
mod command;
mod edit;
mod glob;
mod grep;
mod jobs;
mod mcp;
mod pipeline;
mod read;
mod report;
mod search;
mod toolbox;
mod undo;
mod write;

pub use mcp::{Errand, ServerState, ServerStatus, send_errand};
pub use pipeline::Batch;
pub use read::attach;
pub use report::{Answer, Job, Question, Report, Subject};
pub use toolbox::Toolbox;
