//! Reading the files that people type: settings, instructions, commands, themes, scenarios.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::text::with_unix_line_ends;

const MAX_BYTES: u64 = 1 << 20;

pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(with_unix_line_ends(&encoding_rs::UTF_8.decode(&read_bytes(path)?).0))
}

/// The reading itself is limited, since a repository's file may be a link to a device that has no size.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(bytes)
}
