//! What a server lists, as tiller offers it to the model and the user.

use std::sync::Arc;

use super::connect::Inventory;
use super::invoke::Remote;
use super::link::Link;
use super::names::Namer;
use super::prompts::ServerPrompt;
use super::schema::describe_tool;
use crate::secrets::Secrets;
use crate::settings::McpServer;
use crate::text::{count, one_line, strip_escapes};
use crate::tools::tool::Tool;

/// Instructions are paid for in every request.
const MAX_INSTRUCTION_BYTES: usize = 8192;

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Tool>,
    pub prompts: Vec<ServerPrompt>,
    pub instructions: Option<String>,
    pub warnings: Vec<String>,
}

impl Offer {
    pub fn new(
        inventory: Inventory,
        link: &Arc<Link>,
        config: &McpServer,
        namer: &Namer,
        secrets: &Secrets,
    ) -> Self {
        let Inventory { mut tools, prompts, instructions } = inventory;
        let clean = |text: &str| secrets.redact(&strip_escapes(text)).trim().to_owned();
        let listed = config.enabled_tools.iter().flatten().chain(&config.disabled_tools);
        let mut warnings: Vec<_> = (listed.filter(|name| !tools.iter().any(|tool| tool.name == **name)))
            .map(|name| format!("its entry lists the tool {name:?}, which it does not have"))
            .collect();

        // Sorted, since a server may list them in any order.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);
        let names = namer.name_all(tools.iter().map(|tool| &*tool.name));
        let tools =
            tools.iter().zip(names).filter(|(tool, _)| config.offers(&tool.name)).map(|(tool, name)| {
                let (own, spec) = describe_tool(tool, name);
                Remote { own, link: link.clone() }.into_tool(spec)
            });

        let prompts = prompts.unwrap_or_else(|error| {
            warnings.push(one_line(&clean(&format!("its prompts are left out, as {error:#}")), 400));
            Vec::new()
        });
        let names = namer.name_all(prompts.iter().map(|prompt| prompt.name.as_str()));
        let prompts =
            prompts.into_iter().zip(names).map(|(own, name)| ServerPrompt::new(name, own, link.clone()));

        let mut instructions = instructions.map(|text| clean(&text)).filter(|text| !text.is_empty());
        if let Some(text) = instructions.as_mut().filter(|text| text.len() > MAX_INSTRUCTION_BYTES) {
            text.truncate(text.floor_char_boundary(MAX_INSTRUCTION_BYTES));
            warnings.push(format!("its instructions are cut after {} bytes", count(text.len() as u64)));
        }
        Self { tools: tools.collect(), prompts: prompts.collect(), instructions, warnings }
    }
}
