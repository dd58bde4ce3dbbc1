//! Which model to take when none is set.

use futures_util::future::join_all;
use tokio::time::timeout;

use super::models::{SHORT_TIMEOUT, list_models};
use crate::catalog::{Provider, catalog_names, newest};
use crate::message::ModelRef;
use crate::settings::{Places, Settings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChosenModel {
    pub model: ModelRef,
    /// Completes the sentence "tiller chose it because ...".
    pub reason: String,
}

/// The first provider with a key in the environment, else with a stored key or a key command, else a local server.
pub async fn choose_model(settings: &Settings, places: &Places) -> Option<ChosenModel> {
    let providers =
        Provider::built_in().iter().filter_map(|known| Provider::named(&known.name, settings).ok());
    let (local, remote): (Vec<_>, Vec<_>) = providers.partition(|provider| provider.local);
    let with_key = remote.into_iter().filter_map(|provider| {
        let (rank, reason) = match provider.key(places).ok()?.map(|key| key.variable) {
            Some(Some(variable)) => (0, format!("{variable} is set")),
            Some(None) if provider.issuer.is_some() => (1, "you are signed in".to_owned()),
            Some(None) => (1, "its key is stored".to_owned()),
            None if provider.key_command.is_some() => (1, "its `api_key_command` is set".to_owned()),
            None => return None,
        };
        Some((rank, reason, provider))
    });
    if let Some((_, mut reason, provider)) = with_key.min_by_key(|(rank, ..)| *rank) {
        let name = match provider.model_from_environment() {
            Some((variable, name)) => {
                reason += &format!(", and {variable} names the model");
                resolve_alias(&name, &provider, settings)?
            }
            None => provider.default_model?,
        };
        return Some(ChosenModel { model: ModelRef { provider: provider.name, name }, reason });
    }
    if !settings.find_local_servers {
        return None;
    }
    let answers = join_all(
        local.iter().map(|provider| timeout(SHORT_TIMEOUT, list_models(&provider.name, settings, places))),
    );
    answers.await.into_iter().zip(&local).find_map(|(answer, provider)| {
        let models = answer.ok()?.ok()?.into_iter().filter(|listing| !listing.model.name.contains("embed"));
        // Only a loaded model has a window.
        let model = models.min_by_key(|listing| listing.context_window.is_none())?.model;
        Some(ChosenModel { model, reason: format!("{} answers on this machine", provider.title) })
    })
}

/// `ANTHROPIC_MODEL` may be written for Claude Code, which takes a family's name and the suffix `[1m]`.
fn resolve_alias(name: &str, provider: &Provider, settings: &Settings) -> Option<String> {
    let family = match name.trim_end_matches("[1m]") {
        "default" => return provider.default_model.clone(),
        "opusplan" => "opus",
        name => name,
    };
    let prefix = format!("claude-{family}-");
    let names = catalog_names(&provider.name, settings).filter(|name| name.starts_with(&prefix));
    Some(newest(names).unwrap_or(family).to_owned())
}
