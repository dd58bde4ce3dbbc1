//! The HTTP client, with its proxies and certificates.

use std::error::Error;
use std::iter;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Response, Url};

use super::proxy::UserProxy;

/// A client for requests to `url`. It takes the user's proxy, and never follows
/// a redirect to another origin, since credentials would go along.
pub fn http_client(url: &Url) -> Result<reqwest::Client> {
    http_client_with(url, |builder| builder)
}

pub fn http_client_with(
    url: &Url,
    adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<reqwest::Client> {
    // This fails only if it has been done already.
    #[allow(deprecated, reason = "the other provider is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("tiller/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .connect_timeout(Duration::from_secs(15))
        .redirect(Policy::custom(move |hop| {
            if hop.url().origin() == origin && hop.previous().len() < 5 { hop.follow() } else { hop.stop() }
        }));
    let proxy = UserProxy::to(url)?;
    if let Some(UserProxy { url, source }) = &proxy {
        let unusable = |_| anyhow!("tiller cannot use the proxy in {source}");
        builder = builder.proxy(reqwest::Proxy::all(url.clone()).map_err(unusable)?);
    }
    // Reading the system's certificates costs more than all the rest of a short run.
    if url.scheme() != "https" && proxy.is_none_or(|proxy| proxy.url.scheme() != "https") {
        builder = builder.tls_certs_only([]);
    }
    adjust(builder).build().map_err(|error| anyhow!("cannot set up HTTPS: {}", root_cause(&error)))
}

/// As much of the body as comes in time and fits.
pub(super) async fn read_body(mut response: Response, limit: usize, time_limit: Duration) -> Vec<u8> {
    let mut body = Vec::new();
    let read = async {
        while body.len() < limit
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = tokio::time::timeout(time_limit, read).await;
    body
}

/// The outer errors only repeat the URL, which may hold a key.
pub fn root_cause(error: &impl Error) -> String {
    let cause = iter::successors(error.source(), |cause| (*cause).source()).last();
    match cause {
        Some(cause) => cause.to_string(),
        None => "the request failed".to_owned(),
    }
}
