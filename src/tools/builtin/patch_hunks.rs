//! Putting a patch's new lines into a file.

use anyhow::{Context, Result, anyhow, bail};

use super::indentation::{Indentation, indent_of, style_of};
use super::nearest_text::nearest_text;
use super::patch_places::{HunkFinder, HunkPlace, NoPlace};
use super::patch_syntax::{Hunk, Sign};
use crate::secrets::Secrets;
use crate::text::TextFile;

pub struct Patched {
    pub bytes: Vec<u8>,
    /// No hunk could have meant another place.
    pub is_unique: bool,
}

pub fn apply_hunks(file: &TextFile, hunks: &[Hunk], secrets: &Secrets) -> Result<Patched> {
    let text = file.view();
    let lines: Vec<&str> = text.lines().collect();
    let finder = HunkFinder::new(&lines);
    let mut starts = vec![0];
    starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
    let offset = |line: usize| starts.get(line).copied().unwrap_or(text.len());
    let (mut replacements, mut from, mut is_unique) = (Vec::new(), 0, true);
    for hunk in hunks {
        let HunkPlace { lines: place, needs_read } = finder
            .place_of(hunk, from)
            .map_err(|no_place| refusal(no_place, &secrets.redact(text), from == 0))?;
        is_unique &= !needs_read;
        from = place.end;
        let mut new = new_text(hunk, &lines[place.clone()])?;
        let range = offset(place.start)..offset(place.end);
        // A file that ends without a newline goes on doing so.
        if range.end == text.len() && !text.is_empty() && !text.ends_with('\n') && new.pop().is_some() {
            new.insert_str(0, if range.is_empty() { "\n" } else { "" });
        }
        replacements.push((range, new));
    }
    let replacements: Vec<_> =
        replacements.iter().map(|(range, new)| (range.clone(), new.as_str())).collect();
    Ok(Patched { bytes: file.with_each_replaced(&replacements)?, is_unique })
}

fn refusal(no_place: NoPlace, text: &str, is_first: bool) -> anyhow::Error {
    match no_place {
        NoPlace::Missing(wanted) => {
            let nearest = nearest_text(text, &wanted).unwrap_or_default();
            let order = if is_first { "" } else { " after the hunk before" };
            let first = wanted.lines().next().unwrap_or_default();
            anyhow!("the lines that start with {first:?} are not in it{order}.{nearest}")
        }
        NoPlace::SeveralAnchors(anchor) => {
            anyhow!(
                "several lines start with {anchor:?}, and the hunk fits after each. Give the whole line after @@."
            )
        }
        NoPlace::Unclear(anchor) => {
            anyhow!(
                "a hunk fits in several places, and {anchor:?} does not tell which. Give hunks in the file's \
                 order, each with more of the lines around it."
            )
        }
        NoPlace::WrongNumbers => {
            anyhow!(
                "the numbers after @@ do not tell a hunk's place. Leave them out, and give the lines around it."
            )
        }
    }
}

/// Kept lines are the file's own, however the patch spelled them.
fn new_text(hunk: &Hunk, matched: &[&str]) -> Result<String> {
    let pairs = || hunk.old_lines().into_iter().zip(matched.iter().copied());
    let is_indented_alike =
        pairs().all(|(old, line)| old.trim().is_empty() || indent_of(old) == indent_of(line));
    let indentation = Indentation::learn(pairs());
    let (mut text, mut actual) = (String::new(), matched.iter());
    for (sign, line) in &hunk.lines {
        match sign {
            Sign::Removed => _ = actual.next(),
            Sign::Kept => text.extend([actual.next().context("a hunk is longer than its match")?, "\n"]),
            Sign::Added if is_indented_alike => text.extend([line, "\n"]),
            Sign::Added => match indentation.as_ref().and_then(|indentation| indentation.apply(line)) {
                Some(line) => text.extend([&line, "\n"]),
                None => bail!(
                    "the hunk that adds {line:?} differs from the file in indentation. The file has {}; copy them.",
                    style_of(matched.iter().copied())
                ),
            },
        }
    }
    Ok(text)
}
