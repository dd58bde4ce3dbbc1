//! The `write` tool.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::call::Call;
use super::change::{self, Draft};
use crate::session::ToolResult;
use crate::text::counted;

#[derive(Deserialize)]
pub struct Input {
    path: String,
    content: String,
}

pub async fn run(call: &Arc<Call>, Input { path, content }: Input) -> Result<ToolResult> {
    ensure!(!path.ends_with('/'), "{path} names a folder; give the path of a file.");
    change::apply(call, &path, move |file, old| {
        let lines = counted(content.lines().count(), "line");
        let (verb, bytes) = match old {
            Some(old) if !old.view().is_empty() => {
                ("Replaced", old.with_view(content.trim_start_matches('\u{feff}'))?)
            }
            Some(old) => ("Wrote", old.with_view(&content)?),
            None => ("Created", content.into_bytes()),
        };
        Ok(Draft { bytes, summary: format!("{verb} {} ({lines}).", file.shown) })
    })
    .await
}
