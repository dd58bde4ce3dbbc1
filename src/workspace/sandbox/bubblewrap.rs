//! The sandbox made of namespaces: its own mounts, processes and network.

use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::fs::{StatVfsMountFlags, statvfs};

use super::Sandbox;

/// What programs need from `/run`, which is otherwise emptied for the services' sockets in it.
const KEPT_IN_RUN: [&str; 4] =
    ["/run/current-system", "/run/opengl-driver", "/run/media", "/etc/resolv.conf"];

/// In the order in which they apply to one path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Empty,
    Writable,
    ReadOnly,
    Covered,
}

pub fn command(sandbox: &Sandbox, program: &Path) -> Result<Command> {
    let mut command = Command::new(find_bwrap(sandbox).context("bwrap is not installed")?);
    command.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL"]);
    command.args((!sandbox.network).then_some("--unshare-net"));
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    for (path, mount) in mounts(sandbox, program) {
        match mount {
            Mount::Empty => command.arg("--tmpfs"),
            Mount::Writable => command.arg("--bind").arg(&path),
            Mount::ReadOnly => command.arg("--ro-bind").arg(&path),
            Mount::Covered => command.args(["--ro-bind", "/dev/null"]),
        }
        .arg(&path);
    }
    // In a group of its own, so that the terminal's Ctrl+C does not reach it.
    command.args(["--remount-ro", "/run", "--"]).arg(program).process_group(0);
    Ok(command)
}

/// Not from a folder that a sandboxed command can write to.
fn find_bwrap(sandbox: &Sandbox) -> Option<PathBuf> {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut found = folders.iter().filter_map(|folder| folder.join("bwrap").canonicalize().ok());
    found.find(|program| !sandbox.writable.iter().any(|folder| program.starts_with(folder)))
}

/// Outer folders first, since a mount hides those below it.
fn mounts(sandbox: &Sandbox, program: &Path) -> Vec<(PathBuf, Mount)> {
    let in_run = |path: &PathBuf| path.starts_with("/run");
    let unlinked = |path: &&str| {
        if path.starts_with("/run") {
            Some(PathBuf::from(path)).filter(|path| path.exists())
        } else {
            fs::canonicalize(path).ok()
        }
    };
    let kept = KEPT_IN_RUN.iter().filter_map(unlinked).chain([program.to_owned()]).filter(in_run);
    let foreign = host_sockets()
        .filter(|socket| !in_run(socket) && !socket.starts_with("/dev") && !sandbox.sockets.contains(socket));
    let mut mounts = vec![(PathBuf::from("/run"), Mount::Empty)];
    mounts.extend(sandbox.writable.iter().map(|path| (path.clone(), Mount::Writable)));
    mounts.extend(
        sandbox
            .read_only
            .iter()
            .chain(&sandbox.sockets)
            .cloned()
            .chain(kept)
            .map(|path| (path, Mount::ReadOnly)),
    );
    mounts.extend(sandbox.hidden.iter().cloned().chain(foreign).map(|path| (path, Mount::Covered)));
    mounts.sort();
    mounts.dedup();
    mounts
}

/// Those that are open now, such as the SSH agent's and tmux's in `/tmp`. A read-only mount does not
/// keep a command from connecting to one.
fn host_sockets() -> impl Iterator<Item = PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut paths: Vec<PathBuf> = String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| Some(line[line.find(" /")? + 1..].into()))
        .collect();
    // In a container this one is mounted in, and so not in the table.
    paths.extend(env::var_os("SSH_AUTH_SOCK").map(PathBuf::from));
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|file| file.file_type().is_socket());
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_socket)
}

pub fn is_enforced() -> bool {
    std::process::id() == 1 && statvfs("/").is_ok_and(|root| root.f_flag.contains(StatVfsMountFlags::RDONLY))
}
