//! One provider's HTTP side: its address, its headers and its key.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use super::chatgpt::access_token;
use super::encode::changes_effort;
use super::failure::Failure;
use super::headers::{ask_for_effort_changes, headers, is_vertex_claude, key_advice};
use super::http::{http_client, read_body, root_cause};
use super::proxy::{UserProxy, is_loopback};
use crate::catalog::Provider;
use crate::secrets::{Accounts, Key, Secrets};
use crate::settings::{Api, Places, Settings};
use crate::text::{duration, one_line};

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_LISTING_BYTES: usize = 32 << 20;

pub(super) struct Endpoint {
    pub provider: Provider,
    /// How long the server may say nothing.
    pub time_limit: Duration,
    base: Url,
    fallback: Option<Url>,
    on_fallback: AtomicBool,
    /// Without the key, if it expires.
    pub headers: HeaderMap,
    own_headers: Vec<(String, String)>,
    added_headers: HeaderMap,
    expiring_key: Option<KeySource>,
    key_advice: String,
    secrets: Mutex<Secrets>,
    /// Built on first use, to keep certificates out of start-up.
    http: OnceLock<reqwest::Client>,
}

enum KeySource {
    Command(String),
    SignIn(Accounts),
}

impl Endpoint {
    pub fn new(name: &str, settings: &Settings, places: &Places) -> Result<Self> {
        let provider = Provider::named(name, settings)?;
        let key = provider.key(places)?;
        Self::with_key(provider, key, settings, places)
    }

    pub fn with_key(
        provider: Provider,
        key: Option<Key>,
        settings: &Settings,
        places: &Places,
    ) -> Result<Self> {
        let name = &provider.name;
        let base = Url::parse(&provider.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.with_context(|| {
            format!("the `base_url` of {name} is no HTTP address; write it like \"http://127.0.0.1:8080/v1\"")
        })?;
        let key_advice = key_advice(&provider, key.as_ref(), places);
        let own_headers = provider.headers()?;
        let has_own_header = own_headers.iter().any(|(name, _)| {
            ["authorization", "x-api-key", "api-key"].contains(&name.to_lowercase().as_str())
        });
        let accounts = provider.accounts(places);
        if key.is_none() && accounts.is_some() {
            bail!("you are not signed in to {}; run `tiller login {name}`, or use /connect", provider.title);
        }
        let key = key.filter(|_| accounts.is_none());
        let command = provider.key_command.clone().filter(|_| key.is_none());
        if key.is_none() && accounts.is_none() && provider.needs_key && !has_own_header {
            bail!("there is no key for {name}; {key_advice}");
        }
        // A server on this machine may read a long prompt for many minutes before its first byte.
        let default_limit = if provider.local || is_loopback(&base) { 1800 } else { 300 };
        let time_limit = settings.providers.get(name).and_then(|own| own.silence_timeout_s);
        let mut secrets = Secrets::gather(&Settings { pass_env: Vec::new(), ..settings.clone() }, places);
        if let Some(key) = &key {
            secrets.add(key);
        }
        Ok(Self {
            time_limit: Duration::from_secs(time_limit.map_or(default_limit, |seconds| seconds.get().into())),
            fallback: provider.fallback_url.as_ref().and_then(|url| url.parse().ok()),
            on_fallback: AtomicBool::new(false),
            headers: headers(&provider, &own_headers, key.as_ref(), &key_advice)?,
            expiring_key: accounts.map(KeySource::SignIn).or(command.map(KeySource::Command)),
            secrets: Mutex::new(secrets),
            own_headers,
            added_headers: HeaderMap::new(),
            http: OnceLock::new(),
            base,
            key_advice,
            provider,
        })
    }

    /// For every request, unless the user has set one of that name. It is no part of `headers`.
    pub fn add_header(&mut self, name: &'static str, value: &str) {
        if let Some(value) = HeaderValue::from_str(value).ok().filter(|value| !value.is_empty()) {
            self.added_headers.insert(name, value);
        }
    }

    pub fn origin(&self) -> String {
        let fallback = self.fallback.as_ref().filter(|_| self.on_fallback.load(Ordering::Relaxed));
        fallback.unwrap_or(&self.base).origin().ascii_serialization()
    }

    pub fn is_https(&self) -> bool {
        self.base.scheme() == "https"
    }

    fn reply_route(&self) -> &'static str {
        match self.provider.api {
            _ if is_vertex_claude(&self.provider) => "",
            Api::OpenaiChat => "chat/completions",
            Api::OpenaiResponses => "responses",
            Api::Anthropic => "messages",
        }
    }

    pub async fn post(&self, body: String) -> Result<Response, Failure> {
        self.accept(self.send(self.reply_route(), Some(body), self.time_limit).await?).await
    }

    /// Posts to one of a server's own routes, and waits until it has answered.
    pub async fn post_to(&self, route: &str, body: String) -> Result<(), Failure> {
        self.accept(self.send(route, Some(body), self.time_limit).await?).await.map(drop)
    }

    /// Posts a body that is invalid on purpose. A server that says so has found the route and taken the key.
    pub async fn probe(&self, body: String) -> Result<(), Failure> {
        let response = self.send(self.reply_route(), Some(body), Duration::from_secs(10)).await?;
        let is_invalid = matches!(response.status().as_u16(), 400 | 422);
        match self.accept(response).await {
            // Gemini answers a bad key with 400 too.
            Err(failure) if !is_invalid || failure.message.ends_with(&self.key_advice) => Err(failure),
            _ => Ok(()),
        }
    }

    /// A `route` that starts with `../` is beside the base URL's last segment.
    pub async fn get(&self, route: &str, time_limit: Duration) -> Result<Value, Failure> {
        let response = self.accept(self.send(route, None, time_limit).await?).await?;
        let body = read_body(response, MAX_LISTING_BYTES, time_limit).await;
        serde_json::from_slice(&body)
            .map_err(|_| Failure::fatal(format!("its answer at `{route}` is not JSON; check `base_url`")))
    }

    /// Runs the key command or renews the sign-in, if that is due.
    pub async fn fetch_key(&self) -> Result<(), Failure> {
        if let Some(source) = &self.expiring_key {
            self.key_from(source, None).await?;
        }
        Ok(())
    }

    async fn key_from(&self, source: &KeySource, refused: Option<&str>) -> Result<Key, Failure> {
        let key = match source {
            KeySource::Command(command) => Key::from_command(command, refused)
                .await
                .map_err(|error| Failure::fatal(format!("{error:#}")))?,
            KeySource::SignIn(accounts) => access_token(accounts, refused).await?,
        };
        self.secrets.lock().add(&key);
        Ok(key)
    }

    async fn send(
        &self,
        route: &str,
        body: Option<String>,
        time_limit: Duration,
    ) -> Result<Response, Failure> {
        let Some(source) = &self.expiring_key else {
            return self.send_with(&self.headers, route, body, time_limit).await;
        };
        let with_key = |key: &Key| {
            headers(&self.provider, &self.own_headers, Some(key), &self.key_advice)
                .map_err(|error| Failure::fatal(error.to_string()))
        };
        let key = self.key_from(source, None).await?;
        let response = self.send_with(&with_key(&key)?, route, body.clone(), time_limit).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let key = self.key_from(source, Some(&key.value)).await?;
        self.send_with(&with_key(&key)?, route, body, time_limit).await
    }

    async fn send_with(
        &self,
        headers: &HeaderMap,
        route: &str,
        body: Option<String>,
        time_limit: Duration,
    ) -> Result<Response, Failure> {
        let (http, mut headers, api) = (self.http()?, headers.clone(), self.provider.api);
        if api == Api::Anthropic && body.as_ref().is_some_and(|body| changes_effort(body, api)) {
            ask_for_effort_changes(&mut headers);
        }
        let send = async |base: &Url, body: Option<String>| {
            let request = match body {
                Some(body) => {
                    http.post(join(base, route)).header(CONTENT_TYPE, "application/json").body(body)
                }
                None => http.get(join(base, route)),
            };
            tokio::time::timeout(
                time_limit,
                request.headers(self.added_headers.clone()).headers(headers.clone()).send(),
            )
            .await
        };
        let sent = match &self.fallback {
            None => send(&self.base, body).await,
            Some(fallback) if self.on_fallback.load(Ordering::Relaxed) => send(fallback, body).await,
            Some(fallback) => match send(&self.base, body.clone()).await {
                Ok(Err(error)) if error.is_connect() => {
                    let sent = send(fallback, body).await;
                    self.on_fallback.store(matches!(sent, Ok(Ok(_))), Ordering::Relaxed);
                    sent
                }
                sent => sent,
            },
        };
        sent.map_err(|_| silence(time_limit))?.map_err(|error| self.unreachable(&error))
    }

    async fn accept(&self, response: Response) -> Result<Response, Failure> {
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = read_body(response, MAX_ERROR_BYTES, Duration::from_secs(10)).await;
        // Redacted before it is shortened, which could leave half of a key.
        let body = String::from_utf8_lossy(&body);
        let mut failure = Failure::of_response(status, &headers, &self.redact(&body), &self.key_advice);
        // OpenAI asks for it to be kept, since a plan has no dashboard of requests.
        let id =
            ["x-request-id", "x-oai-request-id"].iter().find_map(|name| headers.get(*name)?.to_str().ok());
        if let Some(id) = id.filter(|_| self.provider.issuer.is_some()) {
            failure.message += &format!(" (request {})", one_line(id, 80));
        }
        Err(failure)
    }

    fn http(&self) -> Result<&reqwest::Client, Failure> {
        if let Some(http) = self.http.get() {
            return Ok(http);
        }
        let http = http_client(&self.base).map_err(|error| Failure::fatal(error.to_string()))?;
        Ok(self.http.get_or_init(|| http))
    }

    fn unreachable(&self, error: &reqwest::Error) -> Failure {
        let (cause, place) = (root_cause(error), self.origin());
        if cause.contains("CaUsedAsEndEntity") {
            return Failure::fatal(format!(
                "cannot trust {place}: its certificate is marked as an authority's, as `openssl req -x509` does by \
                 default; make it again with `-addext basicConstraints=critical,CA:FALSE`"
            ));
        }
        if cause.contains("certificate") {
            let advice = "add its authority to the system's certificates, or name a file in SSL_CERT_FILE";
            return Failure::fatal(format!("cannot trust {place}: {cause}; {advice}"));
        }
        let advice = match UserProxy::to(&self.base) {
            Ok(Some(proxy)) => format!("check the proxy in {}, and `base_url`", proxy.source),
            _ if is_loopback(&self.base) => "check that the server is running".to_owned(),
            _ => "check the network and `base_url`".to_owned(),
        };
        Failure::transient(format!("cannot reach {place}: {cause}; {advice}"))
    }

    fn redact(&self, text: &str) -> String {
        self.secrets.lock().redact(text).into_owned()
    }

    /// A failure as the user may see it: with the provider's name, and without any key.
    pub fn for_user(&self, failure: Failure) -> Failure {
        let message = format!("{}: {}", self.provider.name, self.redact(&failure.message));
        Failure { message, ..failure }
    }
}

/// Keeps the base's query, which some gateways need.
fn join(base: &Url, route: &str) -> Url {
    if route.is_empty() {
        return base.clone();
    }
    let (path, query) = route.split_once('?').map_or((route, None), |(path, query)| (path, Some(query)));
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url.set_query(base.query().or(query));
    url
}

pub(super) fn silence(time_limit: Duration) -> Failure {
    Failure::transient(format!("the server said nothing for {}", duration(time_limit)))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[test]
    fn a_route_keeps_the_base_urls_path_and_query() {
        let joined = |base: &str, route| join(&base.parse().unwrap(), route).to_string();
        assert_eq!(
            joined("http://host/a/v1/?version=2", "responses"),
            "http://host/a/v1/responses?version=2"
        );
        assert_eq!(joined("http://host/a/v1", "../props"), "http://host/a/props");
    }

    #[tokio::test]
    async fn the_fallback_serves_when_nothing_listens_at_the_base() {
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let open = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let [base, fallback] =
            [closed.local_addr(), open.local_addr()].map(|at| format!("http://{}", at.unwrap()));
        let (settings, places) = (Settings::default(), Places::at("/no".into(), "/no".into(), "/no".into()));
        let mut provider = Provider::named("llamacpp", &settings).unwrap();
        (provider.base_url, provider.fallback_url) = (base, Some(fallback.clone()));
        let endpoint = Endpoint::with_key(provider, None, &settings, &places).unwrap();
        tokio::spawn(async move {
            let (mut stream, _) = open.accept().await.unwrap();
            assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n7").await.unwrap();
        });
        assert_eq!(endpoint.get("models", Duration::from_mins(1)).await.unwrap(), 7);
        assert_eq!(endpoint.origin(), fallback);
    }
}
