//! The `grep` tool.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use ignore::DirEntry;
use serde::Deserialize;

use super::call::{Call, told};
use super::search::{Found, MAX_LINES, Names, walk};
use crate::session::ToolResult;
use crate::workspace::FILE_LIMIT;

const LINE_BYTES: usize = 300;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    glob: String,
}

pub async fn run(call: &Arc<Call>, Input { pattern, path, glob }: Input) -> Result<ToolResult> {
    let root = call.locate(&path);
    let names = (!glob.is_empty()).then(|| Names::new(&glob)).transpose()?;
    call.start_reading(&root).await?;
    call.reading(move |call| {
        let regex = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&pattern);
        let regex = regex.context("The pattern is not a valid regex; put \\ before a literal ( [ or {")?;
        let visitor = || {
            let mut builder = SearcherBuilder::new();
            builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(FILE_LIMIT as usize));
            let (mut searcher, regex) = (builder.build(), regex.clone());
            move |file: &DirEntry, shown: &Path| search(call, &mut searcher, &regex, file, shown)
        };
        Ok(told(walk(call, &root, names.as_ref(), visitor)?.describe("matches")))
    })
    .await
}

fn search(
    call: &Call,
    searcher: &mut Searcher,
    regex: &RegexMatcher,
    file: &DirEntry,
    shown: &Path,
) -> Result<Found> {
    let mut found = Found::default();
    if !file.file_type().is_some_and(|kind| kind.is_file()) {
        ensure!(file.depth() > 0, "not a regular file");
        return Ok(found);
    }
    let sink = Bytes(|number, line| {
        found.total += 1;
        if found.total <= MAX_LINES {
            let line = String::from_utf8_lossy(line);
            let line = call.secrets.redact(line.trim_end_matches(['\r', '\n']));
            let cut = if line.len() > LINE_BYTES { " [line cut]" } else { "" };
            found.lines.push(format!(
                "{}:{number}:{}{cut}",
                shown.display(),
                &line[..line.floor_char_boundary(LINE_BYTES)]
            ));
        }
        Ok(!call.cancel.is_cancelled())
    });
    searcher.search_path(regex, file.path(), sink)?;
    Ok(found)
}
