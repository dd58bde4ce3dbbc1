//! `/diff`: what the session changed, and taking back or restoring one file alone.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use super::age;
use crate::agent::IdleCommand;
use crate::session::Level;
use crate::text::{count, one_line};
use crate::tui::keys::Action;
use crate::tui::pager::Pager;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::widgets::{Hint, Menu, spread};
use crate::workspace::Review;

pub fn show_changes(review: &Arc<Review>) -> Effect {
    if !review.changed.is_empty() {
        let pager = Pager::diff("Changes in this session", &review.diff);
        let review = review.clone();
        let choose = move || vec![Effect::Close, pick_file(&review)];
        Effect::open(pager.on_accept("take back or restore a file", choose))
    } else if !review.discarded.is_empty() {
        pick_file(review)
    } else {
        Effect::Message(Level::Info, "this session has changed no files".to_owned())
    }
}

struct Files(Arc<Review>);

/// A place in one of the review's lists.
enum Row {
    Changed(usize),
    Discarded(usize),
}

fn pick_file(review: &Arc<Review>) -> Effect {
    let changed = review.changed.iter().enumerate().map(|(at, file)| (&file.shown, Row::Changed(at)));
    let discarded = review.discarded.iter().enumerate().map(|(at, file)| (&file.shown, Row::Discarded(at)));
    Picker::open(Files(review.clone()), changed.chain(discarded).collect())
}

impl Choices for Files {
    type Item = Row;

    fn title(&self) -> &str {
        "Take back or restore one file"
    }

    fn hints(&self, chosen: Option<&Row>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, if let Some(Row::Discarded(_)) = chosen { "restore" } else { "take back" })]
    }

    fn row(&mut self, row: &Row, width: usize, ctx: &Ctx) -> Line<'static> {
        let (name, note) = match row {
            Row::Changed(at) => (&self.0.changed[*at].shown, "take back the session's changes".to_owned()),
            Row::Discarded(at) => {
                let file = &self.0.discarded[*at];
                (&file.shown, format!("restore {} bytes, undone {}", count(file.size), age(ctx, file.time)))
            }
        };
        spread(one_line(name, width), Span::styled(note, ctx.theme.muted), width)
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Row>, _: &Ctx) -> Vec<Effect> {
        let command = match (action, menu.chosen()) {
            (Action::Accept, Some(Row::Changed(at))) => {
                IdleCommand::UndoFile(self.0.changed[*at].path.clone())
            }
            (Action::Accept, Some(Row::Discarded(at))) => {
                IdleCommand::RestoreFile(self.0.discarded[*at].number)
            }
            _ => return Vec::new(),
        };
        vec![Effect::Close, command.into()]
    }
}
