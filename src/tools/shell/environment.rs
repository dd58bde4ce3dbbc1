//! The environment of a command: the user's, without keys and without anything that waits for a person.

use std::env;
use std::ffi::{OsStr, OsString};

use crate::secrets::Secrets;

/// Nothing may wait for a person, and nothing needs colour. `TERM` stays, since programs act on it in other ways too.
const UNATTENDED: [(&str, &str); 12] = [
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    // Or what a script printed before its timeout would be lost in its buffer.
    ("PYTHONUNBUFFERED", "1"),
];
/// These would outrank the above.
const REMOVED: [&str; 7] = [
    "GIT_ASKPASS",
    "SSH_ASKPASS",
    "SUDO_ASKPASS",
    "GPG_TTY",
    "GIT_SEQUENCE_EDITOR",
    "FORCE_COLOR",
    "CLICOLOR_FORCE",
];

pub fn environment(secrets: &Secrets) -> Vec<(OsString, OsString)> {
    env::vars_os()
        .filter(|(name, value)| is_passed(name, value, secrets))
        .chain(UNATTENDED.map(|(name, value)| (name.into(), value.into())))
        .collect()
}

/// Whether a command may have this variable of the user's.
pub(super) fn is_passed(name: &OsStr, value: &OsStr, secrets: &Secrets) -> bool {
    let mut hidden = secrets.variables().iter().map(String::as_str).chain(REMOVED);
    // A key is as secret under another name.
    !hidden.any(|hidden| name == hidden) && !value.to_str().is_some_and(|value| secrets.withholds(value))
}
