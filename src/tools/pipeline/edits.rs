//! Carrying out changes to files: what the user is asked, and the saving after it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::changes::{Changes, FileChange, STALE};
use super::invocation::Invocation;
use crate::permission::Access;
use crate::session::ToolResult;
use crate::tools::action::FileEdit;
use crate::tools::report::Subject;
use crate::tools::seen::seen_as;
use crate::workspace::{FileWrite, read_existing, unshare};

/// The most of a diff that is kept in the log.
const LOGGED_DIFF: usize = 200_000;

pub struct PreparedEdit(Changes);

impl PreparedEdit {
    pub async fn new(call: &Arc<Invocation>, edits: Vec<FileEdit>) -> Result<Self> {
        call.interruptible(move |call| Changes::work_out(call, edits)).await.map(Self)
    }

    pub fn files(&self) -> &[FileChange] {
        &self.0.files
    }

    /// Each file is judged alone, and one refusal stops them all.
    pub async fn permit(&self, call: &Invocation) -> Result<()> {
        for FileChange { file, diff, .. } in &self.0.files {
            let subject = Subject::Change { path: file.shown.clone(), diff: diff.clone() };
            call.permit(Access::Change(file.clone()), subject).await?;
        }
        Ok(())
    }

    pub async fn save(self, call: &Arc<Invocation>) -> Result<ToolResult> {
        let Changes { files, summaries } = self.0;
        let unchanged = match files.as_slice() {
            [only] => format!("{} was not changed", only.file.shown),
            _ => "No file was changed".to_owned(),
        };
        let known = files.iter().filter(|change| change.is_known);
        let mut seen = known.filter_map(|change| Some(seen_as(&change.file, change.new.as_ref()?)));
        let mut result = ToolResult {
            diff: Some(capped(files.iter().map(|change| change.diff.as_str()).collect())),
            seen: seen.next(),
            also_seen: seen.collect(),
            ..ToolResult::text(summaries.join("\n"))
        };
        let ready = call.blocking(|call| {
            let writes: Vec<_> =
                files.into_iter().map(|change| still_valid(call, change)).collect::<Result<_>>()?;
            Ok((unshared(call, &writes)?, writes))
        });
        let (notes, writes) = ready.await?;
        result.text += &notes;
        let paths: Vec<_> = writes.iter().map(|write| write.path.clone()).collect();
        call.shared().undo.save(writes, super::checkpoint::privacy(call)).await.context(unchanged)?;
        let watch = call.shared().watch.clone();
        tokio::task::spawn_blocking(move || watch.accept(&paths)).await?;
        Ok(result)
    }
}

/// Resolves and reads the file again, since a question may have been open for a long time.
fn still_valid(call: &Invocation, change: FileChange) -> Result<FileWrite> {
    let FileChange { path, file, old, new, mode, .. } = change;
    let is_same =
        call.locate(&path).real == file.real && read_existing(&file.real).is_ok_and(|now| now == old);
    ensure!(is_same, "Nothing was saved because of {}: {STALE}", file.shown);
    Ok(FileWrite { path: file.real, old, new, mode })
}

/// Keeps the writes from reaching other projects through hard links. Returns what the model is told.
fn unshared(call: &Invocation, writes: &[FileWrite]) -> Result<String> {
    let mut notes = String::new();
    for FileWrite { path, .. } in writes.iter().filter(|write| write.new.is_some() && write.new != write.old)
    {
        let name = path.file_name().unwrap_or_default().display();
        let failed =
            || format!("Nothing was saved: {name} has hard links elsewhere, and cannot be parted from them");
        if unshare(path, &call.shared().places.project).with_context(failed)? {
            notes += &format!("\n{name} had hard links elsewhere. They keep the old content.");
        }
    }
    Ok(notes)
}

fn capped(mut diff: String) -> String {
    if diff.len() > LOGGED_DIFF {
        diff.truncate(diff.floor_char_boundary(LOGGED_DIFF));
        diff += "\n\\ The rest of this diff is not kept\n";
    }
    diff
}
