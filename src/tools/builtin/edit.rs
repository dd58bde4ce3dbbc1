//! The `edit` tool.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use super::documents::revise_by_cells;
use super::indentation::{Indentation, style_of};
use super::line_index::LineIndex;
use super::missing::missing;
use super::nearest_text::nearest_text;
use crate::message::{ToolKind, ToolSpec};
use crate::secrets::Secrets;
use crate::text::{counted, one_line};
use crate::tools::action::{Action, EditScope, Revision};
use crate::tools::tool::Tool;
use crate::workspace::FILE_LIMIT;

const LISTED_MATCHES: usize = 20;

#[derive(Deserialize)]
struct Input {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

pub fn tool() -> Tool {
    let description = "Change part of a file. old_string must match exactly and once, unless replace_all.";
    let parameters = json!({
        "path": { "type": "string" },
        "old_string": { "type": "string" },
        "new_string": { "type": "string" },
        "replace_all": { "type": "boolean" },
    });
    let spec =
        ToolSpec::new("edit", ToolKind::Edit, description, parameters, &["path", "old_string", "new_string"]);
    Tool::new(spec, plan)
}

fn plan(mut input: Input) -> Result<Action> {
    input.old_string = input.old_string.replace("\r\n", "\n");
    ensure!(
        !input.old_string.is_empty(),
        "old_string is empty. Give the text to replace, or use write for a whole file."
    );
    ensure!(
        input.old_string != input.new_string.replace("\r\n", "\n"),
        "old_string and new_string are the same."
    );
    Ok(Action::edit(input.path.clone(), move |scope| revise_by_cells(scope, |scope| revise(scope, &input))))
}

fn revise(scope: &EditScope, input: &Input) -> Result<Revision> {
    let old = scope.old.with_context(|| missing(scope.file, scope.cwd, scope.rules))?;
    let text = old.view();
    let exact = find(text, &input.old_string, input.replace_all, scope.secrets)?;
    let (ranges, new, how) = if exact.is_empty() {
        let found = find_reindented(text, input);
        let (range, new) = found.ok_or_else(|| not_found(text, &input.old_string, scope.secrets))?;
        (vec![range], new, ", with the file's own indentation")
    } else {
        (exact, input.new_string.clone(), "")
    };
    ensure!(ranges.len().saturating_mul(new.len()) as u64 <= FILE_LIMIT, "it would be too large");
    let place = match ranges.as_slice() {
        [only] => format!("at line {}", line_number(text, only.start)),
        several => format!("in {}", counted(several.len(), "place")),
    };
    Ok(Revision {
        bytes: Some(old.with_replaced(&ranges, &new)?),
        needs_read: ranges.len() > 1,
        summary: format!("Edited {} {place}{how}.", scope.file.shown),
    })
}

fn find(text: &str, old: &str, all: bool, secrets: &Secrets) -> Result<Vec<Range<usize>>> {
    let mut starts: Vec<usize> = text.match_indices(old).map(|(at, _)| at).collect();
    if let ([only], false) = (starts.as_slice(), all) {
        // A second match that overlaps the first is as ambiguous as any.
        let next = text.ceil_char_boundary(only + 1);
        starts.extend(text[next..].find(old).map(|at| next + at));
    }
    match starts.len() {
        several @ 2.. if !all => {
            let line = |at: &usize| {
                let whole = text[text[..*at].rfind('\n').map_or(0, |end| end + 1)..].lines().next();
                format!(
                    "line {}: {}",
                    line_number(text, *at),
                    one_line(&secrets.redact(whole.unwrap_or_default()), 120)
                )
            };
            let lines: Vec<_> = starts.iter().take(LISTED_MATCHES).map(line).collect();
            bail!(
                "old_string matches {several} times. Add the lines around it, or set replace_all.\n{}",
                lines.join("\n")
            )
        }
        _ => Ok(starts.into_iter().map(|at| at..at + old.len()).collect()),
    }
}

fn line_number(text: &str, at: usize) -> usize {
    text[..at].matches('\n').count() + 1
}

/// The one run of whole lines that differs from old_string only in indentation, and new_string as it fits there.
fn find_reindented(text: &str, input: &Input) -> Option<(Range<usize>, String)> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let old: Vec<&str> = input.old_string.lines().collect();
    let index = LineIndex::new(&lines, |line| line.trim().into());
    let mut matches = index.matches(0, &old);
    let first = matches.next().filter(|_| matches.next().is_none())?;
    let matched = &lines[first..first + old.len()];
    let indentation = Indentation::learn(old.iter().copied().zip(matched.iter().copied()))?;
    let new: String = (input.new_string.split_inclusive('\n'))
        .map(|line| indentation.apply(line))
        .collect::<Option<_>>()?;
    let start: usize = lines[..first].iter().map(|line| line.len()).sum();
    let whole = matched.concat();
    let replaced =
        if input.old_string.ends_with('\n') { &whole } else { whole.strip_suffix('\n').unwrap_or(&whole) };
    (new != replaced).then(|| (start..start + replaced.len(), new))
}

fn not_found(text: &str, old: &str, secrets: &Secrets) -> anyhow::Error {
    let nearest = nearest_text(&secrets.redact(text), old).unwrap_or_default();
    let unindented = |text: &str| text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    if !old.trim().is_empty() && unindented(text).contains(&unindented(old)) {
        let style = style_of(text.lines());
        return anyhow!(
            "old_string differs from it in indentation. The file has {style}; copy them.{nearest}"
        );
    }
    anyhow!("old_string is not in it.{nearest}")
}
