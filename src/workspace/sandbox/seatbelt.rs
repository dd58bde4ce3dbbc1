//! The sandbox of macOS. It has not been tested on a Mac; where it fails to start, or does not
//! hold, commands are asked about.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Sandbox;

/// Of two rules that fit, the later one holds.
const BASE: &str = r#"(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen)
(deny signal) (allow signal (target same-sandbox))
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))"#;

pub fn command(sandbox: &Sandbox, program: &Path) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = vec![BASE.to_owned()];
    profile.extend((!sandbox.network).then(|| "(deny network*)".to_owned()));
    // Paths go in as parameters, so that none is ever read as part of the profile.
    let mut add = |rule: &str, paths: &[PathBuf]| {
        for path in paths {
            let name = format!("PATH_{}", profile.len());
            let mut definition = OsString::from(format!("{name}="));
            definition.push(path);
            command.arg("-D").arg(definition);
            profile.push(format!("({rule} (subpath (param \"{name}\")))"));
        }
    };
    add("allow file-write*", &sandbox.writable);
    add("deny file-write*", &sandbox.read_only);
    add("deny file-read*", &sandbox.hidden);
    add("allow network-outbound", &sandbox.sockets);
    command.arg("-p").arg(profile.join("\n")).arg(program);
    command
}
