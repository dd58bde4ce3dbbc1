//! All that differs between operating systems. Nothing outside this folder asks which one it runs on.

#[cfg(target_os = "linux")]
mod linux;
// Compiled on Linux too, where it would otherwise go unchecked.
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod macos;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rustix::process::Pid;

#[cfg(target_os = "linux")]
pub use linux::Linux as Host;
#[cfg(not(target_os = "linux"))]
pub use macos::MacOs as Host;

use super::sandbox::{Kind, Sandbox};

pub trait System {
    /// The strongest first.
    const SANDBOXES: &[Kind];
    /// Whether its usual file system takes `A` and `a` for one name.
    const FOLDS_CASE: bool;

    /// The command that runs `program` under the sandbox's launcher, if it has one.
    fn launcher(sandbox: &Sandbox, program: &Path) -> Result<Option<Command>>;

    /// Confines this process, which has one thread, and tells whether the confinement holds.
    fn confine(sandbox: &Sandbox) -> Result<bool>;

    /// Makes this process the parent of any descendant that loses its own.
    fn adopt_orphans() -> io::Result<()>;

    fn children_by_parent() -> HashMap<Pid, Vec<Pid>>;

    /// Whether this process started that one, however indirectly. True where there is no telling.
    fn is_descendant(process: i32) -> bool;

    /// Where this program's file is, for others to run it.
    fn installed_program() -> io::Result<PathBuf>;

    /// A path that runs this very program, if possible even after an upgrade has replaced its file.
    fn running_program() -> io::Result<PathBuf>;
}

/// Anyone may open this device for writing, except in a sandbox that filters file access.
fn refuses_writes() -> bool {
    File::options().write(true).open("/dev/urandom").is_err()
}
