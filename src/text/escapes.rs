//! Keeps text from outside from driving a terminal.

use std::borrow::Cow;

/// Removes terminal escape sequences, for output whose colours mean nothing to its reader.
pub fn strip_escapes(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Shows each control or direction-changing character as a symbol, so that nothing is hidden and
/// nothing acts. Line feeds and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| symbol(c).is_none()) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.replace("\r\n", "\n").chars().map(|c| symbol(c).unwrap_or(c)).collect())
}

fn symbol(c: char) -> Option<char> {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\n' | '\t' => None,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)),
        '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some('\u{fffd}'),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_symbols() {
        assert_eq!(visible("a\x1b[2J\rb\u{9b}\u{202e}\r\n\tc"), "a␛[2J␍b\u{fffd}\u{fffd}\n\tc");
    }

    #[test]
    fn escapes_go_and_tabs_stay() {
        assert_eq!(strip_escapes("a\x1b[31m\tb\x1b]0;title\x07c"), "a\tbc");
    }
}
