//! Landlock does not govern a file's mode, owner and times. So seccomp holds each call that changes them,
//! and a thread of the supervisor looks at its path. That stops `chmod -R 777 ~`, but not a program that
//! swaps the path while it is looked at.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use seccompy::{Filter, FilterAction, FilterArgs, ReceiveNotificationError, SetFilterError};

use crate::workspace::paths::resolve;

/// How a call names its file.
#[derive(Clone, Copy)]
enum Naming {
    Path,
    /// A path whose last link is not followed.
    Link,
    Descriptor,
    /// A folder's descriptor and a path. With the place of the flags, if the call has any.
    At(Option<usize>),
}

/// The same number on every architecture.
const FCHMODAT2: i64 = 452;

const CALLS: &[(i64, Naming)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Naming::Link),
    (libc::SYS_fchmod, Naming::Descriptor),
    (libc::SYS_fchmodat, Naming::At(None)),
    (FCHMODAT2, Naming::At(Some(3))),
    (libc::SYS_fchown, Naming::Descriptor),
    (libc::SYS_fchownat, Naming::At(Some(4))),
    (libc::SYS_utimensat, Naming::At(Some(3))),
    (libc::SYS_setxattr, Naming::Path),
    (libc::SYS_lsetxattr, Naming::Link),
    (libc::SYS_fsetxattr, Naming::Descriptor),
    (libc::SYS_removexattr, Naming::Path),
    (libc::SYS_lremovexattr, Naming::Link),
    (libc::SYS_fremovexattr, Naming::Descriptor),
];

/// Refuses these calls outside `writable`, for this thread and all that it starts.
pub fn guard(writable: Vec<PathBuf>) -> Result<()> {
    // Started first, so that the filter does not hold it too.
    let (sender, receiver) = mpsc::channel::<OwnedFd>();
    thread::spawn(move || receiver.recv().map(|listener| answer_calls(&listener, &writable)));
    let mut filter = Filter::new(FilterArgs { default_action: FilterAction::Allow, ..FilterArgs::default() });
    filter.add_syscall_group(
        &Vec::from_iter(CALLS.iter().map(|(call, _)| *call as u32)),
        FilterAction::UserNotif,
    );
    match seccompy::set_filter_with_listener(Default::default(), &filter.compile()?) {
        Ok(listener) => Ok(sender.send(listener)?),
        // A process has one listener at most, and some containers have taken that place.
        Err(SetFilterError::ListenerAlreadySet) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn answer_calls(listener: &OwnedFd, writable: &[PathBuf]) {
    let is_outside = |file: PathBuf| {
        !writable.iter().any(|folder| file.starts_with(folder)) && file.symlink_metadata().is_ok()
    };
    loop {
        let call = match seccompy::receive_notification(listener.as_raw_fd()) {
            Ok(call) => call,
            Err(ReceiveNotificationError::Interrupted | ReceiveNotificationError::Unknown(libc::EINTR)) => {
                continue;
            }
            Err(_) => return,
        };
        let answer = match file_of(&call).is_some_and(is_outside) {
            true => seccompy::fail_syscall(call, libc::EPERM as u16),
            false => seccompy::continue_syscall(call),
        };
        // It fails only if the caller was ended meanwhile.
        _ = seccompy::send_response(listener.as_raw_fd(), answer);
    }
}

/// `None` for a process that keeps its memory to itself, as key agents do.
fn file_of(call: &libc::seccomp_notif) -> Option<PathBuf> {
    let (process, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let (_, naming) = CALLS.iter().find(|(number, _)| *number == i64::from(call.data.nr))?;
    let (folder, address, follows) = match *naming {
        Naming::Path => (libc::AT_FDCWD, arguments[0], true),
        Naming::Link => (libc::AT_FDCWD, arguments[0], false),
        Naming::Descriptor => (arguments[0] as i32, 0, false),
        Naming::At(flags) => {
            let follows = flags.is_none_or(|at| arguments[at] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0);
            (arguments[0] as i32, arguments[1], follows)
        }
    };
    let mut bytes = [0; libc::PATH_MAX as usize];
    if address != 0 {
        File::open(process.join("mem")).ok()?.read_at(&mut bytes, address).ok()?;
    }
    let path = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()));
    let start = match folder {
        libc::AT_FDCWD => process.join("cwd"),
        descriptor => process.join(format!("fd/{descriptor}")),
    };
    if path.as_os_str().is_empty() {
        return start.read_link().ok().filter(|file| file.is_absolute());
    }
    // The C library reaches a file that it has open by this name.
    if let Ok(descriptor) = path.strip_prefix("/proc/self/fd") {
        return process.join("fd").join(descriptor).read_link().ok().filter(|file| file.is_absolute());
    }
    let whole = start.join(path);
    match whole.file_name().filter(|_| !follows) {
        Some(name) => Some(resolve(whole.parent()?).join(name)),
        None => Some(resolve(&whole)),
    }
}
