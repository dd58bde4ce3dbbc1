//! The files that a script plainly names, for deny and ask rules about paths.

use std::path::{Path, PathBuf};

use super::read_only::reads_files;
use super::word::{UNKNOWN, is_known};
use super::wrappers::Reach;
use crate::workspace::Located;

/// Their first operand is a pattern or a program, unless an option gives that.
const SEARCHERS: [&str; 7] = ["grep", "egrep", "fgrep", "rg", "sed", "awk", "jq"];
/// How many changes of folder are followed.
const MAX_MOVES: usize = 8;

pub struct NamedFiles {
    pub read: Vec<Located>,
    pub written: Vec<Located>,
}

impl NamedFiles {
    pub fn of(reach: &Reach, cwd: &Path) -> Self {
        let run_by = |is_program: fn(&str) -> bool| {
            reach.commands.iter().filter(move |words| is_program(&words[0])).flat_map(|words| operands(words))
        };
        // Which of them a command runs in is not worked out.
        let mut folders: Vec<PathBuf> = vec![cwd.to_owned()];
        for target in run_by(|program| program == "cd" || program == "pushd").take(MAX_MOVES) {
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
        Self {
            read: run_by(reads_files).chain(&reach.reads).flat_map(locate).filter(may_exist).collect(),
            written: run_by(|program| program == "tee").chain(&reach.writes).flat_map(locate).collect(),
        }
    }
}

fn operands(words: &[String]) -> impl Iterator<Item = &String> {
    let gives_pattern = |word: &String| {
        ["-e", "-f", "--regexp", "--file", "--expr"].iter().any(|option| word.starts_with(option))
    };
    let pattern_first = SEARCHERS.contains(&words[0].as_str()) && !words.iter().any(gives_pattern);
    words[1..].iter().filter(|word| !word.starts_with('-')).skip(usize::from(pattern_first))
}
