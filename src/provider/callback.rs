//! The address on this machine to which the browser returns from a sign-in.

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::programs;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const TIME_TO_SIGN_IN: Duration = Duration::from_mins(10);

pub struct Callback {
    listener: TcpListener,
    pub url: Url,
}

/// A sign-in that waits for its user.
pub struct Visit {
    /// For the user to open. Its `state` comes back with the browser.
    pub page: Url,
    pub callback: Callback,
}

impl Callback {
    /// `host` is a name of 127.0.0.1. Any port serves, if none is given.
    pub fn listen(host: &str, port: Option<u16>, path: &str) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{host}:{}{path}", listener.local_addr()?.port()).parse()?;
        Ok(Self { listener: TcpListener::from_std(listener)?, url })
    }
}

impl Visit {
    /// With the user's browser, or else the system's `opener`. It may well do nothing, so show the page's address too.
    pub fn open(&self, opener: &str) {
        let chosen = env::var("BROWSER").ok().filter(|name| !name.is_empty());
        // Over SSH, the system's is on a screen that the user does not see.
        let usual = env::var_os("SSH_CONNECTION").is_none().then(|| opener.to_owned());
        let Some(Ok(mut browser)) = chosen.or(usual).as_deref().map(programs::command) else { return };
        browser.arg(self.page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, it neither takes the terminal's keys nor ends with tiller.
        thread::spawn(move || browser.process_group(0).status());
    }

    /// The address that the browser came back to. Browsers also ask for icons, and open idle connections.
    pub async fn returned(&self) -> Result<Url> {
        let mut visits = FuturesUnordered::new();
        let waiting = async {
            loop {
                tokio::select! {
                    accepted = self.callback.listener.accept() => visits.push(self.serve(accepted?.0)),
                    Some(visit) = visits.next() => if let Some(url) = visit {
                        return anyhow::Ok(url);
                    },
                }
            }
        };
        timeout(TIME_TO_SIGN_IN, waiting).await.ok().context("nobody signed in for ten minutes")?
    }

    /// The same from a user whose browser is on another machine.
    pub fn pasted(&self, text: &str) -> Result<Url> {
        // Some browsers show an address without its scheme.
        let text = text.trim().trim_matches(['"', '\'', '<', '>']).trim_start_matches("http://");
        let url = format!("http://{text}").parse::<Url>().ok();
        let url = url.filter(|url| url.path() == self.callback.url.path()).with_context(|| {
            format!(
                "paste the whole address that the browser ends at, which starts with {}",
                self.callback.url
            )
        })?;
        ensure!(self.awaits(&url), "that address is cut short, or belongs to an earlier sign-in");
        Ok(url)
    }

    fn awaits(&self, url: &Url) -> bool {
        parameter(url, "state") == parameter(&self.page, "state")
    }

    async fn serve(&self, mut stream: TcpStream) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let request = lines.next_line().await.ok()??;
        // Closing with headers unread would reset the connection.
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.callback.url.join(request.split(' ').nth(1)?).ok()?;
        let (status, text) = match self.awaits(&url) {
            true => ("200 OK", "You can close this page and return to tiller."),
            false => ("404 Not Found", "This is not the sign-in that tiller waits for."),
        };
        let head = format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
        _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{text}").as_bytes()).await;
        self.awaits(&url).then_some(url)
    }
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
