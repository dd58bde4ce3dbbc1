//! `/mcp`: each server's state, its tools and their tokens.

use super::pager::Pager;
use crate::agent::State;
use crate::context::McpOffer;
use crate::text::{count, counted, estimate_tokens, one_line};
use crate::tools::{ServerState, ServerStatus};

pub fn page(state: &State) -> Pager {
    let settings = state.layers.settings();
    let setup = settings.model.clone().map(|model| state.setup_inputs.setup(model, settings));
    let sends_schemas = setup.is_some_and(|setup| setup.tools.iter().any(|tool| tool.is_mcp()));
    let opening = match (state.servers.iter().any(|server| !server.tools.is_empty()), sends_schemas) {
        (false, _) => "No server offers a tool. `tiller mcp add` adds one, and /reload starts it.",
        (true, true) => "Every request carries these schemas. Token figures are estimates.",
        (true, false) => {
            "Scripts call these tools, so no request carries their schemas. Token figures are estimates."
        }
    };
    let parts = [opening.to_owned()]
        .into_iter()
        .chain(state.servers.iter().map(describe))
        .chain(state.layers.remarks());
    Pager::text("MCP servers", &parts.collect::<Vec<_>>().join("\n\n"))
}

fn describe(server: &ServerStatus) -> String {
    let state = match &server.state {
        ServerState::Starting => "starting".to_owned(),
        ServerState::SwitchedOff => "switched off".to_owned(),
        ServerState::Failed(reason) => format!("failed, {reason} (/reload tries again)"),
        ServerState::Ready => {
            format!(
                "ready, {}, {} tokens",
                counted(server.tools.len(), "tool"),
                count(McpOffer::tokens(&server.tools))
            )
        }
    };
    let tools = server.tools.chunks(1).map(|tool| {
        format!(
            "\n{:>7}  {}  {}",
            count(McpOffer::tokens(tool)),
            tool[0].name,
            one_line(&tool[0].description, 48)
        )
    });
    let instructions = (server.instructions.iter())
        .map(|text| format!("\n{:>7}  instructions  {}", count(estimate_tokens(text)), one_line(text, 48)));
    let prompts =
        server.prompts.iter().map(|prompt| format!("\n{:7}  /{} {}", "", prompt.name, prompt.arguments));
    let warnings = server.warnings.iter().map(|warning| format!("\n{:7}  {warning}", ""));
    let lines: String = tools.chain(instructions).chain(prompts).chain(warnings).collect();
    format!("{}: {state}{lines}", server.name)
}
