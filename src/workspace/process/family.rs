//! Finding and signalling all that a command started.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::workspace::{Host, System};

/// Process groups, and the descendants of a process whatever group they have moved to.
pub struct Family {
    groups: Vec<Pid>,
    descendants: Vec<Pid>,
}

impl Family {
    pub fn of(ancestor: Pid, groups: Vec<Pid>) -> Self {
        let mut children = Host::children_by_parent();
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
