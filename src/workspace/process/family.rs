//! Finding and signalling all that a command started.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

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

/// Empty where there is no `/proc`, which leaves only the groups.
fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let number = |text: &str| Pid::from_raw(text.parse().ok()?);
    let pair = |entry: fs::DirEntry| {
        let child = number(entry.file_name().to_str()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // After the name, which may hold anything, come the state and the parent.
        let parent = number(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?)?;
        Some((parent, child))
    };
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for (parent, child) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pair) {
        children.entry(parent).or_default().push(child);
    }
    children
}
