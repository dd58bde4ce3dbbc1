//! Running commands, in the foreground and as jobs.

mod environment;
mod folders;
mod job_control;
mod jobs;
mod running;
mod watch;

pub use environment::environment;
pub use folders::Folders;
pub use job_control::{JobControl, misused_id};
pub use jobs::{EndedBy, JobStart, Jobs, NewJob};
pub use running::{Exit, Running, TimeLimit, Waited, push_output};
pub use watch::Watch;
