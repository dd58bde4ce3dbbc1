//! macOS, where none of this has been run. If Seatbelt fails to start, or does not hold, commands are
//! asked about. Only process groups are followed, so a process that leaves its group is not ended.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Result, ensure};
use rustix::process::Pid;

use super::interface::{Scratch, System, refuses_writes};
use crate::workspace::sandbox::{Kind, Sandbox};

/// Of two rules that fit, the later one holds.
const BASE: &str = r#"(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen)
(deny signal) (allow signal (target same-sandbox))
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write* (literal "/dev/ptmx") (literal "/dev/tty") (regex #"^/dev/ttys[0-9]+$"))"#;

pub struct MacOs;

impl System for MacOs {
    const SANDBOXES: &[Kind] = &[Kind::Seatbelt];
    const OPENER: &str = "open";

    fn launcher(sandbox: &Sandbox, program: &Path, _: &mut Scratch) -> Result<Option<Command>> {
        ensure!(sandbox.kind == Kind::Seatbelt, "it needs Linux");
        Ok(Some(seatbelt(sandbox, program)))
    }

    fn confine(_: &Sandbox) -> Result<bool> {
        Ok(refuses_writes())
    }

    fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
        HashMap::new()
    }

    fn listeners_of(_: &[Pid]) -> Vec<SocketAddr> {
        Vec::new()
    }

    fn has_listener(_: u16) -> bool {
        false
    }

    fn is_descendant(_: i32) -> bool {
        true
    }

    fn is_of_a_process(_: &Path) -> bool {
        false
    }

    fn widen_pipe(_: BorrowedFd, _: usize) {}

    fn installed_program() -> io::Result<PathBuf> {
        env::current_exe()
    }

    fn running_program() -> io::Result<PathBuf> {
        env::current_exe()
    }
}

fn seatbelt(sandbox: &Sandbox, program: &Path) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = vec![BASE.to_owned()];
    if !sandbox.network {
        profile.push("(deny network*)".to_owned());
        for port in &sandbox.ports {
            profile.push(format!("(allow network-outbound (remote tcp \"localhost:{port}\"))"));
        }
    }
    // Paths go in as parameters, so that none is ever read as part of the profile.
    let mut add = |rule: &str, filter: &str, path: &Path| {
        let name = format!("PATH_{}", profile.len());
        let mut definition = OsString::from(format!("{name}="));
        definition.push(path);
        command.arg("-D").arg(definition);
        profile.push(format!("({rule} ({filter} (param \"{name}\")))"));
    };
    let caches = sandbox.cache_folders();
    let kinds = [
        ("allow file-read* file-write*", &sandbox.writable),
        ("allow file-read* file-write*", &caches),
        ("deny file-write*", &sandbox.read_only),
        ("deny file-read* file-write*", &sandbox.hidden),
        ("allow file-read*", &sandbox.shown),
        ("allow file-read* network-outbound", &sandbox.sockets),
    ];
    // Outer folders first, so that the deepest path decides.
    let mut rules: Vec<_> =
        kinds.iter().flat_map(|(rule, paths)| paths.iter().map(move |path| (path, rule))).collect();
    rules.sort_by_key(|(path, _)| *path);
    for (path, rule) in rules {
        add(rule, "subpath", path);
    }
    for folder in folders_above(sandbox.shown.iter().chain(&caches).chain(&sandbox.sockets)) {
        add("allow file-read-metadata", "literal", folder);
    }
    // Rules go by paths, so renaming a folder would take what is in it out of their reach.
    for folder in folders_above(sandbox.read_only.iter().chain(&sandbox.hidden)) {
        add("deny file-write-unlink", "literal", folder);
    }
    command.arg("-p").arg(profile.join("\n")).arg(program);
    command
}

fn folders_above<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<&'a Path> {
    paths.flat_map(|path| path.ancestors().skip(1)).collect()
}
