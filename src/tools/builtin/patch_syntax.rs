//! Reading the patch format that GPT and Codex models were trained on.

use std::iter::Peekable;
use std::ops::Range;
use std::str::Lines;

use anyhow::{Context, Result, bail, ensure};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

pub enum FilePatch {
    Add { path: String, content: String },
    Delete { path: String },
    Update { path: String, move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Default)]
pub struct Hunk {
    /// Lines to find first, each under the one before. They keep their indentation.
    pub anchors: Vec<String>,
    /// The old lines, counted from 0, if it has the numbers of a unified diff.
    pub numbered: Option<Range<usize>>,
    /// What follows those numbers: by git's custom, the function that the hunk starts in.
    pub heading: Option<String>,
    pub lines: Vec<(Sign, String)>,
    pub ends_file: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Kept,
    Removed,
    Added,
}

impl Hunk {
    /// The lines that the file must have.
    pub fn old_lines(&self) -> Vec<&str> {
        self.lines.iter().filter(|(sign, _)| *sign != Sign::Added).map(|(_, text)| text.as_str()).collect()
    }
}

pub fn parse_patch(patch: &str) -> Result<Vec<FilePatch>> {
    let body = patch.trim().strip_prefix(BEGIN).with_context(|| format!("it must start with `{BEGIN}`"))?;
    let body = body.strip_suffix(END).filter(|body| body.ends_with('\n'));
    let mut lines = body.with_context(|| format!("its last line must be `{END}`"))?.lines().peekable();
    let mut sections = Vec::new();
    while let Some(line) = lines.find(|line| !line.trim().is_empty()) {
        sections.push(if let Some(path) = path_after("*** Add File:", line) {
            let content = added_file(&section_body(&mut lines)).with_context(|| format!("in {path}"))?;
            FilePatch::Add { path, content }
        } else if let Some(path) = path_after("*** Delete File:", line) {
            FilePatch::Delete { path }
        } else if let Some(path) = path_after("*** Update File:", line) {
            let move_to = lines.peek().and_then(|line| path_after("*** Move to:", line));
            lines.next_if(|_| move_to.is_some());
            let hunks = hunks(&section_body(&mut lines)).with_context(|| format!("in {path}"))?;
            let changes = hunks.iter().flat_map(|hunk| &hunk.lines).any(|(sign, _)| *sign != Sign::Kept);
            ensure!(changes || move_to.is_some(), "the part for {path} has no line that starts with + or -");
            FilePatch::Update { path, move_to, hunks }
        } else {
            bail!("{line:?} is none of `*** Add File: PATH`, `*** Update File: PATH` and `*** Delete File: PATH`")
        });
    }
    ensure!(!sections.is_empty(), "it names no file");
    Ok(sections)
}

fn path_after(header: &str, line: &str) -> Option<String> {
    let path = line.strip_prefix(header)?.trim();
    (!path.is_empty()).then(|| path.to_owned())
}

/// The lines up to the next header, without the empty ones that only set it apart.
fn section_body<'a>(lines: &mut Peekable<Lines<'a>>) -> Vec<&'a str> {
    let mut body = Vec::new();
    while let Some(line) = lines.next_if(|line| !line.starts_with("*** ") || line.trim_end() == END_OF_FILE) {
        body.push(line);
    }
    while body.pop_if(|line| line.is_empty()).is_some() {}
    body
}

fn added_file(body: &[&str]) -> Result<String> {
    let mut content = String::new();
    for line in body.iter().filter(|line| line.trim_end() != END_OF_FILE) {
        ensure!(
            line.is_empty() || line.starts_with('+'),
            "the line {line:?} of a new file must start with +"
        );
        content.extend([line.get(1..).unwrap_or_default(), "\n"]);
    }
    Ok(content)
}

fn hunks(body: &[&str]) -> Result<Vec<Hunk>> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for (index, line) in body.iter().enumerate() {
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            match anchor.trim() {
                "" => {}
                header if let Some(lines) = numbered_lines(header) => {
                    let heading = header.split_once("@@").map(|(_, heading)| heading.trim());
                    hunk.heading = heading.filter(|heading| !heading.is_empty()).map(str::to_owned);
                    hunk.numbered = Some(lines);
                }
                _ => hunk.anchors.push(anchor.strip_prefix(' ').unwrap_or(anchor).trim_end().to_owned()),
            }
        } else if line.trim_end() == END_OF_FILE {
            hunk.ends_file = true;
        } else if !line.is_empty() || !body.get(index + 1).is_some_and(|next| next.starts_with("@@")) {
            let sign = match line.chars().next() {
                Some(' ') | None => Sign::Kept,
                Some('-') => Sign::Removed,
                Some('+') => Sign::Added,
                Some(_) => bail!("the line {line:?} must start with a space, + or -"),
            };
            hunk.lines.push((sign, line.get(1..).unwrap_or_default().to_owned()));
        }
    }
    hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    Ok(hunks)
}

/// From `-START,COUNT +START,COUNT @@`. With a count of 0, new lines go after line `START`.
fn numbered_lines(header: &str) -> Option<Range<usize>> {
    let (old, _) = header.strip_prefix('-')?.split_once(" +")?;
    let (start, count) = old.split_once(',').unwrap_or((old, "1"));
    let (start, count): (usize, usize) = (start.parse().ok()?, count.parse().ok()?);
    let start = if count == 0 { start } else { start.saturating_sub(1) };
    Some(start..start.saturating_add(count))
}
