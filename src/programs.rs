//! Finding the programs that tiller starts for its own ends, such as git. They run outside the sandbox, so none may
//! come from where the model's commands can write, as from an activated `.venv/bin`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, io};

use parking_lot::Mutex;

/// If commands can write even here, no choice of program is any safer.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/bin", "/bin"];
/// As many as Linux follows in one path.
pub const MAX_LINKS: usize = 40;
/// With what becomes of a session that has to do without each.
const NEEDED: [(&str, &str); 3] = [
    ("bash", "commands run in `sh`"),
    ("bwrap", "it cannot use bubblewrap as the sandbox"),
    ("git", "it cannot tell what git tracks, and a denied file may look deleted to git"),
];
/// A shell's exit status for a program that it did not find.
const NOT_FOUND: i32 = 127;

/// It only grows, since a folder that has been open to commands may still hold what they left.
static WRITABLE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Kept until there are more writable folders.
static SEARCH_PATH: Mutex<Option<OsString>> = Mutex::new(None);

/// Those that the commands of any project can write to.
pub fn temporary_folders() -> Vec<PathBuf> {
    let chosen = env::var_os("TMPDIR").map(PathBuf::from).filter(|folder| folder.is_absolute());
    [PathBuf::from("/tmp")].into_iter().chain(chosen).collect()
}

/// From now on, no program is taken from these folders.
pub fn distrust(folders: impl IntoIterator<Item = PathBuf>) {
    for folder in folders {
        if WRITABLE.lock().insert(real(&folder)) {
            SEARCH_PATH.lock().take();
        }
    }
}

/// Whether a command could have written what `path` leads to, or a link on the way.
pub fn could_be_planted(path: &Path) -> bool {
    is_exposed(path, &writable())
}

/// The user's `PATH`, without the folders in which a program could be planted.
pub fn search_path() -> OsString {
    let filter = || {
        let (users, writable) = (env::var_os("PATH").unwrap_or_default(), writable());
        let safe = env::split_paths(&users).filter(|folder| !is_exposed(folder, &writable));
        // An empty one would stand for the current folder.
        let joined = env::join_paths(safe).ok().filter(|path| !path.is_empty());
        joined.unwrap_or_else(|| SYSTEM_FOLDERS.join(":").into())
    };
    SEARCH_PATH.lock().get_or_insert_with(filter).clone()
}

/// `name` may be a whole path.
pub fn find(name: &str) -> io::Result<PathBuf> {
    installed(name, &search_path()).find(|program| !could_be_planted(program)).ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::NotFound,
            format!("{name} is not installed, or only where commands can write"),
        )
    })
}

/// For the user: each program that tiller needs, and that they have only where it will not take it from.
pub fn passed_over() -> Vec<String> {
    let users = env::var_os("PATH").unwrap_or_default();
    let describe = |(name, effect): &(&str, &str)| {
        let program = installed(name, &users).next().filter(|_| find(name).is_err())?;
        Some(format!(
            "tiller does not run {}, since commands can write there, so {effect}; install {name} elsewhere",
            program.display()
        ))
    };
    NEEDED.iter().filter_map(describe).collect()
}

/// To add to the error of a [`shell`] that ended so. Empty unless the [`search_path`] may be the cause.
pub fn why_not_found(status: ExitStatus) -> String {
    let (users, writable) = (env::var_os("PATH").unwrap_or_default(), writable());
    let left_out = env::split_paths(&users).filter(|folder| is_exposed(folder, &writable));
    let left_out = Vec::from_iter(left_out.map(|folder| folder.display().to_string())).join(", ");
    if status.code() != Some(NOT_FOUND) || left_out.is_empty() {
        return String::new();
    }
    format!(" (its PATH lacks {left_out}, since commands can write there; give the program's whole path)")
}

/// It gets the [`search_path`], for the programs that it starts in turn.
pub fn command(name: &str) -> io::Result<Command> {
    let mut command = Command::new(find(name)?);
    command.env("PATH", search_path());
    Ok(command)
}

/// `sh -c SCRIPT`, likewise.
pub fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).env("PATH", search_path());
    shell
}

fn installed(name: &str, path: &OsStr) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).map(move |folder| folder.join(name)).filter(|file| {
        file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    })
}

fn writable() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(WRITABLE.lock().iter().cloned());
    folders.extend(temporary_folders().iter().map(|folder| real(folder)));
    folders
}

fn is_exposed(path: &Path, writable: &[PathBuf]) -> bool {
    let is_of_system = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    path.is_relative() || (!is_of_system && leads_through(path, writable, MAX_LINKS))
}

fn leads_through(path: &Path, folders: &[PathBuf], links_left: usize) -> bool {
    path.ancestors().any(|step| {
        let onward =
            |target| links_left == 0 || leads_through(&step.with_file_name(target), folders, links_left - 1);
        let place = real(step);
        folders.iter().any(|folder| place.starts_with(folder)) || step.read_link().is_ok_and(onward)
    })
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
