//! What the tests are built from: a scripted model, a scratch project and a terminal.

mod cache;
mod project;
mod samples;
mod script;
mod server;
mod terminal;
mod wire;

use std::io::Write;
use std::time::{Duration, Instant};

pub use cache::{Cache, lost};
pub use project::{APIS, KEY, Project, Run};
pub use samples::AGENTS_LOGS;
pub use script::{Call, Reply, Request, Role, Usage, bash, call, read, say, write};
pub use server::{Server, read_request, respond};
pub use terminal::Terminal;
pub use wire::Protocol;

/// Generous, since it only costs time when a test fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The tiller under test. Long runs go faster if `TILLER_TEST_BINARY` names a release build.
pub fn program() -> String {
    std::env::var("TILLER_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tiller").to_owned())
}

pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

#[track_caller]
pub fn wait_for(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "gave up waiting for {what}");
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// A zombie counts as ended, since a container's first process may never reap it.
pub fn is_alive(pid: u32) -> bool {
    let exists =
        rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap()).is_ok();
    exists && !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// Whether a test that needs something optional can go on. In CI it has to.
pub fn available(what: &str, present: bool) -> bool {
    assert!(present || std::env::var_os("CI").is_none(), "CI needs {what}");
    if !present {
        say_skipped(what);
    }
    present
}

/// Not by `eprintln!`, whose text is shown only for a test that fails.
pub fn say_skipped(for_want_of: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    _ = writeln!(std::io::stderr(), "SKIPPED in {test}: there is no {for_want_of}");
}
