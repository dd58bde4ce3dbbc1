//! The stores of credentials that no allow rule has lifted.

use std::env;

use super::matches::Matches;
use super::named::NamedFiles;
use super::paths::{Matching, PathPattern};
use super::script::Script;
use super::stores::{Found, is_of_own_session};
use super::verdict::{Rights, Verdict};
use super::wrappers::Reach;
use crate::settings::{Rule, RuleScope};
use crate::workspace::Located;

impl Rights<'_> {
    /// Blocks. One that rules lift altogether has no paths left.
    pub fn hidden_stores(&self) -> Vec<Found> {
        self.hidden_among(Found::all(self.places))
    }

    pub fn hidden_among(&self, mut stores: Vec<Found>) -> Vec<Found> {
        let lifting = self.lifting();
        for found in &mut stores {
            for pattern in &lifting {
                found.paths.retain(|path| !pattern.covers_all_of(path));
                if found.paths.iter().any(|path| pattern.start().starts_with(path)) {
                    found.shown.extend(Matches::of(std::slice::from_ref(pattern), self.places).paths);
                }
            }
        }
        stores
    }

    pub(super) fn lifts_all_of(&self, found: &Found) -> bool {
        let lifting = self.lifting();
        !found.paths.is_empty()
            && found.paths.iter().all(|path| lifting.iter().any(|rule| rule.covers_all_of(path)))
    }

    /// A rule for all of the home folder is not taken to mean them.
    fn lifting(&self) -> Vec<PathPattern> {
        let any_file = env::home_dir().unwrap_or_default().join("any file");
        let names_a_place = |rule: &&Rule| {
            rule.scope() == RuleScope::Reading
                && rule
                    .pattern
                    .as_ref()
                    .is_some_and(|path| ["/", "~/", "../"].iter().any(|start| path.starts_with(start)))
        };
        let rules = self.settings.permissions.allow.iter().filter(names_a_place);
        rules
            .map(|rule| self.pattern(rule, Matching::Narrow))
            .filter(|pattern| !pattern.matches(&any_file))
            .collect()
    }

    /// The question to ask before a file is read, if it is in a store.
    pub fn about_store(&self, file: &Located) -> Option<Verdict> {
        let found = self.hidden_stores().into_iter().find(|found| found.holds(&file.real))?;
        (!is_of_own_session(&file.real, self.places)).then(|| self.ask_for(&found, file))
    }

    /// The same for a command that no sandbox would keep from one.
    pub(super) fn about_named_store(&self, script: &Script) -> Option<Verdict> {
        let files = NamedFiles::of(&Reach::of(script), &self.places.cwd).read;
        let is_around =
            |found: &Found, file: &Located| found.paths.iter().any(|path| path.starts_with(&file.real));
        let stores = if files.is_empty() || self.yolo { Vec::new() } else { self.hidden_stores() };
        let mut pairs = stores.iter().flat_map(|found| files.iter().map(move |file| (found, file)));
        let (found, file) = pairs.find(|(found, file)| {
            (found.holds(&file.real) && !is_of_own_session(&file.real, self.places)) || is_around(found, file)
        })?;
        Some(match found.holds(&file.real) {
            true => self.ask_for(found, file),
            false => self.ask(
                format!("There is no sandbox to hide your {} in {}.", found.store.name, file.shown),
                Vec::new(),
            ),
        })
    }

    fn ask_for(&self, found: &Found, file: &Located) -> Verdict {
        let reason = format!("{} is among your {}.", file.shown, found.store.name);
        self.ask(reason, vec![Rule::for_path(Rule::READ, &file.real).to_string()])
    }
}
