//! The agent: one task that takes commands, runs turns and writes the log.

mod protocol;

pub use protocol::{Activity, Command, Delta, Event, State};
