//! The files that a draft names with `@`.

use std::path::Path;

use anyhow::Result;

use crate::message::Image;
use crate::session::Attachment;
use crate::settings::Layers;
use crate::text::estimate_tokens;
use crate::tools;
use crate::workspace::absolute;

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
pub fn attach(mentions: &[String], layers: &Layers) -> Vec<(String, Result<Attachment>)> {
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

/// A mentioned file's path, with its estimated tokens or why it cannot be attached.
pub type Preview = (String, Result<u64, String>);

/// This blocks.
pub fn previews(mentions: &[String], layers: &Layers) -> Vec<Preview> {
    let tokens = |file| match file {
        Ok(Attachment::File { text, .. }) => Ok(estimate_tokens(&text)),
        Ok(Attachment::Image { .. }) => Ok(Image::ESTIMATED_TOKENS),
        Err(error) => Err(format!("{error:#}")),
    };
    attach(mentions, layers).into_iter().map(|(path, file)| (path, tokens(file))).collect()
}

/// A terminal pastes the path of a file that is dropped on it, quoted for a shell.
pub fn dropped_image(paste: &str) -> Option<String> {
    let is_image = |path: &&String| {
        let ending = Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        ["png", "jpg", "jpeg", "gif", "webp"].contains(&ending.as_str()) && Path::new(path).is_file()
    };
    match shlex::split(paste.trim_start().starts_with(['/', '\'', '"']).then_some(paste)?)?.as_slice() {
        [path] => Some(path).filter(is_image).map(|path| mention_of(path) + " "),
        _ => None,
    }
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
