//! The HTTP proxy that sandboxed commands use. Each command has a password of its own, which tells
//! whose gate decides, and keeps other users of the machine out.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use hyper::http::uri::Scheme;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri, client, server};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tower_service::Service;

use super::destination::Destination;
use super::route::{Gate, Refused, Route, connector};
use crate::workspace::descriptors::Slot;

/// They concern one connection, and are not passed on.
const HOP_HEADERS: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// Gates by their `Proxy-Authorization`. One stays after its command, for the children that it left.
#[derive(Clone, Default)]
pub struct Proxy(Arc<Mutex<HashMap<String, Arc<dyn Gate>>>>);

impl Proxy {
    /// Returns the `user:password` by which a command is known.
    pub fn register(&self, gate: Arc<dyn Gate>) -> Result<String> {
        let mut random = [0; 8];
        getrandom::getrandom(&mut random).ok().context("there are no random numbers")?;
        let credentials = format!("tiller:{:x}", u64::from_ne_bytes(random));
        self.0.lock().insert(BASE64_STANDARD.encode(&credentials), gate);
        Ok(credentials)
    }

    pub async fn serve(self, stream: TcpStream, slot: Slot) {
        let slot = Arc::new(slot);
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.answer(request, slot.clone()).await) });
        let mut builder = server::conn::http1::Builder::new();
        builder.preserve_header_case(true);
        _ = builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }

    async fn answer(&self, request: Request<Incoming>, slot: Arc<Slot>) -> Reply {
        let Some(gate) = self.gate_of(&request) else {
            let mut reply = message(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "use all of $HTTPS_PROXY");
            reply
                .headers_mut()
                .insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"tiller\""));
            return reply;
        };
        let destination = match destination_of(&request) {
            Ok(destination) => destination,
            Err(error) => return message(StatusCode::BAD_REQUEST, &error.to_string()),
        };
        let outcome = if request.method() == Method::CONNECT {
            open_tunnel(request, &destination, &*gate, slot).await
        } else {
            forward(request, &destination, &*gate).await
        };
        match outcome {
            Ok(reply) => reply,
            Err(error) if error.is::<Refused>() => {
                message(StatusCode::FORBIDDEN, &format!("{destination} was refused: {error}"))
            }
            Err(error) => {
                gate.failed(&destination, &error);
                message(StatusCode::BAD_GATEWAY, &format!("cannot reach {destination}: {error:#}"))
            }
        }
    }

    fn gate_of(&self, request: &Request<Incoming>) -> Option<Arc<dyn Gate>> {
        let (_, credentials) = request.headers().get(PROXY_AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        self.0.lock().get(credentials).cloned()
    }
}

fn destination_of(request: &Request<Incoming>) -> Result<Destination> {
    let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
    ensure!(is_tunnel || uri.scheme() == Some(&Scheme::HTTP), "send CONNECT, or a whole http:// URL");
    let host = uri.host().context("the request names no host")?.parse()?;
    Ok(Destination { host, port: uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 }) })
}

async fn open_tunnel(
    request: Request<Incoming>,
    destination: &Destination,
    gate: &dyn Gate,
    slot: Arc<Slot>,
) -> Result<Reply> {
    let mut remote = Route::find(destination, &Scheme::HTTPS, gate).await?.connect(destination).await?;
    tokio::spawn(async move {
        if let Ok(client) = hyper::upgrade::on(request).await {
            _ = copy_bidirectional(&mut TokioIo::new(client), &mut remote).await;
        }
        drop(slot);
    });
    Ok(Response::new(Either::Right(Full::default())))
}

async fn forward(
    mut request: Request<Incoming>,
    destination: &Destination,
    gate: &dyn Gate,
) -> Result<Reply> {
    let route = Route::find(destination, &Scheme::HTTP, gate).await?;
    // From what was permitted, so that no other spelling or `Host` can name a second site.
    let authority =
        if destination.port == 80 { destination.host.to_string() } else { destination.to_string() };
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str()).to_owned();
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(HOST, authority.parse()?);
    let stream = match &route {
        Route::Proxy(proxy) if proxy.uri().scheme() == Some(&Scheme::HTTP) => {
            *request.uri_mut() = format!("http://{authority}{path}").parse()?;
            if let Some(credentials) = proxy.basic_auth() {
                request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
            }
            connector().call(proxy.uri().clone()).await.context("through your proxy")?
        }
        Route::Proxy(_) | Route::Direct(_) => {
            *request.uri_mut() = path.parse::<Uri>()?;
            TokioIo::new(route.connect(destination).await?)
        }
    };
    let (mut sender, connection) =
        client::conn::http1::Builder::new().preserve_header_case(true).handshake(stream).await?;
    tokio::spawn(connection);
    let mut reply = sender.send_request(request).await?;
    remove_hop_headers(reply.headers_mut());
    Ok(reply.map(Either::Left))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get(CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in listed.split(',').map(str::trim).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}

fn message(status: StatusCode, text: &str) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(format!("tiller's sandbox: {text}\n"))));
    *reply.status_mut() = status;
    reply
}
