//! Token estimates without a tokenizer. Every model has its own, so the ledger calibrates these
//! on reported usage instead.

/// Counts pieces the way byte-pair tokenizers tend to cut them: words, digit groups, runs of
/// punctuation, line breaks, and one piece for about every three bytes outside ASCII.
pub fn estimate_tokens(text: &str) -> u64 {
    let mut twelfths = 0;
    for run in text.as_bytes().chunk_by(|a, b| class(*a).continues_with(class(*b))) {
        let length = run.len() as u64;
        twelfths += match class(run[0]) {
            Class::Lower | Class::Upper => (length * 2).max(12),
            Class::Digit => (length * 6).max(12),
            Class::Punctuation => (length * 6).max(12),
            // A single space joins the word after it.
            Class::Space if run == b" " => 0,
            Class::Space => length.max(12),
            Class::Other => length * 4,
        };
    }
    twelfths.div_ceil(12)
}

/// By a table, since every byte of a session passes here when it is resumed.
fn class(byte: u8) -> Class {
    static CLASSES: [Class; 256] = {
        let (mut classes, mut byte) = ([Class::Other; 256], 0);
        while byte < classes.len() {
            classes[byte] = Class::of(byte as u8);
            byte += 1;
        }
        classes
    };
    CLASSES[usize::from(byte)]
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    Space,
    Punctuation,
    Other,
}

impl Class {
    const fn of(byte: u8) -> Self {
        match byte {
            b'a'..=b'z' => Self::Lower,
            b'A'..=b'Z' => Self::Upper,
            b'0'..=b'9' => Self::Digit,
            b' ' | b'\t' | b'\r' | b'\n' => Self::Space,
            0x80.. => Self::Other,
            _ => Self::Punctuation,
        }
    }

    fn continues_with(self, next: Self) -> bool {
        self == next || (self, next) == (Self::Upper, Self::Lower)
    }
}

/// The first and last bytes of `text`, `limit` in all, cut between characters. `None` if it fits.
pub fn head_and_tail(text: &str, limit: usize) -> Option<(&str, &str)> {
    (text.len() > limit).then(|| {
        (
            &text[..text.floor_char_boundary(limit / 2)],
            &text[text.ceil_char_boundary(text.len() - limit / 2)..],
        )
    })
}

/// The two, with a line between them that says so.
pub fn without_middle(text: &str, limit: usize) -> String {
    match head_and_tail(text, limit) {
        Some((head, tail)) => format!("{head}\n[middle cut by tiller]\n{tail}"),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_count_about_one_each() {
        assert_eq!(estimate_tokens(""), 0);
        assert_eq!(estimate_tokens("The fruit is ripe."), 5);
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head_and_tail("日本語です", 8), Some(("日", "す")));
        assert_eq!(head_and_tail("short", 8), None);
    }
}
