//! Runs the calls of one reply: reads and searches side by side, anything else alone and in order.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::arguments::parse;
use super::call::{Call, NOT_RUN};
use super::{Report, Toolbox, bash, edit, glob, grep, mcp, read, write};
use crate::message::{MCP_PREFIX, ToolCall};
use crate::session::ToolResult;
use crate::settings::{BuiltinTool, Settings};

const AT_ONCE: usize = 8;

pub struct Batch {
    pub calls: Vec<ToolCall>,
    /// Read afresh for each call, so that a rule saved for one covers the next.
    pub settings: watch::Receiver<Arc<Settings>>,
    pub takes_images: bool,
    pub cancel: CancellationToken,
}

impl Toolbox {
    /// Reports one `Finished` for each call, in their order, whatever happens.
    pub async fn run(self, batch: Batch) {
        let only_reads = |call: &ToolCall| ["read", "grep", "glob"].contains(&call.name.as_str());
        let groups: Vec<_> = batch.calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).collect();
        for group in groups {
            let calls: Vec<_> = group.iter().map(|call| self.run_call(call, &batch).boxed()).collect();
            let mut results = stream::iter(calls).buffered(AT_ONCE);
            while let Some(result) = results.next().await {
                self.report(Report::Finished(result));
            }
        }
    }

    async fn run_call(&self, asked: &ToolCall, batch: &Batch) -> ToolResult {
        let settings = batch.settings.borrow().clone();
        let call = Call::new(self.clone(), &asked.id, &asked.name, settings, batch.cancel.clone());
        call.shape(dispatch(&call, asked, batch.takes_images).await)
    }

    /// The user's own command: no question, no sandbox and no time limit.
    pub async fn run_user_command(
        self,
        command: String,
        settings: Arc<Settings>,
        cancel: CancellationToken,
    ) -> ToolResult {
        let call = Call::new(self, "", "bash", settings, cancel);
        call.start_clock();
        call.shape(bash::run_for_user(&call, command).await)
    }
}

async fn dispatch(call: &Arc<Call>, asked: &ToolCall, takes_images: bool) -> Result<ToolResult> {
    ensure!(!call.cancel.is_cancelled(), NOT_RUN);
    let tools = &call.settings.tools;
    match tools.iter().find(|tool| tool.name() == asked.name) {
        Some(BuiltinTool::Read) => read::run(call, parse(asked)?, takes_images).await,
        Some(BuiltinTool::Write) => write::run(call, parse(asked)?).await,
        Some(BuiltinTool::Edit) => edit::run(call, parse(asked)?).await,
        Some(BuiltinTool::Grep) => grep::run(call, parse(asked)?).await,
        Some(BuiltinTool::Glob) => glob::run(call, parse(asked)?).await,
        Some(BuiltinTool::Bash) => bash::run(call, parse(asked)?).await,
        None if asked.name.starts_with(MCP_PREFIX) => mcp::run(call, asked, takes_images).await,
        None if tools.is_empty() => bail!("There is no tool {:?}. Answer without tools.", asked.name),
        None => {
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            bail!("There is no tool {:?}. The tools are: {}.", asked.name, names.join(", "))
        }
    }
}
