//! The `glob` tool.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ignore::DirEntry;
use serde::Deserialize;

use super::call::{Call, told};
use super::search::{Found, Names, walk};
use crate::session::ToolResult;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    #[serde(default)]
    path: String,
}

pub async fn run(call: &Arc<Call>, Input { pattern, path }: Input) -> Result<ToolResult> {
    let (folder, pattern) = split_outside(&pattern);
    let root = call.locate(&Path::new(&path).join(folder).to_string_lossy());
    let names = Names::new(&pattern)?;
    call.start_reading(&root).await?;
    let list = |_: &DirEntry, shown: &Path| Ok(Found { lines: vec![shown.display().to_string()], total: 1 });
    call.reading(move |call| Ok(told(walk(call, &root, Some(&names), || list)?.describe("files")))).await
}

/// A pattern that leads out of the folder says itself where the search starts.
fn split_outside(pattern: &str) -> (&str, String) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    match literal.rfind('/') {
        Some(slash) if ["/", "~/", "../"].iter().any(|start| pattern.starts_with(start)) => {
            (&pattern[..=slash], format!(".{}", &pattern[slash..]))
        }
        _ => ("", pattern.to_owned()),
    }
}
