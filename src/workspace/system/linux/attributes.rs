//! Landlock does not govern a file's mode, owner and times. So seccomp holds each call that changes them,
//! and a thread of the supervisor looks at its path. That stops `chmod -R 777 ~`, but not a program that
//! swaps the path while it is looked at.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{env, io, mem, thread};

use anyhow::Result;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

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
    let calls = CALLS.iter().map(|(call, _)| (*call, Vec::new())).collect();
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Trace(0),
        env::consts::ARCH.try_into()?,
    )?;
    let mut program = BpfProgram::try_from(filter)?;
    // seccompiler has no word for this action.
    for instruction in program.iter_mut().filter(|instruction| instruction.k == libc::SECCOMP_RET_TRACE) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    match listen(&mut program) {
        Ok(listener) => Ok(sender.send(listener)?),
        // A process has one listener at most, and some containers have taken that place.
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn listen(program: &mut BpfProgram) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the kernel only reads the program, whose instructions have the layout of `sock_filter`.
    match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }),
    }
}

fn answer_calls(listener: &OwnedFd, writable: &[PathBuf]) {
    loop {
        // SAFETY: it holds only integers, and the kernel wants them zero.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request fills in a `seccomp_notif`.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } < 0 {
            match io::Error::last_os_error().raw_os_error() {
                // The caller was ended meanwhile.
                Some(libc::ENOENT | libc::EINTR) => continue,
                _ => return,
            }
        }
        let is_outside = |file: PathBuf| {
            !writable.iter().any(|folder| file.starts_with(folder)) && file.symlink_metadata().is_ok()
        };
        let (error, flags) = match file_of(&call).is_some_and(is_outside) {
            true => (-libc::EPERM, 0),
            false => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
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
