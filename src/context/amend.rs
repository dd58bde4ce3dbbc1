//! Changing the system prompt by appending to the history, which keeps the cache.

use super::{Context, SetupInputs};
use crate::session::{Amendment, Body, Change, Guidance, Rewrite, Section, Setup};
use crate::text::one_line;

impl Context {
    /// The appended guidance that stands in for changes to the system prompt, oldest first.
    pub fn amendments(&self) -> impl Iterator<Item = &Guidance> {
        self.history.standing.iter().filter_map(|entry| match &entry.body {
            Body::Guidance(guidance) if guidance.amends.is_some() => Some(guidance),
            _ => None,
        })
    }

    /// The setup as the model knows it: the logged one, with what was appended since.
    pub fn amended_setup(&self) -> Option<Setup> {
        let mut setup = Setup::clone(self.setup.as_ref()?);
        for guidance in self.amendments() {
            setup.amend(guidance);
        }
        Some(setup)
    }

    /// What a resumed session makes its setup from.
    pub fn logged_inputs(&self) -> Option<SetupInputs> {
        let mut inputs = SetupInputs::of(&self.amended_setup()?);
        for entry in self.newest_first() {
            match &entry.body {
                Body::Reloaded { sections } => inputs.from_files.clone_from(sections),
                Body::Rewrite(Rewrite { change: Change::Setup(_), .. }) => {}
                _ => continue,
            }
            break;
        }
        Some(inputs)
    }

    /// What to append so that the model goes by `wanted`. `None` if words cannot make that change.
    pub fn amendments_for(&self, wanted: &Setup) -> Option<Vec<Guidance>> {
        let known = self.amended_setup()?;
        if !known.can_be_amended_to(wanted) {
            return None;
        }
        let has = |sections: &[Section], one: &Section| sections.iter().any(|other| other.is_version_of(one));
        let withdrawn = known.system.iter().filter(|old| !has(&wanted.system, old)).map(|old| {
            let text = format!("[The earlier guidance that begins {} no longer applies.]", opening(old));
            amendment(
                old,
                text,
                if has(&wanted.switched_off, old) { Amendment::SwitchedOff } else { Amendment::Removed },
            )
        });
        let added = wanted.system.iter().filter(|new| !known.system.contains(new)).map(|new| {
            let text = match known.system.iter().find(|old| old.is_version_of(new)) {
                Some(old) => format!(
                    "[This replaces the earlier guidance that begins {}.]\n{}",
                    opening(old),
                    new.text
                ),
                None => format!("[This guidance applies from now on.]\n{}", new.text),
            };
            amendment(new, text, Amendment::Text(new.text.clone()))
        });
        Some(withdrawn.chain(added).collect())
    }
}

impl Setup {
    /// The two differ only in sections after the base prompt.
    pub(super) fn can_be_amended_to(&self, wanted: &Self) -> bool {
        (&self.model, self.effort, &self.tools, &self.folder, self.system.first())
            == (&wanted.model, wanted.effort, &wanted.tools, &wanted.folder, wanted.system.first())
    }
}

fn amendment(section: &Section, text: String, change: Amendment) -> Guidance {
    Guidance { amends: Some(change), ..Guidance::standing(section.origin.clone(), &section.name, text) }
}

fn opening(section: &Section) -> String {
    format!("\"{}\"", one_line(section.text.lines().next().unwrap_or_default(), 100))
}
