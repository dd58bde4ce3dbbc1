//! Which models there are, and what servers say of them.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::json::{Lenient, count};
use crate::catalog::{Provider, Reasoning, ServerFacts, catalog_names};
use crate::message::{Effort, ModelRef, Rates};
use crate::secrets::Key;
use crate::settings::{Api, Places, Settings, Usd};

/// How long a run waits for facts that it can do without.
pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
const LONG_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct ModelListing {
    pub model: ModelRef,
    pub context_window: Option<u64>,
    /// For a short prompt.
    pub rates: Option<Rates>,
}

/// What a server says of one model.
#[derive(Clone, Debug, Default)]
pub(super) struct ServerModel {
    name: String,
    owner: String,
    pub window: Option<u64>,
    pub output: Option<u64>,
    pub images: Option<bool>,
    pub reasoning: Option<Reasoning>,
    rates: Option<Rates>,
}

/// A provider's models in the catalog and the settings. Touches no network.
pub fn catalog_models(provider: &str, settings: &Settings) -> Vec<ModelListing> {
    let own =
        settings.models.keys().filter(|model| model.provider == provider).map(|model| model.name.as_str());
    let mut names: Vec<&str> = catalog_names(provider, settings).collect();
    names.extend(own);
    names.sort_unstable();
    names.dedup();
    let unasked = |name: &str| ServerModel { name: name.to_owned(), ..ServerModel::default() };
    names.into_iter().map(|name| unasked(name).listing(provider, settings)).collect()
}

/// Asks the server, and so also tests the key.
pub async fn list_models(provider: &str, settings: &Settings, places: &Places) -> Result<Vec<ModelListing>> {
    listings(Endpoint::new(provider, settings, places)?, settings).await
}

/// Like `list_models`, with a key that is not stored yet.
pub async fn try_key(
    provider: &str,
    key: &str,
    settings: &Settings,
    places: &Places,
) -> Result<Vec<ModelListing>> {
    let key = Key { value: key.trim().to_owned(), variable: None };
    listings(Endpoint::with_key(Provider::named(provider, settings)?, Some(key), settings, places)?, settings)
        .await
}

async fn listings(endpoint: Endpoint, settings: &Settings) -> Result<Vec<ModelListing>> {
    let ask = async {
        if let Some(route) = endpoint.provider.facts.key_route.as_ref().filter(|_| endpoint.is_https()) {
            endpoint.get(route, LONG_TIMEOUT).await?;
        }
        server_models(&endpoint, LONG_TIMEOUT).await
    };
    let models = ask.await.map_err(|failure| endpoint.for_user(failure))?;
    Ok(models.into_iter().map(|served| served.listing(&endpoint.provider.name, settings)).collect())
}

/// `None` if it is worth asking again later.
pub(super) async fn server_model(endpoint: &Endpoint, name: &str) -> Option<ServerModel> {
    let mut found = look_up(endpoint, name).await?;
    // Ollama would cut a first prompt to a window that it tells only once it has loaded the model.
    if let Some(route) = found.server(endpoint).load_route.as_ref().filter(|_| found.window.is_none()) {
        endpoint.post_to(route, json!({"model": name}).to_string()).await.ok()?;
        found = look_up(endpoint, name).await?;
    }
    (found.window.is_some() || !found.server(endpoint).loads_late).then_some(found)
}

async fn look_up(endpoint: &Endpoint, name: &str) -> Option<ServerModel> {
    let mut models = match timeout(SHORT_TIMEOUT, server_models(endpoint, SHORT_TIMEOUT)).await.ok()? {
        Ok(models) => models,
        Err(failure) => return failure.retry_wait(1).is_none().then(ServerModel::default),
    };
    // llama.cpp serves its one model under any name, and Ollama adds a tag.
    let is_only = matches!(&models[..], [only] if only.server(endpoint).ignores_name);
    let is_it = |served: &ServerModel| {
        is_only || served.name == name || served.name.strip_suffix(":latest") == Some(name)
    };
    Some(models.iter().position(is_it).map(|at| models.swap_remove(at)).unwrap_or_default())
}

async fn server_models(endpoint: &Endpoint, time_limit: Duration) -> Result<Vec<ServerModel>, Failure> {
    let is_paged = endpoint.provider.api == Api::Anthropic && endpoint.is_https();
    let list = endpoint.get(if is_paged { "models?limit=1000" } else { "models" }, time_limit).await?;
    // A plan's list has other names for its fields, and models that are not to be offered.
    let entries = list.get("data").or(list.get("models")).unwrap_or(&list).items().iter();
    let entries = entries.filter(|entry| {
        entry.get("slug").is_none() || entry.get("id").is_some() || entry["visibility"] == "list"
    });
    let mut models: Vec<_> =
        entries.map(ServerModel::read).filter(|served| !served.name.is_empty()).collect();
    let Some(first) = models.first().filter(|first| first.window.is_none()) else { return Ok(models) };
    // Local servers tell the window in use only on routes of their own.
    let Some(route) = &first.server(endpoint).window_route else { return Ok(models) };
    let native = endpoint.get(route, time_limit).await.unwrap_or_default();
    for served in &mut models {
        let entry = native["models"]
            .items()
            .iter()
            .find(|entry| ["name", "model", "key"].iter().any(|field| entry[field] == served.name.as_str()));
        let paths = [
            "/context_length",
            "/loaded_instances/0/config/context_length",
            "/default_generation_settings/n_ctx",
        ];
        served.window = first_count(entry.unwrap_or(&native), &paths);
    }
    Ok(models)
}

/// From the `capabilities` in Anthropic's list of models.
fn reasoning_support(capabilities: &Value) -> Option<Reasoning> {
    let thinks = capabilities["thinking"]["supported"].as_bool()?;
    let supports = |capability: &Value| capability["supported"] == true;
    let types = &capabilities["thinking"]["types"];
    let thinking_budget = !supports(&types["adaptive"]);
    let mut efforts = Vec::new();
    if thinks {
        if types["disabled"]["supported"] != false {
            efforts.push(Effort::Off);
        }
        let has = |effort: &Effort| match &capabilities["effort"][effort.name()] {
            level if *effort == Effort::Xhigh => supports(level),
            level => thinking_budget || level["supported"] != false,
        };
        efforts.extend(
            [Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max].into_iter().filter(has),
        );
    }
    Some(Reasoning { efforts, budget: thinking_budget, ..Reasoning::default() })
}

fn first_count(entry: &Value, paths: &[&str]) -> Option<u64> {
    paths.iter().find_map(|path| count(entry.pointer(path)?).filter(|count| *count > 0))
}

impl ServerModel {
    fn read(entry: &Value) -> Self {
        let id = entry.get("id").unwrap_or(&entry["slug"]).text();
        let windows =
            ["/meta/n_ctx", "/max_model_len", "/max_input_tokens", "/context_length", "/context_window"];
        let modalities = entry["architecture"]["input_modalities"].as_array();
        let price = |name: &str| {
            let per_token: f64 = entry["pricing"][name].text().parse().ok()?;
            Some(Usd::try_from((per_token * 1e12).round() / 1e6).ok()?.0)
        };
        let rates = price("prompt").zip(price("completion")).map(|(input, output)| Rates {
            input,
            output,
            cache_read: price("input_cache_read").unwrap_or(input),
            cache_write: price("input_cache_write").unwrap_or(input),
        });
        Self {
            name: id
                .strip_prefix("models/")
                .filter(|_| entry["owned_by"] == "google")
                .unwrap_or(id)
                .to_owned(),
            owner: entry["owned_by"].text().to_owned(),
            window: first_count(entry, &windows),
            output: first_count(entry, &["/max_tokens"]),
            images: (modalities.map(|kinds| kinds.iter().any(|kind| kind == "image")))
                .or(entry["capabilities"]["image_input"]["supported"].as_bool()),
            reasoning: reasoning_support(&entry["capabilities"]),
            rates,
        }
    }

    /// A local server under a name of the user's is recognised by the owner that it lists for its models.
    pub fn server<'a>(&self, endpoint: &'a Endpoint) -> &'a ServerFacts {
        let mut known = Provider::built_in().iter().map(|provider| &provider.facts);
        known.find(|facts| facts.owner.as_ref() == Some(&self.owner)).unwrap_or(&endpoint.provider.facts)
    }

    fn listing(self, provider: &str, settings: &Settings) -> ModelListing {
        let model = ModelRef { provider: provider.to_owned(), name: self.name };
        let own = settings.models.get(&model).cloned().unwrap_or_default();
        let terms = settings.terms(&model);
        ModelListing {
            context_window: (own.context_window.map(u64::from)).or(self.window).or(terms.window),
            rates: (own.price.map(|price| price.rates())).or(self.rates).or_else(|| terms.list_rates()),
            model,
        }
    }
}
