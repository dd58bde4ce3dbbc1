//! What a line means that answers nothing: a prompt, a shell command or a slash command.

use anyhow::{Result, bail};

use crate::agent::{Command, IdleCommand};
use crate::prompt::{custom_commands, mentions};
use crate::report::headline;
use crate::session::{Level, UserMessage};
use crate::tui::app::{Outbox, ParsedInput, parse, run};
use crate::tui::event_loop::exit_summary;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::slash::{self, SlashCommand};

pub const NEEDS_SCREEN: &str = "that needs the full screen";

/// The commands that need the full screen, each with what to do instead.
const LEFT_OUT: [(SlashCommand, &str); 5] = [
    (SlashCommand::Settings, "/set KEY=VALUE changes a setting"),
    (SlashCommand::Usage, "`tiller usage` prints the same"),
    (SlashCommand::Copy, "/export writes the transcript to a file"),
    (SlashCommand::Theme, "plain lines have no colours"),
    (SlashCommand::Connect, "set the provider's key in the environment, and `tiller doctor` checks it"),
];

const KEYS: &str =
    "A line is a message, also while the model works. End it with a backslash to add another line.
@PATH attaches a file, and !COMMAND runs a command. Ctrl+C interrupts, and Ctrl+D quits.";

pub fn send(line: &str, outbox: &mut Outbox, ctx: &Ctx) -> Result<Vec<Effect>> {
    if line.trim().is_empty() {
        return Ok(Vec::new());
    }
    Ok(match parse(line)? {
        ParsedInput::Prompt => {
            outbox.post(UserMessage::new(line.trim_end()), mentions(line), Command::Prompt, ctx)
        }
        ParsedInput::OwnCommand => outbox.post_command(line, mentions(line), Command::Prompt, ctx),
        ParsedInput::Shell(command) => vec![IdleCommand::Shell(command.to_owned()).into()],
        ParsedInput::SlashCommand(SlashCommand::Help, _) => vec![help(ctx)],
        ParsedInput::SlashCommand(SlashCommand::Inspect, "") => vec![Effect::Message(Level::Info, bill(ctx))],
        ParsedInput::SlashCommand(slash, arguments) => match instead_of(slash) {
            Some(instead) => bail!("{NEEDS_SCREEN}; {instead}"),
            None => run(slash, arguments, ctx)?,
        },
    })
}

fn instead_of(slash: SlashCommand) -> Option<&'static str> {
    LEFT_OUT.iter().find(|(left_out, _)| *left_out == slash).map(|(_, instead)| *instead)
}

fn help(ctx: &Ctx) -> Effect {
    let state = ctx.session.state.clone();
    Effect::beside(
        ctx,
        move || Vec::from_iter(custom_commands(&state.layers).into_keys()),
        |own, _| {
            let rows = slash::TABLE.iter().filter(|row| instead_of(row.slash).is_none());
            let rows = rows
                .map(|row| format!("\n/{}: {}", [row.names[0], row.arguments].join(" ").trim_end(), row.doc));
            let own = own.iter().map(|name| format!("\n/{name}: your own command"));
            vec![Effect::Message(Level::Info, KEYS.to_owned() + &String::from_iter(rows.chain(own)))]
        },
    )
}

fn bill(ctx: &Ctx) -> String {
    let (session, ledger) = (ctx.session, &ctx.session.ledger);
    let Some((_, headline)) = headline(&ledger.split(&ledger.spending(), &session.header.cwd)) else {
        return "Nothing has been billed yet.".to_owned();
    };
    format!("{headline}\n{}More: tiller inspect {}", exit_summary(session, false), session.header.id)
}
