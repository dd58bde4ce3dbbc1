//! Changing the settings of a running session, and reading its files again.

use super::model::Model;
use super::{Agent, Event, Flow, IdleCommand};
use crate::session::{Body, Level, Shift};
use crate::settings::{Assignment, Claim, Layer, Layers, SaveTo};
use crate::steering::AtWork;
use crate::supplied::{self, Supplied};
use crate::text::counted;

impl Agent {
    pub(super) fn set(&mut self, assignment: &Assignment) -> Flow<()> {
        // The user's choice of a model or an effort holds at once.
        if self.at_work() != AtWork::Own && ["model", "reasoning_effort"].contains(&assignment.key().as_str())
        {
            self.adopt_settings(self.layers.with_stand_in(None)?.with(assignment)?)?;
            self.log(Body::Shift { kind: Shift::TakeBack })?;
        } else {
            self.adopt_settings(self.layers.with(assignment)?)?;
        }
        if assignment.key() == "borrow" {
            self.pending.commands.push_back(IdleCommand::Reload);
        }
        let value = assignment.value.to_string();
        if self.redact(&value) != value {
            self.remark(
                Level::Info,
                "that value holds a key, so it is not logged and will not outlast a resume",
            );
            return Ok(());
        }
        self.log(Body::Setting { key: assignment.key(), value })
    }

    pub(super) fn unset(&mut self, path: Vec<String>) -> Flow<()> {
        let mut layers = self.layers.clone();
        let file = layers.unset(&path)?;
        self.adopt_settings(layers)?;
        match file {
            Some(file) => {
                self.remark(Level::Info, format!("took {} out of {}", path.join("."), file.display()))
            }
            None => self.log(Body::Unset { path })?,
        }
        Ok(())
    }

    pub(super) fn save(&mut self, assignment: &Assignment, to: SaveTo) -> Flow<()> {
        let mut layers = self.layers.clone();
        let file = layers.save(assignment, to)?;
        let adopted = self.adopt_settings(layers);
        self.remark(Level::Info, self.redact(&format!("saved {assignment} to {}", file.display())));
        adopted
    }

    /// Takes other settings, unless their model cannot be used.
    pub(super) fn adopt_settings(&mut self, mut layers: Layers) -> Flow<()> {
        // Only the user switches a session's model; a changed file does not.
        if layers.layer_of("model") < Layer::CommandLine
            && let Some(present) = self.settings().own_model()
            && layers.settings().own_model() != Some(present)
        {
            layers = layers.with(&Assignment::model(present))?;
        }
        let fresh = Model::connect(&layers, self.writer.log().header.cache_key());
        // A stored key may have been replaced, which no setting shows.
        let has_new_key = fresh.as_ref().is_ok_and(|fresh| !fresh.client.has_key_of(&self.model.client));
        if has_new_key || !self.model.is_made_from(layers.settings()) {
            let fresh = fresh?;
            let known = (self.former_model.take()).filter(|former| {
                former.is_made_from(layers.settings()) && fresh.client.has_key_of(&former.client)
            });
            self.former_model = Some(std::mem::replace(&mut self.model, known.unwrap_or(fresh)));
            self.front_end.is_stale |= self.model.info.is_none();
        }
        self.front_end.is_stale |= layers.settings().sandbox != self.settings().sandbox;
        self.pending.touched.is_stale |= layers.settings().instructions != self.settings().instructions;
        let servers_changed = layers.settings().mcp != self.settings().mcp;
        self.layers = layers;
        self.publish_state();
        if servers_changed {
            self.start_servers();
        }
        Ok(())
    }

    pub(super) async fn list_claims(&mut self) -> Flow<()> {
        let mut layers = self.layers.clone();
        let survey = move || layers.reload().map(|()| (supplied::survey(&layers).claims, layers));
        let surveyed = self.serve_until_cancelled(tokio::task::spawn_blocking(survey)).await?;
        let (claims, layers) = surveyed??;
        // A script that the user's own hook names needs no trust, but this takes in its new content.
        if claims.is_empty() && layers.settings().pins != self.settings().pins {
            self.reload().await?;
        }
        self.emit(Event::Claims(claims));
        Ok(())
    }

    pub(super) async fn trust(&mut self, claims: &[Claim]) -> Flow<()> {
        self.layers.clone().trust(claims)?;
        self.reload().await?;
        self.remark(Level::Info, format!("trusted {}", counted(claims.len(), "item")));
        Ok(())
    }

    pub(super) async fn reload(&mut self) -> Flow<()> {
        let mut layers = self.layers.clone();
        let load = move || layers.reload().map(|()| (Supplied::load(&layers), layers));
        // No command is served meanwhile, since one that changed a setting would be undone here.
        let (supplied, layers) = tokio::task::spawn_blocking(load).await??;
        let warnings = supplied.survey.news(layers.places());
        self.adopt_settings(layers.with_measures(supplied.measures.clone())?)?;
        self.setup_inputs.from_files = supplied.sections.clone();
        self.supplied = supplied.into();
        self.pending.touched.is_stale = true;
        self.offer_agent_types();
        self.publish_state();
        self.start_servers();
        for warning in warnings {
            self.remark(Level::Warning, warning);
        }
        self.remark(Level::Info, "read the instruction files, skills and settings again");
        self.log_changed_setup()
    }

    /// At once, so that a resume keeps it.
    pub(super) fn log_changed_setup(&mut self) -> Flow<()> {
        if self.folds.context.setup().is_none() {
            return Ok(());
        }
        self.log_setup()?;
        let logged = self.folds.context.logged_inputs().unwrap_or_default().from_files;
        let sections = &self.setup_inputs.from_files;
        if logged.len() == sections.len() && sections.iter().all(|section| logged.contains(section)) {
            return Ok(());
        }
        self.log(Body::Reloaded { sections: sections.clone() })
    }
}
