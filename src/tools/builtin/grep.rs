//! The `grep` tool.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::json;

use super::search::{Hits, MAX_LINES, Names, walk};
use crate::message::{ToolKind, ToolSpec};
use crate::secrets::FileSecrets;
use crate::session::ToolResult;
use crate::text::one_line;
use crate::tools::action::{Action, ReadScope};
use crate::tools::tool::Tool;
use crate::workspace::FILE_LIMIT;

const LINE_BYTES: usize = 300;
const MAX_CONTEXT: usize = 100;

#[derive(Deserialize)]
struct Input {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    glob: String,
    #[serde(default)]
    context: usize,
    #[serde(default)]
    files_only: bool,
}

pub fn tool() -> Tool {
    let description = "Search the text in files. Gives path:line:text.";
    let parameters = json!({
        "pattern": { "type": "string", "description": "Regex; (?i) ignores case" },
        "path": { "type": "string", "description": "Default: the working folder" },
        "glob": { "type": "string", "description": "Filter on file names" },
        "context": { "type": "integer", "description": "Lines around a match" },
        "files_only": { "type": "boolean" },
    });
    let spec = ToolSpec::new("grep", ToolKind::Read, description, parameters, &["pattern"]);
    Tool::new(spec, plan)
}

fn plan(input: Input) -> Result<Action> {
    ensure!(
        input.context <= MAX_CONTEXT,
        "Nothing was run: `context` is {MAX_CONTEXT} at most; use read for more."
    );
    let names = if input.glob.is_empty() { None } else { Some(Names::new(&input.glob)?) };
    Ok(Action::read(input.path.clone(), move |scope| run(scope, &input, names.as_ref())))
}

fn run(scope: &ReadScope, input: &Input, names: Option<&Names>) -> Result<ToolResult> {
    let Input { ref pattern, context, files_only, .. } = *input;
    let regex =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern);
    let regex = regex.context("The pattern is not a valid regex; put \\ before a literal ( [ or {")?;
    let visitor = || {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(FILE_LIMIT as usize));
        if !files_only {
            builder.before_context(context).after_context(context);
        }
        let (mut searcher, regex) = (builder.build(), regex.clone());
        move |file: &DirEntry, shown: &Path| {
            let secrets = scope.secrets.in_file(file.path());
            let mut sink = Collector { scope, secrets, shown, files_only, found: Hits::default() };
            if file.file_type().is_some_and(|kind| kind.is_file()) {
                searcher.search_path(&regex, file.path(), &mut sink)?;
            } else {
                ensure!(file.depth() > 0, "not a regular file");
            }
            if !files_only {
                name_once(&mut sink.found.lines, shown);
            }
            Ok(sink.found)
        }
    };
    let what = match (files_only, context) {
        (true, _) => "files",
        (false, 0) => "matches",
        (false, _) => "lines",
    };
    let nothing = format!("No matches for `{}`.", one_line(pattern, LINE_BYTES));
    Ok(ToolResult::text(walk(scope, names, visitor)?.describe(what, &nothing)))
}

/// Before the only line, or above them all.
fn name_once(lines: &mut [String], file: &Path) {
    let separator = if lines.len() == 1 { ":" } else { ":\n" };
    if let Some(first) = lines.first_mut() {
        first.insert_str(0, &format!("{}{separator}", file.display()));
    }
}

/// Gathers the lines of one file.
struct Collector<'a> {
    scope: &'a ReadScope<'a>,
    secrets: FileSecrets<'a>,
    shown: &'a Path,
    files_only: bool,
    found: Hits,
}

impl Collector<'_> {
    /// Returns whether to go on. As in grep, `:` marks a match and `-` a line around one.
    fn push(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> bool {
        self.found.total += 1;
        if self.found.total <= MAX_LINES {
            let line = String::from_utf8_lossy(line);
            let line = self.secrets.redact(line.trim_end_matches(['\r', '\n']));
            let cut = if line.len() > LINE_BYTES { " [line cut]" } else { "" };
            let number = number.unwrap_or_default();
            let start = &line[..line.floor_char_boundary(LINE_BYTES)];
            self.found.lines.push(format!("{number}{mark}{start}{cut}"));
        }
        !self.scope.cancel.is_cancelled()
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        if self.files_only {
            self.found = Hits { lines: vec![self.shown.display().to_string()], total: 1 };
            return Ok(false);
        }
        Ok(self.push(':', line.line_number(), line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.push('-', line.line_number(), line.bytes()))
    }
}
