//! Giving the model the instructions for a part of the project, when it first touches a file there.

use std::path::Path;

use super::Agent;
use crate::instructions;
use crate::session::{Guidance, Level, Origin};

impl Agent {
    pub(super) fn note_touched(&mut self, file: &Path) {
        let is_instructions = |origin: &Origin| *origin == Origin::Instructions;
        let sent = self.setup_inputs.from_files.iter().filter(|section| is_instructions(&section.origin));
        let appended = self.folds.context.all_standing_guidance().chain(&self.pending_guidance);
        let appended = appended
            .filter(|guidance| is_instructions(&guidance.origin))
            .map(|guidance| guidance.text.clone());
        let given = sent.map(|section| section.text.to_string()).chain(appended).collect();

        let (sections, survey) = instructions::for_file(&self.layers, file, given);
        for section in sections {
            if self.settings().instructions.is_on(&section.name) {
                self.guide(Guidance::standing(section.origin, &section.name, &*section.text));
            }
        }
        for notice in survey.notices(self.layers.places()) {
            if self.told_of_instructions.insert(notice.clone()) {
                self.say(Level::Warning, notice);
            }
        }
    }
}
