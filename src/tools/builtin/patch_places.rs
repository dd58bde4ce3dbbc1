//! Finding the one place in a file that a hunk means.

use std::cell::OnceCell;
use std::ops::Range;

use super::line_index::{LineIndex, Simplify};
use super::patch_syntax::Hunk;

/// The format's ways to compare two lines, strictest first.
const COMPARISONS: [Simplify; 4] = [
    |line| line.into(),
    |line| line.trim_end().into(),
    |line| line.trim().into(),
    |line| line.trim().chars().map(to_ascii).collect(),
];
const TRIMMED: usize = 2;

pub struct Place {
    /// The lines that the hunk replaces.
    pub lines: Range<usize>,
    /// Only a model that has seen the file can have meant this place rather than another.
    pub needs_read: bool,
}

pub enum NoPlace {
    /// With the lines that were not found.
    Missing(String),
    /// With the text after `@@`, which begins several lines.
    SeveralAnchors(String),
    /// The numbers after `@@` are wrong, and nothing else tells the place.
    WrongNumbers,
}

pub struct Places<'a> {
    lines: &'a [&'a str],
    indexes: [OnceCell<LineIndex>; 4],
}

/// The line that the text after a `@@` names.
#[derive(Clone, Copy)]
struct Anchor {
    line: usize,
    is_whole: bool,
}

impl<'a> Places<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self { lines, indexes: Default::default() }
    }

    /// `from` is the first line after the hunk before.
    pub fn of(&self, hunk: &Hunk, from: usize) -> Result<Place, NoPlace> {
        let mut place = self.first_fit(hunk, from)?;
        if let Some(text) = hunk.anchors.first()
            && let Some(first) = self.anchor(text, from)
            && let Some(second) = self.anchor(text, place.lines.start.max(first.line + 1))
            && self.first_fit(hunk, second.line).is_ok_and(|other| other.lines != place.lines)
        {
            // Of equal lines the format means the first. It has no rule for lines that only begin alike.
            if !first.is_whole {
                return Err(NoPlace::SeveralAnchors(text.clone()));
            }
            place.needs_read |= second.is_whole;
        }
        Ok(place)
    }

    fn first_fit(&self, hunk: &Hunk, mut from: usize) -> Result<Place, NoPlace> {
        let (old, end) = (hunk.old_lines(), self.lines.len());
        let mut anchor_line = None;
        for text in &hunk.anchors {
            match self.anchor(text, from) {
                Some(Anchor { line, .. }) => (anchor_line, from) = (Some(line), line + 1),
                // Models often name a function again that an earlier hunk was in.
                None if !old.is_empty() && self.anchor(text, 0).is_some() => {}
                None => return Err(NoPlace::Missing(text.clone())),
            }
        }
        let numbered = hunk.numbered.as_ref().filter(|_| anchor_line.is_none() && !hunk.ends_file);
        if old.is_empty() {
            let at = match numbered {
                Some(stated) if stated.is_empty() && (from..=end).contains(&stated.start) => stated.start,
                Some(_) => return Err(NoPlace::WrongNumbers),
                None if anchor_line.is_some() && !hunk.ends_file => from,
                None => end,
            };
            return Ok(Place { lines: at..at, needs_read: numbered.is_some() });
        }
        // The hunk may repeat its anchor as its first line.
        if let Some(at) = anchor_line.filter(|at| self.lines[*at].trim() == old[0].trim()) {
            from = at;
        }
        if hunk.ends_file {
            from = from.max(end.saturating_sub(old.len()));
        }
        let (index, mut at) = self.find(from, &old).ok_or_else(|| NoPlace::Missing(old.join("\n")))?;
        let has_rival = anchor_line.is_none() && index.matches(at + 1, &old).next().is_some();
        if let Some(stated) = numbered.filter(|_| has_rival) {
            if stated.start < from || !index.has_at(stated.start, &old) {
                return Err(NoPlace::WrongNumbers);
            }
            at = stated.start;
        }
        Ok(Place { lines: at..at + old.len(), needs_read: has_rival })
    }

    /// Models often give only the start of the line. That never ends inside a word.
    fn anchor(&self, text: &str, from: usize) -> Option<Anchor> {
        if let Some((_, line)) = self.find(from, &[text]) {
            return Some(Anchor { line, is_whole: true });
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let splits_word =
            |line: &str| text.ends_with(is_word) && line.trim()[text.len()..].starts_with(is_word);
        let line = self.index(TRIMMED).starting_with(from, text).find(|at| !splits_word(self.lines[*at]))?;
        Some(Anchor { line, is_whole: false })
    }

    /// The first match under the strictest comparison that has one.
    fn find(&self, from: usize, wanted: &[&str]) -> Option<(&LineIndex, usize)> {
        let mut indexes = (0..COMPARISONS.len()).map(|comparison| self.index(comparison));
        indexes.find_map(|index| Some((index, index.matches(from, wanted).next()?)))
    }

    fn index(&self, comparison: usize) -> &LineIndex {
        self.indexes[comparison].get_or_init(|| LineIndex::new(self.lines, COMPARISONS[comparison]))
    }
}

fn to_ascii(c: char) -> char {
    match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}
