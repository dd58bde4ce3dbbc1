//! A unified diff as lines with numbers, and the changed words marked.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::line::{Line, Mark, Shape};
use crate::tui::highlight::Code;
use crate::tui::role::Role;

/// Marking words costs far more than showing lines, so it stops after this much text.
const MAX_MARKED_BYTES: usize = 32 << 10;
/// How many removed lines an added one is compared with.
const PAIRING_REACH: usize = 6;
const MARKING_TIMEOUT: Duration = Duration::from_millis(20);

/// Whether each file's name heads its hunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileNames {
    Shown,
    IfSeveral,
}

enum DiffLine<'a> {
    /// With a note, if the file is new or gone.
    File(&'a str, &'static str),
    Hunk,
    Kept(usize, &'a str),
    Removed(usize, &'a str),
    Added(usize, &'a str),
    /// Anything else, such as a word on a binary file.
    Remark(&'a str),
}

/// How many lines the diff adds and removes.
pub fn diff_size(unified: &str) -> (usize, usize) {
    parse(unified).iter().fold((0, 0), |(added, removed), piece| match piece {
        DiffLine::Added(..) => (added + 1, removed),
        DiffLine::Removed(..) => (added, removed + 1),
        _ => (added, removed),
    })
}

/// The first `limit` lines, and how many more there are.
pub fn diff(unified: &str, names: FileNames, limit: usize) -> (Vec<Line>, usize) {
    let mut pieces = parse(unified);
    let files = pieces.iter().filter(|piece| matches!(piece, DiffLine::File(..))).count();
    let mut colouring = Colouring::default();
    if let Some(DiffLine::File(name, _)) = pieces.iter().find(|piece| matches!(piece, DiffLine::File(..))) {
        colouring = Colouring::of_file(name);
    }
    let mut after_line = false;
    pieces.retain(|piece| {
        let follows_line = std::mem::replace(&mut after_line, !matches!(piece, DiffLine::File(..)));
        match piece {
            DiffLine::File(..) => names == FileNames::Shown || files > 1,
            DiffLine::Hunk => follows_line,
            _ => true,
        }
    });
    let digits = pieces.iter().filter_map(DiffLine::number).max().unwrap_or_default().to_string().len();
    let mut budget = MAX_MARKED_BYTES;
    let marked = pieces.iter().take_while(|piece| {
        let cost = if let DiffLine::Kept(..) = piece { 0 } else { piece.text().len() };
        budget.checked_sub(cost).map(|left| budget = left).is_some()
    });
    let others = counterparts(&pieces[..marked.count()]).into_iter().chain(std::iter::repeat(None));
    let mut lines = Vec::new();
    for (at, (piece, other)) in pieces.iter().zip(others).take(limit).enumerate() {
        if at > 0 && matches!(piece, DiffLine::File(..)) {
            lines.push(Line::default());
        }
        colouring.add(piece, piece.line(other, digits)).add_to(&mut lines);
    }
    (lines, pieces.len().saturating_sub(limit))
}

/// The code of the hunk at hand as it was and as it is, each with its number of lines, for the highlighter.
#[derive(Default)]
struct Colouring<'a> {
    language: &'a str,
    sides: Option<[(Rc<Code>, usize); 2]>,
}

impl<'a> Colouring<'a> {
    fn of_file(name: &'a str) -> Self {
        let path = Path::new(name);
        let language = path.extension().or(path.file_name()).and_then(|end| end.to_str());
        Self { language: language.unwrap_or_default(), sides: None }
    }

    fn add(&mut self, piece: &DiffLine<'a>, mut line: Line) -> Line {
        let on_sides = match piece {
            DiffLine::Removed(..) => 0..1,
            DiffLine::Added(..) => 1..2,
            DiffLine::Kept(..) => 0..2,
            DiffLine::Remark(_) => return line,
            DiffLine::Hunk => {
                self.sides = None;
                return line;
            }
            DiffLine::File(name, _) => {
                *self = Self::of_file(name);
                return line;
            }
        };
        let language = self.language;
        let sides = self.sides.get_or_insert_with(|| [(); 2].map(|()| (Code::new(language), 0)));
        for (code, count) in &mut sides[on_sides] {
            code.complete(*count, line.text());
            line.shape = Shape::Diff(code.clone(), *count);
            *count += 1;
        }
        line
    }
}

/// A hunk's header counts its lines, which tells a removed `-- comment` from a file's name.
fn parse(unified: &str) -> Vec<DiffLine<'_>> {
    let mut pieces = Vec::new();
    let (mut old, mut new) = (0..0, 0..0);
    let mut old_name = "";
    for line in unified.lines() {
        let (sign, text) = line.split_at_checked(1).unwrap_or(("", line));
        pieces.push(match sign {
            "-" if let Some(number) = old.next() => DiffLine::Removed(number, text),
            "+" if let Some(number) = new.next() => DiffLine::Added(number, text),
            " " | "" if let (Some(_), Some(number)) = (old.next(), new.next()) => {
                DiffLine::Kept(number, text)
            }
            _ if let Some(spans) = hunk_header(line) => {
                [old, new] = spans;
                DiffLine::Hunk
            }
            _ if let Some(name) = line.strip_prefix("--- ") => {
                old_name = name.strip_prefix("a/").unwrap_or(name);
                continue;
            }
            _ if line == "+++ /dev/null" => DiffLine::File(old_name, " (deleted)"),
            _ if let Some(name) = line.strip_prefix("+++ ") => DiffLine::File(
                name.strip_prefix("b/").unwrap_or(name),
                if old_name == "/dev/null" { " (new)" } else { "" },
            ),
            _ => DiffLine::Remark(line.strip_prefix("\\ ").unwrap_or(line)),
        });
    }
    pieces
}

fn hunk_header(line: &str) -> Option<[std::ops::Range<usize>; 2]> {
    let span = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        let start: usize = start.parse().ok()?;
        Some(start..start.checked_add(length.parse().ok()?)?)
    };
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    Some([span(old)?, span(rest.split_once(" @@")?.0)?])
}

/// For each removed line the added one that took its place, and the other way round.
fn counterparts<'a>(pieces: &[DiffLine<'a>]) -> Vec<Option<&'a str>> {
    let mut others = vec![None; pieces.len()];
    let mut removed = VecDeque::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            DiffLine::Removed(..) => removed.push_back(at),
            DiffLine::Added(_, text) => {
                let mut near = removed.iter().take(PAIRING_REACH);
                if let Some(place) = near.position(|old: &usize| are_alike(pieces[*old].text(), text))
                    && let Some(old) = removed.drain(..=place).next_back()
                {
                    (others[old], others[at]) = (Some(*text), Some(pieces[old].text()));
                }
            }
            DiffLine::Remark(_) => {}
            _ => removed.clear(),
        }
    }
    others
}

/// Whether two lines have a third of their words in common. Marking words in others is only noise.
fn are_alike(ours: &str, theirs: &str) -> bool {
    let words = |text| {
        HashSet::<&str>::from_iter(
            str::split(text, |c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()),
        )
    };
    let (ours, theirs) = (words(ours), words(theirs));
    ours.intersection(&theirs).count() * 3 >= ours.len().max(theirs.len())
}

impl<'a> DiffLine<'a> {
    fn number(&self) -> Option<usize> {
        match self {
            Self::Kept(number, _) | Self::Removed(number, _) | Self::Added(number, _) => Some(*number),
            _ => None,
        }
    }

    fn text(&self) -> &'a str {
        match self {
            Self::Kept(_, text) | Self::Removed(_, text) | Self::Added(_, text) => text,
            Self::File(text, _) | Self::Remark(text) => text,
            Self::Hunk => "",
        }
    }

    fn line(&self, other: Option<&str>, digits: usize) -> Line {
        let gutter = |label: &str| Mark::gutter(format!("{label:>digits$} "), Role::Dim);
        let (number, sign, role, word) = match self {
            Self::File(name, note) => {
                return Line::new(Shape::Verbatim).with(name, Role::Accent.bold()).with(note, Role::Dim);
            }
            Self::Hunk => return Line::default().with_mark(gutter("⋮")),
            Self::Remark(text) => return Line::default().with(text, Role::Dim).with_mark(gutter("")),
            Self::Kept(number, _) => (number, "  ", Role::Text, Role::Text),
            Self::Removed(number, _) => (number, "- ", Role::Removed, Role::RemovedWord),
            Self::Added(number, _) => (number, "+ ", Role::Added, Role::AddedWord),
        };
        let mut line = Line::new(Shape::Verbatim);
        match other.map(|other| changed_words(self.text(), other)) {
            Some(parts) => {
                for (text, changed) in parts {
                    line.push(&text, if changed { word } else { role });
                }
            }
            None => line.push(self.text(), role),
        }
        line.with_mark(Mark::bullet(sign, role)).with_mark(gutter(&number.to_string()))
    }
}

/// `text` in parts, each with whether `other` lacks it.
fn changed_words(text: &str, other: &str) -> Vec<(String, bool)> {
    let (ours, theirs) = (words(text), words(other));
    let changes = TextDiff::configure().timeout(MARKING_TIMEOUT).diff_slices(&ours, &theirs);
    let mut parts: Vec<_> =
        changes.ops().iter().map(|op| (ours[op.old_range()].concat(), op.tag() != DiffTag::Equal)).collect();
    // A lone space between two changes reads as part of them.
    for at in 1..parts.len().saturating_sub(1) {
        parts[at].1 |= parts[at].0 == " " && !parts[at - 1].0.is_empty() && !parts[at + 1].0.is_empty();
    }
    parts
}

fn words(text: &str) -> Vec<&str> {
    unicode_segmentation::UnicodeSegmentation::split_word_bounds(text)
        .flat_map(|word| word.split_inclusive(['.', ':']))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_word_is_marked() {
        let (lines, _) =
            diff("@@ -1 +1,2 @@\n-let a = old(1);\n+// Why.\n+let a = new(1);\n", FileNames::IfSeveral, 9);
        let marked = |line: &Line, role| -> String {
            line.text()
                .char_indices()
                .filter(|(at, _)| line.style_at_byte(*at).0 == role)
                .map(|(_, c)| c)
                .collect()
        };
        assert_eq!(
            [marked(&lines[0], Role::RemovedWord), marked(&lines[2], Role::AddedWord)],
            ["old", "new"]
        );
    }

    #[test]
    fn content_that_looks_like_a_header_is_shown() {
        let unified = "--- a/q.sql\n+++ b/q.sql\n@@ -7,2 +7,2 @@\n keep\n--- gone\n+++ come\n";
        let (lines, _) = diff(unified, FileNames::Shown, 9);
        assert_eq!(Vec::from_iter(lines.iter().map(Line::text)), ["q.sql", "keep", "-- gone", "++ come"]);
        assert_eq!(diff_size(unified), (1, 1));
    }
}
