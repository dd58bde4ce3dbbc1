//! What the editor shows of the files that a draft names with `@`, and images dropped on the terminal.

use std::path::Path;

use anyhow::Result;

use crate::message::Image;
use crate::prompt::read_mentions;
use crate::session::Attachment;
use crate::settings::Layers;
use crate::text::estimate_tokens;

/// A mentioned file's path, with its estimated tokens or why it cannot be attached.
pub type Preview = (String, Result<u64, String>);

/// This blocks.
pub fn previews(mentions: &[String], layers: &Layers) -> Vec<Preview> {
    let tokens = |file| match file {
        Ok(Attachment::File { text, .. }) => Ok(estimate_tokens(&text)),
        Ok(Attachment::Image { .. }) => Ok(Image::ESTIMATED_TOKENS),
        Err(error) => Err(format!("{error:#}")),
    };
    read_mentions(mentions, layers).into_iter().map(|(path, file)| (path, tokens(file))).collect()
}

/// A terminal pastes the path of a file that is dropped on it, quoted for a shell.
pub fn dropped_image(paste: &str) -> Option<String> {
    let is_image = |path: &&String| {
        let ending = Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        ["png", "jpg", "jpeg", "gif", "webp"].contains(&ending.as_str()) && Path::new(path).is_file()
    };
    match shlex::split(paste.trim_start().starts_with(['/', '\'', '"']).then_some(paste)?)?.as_slice() {
        [path] => Some(path).filter(is_image).cloned(),
        _ => None,
    }
}
