//! What was sent but has not started yet, as rows above the editor.

use ratatui::text::{Line, Span};

use crate::agent::IdleCommand;
use crate::session::UserMessage;
use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;
use crate::tui::widgets::{hint_line, spread};

const MOST_ROWS: usize = 3;

#[derive(Default)]
pub struct Pending {
    /// For the turn's next step.
    pub waiting: Vec<UserMessage>,
    /// For after the turn.
    pub queued: Vec<IdleCommand>,
}

impl Pending {
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &UserMessage> {
        let queued = self.queued.iter().filter_map(|command| match command {
            IdleCommand::Prompt(message) => Some(message),
            _ => None,
        });
        self.waiting.iter().chain(queued)
    }

    pub fn has_messages(&self) -> bool {
        self.messages().next().is_some()
    }

    /// The latest few.
    pub fn lines(&self, width: usize, ctx: &Ctx) -> Vec<Line<'static>> {
        let mut rows: Vec<_> =
            self.waiting.iter().map(|message| ("waiting", one_line(message.as_typed(), width))).collect();
        // An idle agent starts a command at once, and its row would only flicker.
        if ctx.session.is_busy() {
            rows.extend(self.queued.iter().map(|command| ("queued", as_typed(command, width))));
        }
        let hint = if self.has_messages() {
            (Action::TakeBack, "takes back")
        } else {
            (Action::Interrupt, "cancels")
        };
        let (count, hidden) = (rows.len(), rows.len().saturating_sub(MOST_ROWS));
        let mut lines = Vec::new();
        for (number, (state, text)) in (1..).zip(rows).skip(hidden) {
            let label = if hidden > 0 { format!("{state} {number}: ") } else { format!("{state}: ") };
            let hints: &[_] = if number == count { &[hint] } else { &[] };
            let row = vec![Span::styled(label, ctx.theme.warning), text.into()];
            lines.push(spread(row, hint_line(hints, ctx), width));
        }
        lines
    }
}

fn as_typed(command: &IdleCommand, width: usize) -> String {
    match command {
        IdleCommand::Prompt(message) => one_line(message.as_typed(), width),
        IdleCommand::Shell(command) => format!("!{}", one_line(command, width)),
        IdleCommand::Compact(focus) => format!("/compact {}", one_line(focus, width)),
        IdleCommand::SideQuestion(question) => format!("/btw {}", one_line(question, width)),
        IdleCommand::Continue => "/continue".to_owned(),
        IdleCommand::Reload => "/reload".to_owned(),
        IdleCommand::Rewind { .. } => "/rewind".to_owned(),
        IdleCommand::Undo | IdleCommand::OfferUndo | IdleCommand::UndoChosen { .. } => "/undo".to_owned(),
        IdleCommand::Redo => "/redo".to_owned(),
        IdleCommand::ListClaims | IdleCommand::Trust(_) => "/trust".to_owned(),
        IdleCommand::Diff => "/diff".to_owned(),
        IdleCommand::ApprovePlan { .. } => "carry out the plan".to_owned(),
        IdleCommand::UndoFile(_) => "take back a file".to_owned(),
        IdleCommand::RestoreFile(_) => "restore a file".to_owned(),
    }
}
