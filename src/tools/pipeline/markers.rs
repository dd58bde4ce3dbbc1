//! What tiller shows the model in place of content. A model that copies it would destroy that content.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use crate::secrets::Secrets;

/// How each one starts, after its bracket. `#` stands for a number, and `*` for any words.
const MARKERS: &[&str] = &[
    "You sent this in full. tiller later moved it out of the history (# tokens)",
    "Result removed to save context (# tokens)",
    "# bytes cut to fit the context window",
    "# bytes of output cut;",
    "# line* of output, shortened.",
    "line cut]",
    "middle cut by tiller]",
    "line cut; for the rest: sed -n #p",
    "Lines #-#. Go on with offset=#",
    "Lines #-# of #. Go on with offset=#",
    "Pages #-# of #. Go on with offset=#",
    "The rest of this page is cut;",
    "Data left out: *]",
    "The file is empty.]",
    "Earlier work in this session was condensed to these notes.",
    "The first # of # *; the rest is cut.",
    "Left out by the user's rules, or as credentials:",
    "Could not be read: # path",
    "The page has no text. It may need JavaScript.]",
    "An image is attached.]",
    "An image is left out:",
    "An image (*) was left out.]",
    "The binary resource * was left out.]",
    "A resource was left out.]",
    "Audio or other content was left out.]",
    "A message is missing here.]",
];

static MARKER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let starts = Vec::from_iter(
        MARKERS
            .iter()
            .map(|start| regex::escape(start).replace(r"\#", "[0-9][0-9,]*").replace(r"\*", r"[^\[\]\n]*")),
    );
    Regex::new(&format!(r"\[(?:{})", starts.join("|"))).ok()
});

/// For a command, which would get the marker and not the secret.
pub fn ensure_no_secret_is_meant(text: &str, secrets: &Secrets) -> Result<()> {
    match secrets.marker_in(text) {
        Some(marker) => {
            bail!("{marker} only stands for a secret. Use its variable, or change its file with a file tool.")
        }
        None => Ok(()),
    }
}

/// Fails if `after` has a marker more than `before`.
pub fn ensure_unmarked(before: &str, after: &str) -> Result<()> {
    // Most text has no bracket at all, and the pattern takes a moment to build.
    let Some(marker) = after.contains('[').then(|| MARKER.as_ref()).flatten() else { return Ok(()) };
    let mut found = marker.find_iter(after).peekable();
    if found.peek().is_some()
        && let Some(extra) = found.nth(marker.find_iter(before).count())
    {
        bail!(
            "\"{}\" is tiller's note of text that was left out, and not the text itself. Read what it stands \
             for and send that, or edit around it.",
            extra.as_str()
        );
    }
    Ok(())
}
