//! Instruction files with their imports. No text is given twice for the same files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::loader::{Found, Loader};
use super::markdown::{imports, without_comments};
use super::rules::RuleFile;
use super::search::{self, Owner};
use crate::context::instructions_section;
use crate::session::{Origin, Section};
use crate::workspace::{Located, resolve};

const MAX_HOPS: usize = 4;

/// The instructions that hold for one part of the project.
#[derive(Default)]
pub(super) struct Instructions {
    pub sections: Vec<Section>,
    /// Each in its [`plain`] form.
    given: Vec<String>,
    /// Where those of the folder or rule in hand start.
    beside: usize,
    visited: HashSet<PathBuf>,
}

impl Instructions {
    /// For a part of the project, to which `general` applies as well.
    pub fn below(general: &[Section]) -> Self {
        let general = general.iter().filter(|section| section.origin == Origin::Instructions);
        let body = |section: &Section| plain(section.text.split_once('\n').map_or("", |(_, body)| body));
        Self { given: general.map(body).collect(), ..Self::default() }
    }

    pub fn add_users(&mut self, loader: &mut Loader) {
        for path in search::users_instructions(loader.layers) {
            self.add_file(loader, &Found::at(path, Owner::User), 0);
        }
    }

    pub fn add_folder(&mut self, loader: &mut Loader, folder: &Path) {
        self.beside = self.given.len();
        for path in search::instructions_in(folder, loader.layers) {
            self.add_file(loader, &Found::at(path, Owner::Project), 0);
        }
    }

    pub fn add_rule(&mut self, loader: &mut Loader, rule: &RuleFile) {
        self.beside = self.given.len();
        self.add_with_imports(loader, &rule.file, &rule.body, 0);
    }

    fn add_file(&mut self, loader: &mut Loader, file: &Found, hops: usize) {
        if let Some(text) = loader.text(file) {
            self.add_with_imports(loader, file, &text, hops);
        }
    }

    fn add_with_imports(&mut self, loader: &mut Loader, file: &Found, text: &str, hops: usize) {
        let path = &file.path;
        if !self.visited.insert(resolve(path)) {
            return;
        }
        // Claude Code keeps these from the model, so people write notes to each other in them.
        let text = if path.ends_with("AGENTS.md") { text.to_owned() } else { without_comments(text) };

        let mut imported = Vec::new();
        for written in imports(&text) {
            let target = Located::new(path.parent().unwrap_or(path), written).named;
            if target.is_file() && hops < MAX_HOPS {
                imported.push((written, target));
            } else if target.is_file() {
                loader.survey.unsupported(path, format!("@{written}, more than {MAX_HOPS} imports deep"));
            } else if written.ends_with(".md") {
                loader.survey.unsupported(path, format!("@{written}, which does not exist"));
            }
        }
        let is_import =
            |line: &&str| imported.iter().any(|(written, _)| line.trim().strip_prefix('@') == Some(written));
        self.add_text(loader, path, &Vec::from_iter(text.lines().filter(|line| !is_import(line))).join("\n"));
        for (_, target) in imported {
            self.add_file(loader, &Found { path: target, named_in: path.clone(), ..file.clone() }, hops + 1);
        }
    }

    fn add_text(&mut self, loader: &mut Loader, path: &Path, text: &str) {
        let whole = plain(text);
        let earlier = self.given.iter().filter(|given| whole.contains(*given) && !given.trim().is_empty());
        let text = match earlier.max_by_key(|given| given.len()) {
            // A copy that has grown.
            Some(given) => whole.replacen(given, "\n", 1),
            None => text.to_owned(),
        };
        // As a part of another folder's file, the same words may have a narrower scope.
        let is_part = self.given[self.beside..].iter().any(|given| given.contains(&whole));
        if whole.trim().is_empty() || is_part || self.given.contains(&whole) {
            return loader.survey.used(path, "instructions, with no text of their own");
        }
        loader.survey.used(path, "instructions");
        self.given.extend([plain(&text), whole]);
        self.sections.push(instructions_section(&loader.layers.places().label(path), &text));
    }
}

/// For comparing: whole lines, without blank ones, and without a title that only names the file.
fn plain(text: &str) -> String {
    let is_title = |line: &str| ["# AGENTS.md", "# CLAUDE.md"].contains(&line);
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_title(line));
    lines.fold("\n".to_owned(), |all, line| all + line + "\n")
}
