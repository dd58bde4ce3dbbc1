//! Telling other tillers what this one writes, so that they do not take it for their commands' work.
//! Each tiller that watches a project has an inbox, to which the others add lines of JSON.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::SNAPSHOTS;
use super::state::{Author, Difference, State, path_bytes};
use crate::disk::create_private_folder;
use crate::disk::remove_abandoned;

const INBOX: &str = "inbox-";

pub struct Others {
    folder: PathBuf,
}

pub struct Inbox {
    file: NamedTempFile,
    /// The start of a line whose end is yet to be written.
    unfinished: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    /// From what to what, if the change is surely the sender's. What a scan finds may be the reader's own.
    pub step: Option<(State, State)>,
}

impl Others {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join(SNAPSHOTS).join("watching") }
    }

    pub fn listen(&self) -> io::Result<Inbox> {
        create_private_folder(&self.folder)?;
        remove_abandoned(&self.folder, INBOX);
        let file = NamedTempFile::with_prefix_in(INBOX, &self.folder)?;
        file.as_file().lock()?;
        Ok(Inbox { file, unfinished: Vec::new() })
    }

    pub fn tell(&self, news: impl Iterator<Item = Written>, own: Option<&Inbox>) {
        let mut inboxes =
            Vec::from_iter(self.folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        inboxes.retain(|inbox| own.is_none_or(|own| own.file.path().file_name() != inbox.file_name()));
        if inboxes.is_empty() {
            return;
        }
        let message: String =
            news.flat_map(|written| serde_json::to_string(&written)).map(|line| line + "\n").collect();
        for inbox in inboxes {
            // Its tiller may just have left. One that misses this still lists the file before it undoes it.
            _ = File::options()
                .append(true)
                .open(inbox)
                .and_then(|mut inbox| inbox.write_all(message.as_bytes()));
        }
    }
}

impl Inbox {
    /// Takes out of `found` what other tillers are known to have done since the last call, and marks what they
    /// may have.
    pub fn sort_out(&mut self, found: &mut Vec<Difference>) -> io::Result<()> {
        self.file.read_to_end(&mut self.unfinished)?;
        let end = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |at| at + 1);
        let mut steps: HashMap<PathBuf, Vec<(State, State)>> = HashMap::new();
        for line in self.unfinished.drain(..end).as_slice().split(|byte| *byte == b'\n') {
            if let Ok(Written { path, step }) = serde_json::from_slice(line) {
                steps.entry(path).or_default().extend(step);
            }
        }
        found.retain_mut(|it| {
            let Some(steps) = steps.get(&it.path) else { return true };
            it.by = Author::OtherTiller;
            !(steps.iter().any(|step| step.0 == it.before) && steps.iter().any(|step| step.1 == it.after))
        });
        Ok(())
    }
}
