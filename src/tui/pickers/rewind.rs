//! The places that a session can return to: before any message, or the end of an abandoned branch.

use std::collections::HashSet;
use std::sync::Arc;

use crossterm::event::KeyEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{age, dialog};
use crate::agent::Command;
use crate::session::{Body, Entry, EntryId, UserMessage, branch};
use crate::text::one_line;
use crate::tui::keys::{Action, Scope};
use crate::tui::pane::{Ctx, Effect, Pane};
use crate::tui::widgets::{List, Menu, put, spread};

/// Whether the files go back too, and what that means.
const SCOPES: [(bool, &str, &str); 2] = [
    (false, "Conversation only", "the files stay as they are"),
    (true, "Conversation and files", "the files become what they were then"),
];

#[derive(Clone, Debug, PartialEq)]
struct RewindTarget {
    tip: Option<EntryId>,
    /// The message that came next, or for an abandoned branch, its last.
    text: String,
    time: Timestamp,
    is_abandoned: bool,
}

pub struct RewindPicker {
    targets: Menu<RewindTarget>,
    /// Once a place is chosen, the choice of [`SCOPES`].
    scope: Option<List>,
}

fn message(entry: &Entry) -> Option<&UserMessage> {
    match &entry.body {
        Body::User(message) => Some(message),
        _ => None,
    }
}

/// The present branch, newest first, then the abandoned ones.
fn targets(entries: &[Arc<Entry>]) -> Vec<RewindTarget> {
    let present = branch(entries, entries.last().map(|entry| entry.id));
    let before = |entry: &Arc<Entry>| {
        Some(RewindTarget {
            tip: entry.parent,
            text: message(entry)?.text.clone(),
            time: entry.time,
            is_abandoned: false,
        })
    };
    let mut targets: Vec<_> = present.iter().rev().filter_map(before).collect();
    let mut reached: HashSet<_> = present.iter().map(|entry| entry.id).collect();
    for tip in entries.iter().rev() {
        if reached.contains(&tip.id) {
            continue;
        }
        let mut own = branch(entries, Some(tip.id));
        own.retain(|entry| reached.insert(entry.id));
        let last = own.iter().rev().find_map(|entry| Some(message(entry)?.text.clone()));
        targets.extend(last.map(|text| RewindTarget {
            tip: Some(tip.id),
            text,
            time: tip.time,
            is_abandoned: true,
        }));
    }
    targets
}

impl RewindPicker {
    pub fn new(ctx: &Ctx) -> Self {
        let targets = targets(&ctx.session.entries).into_iter().map(|target| (target.text.clone(), target));
        Self { targets: targets.collect(), scope: None }
    }
}

impl RewindTarget {
    fn rewind(&self, files: bool, ctx: &Ctx) -> Vec<Effect> {
        let mut effects = vec![Effect::Close];
        effects.extend(ctx.session.is_busy().then_some(Effect::Agent(Command::Interrupt)));
        effects.push(Effect::Agent(Command::Rewind { tip: self.tip, files }));
        effects.extend((!self.is_abandoned).then(|| Effect::PrependToDraft(self.text.clone())));
        effects
    }
}

impl Pane for RewindPicker {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let (Some(scope), Some(target)) = (&mut self.scope, self.targets.chosen()) else {
            let hints = [(Action::Accept, "choose"), (Action::Close, "close")];
            let inner = dialog(area, buf, ctx, "Rewind to before a message", self.targets.height(), &hints);
            return self.targets.draw(inner, buf, ctx, "no message to return to", |target, width| {
                let mark = Span::styled(
                    if target.is_abandoned { "abandoned branch: " } else { "" },
                    ctx.theme.steering,
                );
                let text = Line::from(vec![mark, one_line(&target.text, width).into()]);
                spread(text, Span::styled(age(ctx, target.time), ctx.theme.muted), width)
            });
        };
        let title = if target.is_abandoned { "Return to the end of this branch" } else { "Rewind to before" };
        let inner = dialog(area, buf, ctx, title, 6, &[(Action::Accept, "rewind"), (Action::Close, "back")]);
        put(buf, inner, 0, Span::styled(one_line(&target.text, inner.width.into()), ctx.theme.user));
        put(buf, inner, 5, Span::styled("Nothing is lost: /rewind also leads back here.", ctx.theme.muted));
        let list = inner.intersection(Rect { y: inner.y.saturating_add(2), height: 2, ..inner });
        scope.draw(list, buf, ctx, SCOPES.len(), |index, _| {
            let (_, name, effect) = SCOPES[index];
            Line::from(vec![format!("{name:24}").into(), Span::styled(effect, ctx.theme.muted)])
        });
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        let (Some(scope), Some(target)) = (&mut self.scope, self.targets.chosen()) else {
            match self.targets.on_key(key, ctx) {
                Some(Action::Accept) => self.scope = self.targets.chosen().map(|_| List::default()),
                Some(Action::Close) => return vec![Effect::Close],
                _ => {}
            }
            return Vec::new();
        };
        match ctx.keys.action(&[Scope::List], key) {
            Some(Action::Accept) => return target.rewind(SCOPES[scope.selected].0, ctx),
            Some(Action::Close) => self.scope = None,
            Some(action) => drop(scope.on_action(action, SCOPES.len())),
            None => {}
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::{Change, Log, Rewrite};

    #[test]
    fn every_abandoned_branch_stays_in_reach() {
        let mut log = Log::new("id".into(), "/".into());
        let say = |text| Body::User(UserMessage::new(text));
        let rewind = |tip| {
            Body::Rewrite(Rewrite::new(crate::session::Cause::Rewind, Change::Rewind(Some(EntryId(tip)))))
        };
        for body in [say("a"), say("b"), rewind(1), say("c"), rewind(2), say("d"), rewind(1)] {
            log.push(Timestamp::UNIX_EPOCH, body);
        }
        let targets = targets(&log.entries);
        let found: Vec<_> =
            targets.iter().map(|p| (p.text.as_str(), p.tip.map(|id| id.0), p.is_abandoned)).collect();
        assert_eq!(found, [("a", None, false), ("d", Some(6), true), ("c", Some(4), true)]);
    }
}
