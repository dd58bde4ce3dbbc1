//! The headers of a provider's requests, its key among them.

use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::catalog::Provider;
use crate::secrets::Key;
use crate::settings::{Api, Places};

/// Vertex serves Claude at one whole address a model, and takes only a bearer token.
pub(super) fn is_vertex_claude(provider: &Provider) -> bool {
    provider.base_url.ends_with(":streamRawPredict")
}

/// Claude takes a change of effort in mid-history only under this beta. The user's own betas stay.
pub(super) fn ask_for_effort_changes(headers: &mut HeaderMap) {
    const BETAS: &str = "anthropic-beta";
    let own = headers.get_all(BETAS).iter().filter_map(|value| value.to_str().ok());
    let all = Vec::from_iter(own.chain(["mid-conversation-output-config-2026-07-01"])).join(",");
    if let Ok(all) = HeaderValue::from_str(&all) {
        headers.insert(BETAS, all);
    }
}

pub(super) fn key_advice(provider: &Provider, key: Option<&Key>, places: &Places) -> String {
    let (name, file) = (&provider.name, places.keys_file());
    match (key.map(|key| &key.variable), provider.key_variables.first()) {
        _ if provider.issuer.is_some() => format!("check the account, or sign in with `tiller login {name}`"),
        (Some(Some(variable)), _) => format!("check the key in {variable}"),
        (Some(None), _) => format!("check the key, which tiller keeps in {}", file.display()),
        (None, _) if provider.key_command.is_some() => "check what `api_key_command` prints".to_owned(),
        (None, Some(variable)) => format!("set {variable}"),
        (None, None) => format!("name the variable with its key in `api_key_env` under [providers.{name}]"),
    }
}

pub(super) fn headers(
    provider: &Provider,
    own: &[(String, String)],
    key: Option<&Key>,
    key_advice: &str,
) -> Result<HeaderMap> {
    let secret = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii())?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    if provider.api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(Key { value, variable }) = key {
        let is_token = variable.as_ref().is_some_and(|variable| variable.ends_with("_AUTH_TOKEN"))
            || is_vertex_claude(provider);
        let (name, value) = match provider.api {
            Api::Anthropic if !is_token => ("x-api-key", secret(value)),
            _ => ("authorization", secret(&format!("Bearer {value}"))),
        };
        let problem =
            || format!("the key for {} has characters that no key has; {key_advice}", provider.name);
        headers.insert(name, value.with_context(problem)?);
    }
    for (name, value) in own {
        let problem =
            || format!("the header {name:?} of {} has to be plain ASCII on one line", provider.name);
        let name = HeaderName::try_from(name).ok().with_context(problem)?;
        headers.insert(name, secret(value.trim()).with_context(problem)?);
    }
    Ok(headers)
}
