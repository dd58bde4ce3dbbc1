//! Giving the model the instructions for a part of the project once it has touched a file there, and keeping
//! them as the files and switches have them.

use std::path::PathBuf;

use super::{Agent, Flow};
use crate::session::{Guidance, Level, Origin};

#[derive(Default)]
pub(super) struct Touched {
    /// Since the last request.
    pub files: Vec<PathBuf>,
    /// The files were read again or a switch was flipped, so what the model has been given may not hold.
    pub is_stale: bool,
}

impl Agent {
    pub(super) async fn follow_touched_files(&mut self) -> Flow<()> {
        let Touched { mut files, is_stale } = std::mem::take(&mut self.pending.touched);
        if files.is_empty() && !is_stale {
            return Ok(());
        }
        let given = self.folds.context.all_standing_guidance();
        let given = given.filter(|given| given.origin == Origin::Instructions && given.amends.is_none());
        let given = Vec::from_iter(given.cloned());
        if is_stale {
            files.extend(self.folds.branch.seen_files.paths().cloned());
            files.extend(given.iter().map(|given| self.layers.places().cwd.join(&given.topic)));
        }
        let (supplied, layers) = (self.supplied.clone(), self.layers.clone());
        let general = self.setup_inputs.from_files.clone();
        let load = move || supplied.for_files(&layers, &files, &general);
        let (mut sections, survey) = tokio::task::spawn_blocking(load).await?;
        sections.retain(|section| self.settings().instructions.is_on(&section.name));

        for old in given.iter().filter(|old| is_stale && sections.iter().all(|new| new.name != old.topic)) {
            let text = format!("[The instructions from {} no longer apply.]", old.topic);
            self.guide(Guidance::once(Origin::Instructions, &old.topic, text));
        }
        for section in sections {
            let new = Guidance::standing(section.origin, &section.name, &*section.text);
            match given.iter().find(|old| old.topic == new.topic) {
                None => self.guide(new),
                Some(old) if is_stale && old.reminder != new.reminder => {
                    let text =
                        format!("[These replace the earlier instructions from that file.]\n{}", new.text);
                    self.guide(Guidance { text, ..new });
                }
                Some(_) => {}
            }
        }
        for remark in survey.news(self.layers.places()) {
            self.remark_once(Level::Warning, &remark);
        }
        Ok(())
    }
}
