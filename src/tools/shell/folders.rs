//! Keeping up with what happens to the folders that commands work in.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::settings::Places;

pub struct Folders {
    at_start: Places,
    cwd_identity: Option<(u64, u64)>,
}

impl Folders {
    pub fn new(places: &Places) -> Self {
        Self { at_start: places.clone(), cwd_identity: identity(&places.cwd) }
    }

    /// Follows a working folder that was renamed. For one that was removed, gives the nearest around it.
    pub fn current(&self) -> Places {
        let mut places = self.at_start.clone();
        if places.cwd.is_dir() {
            return places;
        }
        let Places { cwd, project, .. } = &self.at_start;
        let renamed = env::current_dir().ok().filter(|now| identity(now) == self.cwd_identity);
        match renamed {
            Some(now) if now.starts_with(project) => places.cwd = now,
            Some(now) if !project.exists() => {
                let below = cwd.strip_prefix(project).ok().filter(|below| now.ends_with(below));
                let depth = below.map_or(0, |below| below.iter().count());
                places.project = now.ancestors().nth(depth).unwrap_or(&now).to_owned();
                places.cwd = now;
            }
            _ => places.cwd = cwd.ancestors().find(|folder| folder.is_dir()).unwrap_or(cwd).to_owned(),
        }
        places
    }
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|folder| (folder.dev(), folder.ino()))
}
