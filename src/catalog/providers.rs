//! Providers: the built-in ones, and what the settings and the environment make of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::tariff::Tariff;
use crate::settings::{Api, Capability, Settings, expand, variable};
use crate::text::nearest;

/// Names a stand-in for a provider with a sign-in.
const MOCK_VARIABLE: &str = "TILLER_CHATGPT_MOCK";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub name: String,
    /// The name as its makers write it.
    pub title: String,
    pub api: Api,
    pub base_url: String,
    /// Tried when nothing listens at `base_url`.
    pub fallback_url: Option<String>,
    base_url_variable: Option<String>,
    base_url_form: Option<UrlForm>,
    /// The first one that is set holds the key.
    #[serde(default)]
    pub key_variables: Vec<String>,
    /// Where the user signs in, for a provider that takes no key.
    pub issuer: Option<String>,
    pub default_model: Option<String>,
    /// For `hand_over = true`.
    pub(super) cheap_model: Option<String>,
    /// Names a model in place of the default one.
    model_variable: Option<String>,
    /// Holds more headers, as `Name: value` lines.
    headers_variable: Option<String>,
    /// A server that the user runs.
    #[serde(default)]
    pub local: bool,
    #[serde(default)]
    pub facts: ServerFacts,
    /// Prints the key, if no variable holds it.
    #[serde(skip)]
    pub key_command: Option<String>,
    /// No request can be made without a key from a variable or from the keys file.
    #[serde(skip)]
    pub needs_key: bool,
    /// A built-in provider at another host, which may not take all that the real one does.
    #[serde(skip)]
    is_gateway: bool,
    #[serde(skip)]
    headers: BTreeMap<String, String>,
}

/// How the variable with a provider's address is written, where not as a whole `base_url`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum UrlForm {
    /// Without `/v1`.
    Unversioned,
    ListeningAddress,
}

/// What is known of a provider's server, under whichever name it is reached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerFacts {
    /// It makes its models, so its prices stand for theirs under other providers' names.
    pub(super) makes: Option<Weights>,
    capabilities: Vec<Capability>,
    /// These are lost when `base_url` names another host, since strict gateways refuse them.
    own_host_capabilities: Vec<Capability>,
    /// For the models with this in their name.
    families: BTreeMap<String, Vec<Capability>>,
    pub(super) tariff: Tariff,
    /// What it promises for the models that charge for cache writes.
    pub(super) paid_cache_lifetime_s: Option<u32>,
    /// Where it promises nothing.
    pub(super) usual_cache_lifetime_s: Option<u32>,
    /// Tests the key, where the list of models is open to all.
    pub key_route: Option<String>,
    /// The `owned_by` of its models, by which a local server is known under a name of the user's.
    pub owner: Option<String>,
    /// Tells the window in use.
    pub window_route: Option<String>,
    /// Loads a model.
    pub load_route: Option<String>,
    /// It knows a model's window only once it has loaded it.
    pub loads_late: bool,
    /// It serves its one model under any name.
    pub ignores_name: bool,
    /// How to widen the window, for a server that drops what does not fit without an error.
    pub wider_window: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum Weights {
    #[serde(rename = "open-weights")]
    Open,
    #[serde(rename = "closed-weights")]
    Closed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuiltIn {
    families: BTreeMap<String, Vec<Capability>>,
    provider: Vec<Provider>,
}

static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    let mut file: BuiltIn =
        toml::from_str(include_str!("../../assets/providers.toml")).expect("a test parses this file");
    for provider in &mut file.provider {
        provider.needs_key = !provider.local;
    }
    file
});

impl Provider {
    /// In order of preference, and without the user's settings.
    pub fn built_in() -> &'static [Self] {
        &BUILT_IN.provider
    }

    /// The built-in providers, then those that only the settings define.
    pub fn names(settings: &Settings) -> impl Iterator<Item = &str> {
        let added = settings.providers.keys().filter(|name| Self::built_in_named(name).is_none());
        Self::built_in().iter().map(|provider| &provider.name).chain(added).map(String::as_str)
    }

    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let own = settings.providers.get(name).cloned().unwrap_or_default();
        let has_own_way =
            own.base_url.is_some() || own.api_key_env.is_some() || own.api_key_command.is_some();
        let mut provider = match Self::built_in_named(name) {
            Some(provider) if provider.issuer.is_none() => provider.clone(),
            // Settings that would move its tokens make another provider, which has none.
            Some(provider) if !has_own_way => provider.clone().or_mock()?,
            _ => Self::defined(name, settings)?,
        };
        if let Some(url) = own.base_url.or_else(|| provider.url_from_environment()) {
            provider.is_gateway = host(&url) != host(&provider.base_url);
            // A gateway may add the key itself.
            provider.needs_key &= !provider.is_gateway;
            (provider.base_url, provider.fallback_url) = (url.trim().to_owned(), None);
        }
        if own.api_key_env.is_some() || own.api_key_command.is_some() {
            provider.key_variables = own.api_key_env.into_iter().collect();
            provider.needs_key = own.api_key_command.is_none();
            provider.key_command = own.api_key_command;
        }
        provider.facts.capabilities.extend(own.capabilities);
        Ok(Self { api: own.api.unwrap_or(provider.api), headers: own.headers, ..provider })
    }

    fn or_mock(self) -> Result<Self> {
        let Some(mock) = variable(MOCK_VARIABLE) else { return Ok(self) };
        let port = mock.strip_prefix("http://127.0.0.1:").and_then(|port| port.parse::<u16>().ok());
        ensure!(port.is_some(), "{MOCK_VARIABLE} has to read http://127.0.0.1:PORT; unset it");
        Ok(Self { base_url: format!("{mock}/v1"), issuer: Some(mock), ..self })
    }

    /// The user's own headers, with `${NAME}` filled in. A later one replaces an earlier one.
    pub fn headers(&self) -> Result<Vec<(String, String)>> {
        let mut headers = Vec::new();
        if let Some(name) = &self.headers_variable {
            for line in variable(name).unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
                let (header, value) = line
                    .split_once(':')
                    .with_context(|| format!("each line of {name} has to read `Name: value`"))?;
                headers.push((header.trim().to_owned(), value.trim().to_owned()));
            }
        }
        for (name, value) in &self.headers {
            let value = expand(value)
                .with_context(|| format!("cannot fill in the header {name:?} of {}", self.name))?;
            headers.push((name.clone(), value));
        }
        Ok(headers)
    }

    /// A variable that names the model to use, and its value.
    pub fn model_from_environment(&self) -> Option<(&str, String)> {
        let name = self.model_variable.as_ref()?;
        Some((name, variable(name)?))
    }

    /// Those of the server, and those that it has for the model with this name.
    pub(super) fn capabilities(&self, model: &str) -> Vec<Capability> {
        let (facts, model) = (&self.facts, model.to_lowercase());
        let families = BUILT_IN.families.iter().filter(|_| !self.local).chain(&facts.families);
        let of_family = families.filter(|(name, _)| model.contains(*name)).flat_map(|(_, list)| list);
        let of_host = facts.own_host_capabilities.iter().filter(|_| !self.is_gateway);
        facts.capabilities.iter().chain(of_host).chain(of_family).copied().collect()
    }

    /// One that the settings define, on this machine.
    pub(super) fn is_users_server(&self) -> bool {
        let host = host(&self.base_url);
        Self::built_in_named(&self.name).is_none()
            && ["127.", "[::1]", "0.0.0.0", "localhost"].iter().any(|start| host.starts_with(start))
    }

    /// The name under which the catalog lists this provider's models.
    pub(super) fn catalog_name(&self) -> &str {
        // A plan has its own choice of models, with other windows.
        let seller = Self::built_in_at(&self.base_url).filter(|_| self.issuer.is_none());
        seller.map_or(&self.name, |provider| &provider.name)
    }

    pub(super) fn built_in_named(name: &str) -> Option<&'static Self> {
        Self::built_in().iter().find(|provider| provider.name == name)
    }

    fn built_in_at(url: &str) -> Option<&'static Self> {
        static HOSTS: LazyLock<Vec<String>> =
            LazyLock::new(|| Provider::built_in().iter().map(|provider| host(&provider.base_url)).collect());
        let wanted = host(url);
        Self::built_in().get(HOSTS.iter().position(|known| *known == wanted)?)
    }

    fn defined(name: &str, settings: &Settings) -> Result<Self> {
        let own = settings.providers.get(name).with_context(|| {
            let meant = nearest(name, Self::names(settings)).unwrap_or_default();
            format!(
                "there is no provider {name:?}; did you mean `{meant}`? \
                 Any other needs `api` and `base_url` under [providers.NAME] in config.toml"
            )
        })?;
        let lacks = |what: &str| format!("[providers.{name}] needs {what}");
        let base_url = own.base_url.clone().with_context(|| lacks("a `base_url`"))?;
        let apis = r#"an `api`: "openai-chat", "openai-responses" or "anthropic""#;
        Ok(Self {
            name: name.to_owned(),
            title: name.to_owned(),
            facts: Self::built_in_at(&base_url).map(|provider| provider.facts.clone()).unwrap_or_default(),
            api: own.api.with_context(|| lacks(apis))?,
            base_url,
            fallback_url: None,
            base_url_variable: None,
            base_url_form: None,
            key_variables: Vec::new(),
            issuer: None,
            default_model: None,
            cheap_model: None,
            model_variable: None,
            headers_variable: None,
            is_gateway: false,
            local: false,
            key_command: None,
            needs_key: false,
            headers: BTreeMap::new(),
        })
    }

    fn url_from_environment(&self) -> Option<String> {
        let url = variable(self.base_url_variable.as_ref()?)?;
        let url = url.trim_end_matches('/');
        Some(match self.base_url_form {
            Some(UrlForm::ListeningAddress) => ollama_url(url),
            Some(UrlForm::Unversioned) if !url.ends_with("/v1") => format!("{url}/v1"),
            _ => url.to_owned(),
        })
    }
}

/// `OLLAMA_HOST` also tells the server where to listen, so it may lack a scheme, a port or even a host.
fn ollama_url(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority.rfind(':') {
        Some(at) if !authority.ends_with(']') => authority.split_at(at),
        _ if address.contains("://") => (authority, ""),
        _ => (authority, ":11434"),
    };
    let host = if ["", "0.0.0.0", "[::]"].contains(&host) { "127.0.0.1" } else { host };
    format!("{scheme}://{host}{port}{}/v1", path.trim_end_matches("/v1"))
}

/// With the port.
fn host(url: &str) -> String {
    url.split('/').nth(2).unwrap_or_default().to_lowercase().replace("localhost:", "127.0.0.1:")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str, settings: &str) -> Result<Provider> {
        Provider::named(name, &toml::from_str(settings).unwrap())
    }

    #[test]
    fn settings_complete_a_built_in_provider() {
        let moved = named("deepseek", "providers.deepseek.base_url = 'http://gateway/v1'").unwrap();
        assert_eq!((moved.api, moved.needs_key), (Api::OpenaiChat, false));
        assert!(moved.capabilities("m").contains(&Capability::ThinkingType));
        assert!(named("deepseek", "").unwrap().needs_key);
    }

    #[test]
    fn a_known_host_is_known_under_any_name() {
        let work = "providers.work = { api = 'openai-chat', base_url = 'https://openrouter.ai/api/v1/' }";
        let provider = named("work", work).unwrap();
        assert_eq!(provider.catalog_name(), "openrouter");
        assert!(provider.capabilities("m").contains(&Capability::ReportsCost));
    }

    #[test]
    fn ollamas_address_is_read_as_ollama_reads_it() {
        for (address, url) in [
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":9000", "http://127.0.0.1:9000/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("gpu.example.com:9000", "http://gpu.example.com:9000/v1"),
            ("https://gpu.example.com/ollama", "https://gpu.example.com/ollama/v1"),
            ("http://localhost:11434/v1", "http://localhost:11434/v1"),
        ] {
            assert_eq!(ollama_url(address), url);
        }
    }

    #[test]
    fn mistakes_say_what_to_do() {
        assert!(named("olama", "").unwrap_err().to_string().contains("did you mean `ollama`?"));
        let error = named("x", "providers.x.base_url = 'http://x'").unwrap_err();
        assert!(error.to_string().contains("[providers.x] needs an `api`"));
    }
}
