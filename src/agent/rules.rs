//! Adding and removing permission rules, and telling the model of the folders that the user has added.

use super::{Agent, Flow};
use crate::session::{Body, Guidance, Level, Origin};
use crate::settings::{Assignment, HeldRule, HoldsFor, KEPT_BY_NEW, Layer, RuleList, RuleSource};
use crate::workspace::added_folders;

const FOLDERS: &str = "added folders";

impl Agent {
    pub(super) fn save_rule(&mut self, list: RuleList, rule: &str, holds: HoldsFor) -> Flow<()> {
        let file = self.layers.save_rule(list, rule, holds)?;
        self.publish_state();
        self.remark(Level::Info, format!("saved the rule {rule} to {}", file.display()));
        Ok(())
    }

    pub(super) fn remove_rule(&mut self, rule: &HeldRule) -> Flow<()> {
        let mut layers = self.layers.clone();
        if let RuleSource::File(file) = &rule.source {
            layers.remove_rule(rule, file)?;
            self.adopt_settings(layers)?;
        } else {
            // A session's lists only grow, so this one is emptied and the rest is put back.
            let stays =
                |one: &HeldRule| (one.list, &one.source) == (rule.list, &RuleSource::Session) && one != rule;
            let rest =
                rule.list.adding(layers.rules().into_iter().filter(stays).map(|one| one.text).collect());
            layers.forget(&rest.path)?;
            self.adopt_settings(layers)?;
            self.log(Body::Unset { path: rest.path.clone() })?;
            self.set(&rest)?;
        }
        self.remark(Level::Info, format!("removed {}", rule.text));
        Ok(())
    }

    /// What `/new` took over from the session before, so that a resume keeps it.
    pub(super) fn log_inherited_settings(&mut self) -> Flow<()> {
        let folders =
            self.layers.session_folders().into_iter().map(|folder| RuleList::Folders.adding(vec![folder]));
        let chosen = KEPT_BY_NEW.into_iter().filter(|key| self.layers.layer_of(key) == Layer::Session);
        // The log has the model in any case.
        let chosen = chosen.filter(|key| *key != "model");
        let chosen = chosen.filter_map(|key| Some(Assignment::of(&[key], self.settings().get(key)?)));
        for setting in Vec::from_iter(folders.chain(chosen)) {
            let body = Body::Setting { key: setting.key(), value: setting.value.to_string() };
            if self.writer.log().entries.iter().all(|entry| entry.body != body) {
                self.log(body)?;
            }
        }
        Ok(())
    }

    /// `None` if the model knows them as they are.
    pub(super) fn folder_guidance(&self) -> Option<Guidance> {
        let folders = added_folders(self.settings(), self.layers.places());
        let told = self.folds.context.standing_guidance(&Origin::System, FOLDERS);
        if folders.is_empty() {
            return told
                .map(|_| Guidance::once(Origin::System, FOLDERS, "[No added folder is left to work in.]"));
        }
        let names = Vec::from_iter(folders.iter().map(|folder| folder.display().to_string())).join(", ");
        let text = self.redact(&format!("[Beside the working folder, the user lets you work in: {names}]"));
        told.is_none_or(|told| told.text != text).then(|| Guidance::standing(Origin::System, FOLDERS, text))
    }
}
