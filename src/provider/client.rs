//! One model at one provider.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::bill::bill;
use super::cache_estimate::CacheEstimate;
use super::encode::{BodyEdit, changes_effort, encode};
use super::endpoint::{Endpoint, silence};
use super::failure::{Failure, FailureKind, USAGE_PAGE};
use super::http::root_cause;
use super::models::{ServerModel, server_model};
use super::objection::Objection;
use super::partial_reply::Delta;
use super::request::RequestSpec;
use super::stream::{Assembler, Attempt};
use crate::catalog::{Terms, catalog_names, stale_catalog};
use crate::message::{ModelRef, Prompt, ServiceTier};
use crate::session::{Bill, Stop, Workarounds};
use crate::settings::{Api, Capability, ModelSettings, Places, Settings};
use crate::text::count;

/// A server that is down or has not loaded the model is asked about it again, but not for ever.
const MAX_LOOKUPS: u32 = 4;

/// OpenAI advises this much for the flex tier, where a request may wait in a queue.
const FLEX_SILENCE: Duration = Duration::from_mins(15);

/// Below this, the tools and a few files fill a window.
const SMALL_WINDOW: u64 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelInfo {
    pub context_window: Option<u64>,
    pub has_price: bool,
    /// The catalog has this provider's models, but not this one.
    pub is_unlisted: bool,
}

#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    model: ModelRef,
    session_id: String,
    endpoint: Endpoint,
    own: ModelSettings,
    terms: Terms,
    is_unlisted: bool,
    /// The settings ask for a tier in which the model is not sold.
    lacks_tier: bool,
    /// The provider's, then the model's.
    body_edits: Vec<BodyEdit>,
    /// What the server says of the model, and the terms with that taken in.
    served: OnceLock<(ServerModel, Terms)>,
    lookups: AtomicU32,
    took_effort_change: AtomicBool,
    cache_estimate: Mutex<CacheEstimate>,
}

impl Client {
    /// Touches no network. An error is one of configuration.
    pub fn new(model: &ModelRef, settings: &Settings, places: &Places, session_id: &str) -> Result<Self> {
        let own = settings.models.get(model).cloned().unwrap_or_default();
        let terms = settings.terms(model);
        if let (Some(like), None) = (&own.like, &terms.listed_as) {
            bail!(
                "`like` under [models.\"{model}\"] names {like}, which the catalog lacks; `tiller models` lists what it has"
            );
        }
        let provider = settings.providers.get(&model.provider).cloned().unwrap_or_default();
        let edits = [BodyEdit::new(&provider.omit, &provider.body)?, BodyEdit::new(&own.omit, &own.body)?];
        let mut endpoint = Endpoint::new(&model.provider, settings, places)?;
        if terms.can(Capability::SessionAffinityHeader) {
            endpoint.add_header("x-session-affinity", session_id);
        }
        if terms.tier == ServiceTier::Flex && provider.silence_timeout_s.is_none() {
            endpoint.time_limit = endpoint.time_limit.max(FLEX_SILENCE);
        }
        Ok(Self(Arc::new(Inner {
            lacks_tier: terms.tier != settings.service_tier,
            model: model.clone(),
            session_id: session_id.to_owned(),
            endpoint,
            own,
            is_unlisted: terms.listed_as.is_none()
                && catalog_names(&model.provider, settings).next().is_some(),
            terms,
            body_edits: edits.into_iter().flatten().collect(),
            served: OnceLock::new(),
            lookups: AtomicU32::new(0),
            took_effort_change: AtomicBool::new(false),
            cache_estimate: Mutex::default(),
        })))
    }

    /// From the settings, else the server, else the catalog. Call it before each request: LM Studio
    /// knows a window only once the first has loaded the model.
    pub async fn info(&self) -> ModelInfo {
        let this = &*self.0;
        // The catalog is as good as a cloud provider's own list, and costs no round trip.
        let is_listed = this.terms.listed_as.is_some() && !this.terms.is_alias;
        let is_known = this.own.context_window.is_some() || (is_listed && this.endpoint.is_https());
        if !is_known
            && this.served.get().is_none()
            && this.lookups.fetch_add(1, Ordering::Relaxed) < MAX_LOOKUPS
            // A key command may take longer than a look-up is given. The next request reports its failure.
            && this.endpoint.fetch_key().await.is_ok()
            && let Some(facts) = server_model(&this.endpoint, &this.model.name).await
        {
            let terms = self.terms_with(&facts);
            this.served.get_or_init(|| (facts, terms));
        }
        let terms = self.terms();
        ModelInfo {
            context_window: terms.window,
            has_price: terms.has_price() || terms.can(Capability::ReportsCost),
            is_unlisted: this.is_unlisted,
        }
    }

    fn terms_with(&self, served: &ServerModel) -> Terms {
        let Inner { own, terms, .. } = &*self.0;
        let mut terms = terms.clone();
        terms.window = own.context_window.map(u64::from).or(served.window).or(terms.window);
        terms.output = served.output.or(terms.output);
        terms.images = own.images.or(served.images).or(terms.images);
        if let Some(reasoning) = &served.reasoning {
            terms.learn_reasoning(reasoning.clone());
        }
        terms
    }

    /// With what the server has said, once `info` has asked it.
    pub fn terms(&self) -> &Terms {
        self.0.served.get().map_or(&self.0.terms, |(_, terms)| terms)
    }

    /// What in the set-up silently loses money or history, each with its cure. Call `info` first.
    pub fn warnings(&self) -> Vec<String> {
        let (Inner { model, endpoint, served, .. }, terms) = (&*self.0, self.terms());
        let cuts = served.get().and_then(|(served, _)| served.server(endpoint).wider_window.as_ref());
        let small_window = terms.window.filter(|window| *window < SMALL_WINDOW).zip(cuts).map(|(window, cure)| {
            let window = count(window);
            format!("{model} runs with a window of only {window} tokens, and its server silently drops what does not fit; {cure}")
        });
        let uncached = terms.is_never_cached().then(|| {
            format!(
                "{model} caches only when asked, and the Responses protocol cannot ask, so all input is paid in full; \
                 set `api = \"anthropic\"` or `\"openai-chat\"` under [providers.{}]",
                model.provider
            )
        });
        let stale = terms.priced_as().and_then(|_| stale_catalog(Timestamp::now()));
        let no_tier = self
            .0
            .lacks_tier
            .then(|| format!("{model} is not sold in that `service_tier`, so it costs the standard price"));
        let uncapped = (self.0.own.max_output_tokens.is_some() && terms.can(Capability::NoOutputCap))
            .then(|| format!("{model} takes no cap on a reply, so `max_output_tokens` has no effect"));
        [small_window, uncached, no_tier, uncapped, stale].into_iter().flatten().collect()
    }

    /// What to say once of who pays, if a plan does.
    pub fn plan_remark(&self) -> Option<String> {
        let provider = &self.0.endpoint.provider;
        let usage =
            provider.issuer.as_ref().map(|_| format!(". Manage usage: {USAGE_PAGE}")).unwrap_or_default();
        let remark =
            format!("using your {} plan; costs are list prices, which you do not pay{usage}", provider.title);
        self.terms().can(Capability::Subscription).then_some(remark)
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

    /// As far as is known without trying.
    pub fn takes_images(&self) -> bool {
        self.terms().images.unwrap_or(true)
    }

    pub fn encode(&self, prompt: &Prompt, workarounds: &Workarounds) -> String {
        self.encode_with_cap(prompt, workarounds, None)
    }

    /// The same request for a reply of at most `cap` tokens. `None` if the model cannot be pinged.
    pub fn encode_capped(&self, prompt: &Prompt, workarounds: &Workarounds, cap: u64) -> Option<String> {
        self.terms().can_ping(prompt.effort).then(|| self.encode_with_cap(prompt, workarounds, Some(cap)))
    }

    fn encode_with_cap(&self, prompt: &Prompt, workarounds: &Workarounds, cap: Option<u64>) -> String {
        let this = &*self.0;
        let request = RequestSpec {
            prompt,
            terms: self.terms(),
            workarounds,
            session_id: &this.session_id,
            own_cap: this.own.max_output_tokens.map(|cap| cap.get().into()),
            hard_cap: cap.into_iter().chain(workarounds.output_cap).min(),
        };
        encode(&request, this.endpoint.provider.api, &this.body_edits)
    }

    /// One attempt. On `cancel` it returns at once with the text so far.
    pub async fn send(self, body: String, on_delta: impl Fn(Delta), cancel: CancellationToken) -> Attempt {
        let (prefix, likely_cached) =
            self.0.cache_estimate.lock().measure(&body, self.terms().cache.lifetime);
        let api = self.0.endpoint.provider.api;
        let tries_change = !self.0.took_effort_change.load(Ordering::Relaxed) && changes_effort(&body, api);
        let mut assembler = Assembler::new(api);
        let mut attempt = match cancel.run_until_cancelled(self.stream(body, &mut assembler, on_delta)).await
        {
            Some(streamed) => assembler.finish(streamed.err()),
            None => assembler.into_attempt(Ok(Stop::Interrupted)),
        };
        self.0.cache_estimate.lock().learn(prefix, &attempt.reported);
        attempt.likely_cached = likely_cached;
        attempt.diagnosis.response_id.take_if(|_| !self.terms().can(Capability::CacheDiagnostics));
        match &mut attempt.end {
            Ok(Stop::Finished) if tries_change => self.0.took_effort_change.store(true, Ordering::Relaxed),
            Err(failure) if tries_change => blame_effort_change(failure),
            _ => {}
        }
        if self.terms().tier == ServiceTier::Flex {
            attempt.end = attempt.end.map_err(Failure::on_flex);
        }
        attempt.end = attempt.end.map_err(|failure| self.0.endpoint.for_user(self.curable(failure)));
        attempt
    }

    /// A refusal of something that tiller did not add, or cannot do without, has no cure.
    fn curable(&self, failure: Failure) -> Failure {
        let FailureKind::Objection(Objection::To(capability)) = failure.kind else { return failure };
        let is_part_of_protocol =
            capability == Capability::CacheMarks && self.0.endpoint.provider.api == Api::Anthropic;
        if self.terms().can(capability) && !is_part_of_protocol {
            failure
        } else {
            Failure::fatal(failure.message)
        }
    }

    async fn stream(
        &self,
        body: String,
        assembler: &mut Assembler,
        on_delta: impl Fn(Delta),
    ) -> Result<(), Failure> {
        let endpoint = &self.0.endpoint;
        let mut response = endpoint.post(body).await?;
        while !assembler.has_ended() {
            let chunk = timeout(endpoint.time_limit, response.chunk())
                .await
                .map_err(|_| silence(endpoint.time_limit))?;
            let broke = |error| Failure::transient(format!("the stream broke off: {}", root_cause(&error)));
            let Some(chunk) = chunk.map_err(broke)? else { return Ok(()) };
            assembler.feed(&chunk).into_iter().for_each(&on_delta);
        }
        // A connection serves the next request only if this response is read to its end.
        tokio::spawn(timeout(Duration::from_secs(1), async move {
            while let Ok(Some(_)) = response.chunk().await {}
        }));
        Ok(())
    }

    /// `None` if the request was refused outright. What the provider did not report is estimated and marked.
    pub fn bill(&self, attempt: &Attempt, estimated_prompt_tokens: u64) -> Option<Bill> {
        bill(attempt, estimated_prompt_tokens, self.terms(), Timestamp::now())
    }

    /// What the input of a request would be billed, if the provider never said.
    pub fn estimate(&self, prompt_tokens: u64, likely_cached: u64) -> Option<Bill> {
        self.bill(&Attempt::unanswered(likely_cached), prompt_tokens)
    }
}

/// Each gateway refuses a change of effort in words of its own, so the first is blamed for what nothing else explains.
fn blame_effort_change(failure: &mut Failure) {
    let is_of_its_form = matches!(
        failure.kind,
        FailureKind::Objection(Objection::Effort | Objection::To(Capability::SystemMessages))
    );
    if is_of_its_form || failure.is_unexplained() {
        failure.kind = FailureKind::Objection(Objection::To(Capability::EffortChanges));
    }
}
