//! The bodies of requests as they went out, each stored as its difference from the one before.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::log::side_folder;
use super::{Delta, EntryId};
use crate::disk::{Lines, create_private_folder};

const FILE: &str = "sent.jsonl";

type Piece<'a> = Cow<'a, str>;

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    request: EntryId,
    base: Option<EntryId>,
    pieces: Delta<Piece<'a>>,
}

#[derive(Default)]
struct Sent {
    request: Option<EntryId>,
    pieces: Vec<Piece<'static>>,
}

pub(super) struct SentBodies {
    folder: PathBuf,
    /// Read on first use, to keep it out of a resume.
    last: Option<Sent>,
}

impl SentBodies {
    pub fn new(log: &Path) -> Self {
        Self { folder: side_folder(log), last: None }
    }

    pub fn keep(&mut self, request: EntryId, body: &str) -> io::Result<()> {
        let last = self.last.get_or_insert_with(|| replay(&self.folder, None));
        let pieces = split(body);
        let record = Record { request, base: last.request, pieces: Delta::between(&last.pieces, &pieces) };
        create_private_folder(&self.folder)?;
        Lines::open(&self.folder.join(FILE))?.append(&record)?;
        let shared = record.pieces.shared_prefix();
        last.request = Some(request);
        last.pieces.truncate(shared);
        last.pieces.extend(pieces[shared..].iter().map(|piece| Cow::Owned(piece.to_string())));
        Ok(())
    }
}

/// The body that `request` sent, if the record beside the log at `log` has it. Headers, and so
/// credentials, are never kept.
pub fn sent_body(log: &Path, request: EntryId) -> Option<String> {
    let sent = replay(&side_folder(log), Some(request));
    (sent.request == Some(request)).then(|| sent.pieces.concat())
}

fn replay(folder: &Path, until: Option<EntryId>) -> Sent {
    let mut sent = Sent::default();
    let lines = File::open(folder.join(FILE)).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    for record in lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice::<Record>(&line).ok())
    {
        if record.base.is_none() {
            sent = Sent::default();
        }
        if record.base == sent.request && record.pieces.apply(&mut sent.pieces) {
            sent.request = Some(record.request);
        }
        if until.is_some() && sent.request == until {
            break;
        }
    }
    sent
}

/// Cuts around the objects of JSON arrays, where requests grow and change. Any cut would be lossless.
fn split(body: &str) -> Vec<Piece<'_>> {
    let bytes = body.as_bytes();
    let ends = memchr::memchr_iter(b'}', bytes).map(|at| at + 1).filter(|end| {
        let rest = &bytes[*end..];
        rest.starts_with(b",{\"") || rest.starts_with(b"],\"") || rest == b"]}"
    });
    let mut start = 0;
    ends.chain([body.len()])
        .map(|end| Cow::Borrowed(&body[std::mem::replace(&mut start, end)..end]))
        .collect()
}
