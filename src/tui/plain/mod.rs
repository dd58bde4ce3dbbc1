//! `--plain`: the conversation in plain lines, for screen readers and dumb terminals. Its commands, lists
//! and wording are those of the full screen.

mod approval;
mod commands;
mod input;
mod output;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use tokio::signal::unix::SignalKind;

use super::app::{Outbox, PlanOffer, run_command};
use super::event_loop::{Options, exit_summary, next_layers};
use super::keys::Keymap;
use super::opening::{self, OpenSession};
use super::pane::{Awaited, Ctx, Effect, LoopCommand, Pane};
use super::pickers::{CapOffer, ask_about_price, offer_undo, show_changes, show_claims};
use super::session_view::SessionView;
use super::slash::SlashCommand;
use super::transcript::Narrator;
use super::ui::Ui;
use crate::agent::{Activity, Command, Event, Handle, IdleCommand, Launch};
use crate::session::{Body, Level, Outcome};
use crate::settings::Notifications;
use crate::signals::{Signals, ended_by};
use crate::text::duration;
use crate::tools::{Question, QuestionId};
use input::{Input, InterruptKey};
use output::Output;

const TOO_LONG: &str =
    "a line was too long to arrive whole, so nothing was sent; save it, and attach it with @PATH";

struct Plain {
    ui: Ui,
    session: SessionView,
    agent: Handle,
    narrator: Narrator,
    out: Output,
    outbox: Outbox,
    awaited: Vec<Awaited>,
    /// The next line answers the first of these, or else the layer, or else the plan.
    questions: VecDeque<(QuestionId, Question)>,
    layer: Option<Box<dyn Pane>>,
    offers_plan: bool,
    /// What the next line answers has been printed.
    has_asked: bool,
    /// A command was sent after which the agent will say that it is idle.
    has_work: bool,
    /// What only the loop can do.
    next: Option<Next>,
}

enum Next {
    Open(Option<PathBuf>),
    Quit,
}

pub async fn run(launch: Launch, options: Options) -> Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let opened = opening::open(launch).await?;
    let _key = InterruptKey::take_over();
    let mut plain = Plain::new(opened);
    let effects = match options.pick_session {
        true => run_command(SlashCommand::Resume, &plain.ctx()),
        false => plain.send(&options.prompt),
    };
    plain.apply(effects);
    let status = plain.serve(&mut signals).await;
    let Plain { agent, mut session, mut out, .. } = plain;
    // An interrupted reply is billed too.
    for event in agent.close().await {
        session.on_event(&event);
        event.warning().into_iter().for_each(|warning| out.note(Level::Warning, warning));
    }
    out.say(&exit_summary(&session, false));
    Ok(status)
}

impl Plain {
    fn new(OpenSession { agent, view }: OpenSession) -> Self {
        _ = agent.commands.send(Command::KeepSlowCommands);
        let mut ui = Ui::default();
        // So that no hint names a key.
        (ui.keys, ui.now) = (Keymap::unbound(), Timestamp::now());
        let mut plain = Self {
            ui,
            session: view,
            agent,
            narrator: Narrator::default(),
            out: Output::default(),
            outbox: Outbox::default(),
            awaited: Vec::new(),
            questions: VecDeque::new(),
            layer: None,
            offers_plan: false,
            has_asked: false,
            has_work: false,
            next: None,
        };
        plain.greet();
        plain
    }

    fn greet(&mut self) {
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        let model = ctx.session.settings().model.as_ref().map(ToString::to_string).unwrap_or_default();
        let (version, folder) = (env!("CARGO_PKG_VERSION"), ctx.session.places().cwd.display());
        self.out.say(&format!("tiller {version} with {model}, in {folder}. /help lists the commands."));
        self.out.say(&self.narrator.last_turn(&ctx));
        self.offer_plan();
    }

    fn ctx(&self) -> Ctx<'_> {
        Ctx { ui: &self.ui, session: &self.session }
    }

    async fn serve(&mut self, signals: &mut Signals) -> ExitCode {
        let (mut inputs, is_typed) = (input::inputs(), io::stdin().is_terminal());
        let interrupted = ended_by(SignalKind::interrupt());
        let mut quits_on_interrupt = false;
        loop {
            match self.next.take() {
                Some(Next::Quit) => return ExitCode::SUCCESS,
                Some(Next::Open(log)) => self.switch(log).await,
                None if self.out.is_closed => return ended_by(SignalKind::pipe()),
                None => {}
            }
            // Piped lines come all at once, so each waits for its turn.
            let wants_line = (self.agent.events.is_empty() && self.ask()) || is_typed;
            let input = tokio::select! {
                biased;
                status = signals.next() => match status == interrupted && is_typed {
                    true => Input::Interrupt,
                    false => return status,
                },
                event = self.agent.events.recv() => {
                    let Some(event) = event else { return ExitCode::FAILURE };
                    self.on_event(&event);
                    continue;
                }
                () = self.ui.wake.notified() => {
                    self.on_wake();
                    continue;
                }
                input = inputs.recv(), if wants_line => {
                    let Some(input) = input else { return ExitCode::SUCCESS };
                    input
                }
            };
            let effects = match input {
                Input::Interrupt if quits_on_interrupt => return interrupted,
                Input::Interrupt => {
                    quits_on_interrupt = !self.cancel();
                    continue;
                }
                Input::TooLong => vec![Effect::Message(Level::Error, TOO_LONG.to_owned())],
                Input::Message(line) => {
                    self.ui.now = Timestamp::now();
                    self.out.line_was_entered(is_typed);
                    self.on_line(&line)
                }
            };
            quits_on_interrupt = false;
            self.apply(effects);
        }
    }

    fn is_working(&self) -> bool {
        self.has_work || self.session.is_busy() || !self.outbox.is_empty() || !self.awaited.is_empty()
    }

    /// Prints what waits for the user, if it is new. Returns whether it is the user's turn.
    fn ask(&mut self) -> bool {
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        if self.has_asked {
        } else if let Some((_, question)) = self.questions.front() {
            if self.session.settings().notifications != Notifications::Off {
                self.out.ring();
            }
            self.out.say(&approval::text(question));
            self.has_asked = true;
        } else if let Some(layer) = &mut self.layer {
            match layer.as_lines(&ctx) {
                Some(lines) if lines.is_loading => return false,
                Some(lines) => {
                    self.out.say(&lines.text);
                    self.has_asked = lines.takes_answer;
                }
                None => self.out.note(Level::Warning, commands::NEEDS_SCREEN),
            }
            self.layer.take_if(|_| !self.has_asked);
        }
        let is_users_turn = self.has_asked || !self.is_working();
        if is_users_turn {
            self.out.prompt();
        }
        is_users_turn
    }

    fn on_line(&mut self, line: &str) -> Vec<Effect> {
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        let (answer, is_command) = (line.trim(), line.starts_with(['/', '!']));
        if let Some((id, question)) = self.questions.front().filter(|_| self.has_asked && !is_command) {
            let Some(answer) = approval::answer(answer, question) else {
                self.out
                    .say(&format!("That is no answer, and was not sent. {}", approval::choices(question)));
                return Vec::new();
            };
            let answer = Command::Answer { id: *id, answer };
            self.questions.pop_front();
            self.has_asked = false;
            return vec![Effect::Agent(answer)];
        }
        if let Some(mut layer) = self.layer.take().filter(|_| self.questions.is_empty())
            && std::mem::take(&mut self.has_asked)
            && !is_command
            && !answer.is_empty()
        {
            let effects = layer.on_line(answer, &ctx);
            if effects.is_none() {
                self.out.say("That is no answer, and was not sent.");
            }
            let effects = effects.unwrap_or_default();
            self.layer = effects.is_empty().then_some(layer);
            return effects;
        }
        if self.offers_plan && ["1", "2"].contains(&answer) {
            return vec![IdleCommand::ApprovePlan { fresh: answer == "2" }.into()];
        }
        self.send(line)
    }

    fn send(&mut self, line: &str) -> Vec<Effect> {
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        commands::send(line, &mut self.outbox, &ctx).unwrap_or_else(Effect::show_error)
    }

    /// Returns whether there was anything to cancel.
    fn cancel(&mut self) -> bool {
        self.out.end_line();
        if self.questions.is_empty() && self.layer.take().is_some() {
            self.has_asked = false;
        } else if self.is_working() {
            _ = self.agent.commands.send(Command::Interrupt);
            (self.has_work, self.outbox, self.awaited) = Default::default();
        } else {
            self.out.say("Press Ctrl+C again to quit");
            return false;
        }
        true
    }

    fn on_wake(&mut self) {
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        let mut effects = self.outbox.send_ready(&ctx);
        self.awaited.retain_mut(|work| work(&ctx).map(|more| effects.extend(more)).is_none());
        self.apply(effects);
    }

    fn on_event(&mut self, event: &Event) {
        self.ui.now = Timestamp::now();
        self.session.on_event(event);
        let ctx = Ctx { ui: &self.ui, session: &self.session };
        let mut effects = Vec::new();
        match event {
            Event::Logged(entry) => {
                self.out.say(&self.narrator.news(entry, &ctx));
                effects.extend(match &entry.body {
                    Body::TurnEnded { outcome: Outcome::MaxCost } => CapOffer::new(&ctx).map(Effect::open),
                    Body::TurnEnded { outcome: Outcome::NoPrice(model) } => Some(ask_about_price(model)),
                    _ => None,
                });
            }
            Event::Remark(level, text) => self.out.note(*level, text),
            Event::Activity(Activity::Idle) => {
                self.has_work = false;
                self.offer_plan();
            }
            Event::Activity(Activity::Asking { step: 1 }) => self.out.say("Working. Ctrl+C interrupts."),
            Event::Activity(Activity::Compacting) => self.out.say("Compacting the history."),
            Event::Activity(Activity::Retrying { wait, reason, .. }) => {
                self.out.note(Level::Warning, &format!("{reason}; retrying in {}", duration(*wait)))
            }
            Event::Question { id, question } => {
                self.has_asked &= !self.questions.is_empty();
                self.questions.push_back((*id, question.clone()));
            }
            Event::QuestionClosed(closed) => {
                if self.questions.pop_front_if(|(id, _)| id == closed).is_some() && self.has_asked {
                    self.has_asked = false;
                    self.out.say("That question no longer waits.");
                }
                self.questions.retain(|(id, _)| id != closed);
            }
            Event::Returned(messages) => effects
                .extend(messages.iter().map(|message| Effect::PrependToDraft(message.as_typed().to_owned()))),
            Event::UndoPreview(preview) => effects.push(offer_undo(preview)),
            Event::Diff(review) => effects.push(show_changes(review)),
            Event::Claims(claims) => effects.push(show_claims(claims, &self.session.state.layers)),
            _ => {}
        }
        self.apply(effects);
    }

    fn offer_plan(&mut self) {
        let offer = PlanOffer::new(&self.ctx());
        self.offers_plan = offer.is_some();
        self.out.say(&offer.map(|offer| offer.numbered()).unwrap_or_default());
    }

    fn apply(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Agent(command) | Effect::Loop(LoopCommand::Agent(command)) => {
                    // After these the agent says when it is idle again.
                    if matches!(command, Command::Prompt(_) | Command::WhenIdle(_)) {
                        (self.has_work, self.offers_plan) = (true, false);
                    }
                    _ = self.agent.commands.send(command);
                }
                Effect::Open(layer) | Effect::OpenScreen(_, layer) => {
                    self.layer = Some(layer);
                    self.has_asked &= !self.questions.is_empty();
                }
                Effect::Message(level, text) => self.out.note(level, &text),
                Effect::PrependToDraft(text) => self.out.say(&format!("Not sent: {text}")),
                Effect::Await(work) => self.awaited.push(work),
                Effect::Loop(LoopCommand::OpenSession(log)) => self.next = Some(Next::Open(log)),
                Effect::Loop(LoopCommand::Quit) => self.next = Some(Next::Quit),
                // A layer closes once it is answered.
                Effect::Close | Effect::ClearMessages | Effect::ExpectRepeat(_) => {}
                Effect::Show(_) | Effect::Refolded => {}
                Effect::Copy(_) | Effect::OpenSubagent(_) | Effect::Loop(_) => {
                    self.out.note(Level::Warning, commands::NEEDS_SCREEN)
                }
            }
        }
    }

    /// Opens this log, or else a new session. If that fails, the present one stays.
    async fn switch(&mut self, resume: Option<PathBuf>) {
        let state = &self.session.state;
        let opened = async {
            anyhow::ensure!(resume.as_ref() != Some(&self.session.path), "that is the session you are in");
            let layers = next_layers(&state.layers, resume.is_none())?;
            Ok(opening::open(Launch { layers, resume, yolo: state.yolo, interactive: true }).await?)
        };
        match opened.await {
            Ok(opened) => {
                self.out.say(&exit_summary(&self.session, false));
                std::mem::replace(self, Self::new(opened)).agent.close().await;
            }
            Err(error) => self.apply(Effect::show_error(error)),
        }
    }
}
