//! `/copy` and `/export`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;

use crate::disk::absolute;
use crate::secrets::Secrets;
use crate::session::Level;
use crate::text::counted;
use crate::tui::page::code_blocks;
use crate::tui::pane::{Ctx, Effect};

/// The last answer as Markdown; with `code` the last code block, and with a number that block of
/// the last answer that has any.
pub fn copy(what: &str, ctx: &Ctx) -> Effect {
    let mut answers = ctx.session.transcript.answers();
    let number = what.parse::<usize>();
    let found = if what.is_empty() {
        answers
            .next()
            .map(|answer| answer.trim().to_owned())
            .ok_or("there is no answer to copy yet".to_owned())
    } else if what == "code" || number.is_ok() {
        let blocks = answers.map(code_blocks).find(|blocks| !blocks.is_empty()).unwrap_or_default();
        let block = number.unwrap_or(blocks.len()).checked_sub(1).and_then(|at| blocks.get(at));
        block.map(|block| block.trim_end_matches('\n').to_owned()).ok_or_else(|| match blocks.len() {
            0 => "no answer has a code block".to_owned(),
            count => format!("the last answer with code has {}", counted(count, "block")),
        })
    } else {
        Err("write /copy for the last answer, /copy code for its last code block, or /copy 1 for its first"
            .to_owned())
    };
    found.map_or_else(|problem| Effect::Message(Level::Warning, problem), Effect::Copy)
}

/// Writes the transcript to a file that does not exist yet.
pub fn export(name: &str, ctx: &Ctx) -> Effect {
    let id = &ctx.session.header.id;
    let name = match name.trim_matches(['"', '\'']) {
        "" => format!("tiller-{id}-{}.md", ctx.session.entries.len()),
        name => name.to_owned(),
    };
    let path = absolute(&ctx.session.places().cwd, &name);
    let markdown = ctx.session.transcript.markdown(id);
    let state = ctx.session.state.clone();
    let write = move || {
        // As private as the log.
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(Secrets::of(&state.layers).redact(&markdown).as_bytes())
    };
    Effect::beside(ctx, write, move |written, _| {
        vec![match written {
            Ok(()) => Effect::Message(Level::Info, format!("wrote {name}")),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Effect::Message(Level::Warning, format!("{name} exists already; give /export another name"))
            }
            Err(error) => Effect::Message(Level::Error, format!("cannot write {name}: {error}")),
        }]
    })
}
