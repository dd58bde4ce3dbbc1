//! Patterns in which `*` stands for any text, and `\*` for a star.

use super::word::UNKNOWN;

/// Whether the pattern matches whatever the unknown parts of `text` turn out to be.
pub fn matches(pattern: &str, text: &str) -> bool {
    meets(pattern, text, false)
}

/// Whether it matches for some value of the unknown parts.
pub fn could_match(pattern: &str, text: &str) -> bool {
    meets(pattern, text, true)
}

pub fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('*', "\\*")
}

fn meets(pattern: &str, text: &str, unknown_is_anything: bool) -> bool {
    // `git log *` is meant to cover `git log` too.
    if pattern.strip_suffix(" *").is_some_and(|bare| meets(bare, text, unknown_is_anything)) {
        return true;
    }
    let symbols = symbols(pattern);
    // For each prefix of the pattern, whether it can stand for the text so far.
    let mut reached = vec![false; symbols.len() + 1];
    reached[0] = true;
    let pass_stars = |reached: &mut [bool]| {
        symbols
            .iter()
            .enumerate()
            .for_each(|(at, symbol)| reached[at + 1] |= reached[at] && symbol.is_none());
    };
    pass_stars(&mut reached);
    for c in text.chars() {
        if c == UNKNOWN && unknown_is_anything {
            (1..reached.len()).for_each(|at| reached[at] |= reached[at - 1]);
            continue;
        }
        for (at, symbol) in symbols.iter().enumerate().rev() {
            reached[at + 1] = symbol.map_or(reached[at + 1], |symbol| reached[at] && symbol == c);
        }
        reached[0] = false;
        pass_stars(&mut reached);
    }
    reached[symbols.len()]
}

/// `None` for a star.
fn symbols(pattern: &str) -> Vec<Option<char>> {
    let mut chars = pattern.chars().peekable();
    let next = || match chars.next()? {
        '*' => Some(None),
        '\\' => Some(chars.next_if(|c| matches!(c, '*' | '\\')).or(Some('\\'))),
        c => Some(Some(c)),
    };
    std::iter::from_fn(next).collect()
}
