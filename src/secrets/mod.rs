//! Secrets: where provider keys come from, and which values to keep out of requests, logs and reports.

mod accounts;
mod command;
mod key_files;
mod private_keys;
mod project;
mod redaction;
mod shapes;
mod sign_in;

use std::env;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

pub use self::accounts::{Account, Accounts, Tokens};
use self::key_files::{edit_keys, stored_keys};
use self::project::Project;
pub use self::redaction::{FileSecrets, Secrets};
use self::shapes::{looks_like_a_secret, names_a_secret, secret_parts};
pub use self::sign_in::{SignIn, store_sign_in, stored_sign_in, take_turn_to_renew};
use crate::catalog::Provider;
use crate::settings::{Layers, Places, Settings, expand, variable};

/// The variables of tiller's environment that hold a secret. They never change, and secrets are gathered for each call.
static SECRET_VARIABLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let texts = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_str()?.trim().to_owned())));
    texts.filter(|(name, value)| !secret_parts(name, value).is_empty()).collect()
});

impl Secrets {
    /// Read afresh, since a key may have been stored meanwhile.
    pub fn of(layers: &Layers) -> Self {
        Self::gather(layers.settings(), layers.places())
    }

    /// Blocks, to look through the project for `.env` files first.
    pub fn search(settings: &Settings, places: &Places) -> Self {
        Project::of(places).search(places);
        Self::gather(settings, places)
    }

    /// False for a text of plain words, which need not wait for a search.
    pub fn may_be_in(text: &str) -> bool {
        text.split_whitespace().any(|word| looks_like_a_secret(word.trim_end_matches([',', ':', '?', '!'])))
    }

    /// Of the project's `.env` files it knows those that have been found before.
    pub fn gather(settings: &Settings, places: &Places) -> Self {
        let built_in = Provider::built_in().iter().flat_map(|provider| &provider.key_variables);
        let configured = settings.providers.values().filter_map(|provider| provider.api_key_env.as_ref());
        let mut variables: Vec<String> = built_in.chain(configured).cloned().collect();
        let mut named_values = Vec::new();
        for provider in Provider::built_in() {
            named_values.extend(provider.headers().unwrap_or_default());
        }
        for (name, value) in settings.providers.values().flat_map(|own| &own.headers) {
            if names_a_secret(name) {
                named_values.extend(expand(value).ok().map(|value| (name.clone(), value)));
                let in_value = value.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                variables.extend(in_value.map(str::to_owned));
            }
        }
        variables.retain(|name| !settings.pass_env.contains(name));
        variables.sort();
        variables.dedup();

        for server in settings.mcp.values().filter_map(|server| server.expanded().ok()) {
            named_values.extend(server.headers.into_iter().chain(server.env));
            let client_secret = server.oauth.and_then(|oauth| oauth.client_secret);
            named_values.extend(client_secret.map(|secret| ("client_secret".to_owned(), secret)));
        }
        let in_settings = (named_values.iter().filter(|(name, _)| names_a_secret(name)))
            // Without a scheme such as `Bearer`.
            .filter_map(|(_, value)| value.split_whitespace().next_back().map(str::to_owned));
        let files = [places.keys_file(), places.tokens_file()];
        let stored = files.iter().flat_map(|file| stored_keys(file).unwrap_or_default().into_values());
        let passed: Vec<String> = settings.pass_env.iter().filter_map(|name| variable(name)).collect();
        let withheld: Vec<String> = (variables.iter().filter_map(|name| variable(name)))
            .chain(stored)
            .chain(command::printed_keys())
            .chain(in_settings)
            .filter(|value| looks_like_a_secret(value) && !passed.contains(value))
            .collect();
        let (mut secrets, project) = (Self::default(), Project::of(places));
        withheld.into_iter().for_each(|value| secrets.withhold(value));
        for (name, value) in SECRET_VARIABLES.iter().filter(|(_, value)| !secrets.withholds(value)) {
            secret_parts(name, value).into_iter().for_each(|part| project.remember(name, part));
        }
        secrets.name(project.values());
        secrets.key_lines = project.key_lines();
        (secrets.variables, secrets.project) = (variables, Some(project));
        secrets
    }

    /// From the next gathering on, also hides the secrets in a file of credentials that a command is given.
    pub fn remember_from(text: &str, places: &Places) {
        let project = Project::of(places);
        for line in text.lines().map(str::trim) {
            let assigned = line.split_once(" = ").or(line.split_once(": ")).or(line.split_once('='));
            let in_netrc = line
                .split_once("password ")
                .map(|(_, rest)| ("password", rest.split(' ').next().unwrap_or(rest)));
            let address = line.contains("://").then_some(("address", line));
            for (name, value) in assigned.into_iter().chain(in_netrc).chain(address) {
                // npm puts the registry's address before the name.
                let name = name.rsplit([':', '/']).next().unwrap_or(name).trim_matches(['"', ' ']);
                let parts = secret_parts(name, value.trim_matches(['"', '\'', ',', ' ']));
                parts.into_iter().for_each(|part| project.remember(name, part));
            }
        }
    }

    /// Likewise for a variable that commands get from elsewhere than tiller's own environment.
    pub fn remember_variable(name: &str, value: &str, places: &Places) {
        secret_parts(name, value.trim())
            .into_iter()
            .for_each(|part| Project::of(places).remember(name, part));
    }

    /// Also hides a key that may not be stored yet.
    pub fn add(&mut self, key: &Key) {
        if looks_like_a_secret(&key.value) && !self.withholds(&key.value) {
            self.withhold(key.value.clone());
        }
    }
}

/// Deliberately not `Debug`.
#[derive(Clone)]
pub struct Key {
    pub value: String,
    /// `None` for a key that is stored, or that a command printed.
    pub variable: Option<String>,
}

impl Key {
    /// Runs the command only if it has not run yet, or if its latest key is the one that was `refused`.
    pub async fn from_command(command: &str, refused: Option<&str>) -> Result<Self> {
        Ok(Self { value: command::key(command, refused).await?, variable: None })
    }
}

impl Provider {
    /// `None` unless it takes a sign-in in place of a key.
    pub fn accounts(&self, places: &Places) -> Option<Accounts> {
        Some(Accounts { places: places.clone(), issuer: self.issuer.clone()? })
    }

    /// From the environment, else from the keys file. A key command is not run here, nor a sign-in renewed.
    pub fn key(&self, places: &Places) -> Result<Option<Key>> {
        if let Some(accounts) = self.accounts(places) {
            let account = accounts.in_use()?;
            return Ok(account
                .plan_tokens()
                .map(|tokens| Key { value: tokens.access.clone(), variable: None }));
        }
        let set = |name: &String| Some(Key { value: variable(name)?, variable: Some(name.clone()) });
        match self.key_variables.iter().find_map(set) {
            Some(key) => Ok(Some(key)),
            None if self.key_command.is_some() => Ok(None),
            None => Ok(stored_keys(&places.keys_file())?
                .remove(&self.name)
                .map(|value| Key { value, variable: None })),
        }
    }
}

pub fn store_key(places: &Places, provider: &str, key: &str) -> Result<()> {
    let key = key.trim();
    ensure!(!key.is_empty(), "the key is empty");
    ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "a key is one word of ASCII; paste it again");
    edit_keys(&places.keys_file(), |keys| _ = keys.insert(provider, toml_edit::value(key)))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn places(folder: &tempfile::TempDir) -> Places {
        Places::at(folder.path().join("config"), folder.path().join("data"), folder.path().to_owned())
    }

    #[test]
    fn stored_keys_and_secret_headers_are_hidden() {
        let folder = tempfile::tempdir().unwrap();
        let places = places(&folder);
        store_key(&places, "openai", " sk-stored-1234\r\n").unwrap();
        store_key(&places, "ollama", "none").unwrap();
        let settings = "pass_env = ['GEMINI_API_KEY']\n[providers.x]\napi_key_env = 'X_KEY'\n\
                        headers = { Authorization = 'Bearer header-5678', X-Title = 'a-long-title' }";
        let secrets = Secrets::gather(&toml::from_str(settings).unwrap(), &places);

        let text = "sk-stored-1234 header-5678 a-long-title none";
        assert_eq!(secrets.redact(text), "[redacted] [redacted] a-long-title none");
        let hides = |name: &str| secrets.variables().iter().any(|hidden| hidden == name);
        assert_eq!(["OPENAI_API_KEY", "X_KEY", "GEMINI_API_KEY"].map(hides), [true, true, false]);
        assert_eq!(places.keys_file().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_damaged_keys_file_is_never_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let places = places(&folder);
        fs::create_dir(&places.config).unwrap();
        fs::write(places.keys_file(), "openai = sk-unquoted-1234").unwrap();
        let error = format!("{:#}", store_key(&places, "gemini", "another-key").unwrap_err());
        assert!(error.contains("keys.toml is damaged") && !error.contains("sk-unquoted"), "{error}");
    }
}
