//! The sandbox made of namespaces: its own mounts, processes and network.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{getegid, geteuid, getgroups};

use crate::disk::is_draft;
use crate::programs;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::system::interface::Scratch;

/// What programs need from `/run`, which is otherwise emptied for the services' sockets in it.
const KEPT_IN_RUN: [&str; 3] = ["/run/current-system", "/run/opengl-driver", "/run/media"];
/// Each entry takes a mount.
const MAX_REBUILT: usize = 200;

/// In the order in which they apply to one path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    /// An entry of a `Rebuilt` folder.
    Entry,
    Empty,
    /// Changes go to this other folder, or file.
    Overlay(PathBuf),
    Writable,
    ReadOnly,
    /// Empty, but for the entries that it had at the start.
    Rebuilt,
    Covered,
}

pub fn command(sandbox: &Sandbox, program: &Path, scratch: &mut Scratch) -> Result<Command> {
    let mut command = programs::command("bwrap")?;
    command.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL"]);
    command.args((!sandbox.network).then_some("--unshare-net"));
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    let mounts = mounts(sandbox, program);
    for (path, mount) in &mounts {
        match mount {
            Mount::Entry if let Ok(target) = path.read_link() => command.arg("--symlink").arg(target),
            Mount::Entry => command.arg("--ro-bind-try").arg(path),
            Mount::Empty | Mount::Rebuilt => command.arg("--tmpfs"),
            Mount::Overlay(file) if file.is_file() => command.arg("--bind").arg(file),
            Mount::Overlay(changes) => {
                command.arg("--overlay-src").arg(path);
                command.arg("--overlay").arg(changes).arg(scratch.create_beside(changes)?)
            }
            Mount::Writable => command.arg("--bind").arg(path),
            Mount::ReadOnly => command.arg("--ro-bind").arg(path),
            Mount::Covered => command.args(["--ro-bind", "/dev/null"]),
        }
        .arg(path);
    }
    for (path, _) in mounts.iter().filter(|(_, mount)| matches!(mount, Mount::Empty | Mount::Rebuilt)) {
        command.arg("--remount-ro").arg(path);
    }
    // In a group of its own, so that the terminal's Ctrl+C does not reach it.
    command.arg("--").arg(program).process_group(0);
    Ok(command)
}

/// Outer folders first, since a mount hides those below it.
fn mounts(sandbox: &Sandbox, program: &Path) -> Vec<(PathBuf, Mount)> {
    let (mut emptied, files): (Vec<PathBuf>, _) =
        sandbox.hidden.iter().filter(|path| path.exists()).cloned().partition(|path| path.is_dir());
    emptied.extend(Some(PathBuf::from("/run")).filter(|run| run.is_dir()));
    let is_emptied = |path: &PathBuf| emptied.iter().any(|folder| path.starts_with(folder));
    let needed = KEPT_IN_RUN.map(PathBuf::from).into_iter().chain(fs::canonicalize("/etc/resolv.conf"));
    let kept = needed.chain([program.to_owned()]).filter(|path| is_emptied(path) && path.exists());
    let is_allowed = |socket: &PathBuf| sandbox.sockets.iter().any(|allowed| socket.starts_with(allowed));
    let foreign = host_sockets().filter(|socket| !socket.starts_with("/dev") && !is_allowed(socket));
    let read_only = sandbox.read_only.iter().chain(&sandbox.shown).chain(&sandbox.sockets);
    let overlaid = sandbox.caches.iter().filter(|cache| cache.overlaid);
    let mut mounts: Vec<_> = (emptied.iter().map(|path| (path.clone(), Mount::Empty)))
        .chain(sandbox.writable.iter().map(|path| (path.clone(), Mount::Writable)))
        .chain(sandbox.cache_folders().into_iter().map(|path| (path, Mount::Writable)))
        .chain(overlaid.map(|cache| (cache.users.clone(), Mount::Overlay(cache.own.clone()))))
        .chain(read_only.cloned().chain(kept).map(|path| (path, Mount::ReadOnly)))
        .chain(foreign.filter(|socket| !is_emptied(socket)).chain(files).map(|path| (path, Mount::Covered)))
        .collect();
    // To rebuild a folder that the sandbox does not show would show it.
    let keys_folder =
        sandbox.keys_folder.as_ref().filter(|folder| !is_emptied(folder) && !folder.starts_with("/dev"));
    if let Some(folder) = keys_folder.filter(|folder| folder.parent().is_some()) {
        mounts.extend(rebuilt(folder, &sandbox.hidden));
    }
    mounts.sort();
    mounts.dedup();
    mounts
}

/// Nothing for a folder with too many entries.
fn rebuilt(folder: &Path, hidden: &[PathBuf]) -> Vec<(PathBuf, Mount)> {
    let Ok(entries) = folder.read_dir() else { return Vec::new() };
    let mut entries = Vec::from_iter(entries.flatten().take(MAX_REBUILT + 1).map(|entry| entry.path()));
    if entries.len() > MAX_REBUILT {
        return Vec::new();
    }
    // A draft may be about to become the keys file.
    entries.retain(|entry| !hidden.contains(entry) && !is_draft(entry));
    entries
        .into_iter()
        .map(|entry| (entry, Mount::Entry))
        .chain([(folder.to_owned(), Mount::Rebuilt)])
        .collect()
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
    let sockets = paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_socket);
    sockets.filter(|socket| !socket.ancestors().skip(1).any(is_entered_by_privilege))
}

/// The superuser sees into other users' private folders. The sandbox does not, and fails on a mount there.
fn is_entered_by_privilege(folder: &Path) -> bool {
    let is_member = |group| {
        getegid().as_raw() == group
            || getgroups().is_ok_and(|all| all.iter().any(|own| own.as_raw() == group))
    };
    geteuid().is_root()
        && folder
            .metadata()
            .is_ok_and(|it| it.uid() != 0 && it.mode() & if is_member(it.gid()) { 0o010 } else { 0o001 } == 0)
}

pub fn is_enforced() -> bool {
    std::process::id() == 1 && statvfs("/").is_ok_and(|root| root.f_flag.contains(StatVfsMountFlags::RDONLY))
}
