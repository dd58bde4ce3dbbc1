//! One model at one provider.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::bill::Billing;
use super::cache_estimate::CacheEstimate;
use super::encode::{BodyEdit, encode};
use super::endpoint::{Endpoint, silence};
use super::failure::Failure;
use super::http::root_cause;
use super::models::{ServerModel, server_model};
use super::pacing::Pacing;
use super::partial_reply::Delta;
use super::request::{ReasoningSupport, RequestSpec};
use super::stream::{Assembler, Attempt};
use crate::message::{Effort, ModelRef, Prompt};
use crate::session::{Bill, Stop, Workarounds};
use crate::settings::{self, Api, CacheTerms, CatalogModel, ModelSettings, Places, Settings, Vendor};

/// A server that is down or has not loaded the model is asked about it again, but not for ever.
const MAX_LOOKUPS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelInfo {
    pub context_window: Option<u64>,
    pub has_price: bool,
    /// The catalog has this provider's models, but not this one.
    pub is_unlisted: bool,
    /// The server drops the start of a prompt that does not fit, without an error.
    pub truncates: bool,
}

#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    model: ModelRef,
    session_id: String,
    endpoint: Endpoint,
    settings: Settings,
    own: ModelSettings,
    listed: Option<CatalogModel>,
    /// The provider's, then the model's.
    body_edits: Vec<BodyEdit>,
    served: OnceLock<ServerModel>,
    lookups: AtomicU32,
    cache_terms: CacheTerms,
    cache_estimate: Mutex<CacheEstimate>,
}

impl Client {
    /// Touches no network. An error is one of configuration.
    pub fn new(model: &ModelRef, settings: &Settings, places: &Places, session_id: &str) -> Result<Self> {
        let own = settings.models.get(model).cloned().unwrap_or_default();
        let listed = CatalogModel::find(model, settings);
        if let (Some(like), None) = (&own.like, &listed) {
            bail!(
                "`like` under [models.\"{model}\"] names {like}, which the catalog lacks; `tiller models` lists what it has"
            );
        }
        let provider = settings.providers.get(&model.provider).cloned().unwrap_or_default();
        let edits = [BodyEdit::new(&provider.omit, &provider.body)?, BodyEdit::new(&own.omit, &own.body)?];
        Ok(Self(Arc::new(Inner {
            model: model.clone(),
            session_id: session_id.to_owned(),
            endpoint: Endpoint::new(&model.provider, settings, places)?,
            settings: settings.clone(),
            own,
            listed,
            body_edits: edits.into_iter().flatten().collect(),
            served: OnceLock::new(),
            lookups: AtomicU32::new(0),
            cache_terms: settings.cache_terms(model),
            cache_estimate: Mutex::default(),
        })))
    }

    /// From the settings, else the server, else the catalog. Call it before each request: LM Studio
    /// knows a window only once the first has loaded the model.
    pub async fn info(&self) -> ModelInfo {
        let this = &*self.0;
        // The catalog is as good as a cloud provider's own list, and costs no round trip.
        let is_known =
            this.own.context_window.is_some() || (this.listed.is_some() && this.endpoint.is_https());
        if !is_known
            && this.served.get().is_none()
            && this.lookups.fetch_add(1, Ordering::Relaxed) < MAX_LOOKUPS
            // A key command may take longer than a look-up is given. The next request reports its failure.
            && this.endpoint.fetch_key().await.is_ok()
            && let Some(facts) = server_model(&this.endpoint, &this.model.name).await
        {
            this.served.get_or_init(|| facts);
        }
        ModelInfo {
            context_window: self.context_window(),
            has_price: this.endpoint.provider.vendor == Vendor::Openrouter
                || settings::rates(&this.model, &this.settings, 0).is_some(),
            is_unlisted: this.listed.is_none()
                && CatalogModel::names(&this.model.provider, &this.settings).next().is_some(),
            truncates: this
                .served
                .get()
                .is_some_and(|served| served.vendor(&this.endpoint) == Vendor::Ollama),
        }
    }

    /// Where requests go, without the parts of an address that may hold a secret.
    pub fn origin(&self) -> String {
        self.0.endpoint.origin()
    }

    pub fn has_key_of(&self, other: &Self) -> bool {
        self.0.endpoint.headers == other.0.endpoint.headers
    }

    /// Tests the address and the key at no cost, with a request that has no messages.
    pub async fn probe(&self) -> Result<(), Failure> {
        let Inner { endpoint, model, .. } = &*self.0;
        let body = serde_json::json!({ "model": model.name }).to_string();
        endpoint.probe(body).await.map_err(|failure| endpoint.for_user(failure))
    }

    fn context_window(&self) -> Option<u64> {
        let Inner { own, served, listed, .. } = &*self.0;
        (own.context_window.map(u64::from))
            .or_else(|| served.get()?.window)
            .or_else(|| Some(listed.as_ref()?.window))
    }

    /// As far as is known without trying.
    pub fn takes_images(&self) -> bool {
        let Inner { own, served, listed, .. } = &*self.0;
        own.images.or_else(|| served.get()?.images).or_else(|| Some(listed.as_ref()?.images)).unwrap_or(true)
    }

    pub fn encode(&self, prompt: &Prompt, workarounds: &Workarounds) -> String {
        self.encode_with_cap(prompt, workarounds, self.0.own.max_output_tokens.map(|cap| cap.get().into()))
    }

    /// The same request for a reply of at most `cap` tokens. `None` where so low a cap would change a
    /// thinking budget, and so lose the cache.
    pub fn encode_capped(&self, prompt: &Prompt, workarounds: &Workarounds, cap: u64) -> Option<String> {
        let thinks = !matches!(prompt.effort, Effort::Default | Effort::Off);
        let takes_budget = self.0.listed.as_ref().is_none_or(|listed| listed.thinking_budget);
        let has_budget = self.0.endpoint.provider.api == Api::Anthropic && thinks && takes_budget;
        (!has_budget).then(|| self.encode_with_cap(prompt, workarounds, Some(cap)))
    }

    pub fn cache_terms(&self) -> CacheTerms {
        self.0.cache_terms
    }

    fn encode_with_cap(&self, prompt: &Prompt, workarounds: &Workarounds, cap: Option<u64>) -> String {
        let this = &*self.0;
        let most =
            this.served.get().and_then(|served| served.output).or(this.listed.as_ref().map(|m| m.output));
        // Some servers refuse a request whose cap does not fit beside its prompt.
        let room = self.context_window().map_or(u64::MAX, |window| (window / 4).max(1));
        let reasoning =
            this.listed.as_ref().map(ReasoningSupport::of).or_else(|| this.served.get()?.reasoning.clone());
        let request = RequestSpec {
            prompt,
            vendor: this.endpoint.provider.vendor,
            session_id: &this.session_id,
            is_gateway: this.endpoint.provider.is_gateway,
            is_listed: this.listed.is_some(),
            reasoning: reasoning.as_ref(),
            workarounds,
            long_cache: this.cache_terms.is_long,
            max_output_tokens: cap.into_iter().chain(workarounds.output_cap).min(),
            usual_output_tokens: most.unwrap_or(16_384).min(64_000).min(room),
        };
        encode(&request, this.endpoint.provider.api, &this.body_edits)
    }

    /// One attempt. On `cancel` it returns at once with the text so far.
    pub async fn send(
        self,
        body: String,
        deltas: UnboundedSender<Delta>,
        cancel: CancellationToken,
    ) -> Attempt {
        let (prefix, likely_cached) =
            self.0.cache_estimate.lock().measure(&body, self.0.cache_terms.lifetime);
        let mut assembler = Assembler::new(self.0.endpoint.provider.api);
        let mut attempt = match cancel.run_until_cancelled(self.stream(body, &mut assembler, &deltas)).await {
            Some(streamed) => assembler.finish(streamed.err()),
            None => assembler.into_attempt(Ok(Stop::Interrupted)),
        };
        self.0.cache_estimate.lock().learn(prefix, &attempt.reported);
        attempt.likely_cached = likely_cached;
        attempt.end = attempt.end.map_err(|failure| self.0.endpoint.for_user(failure));
        attempt
    }

    async fn stream(
        &self,
        body: String,
        assembler: &mut Assembler,
        deltas: &UnboundedSender<Delta>,
    ) -> Result<(), Failure> {
        let endpoint = &self.0.endpoint;
        let mut response = endpoint.post(body).await?;
        let mut pacing = Pacing::new();
        while !assembler.has_ended() {
            pacing.before_piece().await;
            let chunk = timeout(endpoint.time_limit, response.chunk())
                .await
                .map_err(|_| silence(endpoint.time_limit))?;
            let broke = |error| Failure::transient(format!("the stream broke off: {}", root_cause(&error)));
            let Some(chunk) = chunk.map_err(broke)? else { return Ok(()) };
            for delta in assembler.feed(&chunk) {
                // A compaction has no listener.
                let _ = deltas.send(delta);
            }
        }
        // A connection serves the next request only if this response is read to its end.
        tokio::spawn(timeout(Duration::from_secs(1), async move {
            while let Ok(Some(_)) = response.chunk().await {}
        }));
        Ok(())
    }

    /// `None` if the request was refused outright. What the provider did not report is estimated and marked.
    pub fn bill(&self, attempt: &Attempt, estimated_prompt_tokens: u64) -> Option<Bill> {
        let Inner { model, endpoint, settings, .. } = &*self.0;
        let billing = Billing { model, vendor: endpoint.provider.vendor, settings, time: Timestamp::now() };
        billing.bill(attempt, estimated_prompt_tokens)
    }
}
