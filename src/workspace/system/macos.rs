//! macOS, where none of this has been run. If Seatbelt fails to start, or does not hold, commands are
//! asked about. Only process groups are followed, so a process that leaves its group is not ended.

use std::collections::HashMap;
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
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))"#;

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
    add("allow file-write*", &sandbox.cache_folders());
    add("deny file-read* file-write*", &sandbox.hidden);
    add("allow network-outbound", &sandbox.sockets);
    command.arg("-p").arg(profile.join("\n")).arg(program);
    command
}
