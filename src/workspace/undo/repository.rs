//! What the project's repository knows: which files it holds byte for byte, and where HEAD is.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};

use super::content_id::ContentId;
use super::pins::Pins;
use super::state::nanoseconds;
use super::tree::Stamp;
use crate::workspace::git;

/// These can change a file on its way into git and keep its size. A change of line ends cannot.
const UNCONVERTED: &str = ":(attr:!filter !ident !working-tree-encoding)";

/// The blobs of git's index that are pinned.
#[derive(Default)]
pub struct Blobs {
    sizes: HashMap<ContentId, u64>,
    /// The files as git last saw them.
    by_stamp: HashMap<Stamp, ContentId>,
}

impl Blobs {
    pub fn pin(project: &Path, pins: &Pins) -> Result<Self> {
        let paths = git::text(project, &["rev-parse", "--git-path", "objects", "--git-path", "index"])?;
        let (objects, index) = paths.split_once('\n').context("git names no index")?;
        let written = Stamp::of(&project.join(index).metadata()?).modified;
        let listing = git::output(project, &["ls-files", "-z", "--stage", "--debug", UNCONVERTED])?;
        let mut entries = parse(&listing);

        let ids = Vec::from_iter(entries.iter().map(|(_, id)| *id).collect::<HashSet<_>>());
        pins.link(&project.join(objects), &ids)?;
        let sizes = pins.sizes(&ids)?;
        // A file that changed in the same tick as the index may have changed again unnoticed.
        entries.retain(|(stamp, id)| stamp.changed < written && sizes.get(id) == Some(&stamp.size));
        Ok(Self { sizes, by_stamp: entries.into_iter().collect() })
    }

    /// The content of a file that is untouched since git read it.
    pub fn content_of(&self, stamp: Stamp) -> Option<ContentId> {
        // The index keeps 32 bits of it.
        self.by_stamp.get(&Stamp { inode: stamp.inode & u64::from(u32::MAX), ..stamp }).copied()
    }

    pub fn contains(&self, id: ContentId) -> bool {
        self.sizes.contains_key(&id)
    }
}

/// Each entry is `MODE ID STAGE\tPATH\0` and five lines of numbers. What reads otherwise is just copied.
fn parse(mut listing: &[u8]) -> Vec<(Stamp, ContentId)> {
    let mut entries = Vec::new();
    while let Some(end) = memchr::memchr(0, listing)
        && let Some(length) = memchr::memchr_iter(b'\n', &listing[end..]).nth(4)
    {
        entries.extend(entry(&listing[..end], &listing[end..end + length]));
        listing = &listing[end + length + 1..];
    }
    entries
}

fn entry(heading: &[u8], details: &[u8]) -> Option<(Stamp, ContentId)> {
    let id = heading.strip_prefix(b"100")?.split(|byte| *byte == b' ').nth(1)?;
    let words = str::from_utf8(details).ok()?.split(|c: char| !c.is_ascii_digit());
    let mut numbers = words.filter_map(|word| word.parse::<i64>().ok());
    let changed = nanoseconds(numbers.next()?, numbers.next()?);
    let modified = nanoseconds(numbers.next()?, numbers.next()?);
    // The device comes before the inode, and the owner and group before the size.
    let (inode, size) = (numbers.nth(1)? as u64, numbers.nth(2)? as u64);
    Some((Stamp { inode, size, modified, changed }, ContentId::from_hex(id)?))
}

/// HEAD's commit, which is empty where there is none.
pub fn head(project: &Path) -> String {
    if !project.join(".git").exists() {
        return String::new();
    }
    git::text(project, &["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]).unwrap_or_default()
}
