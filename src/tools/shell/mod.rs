//! Running commands, in the foreground and as jobs.

mod definitions;
mod env_file;
mod environment;
mod folders;
mod job_control;
mod jobs;
mod prelude;
mod rc_file;
mod running;
mod watch;

pub use definitions::Definitions;
pub use env_file::{ENV_FILE, EnvFile};
pub use environment::environment;
pub use folders::Folders;
pub use job_control::{JobControl, misused_id, names_job};
pub use jobs::{EndedBy, JobStart, Jobs, NewJob};
pub use prelude::{Prelude, calls_unknown};
pub use rc_file::RcFile;
pub use running::{Exit, JobCause, Running, TimeLimit, Waited, push_output};
pub use watch::Watch;
