//! Finding and signalling all that a command started.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

/// Process groups, and the descendants of a process whatever group they have moved to.
pub struct Family {
    groups: Vec<Pid>,
    descendants: Vec<Pid>,
}

impl Family {
    pub fn of(ancestor: Pid, groups: Vec<Pid>) -> Self {
        let mut children = children_by_parent();
        let mut descendants = children.remove(&ancestor).unwrap_or_default();
        let mut visited = 0;
        while let Some(parent) = descendants.get(visited) {
            descendants.extend(children.remove(parent).unwrap_or_default());
            visited += 1;
        }
        Self { groups, descendants }
    }

    /// Those that have ended since make no difference.
    pub fn signal(&self, signal: Signal) {
        self.groups.iter().for_each(|group| _ = kill_process_group(*group, signal));
        self.descendants.iter().for_each(|process| _ = kill_process(*process, signal));
    }
}

/// Whether this process started that one, however indirectly. True where there is no `/proc` to tell.
pub fn is_descendant(process: i32) -> bool {
    let mut ancestors = std::iter::successors(Pid::from_raw(process), |process| parent_of(*process));
    ancestors.any(|ancestor| ancestor == getpid()) || !fs::exists("/proc/self").unwrap_or(false)
}

/// Empty where there is no `/proc`, which leaves only the groups.
fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for child in entries.filter_map(|entry| number(entry.file_name().to_str()?)) {
        parent_of(child).into_iter().for_each(|parent| children.entry(parent).or_default().push(child));
    }
    children
}

fn parent_of(process: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    // After the name, which may hold anything, come the state and the parent.
    number(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?)
}

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
