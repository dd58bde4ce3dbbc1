//! Finding private keys in text: in a file's own form, or quoted in JSON, in code or in a diff.

use std::ops::Range;

const BEGIN: &str = "BEGIN ";
const NAME: &str = "PRIVATE KEY";
/// Holds the kind of key, such as `ENCRYPTED`.
const LONGEST_KIND: usize = 16;
/// Holds a key's headers, or whatever a program puts around each of its lines.
const LONGEST_GAP: usize = 200;
pub(super) const LONGEST_KEY: usize = 64 << 10;
const SHORTEST_LINE: usize = 16;

/// The lines of base64 that each key consists of. Code that only names a key's header has none.
pub(super) fn lines(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut done) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text.as_bytes(), NAME) {
        let kind = kind_before(text, at);
        if at >= done && kind.contains(BEGIN) {
            let key = Key::after(text, at);
            found.extend(key.lines);
            done = key.end;
        } else if at >= done + LONGEST_KIND && kind.contains("-END ") {
            // Its start was cut off, as by `tail`.
            let mut rest = &text[done..at];
            for short_ones_allowed in (0..=2).rev().chain(std::iter::repeat(0)) {
                let Some((above, line)) = rest.rsplit_once('\n').or((!rest.is_empty()).then_some(("", rest)))
                else {
                    break;
                };
                let (start, before) = (done + rest.len() - line.len(), found.len());
                found.extend(random_runs(line).map(|run| start + run.start..start + run.end));
                if found.len() == before && short_ones_allowed == 0 {
                    break;
                }
                rest = above;
            }
            done = at;
        }
    }
    found
}

/// Where a key begins that the text to come may go on with.
pub(super) fn unfinished_at(text: &str) -> Option<usize> {
    let from = text.ceil_char_boundary(text.len().saturating_sub(LONGEST_KEY));
    let Some(begin) = text[from..].rfind(BEGIN).map(|at| from + at).filter(|begin| {
        let header = &text[*begin..text.ceil_char_boundary(begin + BEGIN.len() + LONGEST_KIND + NAME.len())];
        match header.find(NAME) {
            Some(at) => Key::after(text, begin + at).is_open,
            None => begin + header.len() == text.len() && !header.contains('\n'),
        }
    }) else {
        return (1..BEGIN.len())
            .rfind(|length| text.ends_with(&BEGIN[..*length]))
            .map(|length| text.len() - length);
    };
    Some(begin)
}

/// Those that could be a line of a key.
pub(super) fn random_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    runs(text, 0).filter(|run| is_random(&text[run.clone()]))
}

fn kind_before(text: &str, name: usize) -> &str {
    &text[text.floor_char_boundary(name.saturating_sub(BEGIN.len() + LONGEST_KIND))..name]
}

struct Key {
    lines: Vec<Range<usize>>,
    end: usize,
    /// The text ended first.
    is_open: bool,
}

impl Key {
    fn after(text: &str, name: usize) -> Self {
        let mut key = Self { lines: Vec::new(), end: name + NAME.len(), is_open: false };
        // A key's last line may be short, and looks like anything else until the end has been seen.
        let mut short = None;
        for run in runs(text, key.end) {
            let word = &text[run.clone()];
            if run.start > key.end + LONGEST_GAP {
                return key;
            } else if word == "END" {
                key.lines.extend(short);
                key.end = text.ceil_char_boundary(run.end);
                return key;
            } else if is_random(word) {
                (key.end, short) = (run.end, None);
                key.lines.push(run);
            } else if !key.lines.is_empty() && short.is_none() && word.contains(|c: char| !c.is_ascii_digit())
            {
                short = Some(run);
            }
        }
        Self { is_open: text.len() <= key.end + LONGEST_GAP, ..key }
    }
}

/// Of the characters of base64, less a diff's `+` and the `n` of `\n`.
fn runs(text: &str, mut from: usize) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let bytes = text.as_bytes();
    std::iter::from_fn(move || {
        loop {
            let mut start = from + bytes[from..].iter().position(is_base64)?;
            from = start + bytes[start..].iter().take_while(|byte| is_base64(byte)).count();
            start += usize::from(start > 0 && bytes[start - 1] == b'\\');
            start += bytes[start..from].iter().take_while(|byte| **byte == b'+').count();
            if start < from {
                return Some(start..from);
            }
        }
    })
}

fn is_random(run: &str) -> bool {
    let has = |test: fn(&u8) -> bool| run.as_bytes().iter().any(test);
    run.len() >= 4 * SHORTEST_LINE
        || (run.len() >= SHORTEST_LINE
            && has(u8::is_ascii_uppercase)
            && has(u8::is_ascii_lowercase)
            && (has(u8::is_ascii_digit) || run.ends_with('=')))
}
