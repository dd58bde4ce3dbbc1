//! Messages on their way to the agent. Their files are read on a thread, and they keep their order.

use std::collections::VecDeque;

use anyhow::{Result, bail};

use super::commands;
use crate::agent::Command;
use crate::message::MCP_PREFIX;
use crate::prompt::{Expanded, attach_files, custom_commands, expand_command, mentions, split_command};
use crate::session::{Level, UserMessage};
use crate::settings::Layers;
use crate::text::nearest;
use crate::tui::background::Background;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::slash::{self, SlashCommand};

/// To join the running turn, or to wait for its end.
pub type SendAs = fn(UserMessage) -> Command;

#[derive(Default)]
pub struct Outbox(VecDeque<(Outgoing, SendAs)>);

enum Outgoing {
    Ready(UserMessage),
    /// With the draft, which returns to the editor if that fails.
    ReadingFiles(Background<Result<Meaning>>, String),
}

/// What a draft turns out to be, once the user's own commands have been read. `/plan TASK` is both.
struct Meaning {
    /// With its arguments.
    built_in: Option<(SlashCommand, String)>,
    message: Option<Expanded>,
}

impl From<Expanded> for Meaning {
    fn from(message: Expanded) -> Self {
        Self { built_in: None, message: Some(message) }
    }
}

impl Meaning {
    fn effects(self, send_as: SendAs, ctx: &Ctx) -> Result<Vec<Effect>> {
        let mut effects = match self.built_in {
            Some((slash, arguments)) => commands::run(slash, &arguments, ctx)?,
            None => Vec::new(),
        };
        if let Some(Expanded { message, warnings }) = self.message {
            effects.extend(warnings.into_iter().map(|text| Effect::Message(Level::Warning, text)));
            effects.push(Effect::Agent(send_as(message)));
        }
        Ok(effects)
    }
}

impl Outbox {
    pub fn post(
        &mut self,
        message: UserMessage,
        mentions: Vec<String>,
        send_as: SendAs,
        ctx: &Ctx,
    ) -> Vec<Effect> {
        if mentions.is_empty() {
            self.0.push_back((Outgoing::Ready(message), send_as));
        } else {
            let (state, draft) = (ctx.session.state.clone(), message.text.clone());
            let reading =
                Background::once(ctx, move || Ok(attach_files(message, &mentions, &state.layers).into()));
            self.0.push_back((Outgoing::ReadingFiles(reading, draft), send_as));
        }
        self.send_ready(ctx)
    }

    /// For a slash command that may be the user's own.
    pub fn post_command(
        &mut self,
        draft: &str,
        mentions: Vec<String>,
        send_as: SendAs,
        ctx: &Ctx,
    ) -> Vec<Effect> {
        let (state, typed) = (ctx.session.state.clone(), draft.to_owned());
        let reading = Background::once(ctx, move || expand(&typed, &mentions, &state.layers));
        self.0.push_back((Outgoing::ReadingFiles(reading, draft.to_owned()), send_as));
        self.send_ready(ctx)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn send_ready(&mut self, ctx: &Ctx) -> Vec<Effect> {
        let mut effects = Vec::new();
        while let Some((outgoing, send_as)) = self.0.front_mut() {
            match outgoing {
                Outgoing::Ready(message) => effects.push(Effect::Agent(send_as(message.clone()))),
                Outgoing::ReadingFiles(reading, draft) => {
                    match reading.arrived().next().map(|meaning| meaning?.effects(*send_as, ctx)) {
                        Some(Ok(more)) => effects.extend(more),
                        Some(Err(error)) => {
                            effects.extend(Effect::show_error(error));
                            effects.push(Effect::PrependToDraft(std::mem::take(draft)));
                        }
                        None => break,
                    }
                }
            }
            self.0.pop_front();
        }
        effects
    }
}

/// This blocks.
fn expand(draft: &str, typed_mentions: &[String], layers: &Layers) -> Result<Meaning> {
    let typed = draft.trim_end();
    if let Some(prompt) = expand_command(draft, layers)? {
        let mentions = mentions(&prompt.text);
        return Ok(attach_files(prompt, &mentions, layers).into());
    }
    let (name, arguments) = split_command(draft).unwrap_or_default();
    if let Some(slash) = SlashCommand::named(name) {
        let task =
            (slash == SlashCommand::Plan && !arguments.is_empty()).then(|| UserMessage::new(arguments));
        let message = task.map(|task| attach_files(task, typed_mentions, layers));
        return Ok(Meaning { built_in: Some((slash, arguments.to_owned())), message });
    }
    // The agent fetches a server's prompt.
    if name.starts_with(MCP_PREFIX) {
        let message = UserMessage { typed: Some(typed.to_owned()), ..UserMessage::new(typed) };
        return Ok(attach_files(message, typed_mentions, layers).into());
    }
    let custom = custom_commands(layers);
    let names = slash::TABLE.iter().map(|row| row.names[0]).chain(custom.keys().map(String::as_str));
    let meant = nearest(name, names).unwrap_or_default();
    bail!(
        "there is no command /{name}; did you mean /{meant}? To send this as a prompt, start it with a space"
    )
}
