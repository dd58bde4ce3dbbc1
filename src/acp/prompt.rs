//! From an editor's prompt to a command for the agent, and the slash commands that it may hold.

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use url::Url;

use crate::agent::{Command, IdleCommand, State};
use crate::message::Image;
use crate::permission::{Rights, Verdict};
use crate::prompt::{Expanded, REVIEW, custom_commands, expand, mention_of, split_command};
use crate::secrets::Secrets;
use crate::session::{Attachment, UserMessage};
use crate::settings::{Layers, Rule};
use crate::workspace::Located;

/// A name, a hint at its arguments, what it does, and its command.
type Row = (&'static str, &'static str, &'static str, fn(&str) -> IdleCommand);

/// Those of the screen's commands that need no screen.
const BUILT_IN: [Row; 5] = [
    ("compact", "what to keep", "Replace the older history with a summary", |focus| {
        IdleCommand::Compact(focus.to_owned())
    }),
    ("continue", "", "Go on with a turn that stopped", |_| IdleCommand::Continue),
    ("undo", "", "Take back the last turn's changes to files", |_| IdleCommand::Undo),
    ("redo", "", "Make them again", |_| IdleCommand::Redo),
    ("reload", "", "Read instructions, skills and settings again", |_| IdleCommand::Reload),
];

pub fn available_commands(state: &State) -> Vec<acp::AvailableCommand> {
    let command = |name: &str, hint: &str, doc: &str| {
        let input = (!hint.is_empty())
            .then(|| acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint)));
        acp::AvailableCommand::new(name, doc).input(input)
    };
    let built_in = BUILT_IN.iter().map(|(name, hint, doc, _)| command(name, hint, doc));
    let own = custom_commands(&state.layers);
    let review = (!own.contains_key(REVIEW))
        .then(|| command(REVIEW, "what to review", "Have the model review the changes"));
    let own = own.into_iter().filter(|(name, _)| BUILT_IN.iter().all(|row| row.0 != name));
    let own = own.map(|(name, own)| {
        command(&name, if own.arguments.is_empty() { "arguments" } else { &own.arguments }, &own.doc)
    });
    let prompts = state.servers.iter().flat_map(|server| &server.prompts);
    built_in
        .chain(review)
        .chain(own)
        .chain(prompts.map(|prompt| command(&prompt.name, &prompt.arguments, &prompt.doc)))
        .collect()
}

/// Also returns why each file that was left out could not be attached.
pub fn command_for(blocks: Vec<ContentBlock>, layers: &Layers) -> Result<(Command, Vec<String>)> {
    let (mut text, mut attachments, mut left_out) = (String::new(), Vec::new(), Vec::new());
    for block in blocks {
        let words = match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::ResourceLink(link) => {
                file_at(&link.uri, layers).map_or(link.uri, |file| mention_of(&file.shown))
            }
            ContentBlock::Image(image) => {
                attachments.push(image_from(&image.data, image.uri.unwrap_or("image".to_owned()))?);
                continue;
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    let (path, attached) = attach(file, layers);
                    attached
                        .map_or_else(|why| left_out.push(format!("{why:#}")), |file| attachments.push(file));
                    path
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    attachments.push(image_from(&file.blob, file.uri.clone())?);
                    file.uri
                }
                _ => bail!("tiller takes text, files and images"),
            },
            _ => bail!("tiller takes text, files and images"),
        };
        if !text.is_empty() && !text.ends_with(char::is_whitespace) && !words.starts_with(char::is_whitespace)
        {
            text.push(' ');
        }
        text += &words;
    }
    ensure!(!text.trim().is_empty() || !attachments.is_empty(), "the prompt is empty");
    ensure!(text.len() <= UserMessage::MAX_BYTES, "the prompt is over {} MiB", UserMessage::MAX_BYTES >> 20);
    if let Some((name, arguments)) = split_command(&text)
        && let Some((.., command)) = BUILT_IN.iter().find(|row| row.0 == name)
    {
        return Ok((command(arguments).into(), left_out));
    }
    let Expanded { mut message, warnings } = expand(&text, layers)?;
    message.attachments.extend(attachments);
    Ok((Command::Prompt(message), left_out.into_iter().chain(warnings).collect()))
}

fn file_at(uri: &str, layers: &Layers) -> Option<Located> {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    Some(Located::new(&layers.places().cwd, path.to_str()?))
}

/// The editor's text, which may be unsaved or a selection. Deny rules hold for it too.
fn attach(resource: acp::TextResourceContents, layers: &Layers) -> (String, Result<Attachment>) {
    let file = file_at(&resource.uri, layers);
    let lines = resource.uri.split_once('#').map(|(_, lines)| format!("#{lines}")).unwrap_or_default();
    let path = file.as_ref().map_or(resource.uri.clone(), |file| file.shown.clone() + &lines);
    let rights = Rights { settings: layers.settings(), places: layers.places(), yolo: true };
    let attached = match file.map(|file| rights.to_read(Rule::READ, &file)) {
        Some(Verdict::Deny(reason)) => Err(anyhow::anyhow!("cannot attach {path}: {reason}")),
        _ => Ok(Attachment::File {
            path: path.clone(),
            text: Secrets::of(layers).redact(&resource.text).into_owned(),
        }),
    };
    (path, attached)
}

fn image_from(base64: &str, path: String) -> Result<Attachment> {
    let bytes = BASE64_STANDARD.decode(base64).context("an image is not in base64")?;
    ensure!(
        bytes.len() <= Image::MAX_BYTES,
        "an image is over {} bytes; send a smaller one",
        Image::MAX_BYTES
    );
    let media_type =
        Image::media_type_of(&bytes).context("an attachment is not text, PNG, JPEG, GIF or WebP")?;
    Ok(Attachment::Image { path, image: Image::new(media_type, bytes) })
}
