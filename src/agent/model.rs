//! The model in use, and what is known of it.

use std::mem;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Agent, Flow};
use crate::catalog::catalog_date;
use crate::message::ModelRef;
use crate::provider::{Client, ModelInfo};
use crate::session::Level;
use crate::settings::{Layers, Settings};

pub(super) struct Model {
    pub name: ModelRef,
    pub client: Client,
    made_from: Arc<Settings>,
    /// Absent until the server has been asked.
    pub info: Option<ModelInfo>,
    /// The window that an overflow stated.
    pub stated_window: Option<u64>,
    warned_of_cap: bool,
    warned_of_price: bool,
    warned: Vec<String>,
    pub warned_of_truncation: bool,
}

impl Model {
    pub fn connect(layers: &Layers, session_id: &str) -> Result<Self> {
        let settings = layers.settings();
        let name = settings.model.clone().context("no model is set")?;
        Ok(Self {
            client: Client::new(&name, settings, layers.places(), session_id)?,
            name,
            made_from: settings.clone(),
            info: None,
            stated_window: None,
            warned_of_cap: false,
            warned_of_price: false,
            warned: Vec::new(),
            warned_of_truncation: false,
        })
    }

    pub fn is_made_from(&self, settings: &Settings) -> bool {
        let old = &self.made_from;
        (&old.model, &old.providers, &old.models) == (&settings.model, &settings.providers, &settings.models)
            && (old.long_cache, old.service_tier) == (settings.long_cache, settings.service_tier)
    }

    pub fn window(&self) -> Option<u64> {
        [self.info.as_ref().and_then(|info| info.context_window), self.stated_window]
            .into_iter()
            .flatten()
            .min()
    }
}

impl Agent {
    /// Finds out what the screen shows before the next turn.
    pub(super) async fn probe_sandbox_and_model(&mut self) {
        self.name_sandbox().await;
        // If interrupted, the next request asks again.
        let _ = self.learn_model().await;
    }

    /// Within a turn, so that no command runs in another sandbox than the screen names.
    pub(super) async fn rename_sandbox(&mut self) {
        if self.front_end.is_stale && !self.front_end.sandbox.is_empty() {
            self.name_sandbox().await;
        }
    }

    async fn name_sandbox(&mut self) {
        let (shared, settings) = (self.shared.clone(), self.settings().clone());
        let probe = tokio::task::spawn_blocking(move || shared.sandbox_name(&settings));
        self.front_end.sandbox = self.serve_during(probe).await.unwrap_or_default();
        self.publish_state();
    }

    pub(super) fn takes_images(&self) -> bool {
        self.model.client.takes_images() && !self.folds.context.workarounds().no_images
    }

    pub(super) async fn learn_model(&mut self) -> Flow<()> {
        // The user may switch models while the server is being asked.
        loop {
            let (client, settings) = (self.model.client.clone(), self.model.made_from.clone());
            let info = self.serve_until_cancelled(client.info()).await?;
            if self.model.is_made_from(&settings) {
                if self.model.info.replace(info) != Some(info) {
                    self.publish_state();
                }
                break;
            }
        }
        self.warn_of_unknown_price();
        self.warn_of_set_up();
        Ok(())
    }

    fn warn_of_unknown_price(&mut self) {
        let Some(info) = self.model.info.filter(|info| !info.has_price) else { return };
        let name = self.model.name.clone();
        let advice = format!("set `price` under [models.\"{name}\"]");
        if self.settings().max_cost_usd.is_some() {
            // Otherwise the first request is stopped, with its own words.
            if !self.settings().cap_needs_price && !mem::replace(&mut self.model.warned_of_cap, true) {
                let text =
                    format!("the price of {name} is unknown, so the cap max_cost_usd cannot hold; {advice}");
                self.remark(Level::Warning, text);
            }
        } else if info.is_unlisted && !mem::replace(&mut self.model.warned_of_price, true) {
            let date = catalog_date();
            let text =
                format!("the price of {name} is unknown, since the catalog of {date} lacks it; {advice}");
            self.remark(Level::Warning, text);
        }
    }

    fn warn_of_set_up(&mut self) {
        let remark = self.model.client.plan_remark().map(|text| (Level::Info, text));
        let warnings = self.model.client.warnings().into_iter().map(|text| (Level::Warning, text));
        for (level, text) in remark.into_iter().chain(warnings) {
            if !self.model.warned.contains(&text) {
                self.model.warned.push(text.clone());
                self.remark(level, text);
            }
        }
    }
}
