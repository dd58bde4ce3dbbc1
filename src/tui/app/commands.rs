//! What a sent draft means: a prompt, a shell command or a slash command.

use anyhow::{Result, anyhow, ensure};

use crate::agent::{Command, IdleCommand};
use crate::prompt::{review, split_command};
use crate::session::{Level, UserMessage};
use crate::settings::{Assignment, PermissionMode};
use crate::tui::calls::CallList;
use crate::tui::connect::ConnectScreen;
use crate::tui::help::Help;
use crate::tui::inspector::Inspector;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect, LoopCommand, Pane};
use crate::tui::pickers::{self, CapOffer};
use crate::tui::settings_screen::SettingsScreen;
use crate::tui::slash::SlashCommand;
use crate::tui::{servers, transcript};

pub enum ParsedInput<'a> {
    Prompt,
    /// A slash command that is not built in, or that yields to one of the user's.
    OwnCommand,
    Shell(&'a str),
    SlashCommand(SlashCommand, &'a str),
}

pub fn parse(draft: &str) -> Result<ParsedInput<'_>> {
    if let Some(command) = draft.strip_prefix('!') {
        ensure!(!command.trim().is_empty(), "put a command after the `!`");
        return Ok(ParsedInput::Shell(command.trim()));
    }
    let Some((name, arguments)) = split_command(draft) else { return Ok(ParsedInput::Prompt) };
    Ok(SlashCommand::named(name)
        .filter(|slash| !slash.yields())
        .map_or(ParsedInput::OwnCommand, |slash| ParsedInput::SlashCommand(slash, arguments)))
}

/// Opens the screen of a key that works everywhere.
pub fn screen_of(action: Action, ctx: &Ctx) -> Option<Effect> {
    let screen: Box<dyn Pane> = match action {
        Action::Help => Box::new(Help::new(ctx)),
        Action::Settings => Box::new(SettingsScreen::new(ctx)),
        Action::Inspect => Box::new(Inspector::default()),
        Action::ToolCalls => Box::new(CallList::new(ctx)),
        _ => return None,
    };
    Some(Effect::OpenScreen(action, screen))
}

/// A command without arguments.
pub fn run_command(slash: SlashCommand, ctx: &Ctx) -> Vec<Effect> {
    run(slash, "", ctx).unwrap_or_else(Effect::show_error)
}

pub fn run(slash: SlashCommand, arguments: &str, ctx: &Ctx) -> Result<Vec<Effect>> {
    let agent = Effect::Agent;
    let screen = |action| Ok(Vec::from_iter(screen_of(action, ctx)));
    Ok(vec![match (slash, arguments) {
        (SlashCommand::Help, _) => return screen(Action::Help),
        (SlashCommand::Settings, _) => return screen(Action::Settings),
        (SlashCommand::Inspect, "") => return screen(Action::Inspect),
        (SlashCommand::Inspect, file) => Effect::open(Inspector::of_file(file, ctx)),
        (SlashCommand::Usage, "") => Effect::open(Inspector::of_all_sessions(None)),
        (SlashCommand::Usage, since) => {
            Effect::open(Inspector::of_all_sessions(Some(since.parse().map_err(|why: String| anyhow!(why))?)))
        }
        (SlashCommand::Copy, what) => transcript::copy(what, ctx),
        (SlashCommand::Export, file) => transcript::export(file, ctx),
        (SlashCommand::Model, "") => pickers::pick_model(ctx),
        (SlashCommand::Model, model) => {
            return pickers::switch_model(&model.parse().map_err(|why: String| anyhow!(why))?, ctx);
        }
        (SlashCommand::Effort, "") => pickers::pick_effort(ctx)?,
        (SlashCommand::Effort, level) => return pickers::use_effort(level, ctx),
        (SlashCommand::Btw, "") => return Err(anyhow!("put a question after /btw")),
        (SlashCommand::Btw, question) => IdleCommand::SideQuestion(question.to_owned()).into(),
        (SlashCommand::New, _) => pickers::leave_for(None, ctx),
        (SlashCommand::Resume, "") => pickers::pick_session(ctx),
        (SlashCommand::Resume, id) => pickers::resume_session(id, ctx),
        (SlashCommand::Rename, name) => return pickers::rename_session(name),
        (SlashCommand::Fork, name) => pickers::fork_session(name, ctx)?,
        (SlashCommand::Review, subject) => agent(Command::Prompt(review(subject))),
        // The outbox sends the task.
        (SlashCommand::Plan, _) => return Ok(pickers::set_mode(PermissionMode::Plan, ctx)),
        (SlashCommand::Permissions, "") => pickers::show_permissions(ctx),
        (SlashCommand::Permissions, rule) => pickers::add_rule(rule, ctx)?,
        (SlashCommand::AddDir, folder) => return pickers::add_folder(folder, ctx),
        (SlashCommand::Rewind, _) => pickers::pick_rewind(ctx),
        (SlashCommand::Compact, focus) => IdleCommand::Compact(focus.to_owned()).into(),
        (SlashCommand::Continue, _) => CapOffer::new(ctx).map_or(IdleCommand::Continue.into(), Effect::open),
        (SlashCommand::Undo, _) => IdleCommand::OfferUndo.into(),
        (SlashCommand::Redo, _) => IdleCommand::Redo.into(),
        (SlashCommand::Diff, _) => IdleCommand::Diff.into(),
        (SlashCommand::Jobs, _) => pickers::pick_job(),
        (SlashCommand::Mcp, _) => Effect::open(servers::page(&ctx.session.state)),
        (SlashCommand::Set, assignment) => return set(assignment.parse()?, ctx),
        (SlashCommand::Theme, "") => pickers::pick_theme(ctx),
        (SlashCommand::Theme, name) => return pickers::use_theme(name, ctx),
        (SlashCommand::Connect, _) => {
            Effect::open(ConnectScreen::new(ctx.session.state.layers.clone(), false))
        }
        (SlashCommand::Init, _) => {
            let prompt = UserMessage::new(include_str!("../../../assets/prompts/init.md").trim_end());
            agent(Command::Prompt(UserMessage { typed: Some("/init".to_owned()), ..prompt }))
        }
        (SlashCommand::Trust, _) => IdleCommand::ListClaims.into(),
        (SlashCommand::Reload, _) => IdleCommand::Reload.into(),
        (SlashCommand::Quit, _) => LoopCommand::Quit.into(),
    }])
}

pub fn set(assignment: Assignment, ctx: &Ctx) -> Result<Vec<Effect>> {
    let changed = ctx.session.state.layers.with(&assignment)?;
    let price = ctx.session.quote_under(changed.settings(), ctx.now).map(|quote| format!(" · {quote}"));
    let text = format!("{} is set for this session{}", assignment.key(), price.unwrap_or_default());
    Ok(vec![Effect::Agent(Command::Set(assignment)), Effect::Message(Level::Info, text)])
}
