//! Working out what a call's edits would make of each file, under the guards that hold for every tool.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::invocation::Invocation;
use super::markers::ensure_unmarked;
use crate::permission::Verdict;
use crate::secrets::Secrets;
use crate::settings::Rule;
use crate::text::{TextFile, unified_diff};
use crate::tools::action::{EditScope, FileEdit, Revision};
use crate::tools::approvals::Refusal;
use crate::tools::seen::Seen;
use crate::workspace::{FILE_LIMIT, Located, is_binary, read_existing};

const UNREAD: &str = "you have not read it. Read it first.";
pub const STALE: &str = "it has changed since you read it. Read it again first.";

/// One file, before and after all of the call's edits.
pub struct FileChange {
    /// As the model wrote it.
    pub path: String,
    pub file: Located,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    /// That of the file which is moved here.
    pub mode: Option<u32>,
    /// The model knows all of `new`, and so may overwrite it later.
    pub is_known: bool,
    pub diff: String,
    /// What the model has seen of `old`.
    seen: Seen,
}

#[derive(Default)]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// What the model is told of each edit.
    pub summaries: Vec<String>,
}

impl Changes {
    /// Blocks, and changes nothing.
    pub fn work_out(call: &Invocation, edits: Vec<FileEdit>) -> Result<Self> {
        let mut changes = Self::default();
        let is_single = edits.len() == 1;
        for edit in edits {
            let file = call.locate(&edit.path);
            // Before a file is opened, since even the error of an edit quotes it.
            for path in [&edit.path].into_iter().chain(&edit.move_to) {
                if let Verdict::Deny(reason) = call.rights().to_change(&call.locate(path)) {
                    bail!(Refusal::Denied(reason));
                }
            }
            let others = if is_single { "" } else { ", nor any other file" };
            let applied =
                changes.apply(call, edit).map_err(|error| match call.rights().to_read(Rule::READ, &file) {
                    // It may quote the file, and nobody has been asked yet.
                    Verdict::Ask { .. }
                        if changes.files.iter().any(|change| !matches!(change.seen, Seen::AsItIs)) =>
                    {
                        anyhow!(UNREAD)
                    }
                    _ => error,
                });
            applied.with_context(|| format!("{} was not changed{others}", file.shown))?;
        }
        for change in &mut changes.files {
            change.diff = checked_diff(call, change)
                .with_context(|| format!("{} was not changed", change.file.shown))?;
        }
        Ok(changes)
    }

    fn apply(&mut self, call: &Invocation, edit: FileEdit) -> Result<()> {
        let at = self.open(call, &edit.path)?;
        let change = &mut self.files[at];
        // The model works on the file as it saw it, with markers for its secrets.
        let mask = change.new.as_deref().map(|bytes| call.secrets.mask(bytes));
        let before = mask.as_ref().map(|mask| TextFile::new(&mask.bytes));
        let Revision { bytes, needs_read, mut summary } = (edit.revise)(&EditScope {
            file: &change.file,
            old: before.as_ref(),
            cwd: &call.shared().places.cwd,
            rules: &call.rights().read_rules(&call.tool, &change.file),
            secrets: &call.secrets,
        })?;
        if let Some(bytes) = &bytes {
            ensure_unmarked(before.as_ref().map_or("", TextFile::view), TextFile::new(bytes).view())?;
        }
        let target = edit.move_to.filter(|path| call.locate(path).named != change.file.named);
        if let Some(target) = target.as_ref().filter(|path| call.locate(path).real == change.file.real) {
            bail!("{target} is the same file, through a link or in another case; use bash to rename it");
        }
        let is_removed = bytes.is_none() || target.is_some();
        ensure!(
            call.settings.allows_whole_files() || !(is_removed || before.is_none()),
            "the user has switched off creating, moving and deleting files"
        );
        // Its target would go, and the link would stay.
        ensure!(
            !(is_removed && call.locate(&edit.path).named.is_symlink()),
            "it is a symbolic link; use bash"
        );
        // Work that somebody else has done since a read is not deleted unseen.
        if needs_read || (bytes.is_none() && matches!(change.seen, Seen::Earlier)) {
            change.ensure_seen()?;
        }
        change.new = match &mask {
            Some(mask) => bytes.map(|bytes| mask.restore(bytes)),
            None => bytes,
        };
        if let Some(target) = target {
            summary += &format!(" Moved it to {}.", call.locate(&target).shown);
            self.move_file(call, at, &target).with_context(|| format!("it cannot move to {target}"))?;
        }
        self.summaries.push(summary);
        Ok(())
    }

    fn move_file(&mut self, call: &Invocation, from: usize, target: &str) -> Result<()> {
        let source = &mut self.files[from];
        let mode = source.file.real.metadata().ok().map(|metadata| metadata.mode() & 0o777);
        let (content, is_known) = (source.new.take(), source.is_known);
        let at = self.open(call, target)?;
        let target = &mut self.files[at];
        if target.new.is_some() {
            target.ensure_seen()?;
        }
        (target.new, target.mode, target.is_known) = (content, mode, is_known);
        Ok(())
    }

    /// The place of this file in `files`. An edit builds on the call's earlier ones.
    fn open(&mut self, call: &Invocation, path: &str) -> Result<usize> {
        let file = call.locate(path);
        if let Some(at) = self.files.iter().position(|change| change.file.real == file.real) {
            // The rules are asked about one name for each file.
            let first = &self.files[at];
            ensure!(first.file.named == file.named, "it is also named {}; use one name", first.path);
            return Ok(at);
        }
        let old = read_existing(&file.real)?;
        let mut seen = Seen::AsItIs;
        if let Some(bytes) = &old {
            ensure!(!is_binary(bytes), "it is a binary file");
            ensure!(!file.real.metadata()?.permissions().readonly(), "it is read-only");
            if !bytes.is_empty() {
                seen = call.seen_files.compare(&file, bytes);
            }
        }
        let (new, is_known) = (old.clone(), matches!(seen, Seen::AsItIs));
        let (path, diff) = (path.to_owned(), String::new());
        self.files.push(FileChange { path, file, old, new, mode: None, is_known, diff, seen });
        Ok(self.files.len() - 1)
    }
}

impl FileChange {
    fn ensure_seen(&self) -> Result<()> {
        match self.seen {
            Seen::AsItIs => Ok(()),
            Seen::Earlier => bail!(STALE),
            Seen::Never => bail!(UNREAD),
        }
    }
}

fn checked_diff(call: &Invocation, change: &FileChange) -> Result<String> {
    let size = change.new.as_ref().map_or(0, Vec::len);
    ensure!(size as u64 <= FILE_LIMIT, "it would be larger than {} MiB", FILE_LIMIT >> 20);
    let [before, after] = [&change.old, &change.new].map(|bytes| bytes.as_deref().map(TextFile::new));
    let [before, after] = [&before, &after].map(|file| file.as_ref().map(TextFile::view));
    let (old, new) = (before.unwrap_or_default(), after.unwrap_or_default());
    if Secrets::count_markers(new) > Secrets::count_markers(old) {
        if let Some(marker) = call.secrets.marker_in(new) {
            bail!(
                "{marker} stands for a secret only in a file that holds it. Copy it with a command, such as cp or grep."
            );
        }
        ensure!(
            call.secrets.redact(old) == old,
            "it holds a secret that would be lost. Keep each [redacted] marker exactly as you read it, or edit around it."
        );
    }
    let diff = unified_diff(&change.file.shown, before, after);
    Ok(call.secrets.in_file(&change.file.real).redact(&diff).into_owned())
}
