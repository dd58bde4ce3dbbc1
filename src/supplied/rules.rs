//! The files in `.claude/rules`: instructions that hold everywhere, or for the files that their `paths` match.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};

use super::loader::{Found, Loader};
use super::search::{Kind, Owner};
use crate::text::{check_glob, front_matter, list_items, one_line};

#[derive(Debug)]
pub(super) struct RuleFile {
    pub file: Found,
    pub body: String,
    /// What its globs start from.
    root: PathBuf,
    /// `None` for one that holds everywhere.
    globs: Option<Vec<String>>,
    /// Made at the first touch of a file, to keep the start quick.
    matcher: OnceLock<GlobSet>,
}

pub(super) fn load(loader: &mut Loader) -> Vec<RuleFile> {
    let mut rules = Vec::new();
    for file in loader.find(Kind::Rules) {
        let Some(text) = loader.text(&file) else { continue };
        let (mut fields, body) = front_matter(&text);
        let paths = fields.remove("paths").unwrap_or_default();
        let mut globs = None;
        for written in list_items(&paths) {
            let usable: &mut Vec<String> = globs.get_or_insert_default();
            match check_glob(written) {
                Ok(()) => usable.push(as_glob(written)),
                Err(why) => {
                    loader
                        .survey
                        .unsupported(&file.path, format!("paths {:?}: {why}", one_line(written, 60)));
                }
            }
        }
        let beside_claude = file.folder.ancestors().nth(2).filter(|_| file.owner == Owner::Project);
        let root = beside_claude.unwrap_or(&loader.layers.places().project).to_owned();
        rules.push(RuleFile { file, body: body.to_owned(), root, globs, matcher: OnceLock::new() });
    }
    rules
}

/// Without a slash, it matches at any depth.
fn as_glob(written: &str) -> String {
    let glob = written.trim_start_matches("./").trim_matches('/');
    if written.trim_end_matches('/').contains('/') { glob.to_owned() } else { format!("**/{glob}") }
}

impl RuleFile {
    pub fn holds_everywhere(&self) -> bool {
        self.globs.is_none()
    }

    pub fn covers(&self, file: &Path) -> bool {
        let (Some(globs), Ok(below)) = (&self.globs, file.strip_prefix(&self.root)) else { return false };
        let matcher = self.matcher.get_or_init(|| {
            let globs = globs.iter().flat_map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
            GlobSet::new(globs).unwrap_or_default()
        });
        below.ancestors().any(|path| matcher.is_match(path))
    }
}
