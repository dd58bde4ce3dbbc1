//! The requests to the server that gives out tokens.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::CONTENT_TYPE;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::provider::http::{http_client, read_body, root_cause};
use crate::provider::json::Lenient;
use crate::secrets::{Account, Tokens};
use crate::text::one_line;

/// What the tokens are for.
pub const RESOURCE: &str = "https://api.openai.com/v1";
pub const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 1 << 20;

pub struct Issuer {
    url: Url,
    http: reqwest::Client,
}

#[derive(Deserialize)]
pub struct Grant {
    access_token: Option<String>,
    refresh_token: Option<String>,
    pub id_token: Option<String>,
    expires_in: Option<u32>,
    scope: Option<String>,
}

/// An answer that is no success.
#[derive(Debug, thiserror::Error)]
#[error("it answered {} (HTTP {})", if self.code.is_empty() { "with no reason" } else { self.code.as_str() }, self.status.as_u16())]
pub struct Refusal {
    pub status: StatusCode,
    /// The server's other words are left out, since they may quote a token.
    pub code: String,
}

/// No answer came.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach {0}")]
struct Unreachable(String);

/// Whether the same request may succeed later.
pub fn is_passing(error: &anyhow::Error) -> bool {
    let is_busy = |refusal: &Refusal| matches!(refusal.status.as_u16(), 408 | 429 | 500..);
    error.is::<Unreachable>() || error.downcast_ref().is_some_and(is_busy)
}

impl Issuer {
    pub fn at(address: &str) -> Result<Self> {
        let url = address.parse()?;
        Ok(Self { http: http_client(&url)?, url })
    }

    pub async fn grant(&self, fields: &[(&str, &str)]) -> Result<Grant> {
        let fields = [fields, &[("resource", RESOURCE)]].concat();
        parse(&self.post(self.url.join("/api/accounts/oauth/token")?, &fields).await?)
    }

    pub async fn revoke(&self, client_id: &str, refresh_token: &str) -> Result<()> {
        let fields =
            [("token", refresh_token), ("token_type_hint", "refresh_token"), ("client_id", client_id)];
        self.post(self.published("revocation_endpoint").await?, &fields).await.map(drop)
    }

    pub async fn signing_keys<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.send(self.http.get(self.published("jwks_uri").await?)).await?)
    }

    async fn published(&self, name: &str) -> Result<Url> {
        let request = self.http.get(self.url.join("/.well-known/openid-configuration")?);
        let addresses: Value = parse(&self.send(request).await?)?;
        let url = addresses[name].text().parse::<Url>().ok().filter(|url| url.origin() == self.url.origin());
        url.with_context(|| format!("it publishes no `{name}` on its own host"))
    }

    async fn post(&self, url: Url, fields: &[(&str, &str)]) -> Result<Vec<u8>> {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.send(self.http.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form))
            .await
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Vec<u8>> {
        let origin = self.url.origin().ascii_serialization();
        let response = request.timeout(TIME_LIMIT).send().await;
        let response = response.map_err(|error| Unreachable(format!("{origin}: {}", root_cause(&error))))?;
        let (status, body) = (response.status(), read_body(response, MAX_BYTES, TIME_LIMIT).await);
        if status.is_success() {
            return Ok(body);
        }
        let error = serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].clone();
        Err(Refusal { status, code: one_line(error.get("code").unwrap_or(&error).text(), 60) }.into())
    }
}

/// The parser's own error could quote a token.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|_| anyhow!("its answer cannot be read"))
}

impl Grant {
    /// A renewal that names no scope keeps what was granted.
    pub fn give_to(self, account: &mut Account) -> Result<()> {
        if let Some(scope) = &self.scope {
            account.withheld_plan = !scope.split(' ').any(|granted| granted == PLAN_SCOPE);
        }
        let tokens = self.access_token.zip(self.refresh_token);
        ensure!(tokens.is_some() || account.withheld_plan, "its answer lacks a token");
        account.tokens = tokens.map(|(access, refresh)| Tokens { access, refresh });
        let lifetime = SignedDuration::from_secs(self.expires_in.unwrap_or(3600).into());
        account.expires_at = Timestamp::now().checked_add(lifetime)?;
        Ok(())
    }
}
