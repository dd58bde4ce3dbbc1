//! Finding the one place in a file that a hunk means.

use std::cell::OnceCell;
use std::ops::Range;

use super::indentation::indent_of;
use super::line_index::{LineIndex, Simplify};
use super::outline::Outline;
use super::patch_syntax::Hunk;

/// The format's ways to compare two lines, strictest first.
const COMPARISONS: [Simplify; 4] = [
    |line| line.into(),
    |line| line.trim_end().into(),
    |line| line.trim().into(),
    |line| line.trim().chars().map(to_ascii).collect(),
];
const END_TRIMMED: usize = 1;
const TRIMMED: usize = 2;
const LOOSEST: usize = 3;

pub struct HunkPlace {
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
    /// With the text after `@@`, which points to none of several fits.
    Unclear(String),
    /// The numbers after `@@` are wrong, and nothing else tells the place.
    WrongNumbers,
}

pub struct HunkFinder<'a> {
    lines: &'a [&'a str],
    indexes: [OnceCell<LineIndex>; 4],
    outline: OnceCell<Outline>,
}

/// The lines that the texts after a hunk's `@@` may name.
struct Anchors<'a> {
    /// In order, and never empty.
    lines: Vec<usize>,
    /// The last of the texts.
    text: &'a str,
    /// One that is only the start of several lines.
    vague: Option<&'a str>,
}

impl Anchors<'_> {
    /// Of equal lines the format means the first. It has no rule for lines that only begin alike.
    fn choose(&self, starts: &[usize], length: usize) -> Result<HunkPlace, NoPlace> {
        let first = *starts.first().ok_or_else(|| NoPlace::Missing(self.text.to_owned()))?;
        let has_rival = starts.iter().any(|start| *start != first);
        match self.vague {
            Some(text) if has_rival => Err(NoPlace::SeveralAnchors(text.to_owned())),
            _ => Ok(HunkPlace { lines: first..first + length, needs_read: has_rival }),
        }
    }

    fn unclear(&self) -> NoPlace {
        NoPlace::Unclear(self.text.to_owned())
    }
}

impl<'a> HunkFinder<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self { lines, indexes: Default::default(), outline: OnceCell::new() }
    }

    /// `from` is the first line after the hunk before.
    pub fn place_of(&self, hunk: &Hunk, from: usize) -> Result<HunkPlace, NoPlace> {
        let old = hunk.old_lines();
        let Some(anchors) = self.anchors(&hunk.anchors)?.filter(|_| !hunk.ends_file) else {
            return self.unanchored(hunk, &old, from);
        };
        let (passed, ahead) = anchors.lines.split_at(anchors.lines.partition_point(|line| *line < from));
        if old.is_empty() {
            return anchors.choose(&Vec::from_iter(ahead.iter().map(|line| line + 1)), 0);
        }
        // Models often name a function again that an earlier hunk was in.
        let again = passed.last().filter(|line| self.outline().has_block(**line));
        let mut fits = self.fits_under(ahead, &old, from).ok_or_else(|| anchors.unclear())?;
        let more = self.fits_under(again.copied().as_slice(), &old, from);
        fits.extend(more.ok_or_else(|| anchors.unclear())?);
        if !fits.is_empty() {
            return anchors.choose(&fits, old.len());
        }
        // The anchor may be just a line nearby, or one of the hunk's own.
        let start = from.max((anchors.lines[0] + 1).saturating_sub(old.len()));
        let (comparison, at) =
            self.find(start..self.lines.len(), &old).ok_or_else(|| NoPlace::Missing(old.join("\n")))?;
        let is_only = self.index(comparison.max(END_TRIMMED)).matches(0, &old).nth(1).is_none();
        let is_beside = matches!(ahead, [line] if *line < at && self.is_beside(*line, at, &old));
        if !is_only && !is_beside {
            return Err(anchors.unclear());
        }
        Ok(HunkPlace { lines: at..at + old.len(), needs_read: false })
    }

    fn unanchored(&self, hunk: &Hunk, old: &[&str], mut from: usize) -> Result<HunkPlace, NoPlace> {
        let end = self.lines.len();
        let numbered = hunk.numbered.as_ref().filter(|_| !hunk.ends_file);
        let is_sound = |at: usize| {
            (from..=end).contains(&at)
                && hunk.heading.as_ref().is_none_or(|heading| self.may_head(heading, at..at + old.len()))
        };
        if old.is_empty() {
            let at = match numbered {
                Some(stated) if stated.is_empty() && is_sound(stated.start) => stated.start,
                Some(_) => return Err(NoPlace::WrongNumbers),
                None => end,
            };
            return Ok(HunkPlace { lines: at..at, needs_read: numbered.is_some() });
        }
        let stated = numbered.map(|stated| Some(stated.start).filter(|at| is_sound(*at)));
        if hunk.ends_file {
            from = from.max(end.saturating_sub(old.len()));
        }
        let (comparison, mut at) =
            self.find(from..end, old).ok_or_else(|| NoPlace::Missing(old.join("\n")))?;
        // Numbers also choose a line that differs only in the spaces at its end.
        let index = self.index(if stated.is_some() { comparison.max(END_TRIMMED) } else { comparison });
        let has_rival = index.matches(from, old).nth(1).is_some();
        if let Some(stated) = stated.filter(|_| has_rival) {
            at = stated.filter(|at| index.has_at(*at, old)).ok_or(NoPlace::WrongNumbers)?;
        }
        Ok(HunkPlace { lines: at..at + old.len(), needs_read: has_rival })
    }

    /// Where the hunk starts within reach of these lines, at most twice. `None` if that is a guess.
    fn fits_under(&self, anchors: &[usize], old: &[&str], from: usize) -> Option<Vec<usize>> {
        let (mut fits, mut next) = (Vec::new(), None);
        for &line in anchors {
            // The hunk may repeat its anchor as its first line.
            let start = from.max(line + usize::from(self.lines[line].trim() != old[0].trim()));
            if fits.last().is_some_and(|at| start <= *at) {
                continue;
            }
            // One search serves all the anchors that come before its result.
            if next.is_none_or(|at| at < start) {
                next = self.index(LOOSEST).matches(start, old).next();
            }
            let (Some(nearest), end) = (next, self.outline().reach(line)) else { break };
            if nearest >= end {
                continue;
            }
            let (comparison, at) = self.find(start..end, old)?;
            // The first fit but for spaces at the ends of lines.
            let plain = self.index(END_TRIMMED).matches(start, old).next();
            if plain.is_some_and(|it| it < at || (comparison >= TRIMMED && self.is_beside(line, it, old))) {
                return None;
            }
            fits.push(at);
            if fits.len() == 2 {
                break;
            }
        }
        Some(fits)
    }

    /// Whether a fit starts level with `line`, and so not inside another function.
    fn is_beside(&self, line: usize, at: usize, old: &[&str]) -> bool {
        let first = old.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        self.outline().are_siblings(line, at + first)
    }

    /// Whether `heading` may name the function of this place. One that is not in the file says nothing.
    fn may_head(&self, heading: &str, place: Range<usize>) -> bool {
        let Some((lines, _)) = self.named(heading, |_| true) else { return true };
        // git takes the nearest line above that starts with a letter.
        let is_nearest = |line: usize| {
            !self.lines[line + 1..place.start].iter().any(|line| line.starts_with(char::is_alphabetic))
        };
        let last = lines.into_iter().rfind(|line| *line <= place.end);
        last.is_some_and(|line| {
            line >= place.start || place.start < self.outline().reach(line) || is_nearest(line)
        })
    }

    /// Each text is looked for under the one before, or else level with it.
    fn anchors<'h>(&self, texts: &'h [String]) -> Result<Option<Anchors<'h>>, NoPlace> {
        let mut found: Option<Anchors> = None;
        for text in texts {
            let named = match &found {
                None => self.named(text, |_| true),
                Some(Anchors { lines: outer, .. }) => {
                    let outline = self.outline();
                    let farthest = Vec::from_iter(outer.iter().scan(0, |farthest, line| {
                        *farthest = outline.reach(*line).max(*farthest);
                        Some(*farthest)
                    }));
                    let before = |line: usize| outer.partition_point(|it| *it < line).checked_sub(1);
                    self.named(text, |line| before(line).is_some_and(|at| line < farthest[at])).or_else(
                        || {
                            self.named(text, |line| {
                                before(line).is_some_and(|at| outline.are_siblings(outer[at], line))
                            })
                        },
                    )
                }
            };
            let text = text.trim();
            let (lines, is_whole) = named.ok_or_else(|| NoPlace::Missing(text.to_owned()))?;
            let vague =
                (!is_whole && lines.len() > 1).then_some(text).or(found.and_then(|outer| outer.vague));
            found = Some(Anchors { lines, text, vague });
        }
        Ok(found)
    }

    /// The allowed lines that `text` names best, and whether it is the whole of them.
    fn named(&self, text: &str, is_allowed: impl Fn(usize) -> bool) -> Option<(Vec<usize>, bool)> {
        for comparison in END_TRIMMED..=LOOSEST {
            let lines =
                Vec::from_iter(self.index(comparison).matches(0, &[text]).filter(|at| is_allowed(*at)));
            if !lines.is_empty() {
                return Some((lines, true));
            }
        }
        // Models often give only the start of the line. That never ends inside a word.
        let (indent, text) = (indent_of(text), text.trim());
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let splits_word =
            |line: &str| text.ends_with(is_word) && line.trim()[text.len()..].starts_with(is_word);
        let starts = self.index(TRIMMED).starting_with(0, text);
        let mut lines = Vec::from_iter(starts.filter(|at| is_allowed(*at) && !splits_word(self.lines[*at])));
        let is_level = |at: &usize| indent_of(self.lines[*at]) == indent;
        if !indent.is_empty() && lines.iter().any(is_level) {
            lines.retain(is_level);
        }
        (!lines.is_empty()).then_some((lines, false))
    }

    /// The strictest comparison under which a match starts `within`, and the first such match.
    fn find(&self, within: Range<usize>, wanted: &[&str]) -> Option<(usize, usize)> {
        (0..=LOOSEST).find_map(|comparison| {
            let at = self.index(comparison).matches(within.start, wanted).next()?;
            (at < within.end).then_some((comparison, at))
        })
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::new(self.lines))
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
