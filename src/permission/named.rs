//! The files that a script plainly names, for deny and ask rules about paths.

use std::path::{Path, PathBuf};

use super::operands::Operands;
use super::script::Script;
use super::word::{UNKNOWN, is_known};
use super::wrappers::Reach;
use crate::workspace::Located;

/// How many changes of folder are followed.
const MAX_MOVES: usize = 8;

pub struct NamedFiles {
    pub read: Vec<Located>,
    pub written: Vec<Located>,
}

impl Script {
    /// The files that it plainly changes, with their links resolved.
    pub fn written_files(&self, cwd: &Path) -> Vec<PathBuf> {
        NamedFiles::of(&Reach::of(self), cwd).written.into_iter().map(|file| file.real).collect()
    }
}

impl NamedFiles {
    pub fn of(reach: &Reach, cwd: &Path) -> Self {
        let mut operands =
            Operands { read: reach.reads.clone(), written: reach.writes.clone(), ..Operands::default() };
        for words in &reach.commands {
            operands.add(words);
        }
        // Which of them a command runs in is not worked out.
        let mut folders: Vec<PathBuf> = vec![cwd.to_owned()];
        for target in operands.folders.iter().take(MAX_MOVES) {
            let last = folders.last().map_or(cwd, PathBuf::as_path);
            folders.extend([cwd, last].map(|from| Located::new(from, target).real));
        }
        folders.dedup();
        // What is known of a path can settle it, as in `"$dir"/.env`, `*.pem` and `.env*`.
        let locate = |path: &String| {
            let known = path.trim_end_matches(UNKNOWN);
            let folders = folders.iter().filter(|_| !known.is_empty());
            folders.map(|folder| Located::new(folder, known)).collect::<Vec<_>>()
        };
        // An operand that names no file may be anything else.
        let may_exist = |file: &Located| file.real.exists() || !is_known(&file.shown);
        let is_in_folder = |file: &Located| file.real.parent().is_some_and(Path::is_dir);
        let copies = operands.copied_into.iter().flat_map(locate).filter(is_in_folder);
        Self {
            read: operands.read.iter().flat_map(locate).filter(may_exist).collect(),
            written: operands.written.iter().flat_map(locate).chain(copies).collect(),
        }
    }
}
