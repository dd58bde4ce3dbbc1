//! A model's terms: its prices, its cache, how it thinks and what its server accepts. Bills, quotes, replays and
//! imports all ask them.

use std::time::Duration;

use jiff::Timestamp;

use super::prices::Prices;
use super::rows::ModelRow;
use super::{CacheTerms, Provider, Reasoning, Sale};
use crate::message::{ModelRef, Rates, ServiceTier};
use crate::settings::{Api, Capability, ModelSettings, Settings};

/// From the settings, else the catalog. Resolving takes a search, so keep them where they are asked often.
#[derive(Clone, Debug)]
pub struct Terms {
    /// `None` for a provider that only another agent's log names.
    pub api: Option<Api>,
    /// The model whose row of the catalog stands for this one.
    pub listed_as: Option<ModelRef>,
    /// That row was found by the name alone, so the server may know better.
    pub is_alias: bool,
    pub window: Option<u64>,
    /// The most tokens in one reply.
    pub output: Option<u64>,
    pub images: Option<bool>,
    pub reasoning: Option<Reasoning>,
    pub cache: CacheTerms,
    /// The one that the settings ask for, if this model is sold in it.
    pub tier: ServiceTier,
    pub(super) capabilities: Vec<Capability>,
    prices: Prices,
    has_own_price: bool,
    /// The user's `body` sets a thinking budget, or a reply takes no cap.
    pub(super) defies_small_cap: bool,
}

/// The names under which the protocols cap a reply.
pub const OUTPUT_CAP_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

impl Settings {
    pub fn terms(&self, model: &ModelRef) -> Terms {
        let none = ModelSettings::default();
        let own = self.models.get(model).unwrap_or(&none);
        let provider = Provider::named(&model.provider, self).ok();
        let (row, is_alias) = self.row(model, own, provider.as_ref());
        let listed_as = row.as_ref().map(|row| row.model.clone());
        let name = &listed_as.as_ref().unwrap_or(model).name;

        let mut capabilities =
            provider.as_ref().map(|provider| provider.capabilities(name)).unwrap_or_default();
        capabilities.extend(&own.capabilities);
        capabilities
            .extend(row.as_ref().filter(|row| row.system_messages).map(|_| Capability::SystemMessages));

        // Prices, and the rules that go with them, are those of the provider that lists the model.
        let seller = listed_as.as_ref().map(|listed| listed.provider.as_str());
        let seller =
            seller.or(provider.as_ref().map(Provider::catalog_name)).and_then(Provider::built_in_named);
        let listed_prices = row.as_ref().map(|row| row.prices.clone()).unwrap_or_default();
        let pays_for_writes = listed_prices.last().is_some_and(|latest| latest.price.cache_write.is_some());
        let promised =
            seller.and_then(|seller| seller.facts.paid_cache_lifetime_s).filter(|_| pays_for_writes);
        let api = provider.as_ref().map(|provider| provider.api);
        // A gateway that translates the protocol may drop these without a word.
        if let Some(row) = row.as_ref().filter(|_| seller.is_some_and(|seller| Some(seller.api) == api)) {
            capabilities.extend(row.effort_changes.then_some(Capability::EffortChanges));
            capabilities.extend(row.low_verbosity.then_some(Capability::LowVerbosity));
        }
        if capabilities.contains(&Capability::NoEffortChanges) {
            capabilities.retain(|capability| *capability != Capability::EffortChanges);
        }
        // On Responses, diagnostics came with the models that charge for cache writes.
        if api == Some(Api::OpenaiResponses) && row.is_some() && !pays_for_writes {
            capabilities.retain(|capability| *capability != Capability::CacheDiagnostics);
        }
        let tariff = seller.map(|seller| &seller.facts.tariff);
        let prices = Prices::new(own.price.as_ref(), listed_prices, tariff, name);
        let is_sold = |tier: &ServiceTier| api != Some(Api::Anthropic) && prices.tier_factor(*tier).is_some();
        Terms {
            api,
            tier: Some(self.service_tier).filter(is_sold).unwrap_or_default(),
            window: own.context_window.map(u64::from).or(row.as_ref().map(|row| row.window)),
            output: row.as_ref().map(|row| row.output),
            images: own.images.or(row.as_ref().map(|row| row.images)),
            cache: self.cache(provider.as_ref(), &capabilities, own.cache_lifetime_s, promised),
            prices,
            has_own_price: own.price.is_some(),
            defies_small_cap: capabilities.contains(&Capability::NoOutputCap)
                || self.defies_small_cap(model, own),
            reasoning: row.map(|row| row.reasoning),
            capabilities,
            listed_as,
            is_alias,
        }
    }

    /// Whether a subscription pays for this model. It needs no search.
    pub fn is_on_plan(&self, model: &ModelRef) -> bool {
        let of_provider = Provider::named(&model.provider, self).map(|one| one.capabilities(&model.name));
        let own = self.models.get(model).into_iter().flat_map(|own| &own.capabilities);
        own.chain(of_provider.iter().flatten()).any(|capability| *capability == Capability::Subscription)
    }

    /// Also says whether it was found by the name alone.
    fn row(
        &self,
        model: &ModelRef,
        own: &ModelSettings,
        provider: Option<&Provider>,
    ) -> (Option<ModelRow>, bool) {
        if let Some(like) = &own.like {
            let provider = Provider::named(&like.provider, self).ok();
            let name = provider.as_ref().map_or(like.provider.as_str(), Provider::catalog_name);
            return (ModelRow::find(name, &like.name), false);
        }
        match ModelRow::find(provider.map_or(model.provider.as_str(), Provider::catalog_name), &model.name) {
            None if !provider.is_some_and(|provider| provider.local) => {
                let row = ModelRow::of_maker(&model.name, provider.is_some_and(Provider::is_users_server));
                let is_alias = row.is_some();
                (row, is_alias)
            }
            row => (row, false),
        }
    }

    fn cache(
        &self,
        provider: Option<&Provider>,
        capabilities: &[Capability],
        own_s: Option<u32>,
        promised_s: Option<u32>,
    ) -> CacheTerms {
        let needs_marks = capabilities.contains(&Capability::CacheMarks);
        let is_marked = match provider.map(|provider| provider.api) {
            Some(Api::Anthropic) => true,
            Some(Api::OpenaiResponses) => false,
            Some(Api::OpenaiChat) | None => needs_marks,
        };
        let sells_long = is_marked && capabilities.contains(&Capability::LongCache);
        let is_long = sells_long && self.long_cache;
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        let usual = provider.and_then(|provider| provider.facts.usual_cache_lifetime_s);
        let (lifetime, is_guess) = match own_s.or(promised_s) {
            _ if is_long => (CacheTerms::LONG_LIFETIME, false),
            Some(known) => (seconds(known), false),
            None if sells_long => (CacheTerms::SHORT_LIFETIME, false),
            None => (usual.map_or(CacheTerms::SHORT_LIFETIME, seconds), true),
        };
        let look_back = if is_marked {
            needs_marks.then_some(CacheTerms::MARKS_LOOK_BACK)
        } else {
            // A cache that is paid for keeps only what each request wrote.
            promised_s.map(|_| CacheTerms::REQUESTS_LOOK_BACK)
        };
        CacheTerms { lifetime, is_guess, sells_long, is_long, is_marked, look_back }
    }

    fn defies_small_cap(&self, model: &ModelRef, own: &ModelSettings) -> bool {
        let provider = self.providers.get(&model.provider).map(|provider| (&provider.body, &provider.omit));
        provider.into_iter().chain([(&own.body, &own.omit)]).any(|(body, omit)| {
            let omits_cap = OUTPUT_CAP_FIELDS.iter().any(|field| omit.iter().any(|omitted| omitted == field));
            let sets_cap = OUTPUT_CAP_FIELDS.iter().any(|field| body.contains_key(*field));
            (omits_cap && !sets_cap)
                || body.get("thinking").is_some_and(|fields| fields["budget_tokens"].is_number())
        })
    }
}

impl Terms {
    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn has_price(&self) -> bool {
        self.prices.latest().is_some()
    }

    /// The model whose price in the catalog applies, unless the user has set one.
    pub fn priced_as(&self) -> Option<&ModelRef> {
        self.listed_as.as_ref().filter(|_| self.has_price() && !self.has_own_price)
    }

    /// A request that tiller sends at `time`, with a prompt of this size.
    pub fn sale(&self, prompt_tokens: u64, time: Timestamp) -> Sale {
        Sale { prompt_tokens, time, tier: self.tier, long_cache_share: self.cache.is_long.into() }
    }

    /// What such a request is charged.
    pub fn rates(&self, prompt_tokens: u64, time: Timestamp) -> Option<Rates> {
        self.rates_for(self.sale(prompt_tokens, time))
    }

    pub fn rates_for(&self, sale: Sale) -> Option<Rates> {
        self.prices.rates(sale)
    }

    /// Today's prices as a price list shows them: for a short prompt, at peak hours.
    pub fn list_rates(&self) -> Option<Rates> {
        Some(self.prices.on(Timestamp::now())?.price.rates())
    }

    /// The same by the last price that is listed, for a choice that must not depend on the day.
    pub(super) fn latest_rates(&self) -> Option<Rates> {
        Some(self.prices.latest()?.price.rates())
    }

    pub fn list_rates_in_tier(&self) -> Option<Rates> {
        Some(self.list_rates()?.times(self.prices.tier_factor(self.tier)?))
    }

    /// Otherwise the tier is charged at the standard price.
    pub fn has_price_for(&self, tier: ServiceTier) -> bool {
        self.prices.tier_factor(tier).is_some()
    }

    /// The size of a prompt above which the whole request costs more.
    pub fn first_price_tier(&self) -> Option<u64> {
        self.prices.latest()?.tiers.first().map(|(above, _)| *above)
    }

    /// The model caches only up to marks, which its protocol cannot carry.
    pub fn is_never_cached(&self) -> bool {
        self.can(Capability::CacheMarks) && !self.cache.is_marked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::catalog_names;

    #[test]
    fn every_default_model_is_on_sale_and_has_a_price() {
        let settings = Settings::default();
        for provider in Provider::built_in().iter().filter(|provider| !provider.local) {
            let model =
                ModelRef { provider: provider.name.clone(), name: provider.default_model.clone().unwrap() };
            let is_listed = catalog_names(&model.provider, &settings).any(|name| name == model.name);
            assert!(is_listed || provider.issuer.is_some(), "{model}");
            assert!(settings.terms(&model).has_price(), "{model}");
        }
    }
}
