//! Shift+Enter in tmux, which ignores the kitty protocol and has to be asked in xterm's way.

use std::env;
use std::process::Stdio;

use crate::programs;

pub const EXTENDED_KEYS_ON: &str = "\x1b[>4;1m";
pub const EXTENDED_KEYS_OFF: &str = "\x1b[>4;0m";

pub fn is_in_tmux() -> bool {
    env::var_os("TMUX").is_some_and(|socket| !socket.is_empty())
}

/// From 3.5 on, tmux by default sends these keys in a form that crossterm drops, Shift+Space among them. Blocks.
pub fn garbles_extended_keys() -> bool {
    option("extended-keys-format") == "xterm"
}

/// The lines that tmux's settings lack for Shift+Enter. Blocks.
pub fn missing_tmux_settings() -> Vec<&'static str> {
    let off = (option("extended-keys") == "off").then_some("`set -s extended-keys on`");
    off.into_iter().chain(garbles_extended_keys().then_some("`set -s extended-keys-format csi-u`")).collect()
}

fn option(name: &str) -> String {
    let output = programs::command("tmux")
        .and_then(|mut tmux| tmux.args(["show-options", "-sqv", name]).stdin(Stdio::null()).output());
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default()
}
