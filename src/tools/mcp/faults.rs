//! The library's errors as clauses in plain words. Its own name Rust types, and some print a whole message.

use anyhow::{Error, anyhow};
use reqwest::StatusCode;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::auth::AuthError;

use super::http::{HttpError, may_mean_old_transport};
use super::wire::MAX_MESSAGE_BYTES;
use crate::provider::root_cause;

const BROKEN: &str = "its answer does not follow the protocol";

#[derive(Debug, thiserror::Error)]
#[error("it closed the connection")]
pub struct Closed;

pub fn of_start(server: &str, error: &ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::ConnectionClosed(_) => Closed.into(),
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(HttpError::HttpStatus(answer)) if may_mean_old_transport(status(answer.status)) => anyhow!(
                "it answered {}; its `url` is wrong, or it uses the old SSE transport, which tiller does not \
                 (such a server often has a newer address that ends in /mcp)",
                status(answer.status)
            ),
            _ => of_transport(server, error),
        },
        ClientInitializeError::JsonRpcError(refusal) => anyhow!("it refused to start: {}", refusal.message),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let revisions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
            anyhow!("it speaks only revision {} of the protocol, which tiller does not", revisions.join(", "))
        }
        ClientInitializeError::ResponseTooLarge { .. } => too_large(),
        _ => anyhow!(BROKEN),
    }
}

pub fn of_request(server: &str, error: &ServiceError) -> Error {
    match error {
        ServiceError::McpError(refusal) => anyhow!("it refused: {}", refusal.message),
        ServiceError::TransportSend(error) => of_transport(server, error),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } => Closed.into(),
        ServiceError::Timeout { .. } => anyhow!("it did not answer in time"),
        ServiceError::ResponseTooLarge { .. } => too_large(),
        ServiceError::ListPaginationExceeded { .. } => anyhow!("its list has no end"),
        _ => anyhow!(BROKEN),
    }
}

/// With the innermost cause, since that of a failed request hides behind its address.
pub fn of_sign_in(error: &AuthError) -> String {
    match std::error::Error::source(error) {
        Some(_) => format!("{error}: {}", root_cause(error)),
        None => error.to_string(),
    }
}

fn of_transport(server: &str, transport: &DynamicTransportError) -> Error {
    let Some(error) = transport.error.downcast_ref::<HttpError>() else { return Closed.into() };
    let login = format!("run `tiller mcp login {}`", shlex::try_quote(server).unwrap_or_default());
    match error {
        HttpError::AuthRequired(_) => {
            anyhow!("it needs you to sign in (401); {login}, or check its Authorization header")
        }
        HttpError::InsufficientScope(refusal) => anyhow!(
            "it wants more rights than the sign-in gave ({}); name them in its `oauth.scopes` and {login}",
            refusal.www_authenticate_header
        ),
        HttpError::Auth(error) => {
            anyhow!("its sign-in could not be renewed ({}); {login}", of_sign_in(error))
        }
        HttpError::Client(error) => anyhow!("it cannot be reached: {}", root_cause(error)),
        HttpError::HttpStatus(answer) => anyhow!("it answered {}", status(answer.status)),
        HttpError::UnexpectedServerResponse(answer) => anyhow!("it answered {answer}"),
        HttpError::ResponseBodyTooLarge { .. } => too_large(),
        HttpError::SessionExpired | HttpError::ReinitializationFailed(_) => {
            anyhow!("it has ended the session")
        }
        HttpError::Io(_) | HttpError::UnexpectedEndOfStream | HttpError::TransportChannelClosed => {
            Closed.into()
        }
        _ => anyhow!(BROKEN),
    }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or_default()
}

fn too_large() -> Error {
    anyhow!("its answer is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
}
