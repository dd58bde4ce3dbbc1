//! One call to an MCP tool, and its result as text and images.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents};
use rmcp::service::ServiceError;
use serde_json::{Map, Value};

use super::servers::Remote;
use crate::message::{Image, MCP_PREFIX, ToolCall};
use crate::permission::Verdict;
use crate::session::ToolResult;
use crate::text::{duration, nearest};
use crate::tools::call::{Call, told};
use crate::tools::read::{IMAGE_LIMIT, image_type};
use crate::tools::{Subject, arguments, command};
use crate::workspace::Capture;

/// A call that the model made itself. Its result is capped like a command's.
pub async fn run(call: &Arc<Call>, asked: &ToolCall, takes_images: bool) -> Result<ToolResult> {
    let (tool, input) = (find(call)?, arguments::object(asked)?);
    call.permit(verdict(call, &tool), subject(&input)).await?;
    call.start().await?;
    let result = read(call.undoable(invoke(call, &tool, input)).await?, takes_images);
    let capture = Capture::new(call.toolbox.output_path(), call.secrets.clone());
    let output = command::absorb(capture, result.text.into_bytes()).await?.finish();
    Ok(ToolResult { text: output.text, full_output: output.whole, ..result })
}

pub(super) fn find(call: &Call) -> Result<Arc<Remote>> {
    let servers = &call.toolbox.servers;
    servers.tool(&call.tool).with_context(|| {
        let tools = servers.tools();
        let meant = nearest(&call.tool, tools.iter().map(|tool| tool.spec.name.as_str()));
        let hint =
            meant.map_or("No MCP server offers any.".to_owned(), |meant| format!("Did you mean {meant}?"));
        format!("There is no tool {:?}. {hint}", call.tool)
    })
}

/// A deny rule holds whether it names the tool as the server does or as the model does.
pub(super) fn verdict(call: &Call, tool: &Remote) -> Verdict {
    match call.rights().to_call(&format!("{MCP_PREFIX}{}__{}", tool.server, tool.own.tool)) {
        denied @ Verdict::Deny(_) => denied,
        _ => call.rights().to_call(&tool.spec.name),
    }
}

pub(super) fn subject(input: &Map<String, Value>) -> Subject {
    Subject::Text(serde_json::to_string_pretty(input).unwrap_or_default())
}

/// Dropping the request tells the server to cancel it.
pub(super) async fn invoke(call: &Call, tool: &Remote, input: Map<String, Value>) -> Result<CallToolResult> {
    let own_name = |name: String| tool.own.parameters.get(&name).cloned().unwrap_or(name);
    let input = input.into_iter().map(|(name, value)| (own_name(name), value)).collect();
    let request =
        tool.peer.call_tool_once(CallToolRequestParams::new(tool.own.tool.clone()).with_arguments(input));
    let answer = call.cancel.run_until_cancelled(tokio::time::timeout(tool.timeout, request)).await;
    let answer = answer.context("Interrupted by the user; the call may have taken effect.")?;
    let server = &tool.server;
    let late = || {
        format!(
            "The server {server} timed out after {}; the call may have taken effect.",
            duration(tool.timeout)
        )
    };
    match answer.ok().with_context(late)? {
        Ok(CallToolResponse::Complete(result)) => Ok(result),
        Ok(_) => bail!("The server {server} asked for a kind of dialogue that tiller does not support."),
        Err(ServiceError::McpError(error)) => {
            bail!("The server {server} refused the call: {}", error.message)
        }
        Err(error) => Err(anyhow!("The server {server} is not available: {error}")),
    }
}

pub(super) fn read(result: CallToolResult, takes_images: bool) -> ToolResult {
    let mut images = Vec::new();
    let mut texts: Vec<String> = (result.content.into_iter())
        .map(|block| match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => match decode(&image.data).filter(|_| takes_images) {
                Some(image) => {
                    images.push(image);
                    "[An image is attached.]".to_owned()
                }
                None => format!("[An image ({}) was left out.]", image.mime_type),
            },
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { text, .. } => text,
                ResourceContents::BlobResourceContents { uri, .. } => {
                    format!("[The binary resource {uri} was left out.]")
                }
                _ => "[A resource was left out.]".to_owned(),
            },
            ContentBlock::ResourceLink(link) => format!("[A link to the resource {}]", link.uri),
            _ => "[Audio or other content was left out.]".to_owned(),
        })
        .collect();
    let structured = result.structured_content.filter(|value| !repeats(value, &texts));
    texts.extend(structured.map(|value| value.to_string()));
    ToolResult { is_error: result.is_error == Some(true), images, ..told(texts.join("\n")) }
}

fn decode(base64: &str) -> Option<Image> {
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| bytes.len() <= IMAGE_LIMIT)?;
    Some(Image::new(image_type(&bytes)?, bytes))
}

/// Most servers send their structured result as text too, some of them wrapped in one field.
fn repeats(structured: &Value, texts: &[String]) -> bool {
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).into_iter().flat_map(Map::values);
    wrapped.chain([structured]).any(|value| {
        texts.iter().any(|text| {
            value == text.as_str() || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
        })
    })
}
