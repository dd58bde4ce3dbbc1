//! Keeping a sign-in with the others, and going on with it.

use anyhow::{Result, anyhow};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde_json::Value;

use super::http::manager;
use crate::secrets::{SignIn, store_sign_in, stored_sign_in, take_turn_to_renew};
use crate::settings::Places;
use crate::tools::mcp::faults::of_sign_in;

const TOKENS: [&str; 3] = ["access_token", "refresh_token", "id_token"];
const CLIENT_SECRET: &str = "client_secret";
/// All that is not a token, as JSON.
const GRANT: &str = "grant";

#[derive(Clone)]
pub(super) struct TokenStore {
    pub places: Places,
    pub url: String,
    /// The library does not keep this, though a refresh needs it.
    pub client_secret: Option<String>,
}

/// `None` if the user has not signed in at `url`.
pub async fn resume(places: &Places, url: &str) -> Result<Option<AuthorizationManager>> {
    let mut stored = stored_sign_in(places, url)?;
    let store = TokenStore {
        places: places.clone(),
        url: url.to_owned(),
        client_secret: stored.remove(CLIENT_SECRET),
    };
    let Some(credentials) = credentials(&stored) else { return Ok(None) };
    let resuming = async {
        let mut manager = manager(url).await?;
        manager.set_credential_store(store.clone());
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = store.client_secret {
            manager.configure_client(
                OAuthClientConfig::new(credentials.client_id, url).with_client_secret(secret),
            )?;
        }
        Ok(Some(manager))
    };
    resuming.await.map_err(|error| anyhow!("its sign-in cannot be used: {}", of_sign_in(&error)))
}

/// Returns whether there was a sign-in to forget.
pub fn sign_out(places: &Places, url: &str) -> Result<bool> {
    let was_signed_in = !stored_sign_in(places, url)?.is_empty();
    if was_signed_in {
        store_sign_in(places, url, &SignIn::new())?;
    }
    Ok(was_signed_in)
}

fn credentials(stored: &SignIn) -> Option<StoredCredentials> {
    let mut grant: Value = serde_json::from_str(stored.get(GRANT)?).ok()?;
    let response = grant.get_mut("token_response")?.as_object_mut()?;
    response.extend(
        TOKENS.iter().filter_map(|name| Some(((*name).to_owned(), stored.get(*name)?.as_str().into()))),
    );
    serde_json::from_value(grant).ok()
}

impl TokenStore {
    fn write(&self, credentials: &StoredCredentials) -> Result<()> {
        let mut grant = serde_json::to_value(credentials)?;
        let mut stored =
            SignIn::from_iter(self.client_secret.clone().map(|secret| (CLIENT_SECRET.into(), secret)));
        for name in TOKENS {
            let token = grant["token_response"].as_object_mut().and_then(|response| response.remove(name));
            if let Some(Value::String(token)) = token {
                stored.insert(name.to_owned(), token);
            }
        }
        stored.insert(GRANT.to_owned(), grant.to_string());
        store_sign_in(&self.places, &self.url, &stored)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let store = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&store)).await;
        done.unwrap_or_else(|error| Err(error.into())).map_err(of_store)
    }
}

fn of_store(error: anyhow::Error) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

#[async_trait::async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.blocking(|store| Ok(credentials(&stored_sign_in(&store.places, &store.url)?))).await
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.blocking(move |store| store.write(&credentials)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.blocking(|store| sign_out(&store.places, &store.url).map(drop)).await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(take_turn_to_renew(&self.places).await.map_err(of_store)?)))
    }
}
