//! Linux: two sandboxes, and what `/proc` tells of processes.

mod attributes;
mod bubblewrap;
mod inotify;
mod landlock;
mod sockets;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, iter};

use anyhow::Result;
use procfs::FromRead;
use procfs::process::Stat;
use rustix::process::{Pid, getpid, set_child_subreaper};

use super::interface::{FolderWatch, Scratch, System, refuses_writes};
use crate::workspace::sandbox::{Kind, Sandbox};

pub struct Linux;

impl System for Linux {
    const SANDBOXES: &[Kind] = &[Kind::Bubblewrap, Kind::Landlock];
    const OPENER: &str = "xdg-open";
    const LOSES_ORPHANS: bool = false;
    const OTHER_CACHES: &[&str] = &[];
    const PNPM_HOME: &str = ".local/share/pnpm";

    fn launcher(sandbox: &Sandbox, program: &Path, scratch: &mut Scratch) -> Result<Option<Command>> {
        (sandbox.kind == Kind::Bubblewrap).then(|| bubblewrap::command(sandbox, program, scratch)).transpose()
    }

    fn confine(sandbox: &Sandbox) -> Result<bool> {
        if sandbox.kind == Kind::Bubblewrap {
            return Ok(bubblewrap::is_enforced());
        }
        landlock::confine(sandbox).map(|()| refuses_writes())
    }

    fn adopt_orphans() -> io::Result<()> {
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
        let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for child in entries.filter_map(|entry| number(entry.file_name().to_str()?)) {
            if let Some(parent) = parent_of(child) {
                children.entry(parent).or_default().push(child);
            }
        }
        children
    }

    fn listeners_of(processes: &[Pid]) -> Vec<SocketAddr> {
        let held = sockets::held_by(processes);
        if held.is_empty() {
            return Vec::new();
        }
        let own = sockets::listeners().into_iter().filter(|(_, inode)| held.contains(inode));
        own.map(|(address, _)| address).collect()
    }

    fn has_listener(port: u16) -> bool {
        sockets::listeners().iter().any(|(address, _)| address.port() == port)
    }

    fn foreign_ports() -> Option<Vec<u16>> {
        None
    }

    fn is_descendant(process: i32) -> bool {
        let mut ancestors = iter::successors(Pid::from_raw(process), |process| parent_of(*process));
        ancestors.any(|ancestor| ancestor == getpid())
    }

    fn is_of_a_process(path: &Path) -> bool {
        path.strip_prefix("/proc").ok().and_then(|below| number(below.iter().next()?.to_str()?)).is_some()
    }

    fn watch_folders() -> Option<Box<dyn FolderWatch>> {
        Some(Box::new(inotify::Inotify::new()?))
    }

    fn widen_pipe(pipe: BorrowedFd, bytes: usize) {
        _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    }

    /// The kernel adds a remark to the path of a program whose file was replaced.
    fn installed_program() -> io::Result<PathBuf> {
        let path = env::current_exe()?;
        Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
    }

    fn running_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }
}

fn parent_of(process: Pid) -> Option<Pid> {
    Pid::from_raw(Stat::from_file(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?.ppid)
}

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
