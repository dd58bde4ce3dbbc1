//! The model in use, and what is known of it.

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
        if let Some(text) = self.unknown_price_warning() {
            self.remark_once(Level::Warning, &text);
        }
        if let Some(text) = self.model.client.plan_remark() {
            self.remark_once(Level::Info, &text);
        }
        for text in self.model.client.warnings() {
            self.remark_once(Level::Warning, &text);
        }
        Ok(())
    }

    fn unknown_price_warning(&self) -> Option<String> {
        let info = self.model.info.filter(|info| !info.has_price)?;
        let matter = match self.settings().max_cost_usd {
            // The first request is stopped, with its own words.
            Some(_) if self.settings().cap_needs_price => return None,
            Some(_) => "so the cap max_cost_usd cannot hold".to_owned(),
            None if info.is_unlisted => format!("since the catalog of {} lacks it", catalog_date()),
            None => return None,
        };
        let name = &self.model.name;
        Some(format!("the price of {name} is unknown, {matter}; set `price` under [models.\"{name}\"]"))
    }
}
