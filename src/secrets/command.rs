//! Keys that an `api_key_command` prints. They are kept in memory only, for the whole process.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::process::Command;
use tokio::time::timeout;

use crate::programs;
use crate::text::{duration, one_line};

const TIME_LIMIT: Duration = Duration::from_mins(1);

/// Each command with a key that it printed, oldest first. A replaced key stays, to be redacted.
static PRINTED: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());
/// Requests that start together share one run, which may ask the user for a fingerprint.
static RUNNING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub(super) fn printed_keys() -> Vec<String> {
    PRINTED.lock().iter().map(|(_, key)| key.clone()).collect()
}

pub(super) async fn key(command: &str, refused: Option<&str>) -> Result<String> {
    let _running = RUNNING.lock().await;
    let latest = PRINTED.lock().iter().rfind(|(own, _)| own == command).map(|(_, key)| key.clone());
    if let Some(key) = latest.filter(|key| Some(key.as_str()) != refused) {
        return Ok(key);
    }
    let key = run(command).await.context("`api_key_command` gave no key")?;
    PRINTED.lock().push((command.to_owned(), key.clone()));
    Ok(key)
}

async fn run(command: &str) -> Result<String> {
    let mut shell = Command::from(programs::shell(command));
    shell.stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(TIME_LIMIT, shell.output()).await.ok();
    let output = output.with_context(|| format!("it did not end within {}", duration(TIME_LIMIT)))??;
    let errors = one_line(&String::from_utf8_lossy(&output.stderr), 300);
    let status = output.status;
    ensure!(status.success(), "it ended with {status}{}. {errors}", programs::why_not_found(status));
    // What it printed is never quoted, since a key may be among it.
    let printed = String::from_utf8_lossy(&output.stdout);
    let key = printed.trim_start_matches('\u{feff}').trim();
    ensure!(!key.is_empty(), "it printed nothing. {errors}");
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "it has to print the key alone, as one word of ASCII"
    );
    Ok(key.to_owned())
}
