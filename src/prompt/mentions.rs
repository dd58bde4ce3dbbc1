//! The files that a prompt names with `@`.

use anyhow::Result;

use crate::disk::absolute;
use crate::session::Attachment;
use crate::settings::Layers;
use crate::tools;

/// More than anybody attaches. A pasted log may hold thousands of words that look like mentions.
const MOST_MENTIONS: usize = 200;
const CLOSING_PUNCTUATION: &[char] = &['.', ',', ';', ':', '!', '?', ')', '\'', '"', '`'];

pub fn mention_of(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// Each `@word` and `@"some words"`, once.
pub fn mentions(text: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for (at, _) in text.match_indices('@') {
        let starts_word = text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
        if !starts_word || found.len() == MOST_MENTIONS {
            continue;
        }
        let rest = &text[at + 1..];
        let quoted = rest.strip_prefix('"').and_then(|rest| rest.split(['"', '\n']).next());
        let path = quoted.or_else(|| rest.split(char::is_whitespace).next()).unwrap_or_default();
        if !path.is_empty() && !found.iter().any(|known| known == path) {
            found.push(path.to_owned());
        }
    }
    found
}

/// Reads those that are files, each with its path. Any other mention is just a word. This blocks.
pub fn read_mentions(mentions: &[String], layers: &Layers) -> Vec<(String, Result<Attachment>)> {
    let cwd = &layers.places().cwd;
    let mut files: Vec<(String, Result<Attachment>)> = Vec::new();
    for mention in mentions {
        let mut readings = [mention, mention.trim_end_matches(CLOSING_PUNCTUATION)].into_iter();
        if let Some(path) = readings.find(|path| absolute(cwd, path).is_file())
            && !files.iter().any(|(known, _)| known == path)
        {
            files.push((path.to_owned(), tools::attach(layers, path)));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_starts_a_word() {
        let text = "@a.rs and (@b.rs), not me@host or @, but @\"c d.txt\" and @a.rs";
        assert_eq!(mentions(text), ["a.rs", "b.rs),", ",", "c d.txt"]);
    }
}
