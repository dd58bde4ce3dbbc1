//! The `apply_patch` tool.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::documents::revise_by_cells;
use super::missing::missing;
use super::patch_hunks::apply_hunks;
use super::patch_syntax::{FilePatch, Hunk, parse_patch};
use super::write;
use crate::message::{ToolKind, ToolSpec};
use crate::settings::PATCH_TOOL;
use crate::tools::action::{Action, EditScope, FileEdit, Revision};
use crate::tools::tool::Tool;

#[derive(Deserialize)]
struct Input {
    patch: String,
}

pub fn tool() -> Tool {
    let description = "Change files, all or none. Format:\n*** Begin Patch\n*** Update File: PATH\n@@\n context\n\
                       -old\n+new\n*** End Patch\nAlso Add File, Delete File and Move to.";
    let parameters = json!({ "patch": { "type": "string" } });
    Tool::new(ToolSpec::new(PATCH_TOOL, ToolKind::Edit, description, parameters, &["patch"]), plan)
}

fn plan(Input { patch }: Input) -> Result<Action> {
    let sections = parse_patch(&patch).context("Nothing was changed; correct the patch and send it again")?;
    let edits = sections.into_iter().map(|section| match section {
        FilePatch::Add { path, content } => FileEdit::new(path, move |scope| write::revise(scope, &content)),
        FilePatch::Delete { path } => FileEdit::new(path, delete),
        FilePatch::Update { path, move_to, hunks } => {
            let revise = move |scope: &EditScope| revise_by_cells(scope, |scope| update(scope, &hunks));
            FileEdit { move_to, ..FileEdit::new(path, revise) }
        }
    });
    Ok(Action::Edit(edits.collect()))
}

fn delete(scope: &EditScope) -> Result<Revision> {
    scope.old.with_context(|| missing(scope.file, scope.cwd, scope.rules))?;
    Ok(Revision { bytes: None, needs_read: false, summary: format!("Deleted {}.", scope.file.shown) })
}

fn update(scope: &EditScope, hunks: &[Hunk]) -> Result<Revision> {
    let old = scope.old.with_context(|| missing(scope.file, scope.cwd, scope.rules))?;
    let patched = apply_hunks(old, hunks, scope.secrets)?;
    let summary = format!("Edited {}.", scope.file.shown);
    Ok(Revision { bytes: Some(patched.bytes), needs_read: !patched.is_unique, summary })
}
