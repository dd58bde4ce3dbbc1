//! Reaching one server, over its standard streams or over HTTP.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ErrorCode, Implementation, Prompt, ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, RunningService,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport as HttpTransport, StreamableHttpClientTransportConfig as HttpConfig,
};
use tokio::time::timeout;

use super::faults::{self, Closed};
use super::http::HttpClient;
use super::oauth;
use super::process::Process;
use super::wire::{MAX_MESSAGE_BYTES, mend_lines};
use crate::provider::http_client;
use crate::secrets::Secrets;
use crate::settings::{McpServer, Places};
use crate::text::duration;
use crate::workspace::Processes;

/// How a server of the newest revision alone may refuse the older greeting.
const REFUSALS_OF_THE_GREETING: [ErrorCode; 5] = [
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::HEADER_MISMATCH,
];

type Service = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    service: Service,
    process: Option<Process>,
}

/// What a server has.
pub struct Inventory {
    pub tools: Vec<Tool>,
    pub prompts: Result<Vec<Prompt>>,
    pub instructions: Option<String>,
}

pub struct Connector<'a> {
    pub name: &'a str,
    /// With its variables filled in.
    pub config: &'a McpServer,
    pub places: &'a Places,
    pub secrets: &'a Secrets,
    pub processes: &'a Arc<Processes>,
}

impl Connector<'_> {
    pub async fn connect(&self) -> Result<(Connection, Inventory)> {
        let mut process = None;
        let start = async {
            let service = self.greet(&mut process).await?;
            let tools = self.list_tools(&service).await?;
            Ok((service, tools))
        };
        let limit = self.config.startup_timeout();
        let late =
            |_| Err(anyhow!("it did not start within {}; raise its `startup_timeout`", duration(limit)));
        match timeout(limit, start).await.unwrap_or_else(late) {
            Ok((service, tools)) => {
                let prompts = self.list_prompts(&service).await;
                let instructions = service.peer_info().and_then(|info| info.instructions.clone());
                Ok((Connection { service, process }, Inventory { tools, prompts, instructions }))
            }
            Err(error) => Err(explain(error, process).await),
        }
    }

    /// The older greeting comes first, since many older servers ignore the newer one, or end on it.
    async fn greet(&self, process: &mut Option<Process>) -> Result<Service> {
        let greeted = match self.open(ClientLifecycleMode::Initialize, process).await? {
            Err(ClientInitializeError::JsonRpcError(refusal))
                if REFUSALS_OF_THE_GREETING.contains(&refusal.code) =>
            {
                let newest =
                    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                self.open(newest, process).await?.map_err(|error| match error {
                    ClientInitializeError::JsonRpcError(_) => ClientInitializeError::JsonRpcError(refusal),
                    error => error,
                })
            }
            greeted => greeted,
        };
        greeted.map_err(|error| faults::of_start(self.name, &error))
    }

    async fn open(
        &self,
        greeting: ClientLifecycleMode,
        process: &mut Option<Process>,
    ) -> Result<Result<Service, ClientInitializeError>> {
        let about = Implementation::new("tiller", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), about)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        Ok(match (&self.config.command, &self.config.url) {
            (Some(_), None) => {
                *process = None;
                let (started, streams) =
                    Process::start(self.processes, &self.places.project, self.config, self.secrets).await?;
                *process = Some(started);
                let (reading, writing) = streams.into_split();
                let lines = AsyncRwTransport::new_client(mend_lines(reading), writing);
                client.serve_with_lifecycle(lines.with_max_line_length(MAX_MESSAGE_BYTES), greeting).await
            }
            (None, Some(url)) => {
                let http = HttpClient(http_client(&url.parse().context("its `url` is no address")?)?);
                let headers = self.headers()?;
                let has_own_token = headers.contains_key(&AUTHORIZATION);
                let config = HttpConfig::with_uri(url.as_str()).custom_headers(headers);
                match if has_own_token { None } else { oauth::resume(self.places, url).await? } {
                    Some(sign_in) => {
                        let transport = HttpTransport::with_client(AuthClient::new(http, sign_in), config);
                        client.serve_with_lifecycle(transport, greeting).await
                    }
                    None => {
                        client.serve_with_lifecycle(HttpTransport::with_client(http, config), greeting).await
                    }
                }
            }
            _ => bail!("give it either `command` or `url`"),
        })
    }

    /// Without the empty ones, which is how `${NAME:-}` leaves one out.
    fn headers(&self) -> Result<HashMap<HeaderName, HeaderValue>> {
        let header = |(name, value): (&String, &String)| {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            parsed.with_context(|| format!("its header {name:?} is not valid"))
        };
        self.config.headers.iter().filter(|(_, value)| !value.trim().is_empty()).map(header).collect()
    }

    async fn list_tools(&self, service: &Service) -> Result<Vec<Tool>> {
        let has_tools = service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        match service.list_all_tools().await {
            Err(error) if has_tools => Err(faults::of_request(self.name, &error)),
            listed => Ok(listed.unwrap_or_default()),
        }
    }

    async fn list_prompts(&self, service: &Service) -> Result<Vec<Prompt>> {
        if service.peer_info().is_none_or(|info| info.capabilities.prompts.is_none()) {
            return Ok(Vec::new());
        }
        let listed = timeout(self.config.startup_timeout(), service.list_all_prompts()).await;
        listed
            .ok()
            .context("it did not answer in time")?
            .map_err(|error| faults::of_request(self.name, &error))
    }
}

impl Connection {
    pub fn peer(&self) -> Peer<RoleClient> {
        self.service.peer().clone()
    }

    /// Waits for the server to go, and says why it did.
    pub async fn ended(self) -> Error {
        // A child that it left behind may hold the connection open.
        let exited = async {
            match &self.process {
                Some(process) => process.ended().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            _ = self.service.waiting() => {}
            () = exited => {}
        }
        explain(Closed.into(), self.process).await
    }
}

async fn explain(error: Error, process: Option<Process>) -> Error {
    match process {
        Some(process) => process.explain(error).await,
        None => error,
    }
}
