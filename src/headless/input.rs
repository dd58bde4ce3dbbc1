//! The prompt of a headless run: its arguments, then whatever is piped in.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::tell;

const MAX_PROMPT_BYTES: u64 = crate::session::UserMessage::MAX_BYTES as u64;
/// A parent process often leaves a pipe open with nothing to say.
const PATIENCE: Duration = Duration::from_secs(3);

/// The argument `-` means to wait for the input however long it takes.
pub fn read_prompt(arguments: &[String]) -> Result<String> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| *word != "-").collect();
    let given = words.join(" ");
    let told_to_wait = words.len() < arguments.len();
    let piped = match told_to_wait || !io::stdin().is_terminal() {
        true => read_piped(told_to_wait || given.trim().is_empty())?,
        false => String::new(),
    };
    let parts: Vec<&str> =
        [given.as_str(), piped.trim_end()].into_iter().filter(|part| !part.trim().is_empty()).collect();
    ensure!(!parts.is_empty(), "there is no prompt; give one as an argument, or pipe it in");
    Ok(parts.join("\n\n"))
}

fn read_piped(wait_for_good: bool) -> Result<String> {
    if !wait_for_good {
        let (ready, spoke) = mpsc::channel();
        thread::spawn(move || {
            let _ = io::stdin().lock().fill_buf();
            let _ = ready.send(());
        });
        if spoke.recv_timeout(PATIENCE).is_err() {
            tell(
                "nothing came on stdin in 3 seconds, so going on without it; pass `-` to wait, or redirect from /dev/null",
            );
            return Ok(String::new());
        }
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_PROMPT_BYTES + 1).read_to_end(&mut bytes).context("cannot read the piped input")?;
    ensure!(
        bytes.len() as u64 <= MAX_PROMPT_BYTES,
        "the piped input is over the limit of 16 MiB; save it to a file and name that in the prompt"
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}
