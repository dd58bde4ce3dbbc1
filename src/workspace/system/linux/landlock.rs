//! The sandbox that needs no privileges and no other program: Landlock for files, seccomp for sockets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Sandbox;

/// The first to govern connecting to a Unix socket by its path.
const WANTED: ABI = ABI::V9;
/// The first to govern truncating a file, in Linux 6.2.
const NEEDED: ABI = ABI::V3;
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];

pub fn confine(sandbox: &Sandbox) -> Result<()> {
    if let Some(keys) = &sandbox.keys {
        let exposed = sandbox.writable.iter().any(|folder| keys.starts_with(folder));
        ensure!(!exposed, "it cannot hide {}, which lies in a writable folder", keys.display());
    }
    let writing =
        AccessFs::from_all(WANTED) & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar);
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(all_but(Path::new("/"), &sandbox.hidden), AccessFs::from_read(WANTED)))?
        .add_rules(path_beneath_rules(&sandbox.writable, writing))?
        .add_rules(path_beneath_rules(DEVICES, writing))?
        .add_rules(path_beneath_rules(&sandbox.sockets, AccessFs::ResolveUnix))?
        .restrict_self()?;
    let abi = match status.landlock {
        LandlockStatus::Available { effective_abi, .. } => Some(effective_abi),
        _ => None,
    };
    let abi = abi.filter(|abi| *abi >= NEEDED && status.ruleset != RulesetStatus::NotEnforced);
    let abi = abi.context("this kernel has no Landlock, or that of a Linux before 6.2")?;
    // An older kernel can only allow every Unix socket or none.
    filter_sockets(sandbox.network, abi >= WANTED || !sandbox.sockets.is_empty())
}

/// Rules only grant, so a file is hidden by granting all that lies beside the path to it.
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if path.is_symlink() || hidden.iter().any(|hidden| hidden == path) {
        Vec::new()
    } else if hidden.iter().any(|hidden| hidden.starts_with(path)) {
        path.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| all_but(&entry.path(), hidden))
            .collect()
    } else {
        vec![path.to_owned()]
    }
}

fn filter_sockets(network: bool, unix: bool) -> Result<()> {
    let family = |comparison| {
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison, libc::AF_UNIX as u64)?;
        SeccompRule::new(vec![condition])
    };
    let refused = match (network, unix) {
        (true, true) => return Ok(()),
        (true, false) => vec![family(SeccompCmpOp::Eq)?],
        (false, true) => vec![family(SeccompCmpOp::Ne)?],
        (false, false) => Vec::new(),
    };
    // io_uring opens sockets without the system call.
    let mut calls = BTreeMap::from([(libc::SYS_socket, refused), (libc::SYS_io_uring_setup, Vec::new())]);
    if cfg!(target_arch = "x86_64") {
        const X32: i64 = 0x4000_0000;
        calls.extend([libc::SYS_socket, libc::SYS_io_uring_setup].map(|call| (call | X32, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
