//! What is at a path at one moment, and how two moments differ.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::content_id::ContentId;
use super::fault;

/// A larger file is noticed when it changes, but not copied.
pub const COPY_LIMIT: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Known not to be there, which is more than not having been seen.
    Absent,
    File {
        id: ContentId,
        size: u64,
        mode: u32,
    },
    Link(#[serde(with = "path_bytes")] PathBuf),
    Folder {
        mode: u32,
    },
    /// There, but not read.
    Skipped(Reason, Identity),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Ignored,
    Repository,
    Denied,
    TooLarge,
    NoRoom,
    Unreadable,
    Special,
    MovedIn,
    /// Ignored, and made again by the program that needs it.
    Cache,
    /// A `.git` that the turn destroyed, or what was left of it.
    History,
}

impl Reason {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Ignored => "it is ignored and large, so no copy was kept",
            Self::Repository => "undo does not touch git's own files",
            Self::Denied => "a rule denies reading it, so no copy was kept",
            Self::TooLarge => "it is too large, so no copy was kept",
            Self::NoRoom => "there was no room for a copy",
            Self::Unreadable => "it could not be read, so no copy was kept",
            Self::Special => "it is a pipe, a socket or a device",
            Self::MovedIn => "it was moved here from a place that undo does not see",
            Self::Cache => "it is a cache or a log",
            Self::History => "it is git's history, which only goes back as a whole",
        }
    }

    /// Whether undo may move such a thing out of the project, to the session's folder.
    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::TooLarge | Self::NoRoom | Self::Unreadable | Self::History)
    }
}

/// Enough to know something again after a move, without reading it. The default matches nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub inode: u64,
    pub size: u64,
    /// Of a file's last change. For a folder it is its birth, as what happens inside is not followed.
    pub time: i64,
    pub mode: u32,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        let (mut size, mut time) = (metadata.len(), nanoseconds(metadata.mtime(), metadata.mtime_nsec()));
        if metadata.is_dir() {
            let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
            (size, time) = (0, born.map_or(time, |born| born.as_nanos() as i64));
        }
        Self { inode: metadata.ino(), size, time, mode: metadata.mode() }
    }
}

pub fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(rest)
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Leaves an empty file, and returns its time.
pub fn touch(file: &Path) -> io::Result<SystemTime> {
    File::create(file)?.metadata()?.modified()
}

pub fn is_behind_link(path: &Path) -> bool {
    path.ancestors().skip(1).any(Path::is_symlink)
}

/// What is at `path` itself. Nothing is, if the way there leads through a link.
pub fn look_at(path: &Path) -> io::Result<Option<Metadata>> {
    fault::point()?;
    if is_behind_link(path) {
        return Ok(None);
    }
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        metadata => metadata.map(Some),
    }
}

impl State {
    pub fn file(bytes: &[u8], mode: u32) -> Self {
        Self::File { id: ContentId::of(bytes), size: bytes.len() as u64, mode }
    }

    pub fn content(&self) -> Option<(ContentId, u64)> {
        if let Self::File { id, size, .. } = self { Some((*id, *size)) } else { None }
    }

    pub fn identity(&self) -> Option<Identity> {
        if let Self::Skipped(_, identity) = self { Some(*identity) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Folder { mode } => Some(*mode),
            Self::Absent | Self::Link(_) | Self::Skipped(..) => None,
        }
    }

    /// Like `==`, whatever the reason for skipping.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Skipped(_, ours), Self::Skipped(_, theirs)) => ours == theirs,
            _ => self == other,
        }
    }

    pub fn is_at(&self, path: &Path) -> io::Result<bool> {
        let found = look_at(path)?;
        let has_mode = self.mode().is_none() || self.mode() == found.as_ref().map(mode_of);
        Ok(has_mode && self.has_content_of(path, found.as_ref())?)
    }

    /// Whether this is what was `found` at `path`, apart from the mode.
    pub fn has_content_of(&self, path: &Path, found: Option<&Metadata>) -> io::Result<bool> {
        let Some(found) = found else { return Ok(*self == Self::Absent) };
        Ok(match self {
            Self::Absent => false,
            Self::File { id, size, .. } => {
                found.is_file() && found.len() == *size && id.names(&fs::read(path)?)
            }
            Self::Link(target) => found.is_symlink() && path.read_link()?.as_os_str() == target.as_os_str(),
            Self::Folder { .. } => found.is_dir(),
            Self::Skipped(_, identity) => *identity == Identity::of(found),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    FileTool,
    /// Or a job during the turn, or whoever else was at work then. Earlier records name no author.
    #[default]
    Command,
    /// After the turn, while a job ran.
    JobOrUser,
    /// Perhaps together with this turn. What is surely another's alone is not recorded.
    OtherTiller,
}

impl Author {
    pub fn is_the_turn(self) -> bool {
        matches!(self, Self::FileTool | Self::Command)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::FileTool => "an edit",
            Self::Command => "a command",
            Self::JobOrUser => "a job or you, after the turn",
            Self::OtherTiller => "another tiller",
        }
    }
}

/// What happened at one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
    /// How many hard links the file had, if it was written in place and so changed under all of them.
    pub links: u64,
    /// Somebody else changed it between two calls, and `before` is their version.
    pub interleaved: bool,
    /// The user took this file back alone.
    pub taken_back: bool,
    #[serde(default)]
    pub by: Author,
    /// The turn's last undo left it out, and so its redo does too.
    #[serde(default)]
    pub spared: bool,
    /// Its content may well be secret, and is never shown.
    #[serde(default)]
    pub is_ignored: bool,
    /// When an ignored file was last modified, in nanoseconds. With a later time, an old build would pass for new.
    #[serde(default)]
    pub time_before: Option<i64>,
    /// An ignored log that a command only began or added to.
    #[serde(default)]
    pub is_longer_log: bool,
}

impl Difference {
    pub fn new(path: PathBuf, before: State, after: State, links: u64) -> Self {
        Self {
            path,
            before,
            after,
            links,
            interleaved: false,
            taken_back: false,
            by: Author::Command,
            spared: false,
            is_ignored: false,
            time_before: None,
            is_longer_log: false,
        }
    }

    /// For a folder whose content may have changed unseen.
    pub fn within(folder: &Path, reason: Reason) -> Self {
        let unknown = State::Skipped(reason, Identity::default());
        Self::new(folder.join("*"), unknown.clone(), unknown, 0)
    }

    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (State::Absent, _) => "created",
            (_, State::Absent) => "deleted",
            _ => "changed",
        }
    }

    /// Only a folder came, went or changed its mode.
    pub fn is_folder(&self) -> bool {
        [&self.before, &self.after].iter().all(|state| matches!(state, State::Absent | State::Folder { .. }))
    }

    /// Something may have happened, but it could not be seen.
    pub fn is_unknown(&self) -> bool {
        matches!(self.before, State::Skipped(_, identity) if identity == Identity::default())
    }

    /// A cache that appeared or a log that grew. A turn that did no more is not worth an undo.
    pub fn is_incidental(&self) -> bool {
        match (&self.before, &self.after) {
            (State::Absent, State::Skipped(Reason::Special, _))
            | (State::Absent | State::Skipped(..), State::Skipped(Reason::Cache, _)) => true,
            _ => self.is_longer_log,
        }
    }
}

/// A path in JSON: a string, or its bytes if they are not UTF-8.
pub mod path_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => out.serialize_str(text),
            None => out.serialize_bytes(path.as_os_str().as_bytes()),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Text(String),
            Bytes(Vec<u8>),
        }
        let bytes = if input.is_human_readable() {
            match Written::deserialize(input)? {
                Written::Text(text) => text.into_bytes(),
                Written::Bytes(bytes) => bytes,
            }
        } else {
            Vec::deserialize(input)?
        };
        Ok(OsString::from_vec(bytes).into())
    }
}
