//! Token estimates without a tokenizer. Every model has its own, so the ledger calibrates these
//! on reported usage instead.

use std::hint::select_unpredictable;

/// Costs are in twelfths of a token.
const TOKEN: u8 = 12;

/// Counts pieces the way byte-pair tokenizers tend to cut them: words, digit groups, runs of
/// punctuation, line breaks, and one piece for about every three bytes outside ASCII.
///
/// Every byte of a session passes here in each replay. Pieces are too short for the processor to guess where
/// they end, so the loop has no branch.
pub fn estimate_tokens(text: &str) -> u64 {
    let (mut earlier_pieces, mut piece, mut weight, mut last) = (0, 0, 0, Class::Other);
    for byte in text.bytes() {
        let Cost { class, each, least, alone } = COSTS[usize::from(byte)];
        let goes_on = last.continues_with(class);
        earlier_pieces += select_unpredictable(goes_on, 0, piece);
        weight = select_unpredictable(goes_on, weight, 0) + u64::from(each);
        piece = select_unpredictable(goes_on, weight.max(least.into()), alone.into());
        last = class;
    }
    (earlier_pieces + piece).div_ceil(TOKEN.into())
}

/// What a byte adds to the piece that it is in.
#[derive(Clone, Copy)]
struct Cost {
    class: Class,
    each: u8,
    /// Of the whole piece.
    least: u8,
    /// Of a piece that is only this byte.
    alone: u8,
}

static COSTS: [Cost; 256] = {
    let (mut costs, mut byte) = ([Cost::of(0); 256], 0);
    while byte < costs.len() {
        costs[byte] = Cost::of(byte as u8);
        byte += 1;
    }
    costs
};

impl Cost {
    const fn of(byte: u8) -> Self {
        let class = Class::of(byte);
        let (each, least) = match class {
            Class::Lower | Class::Upper => (2, TOKEN),
            Class::Digit | Class::Punctuation => (6, TOKEN),
            Class::Space => (1, TOKEN),
            Class::Other => (4, 4),
        };
        // A single space joins the word after it.
        Self { class, each, least, alone: if byte == b' ' { 0 } else { least } }
    }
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
        (self == next) | ((self == Self::Upper) & (next == Self::Lower))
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
    fn a_long_piece_counts_by_its_length() {
        let pieces = ["internationalisation", "HTTPServer", "20270103", "();\n", "\n\n  x", "日本語", "a  b"];
        assert_eq!(pieces.map(estimate_tokens), [4, 2, 4, 3, 2, 3, 3]);
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head_and_tail("日本語です", 8), Some(("日", "す")));
        assert_eq!(head_and_tail("short", 8), None);
    }
}
