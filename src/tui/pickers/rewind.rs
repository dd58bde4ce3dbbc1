//! The places that a session can return to: before any message, or the end of an abandoned branch.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use ratatui::text::{Line, Span};

use super::age;
use crate::agent::{Command, IdleCommand};
use crate::session::{Body, Entry, EntryId, UserMessage, branch};
use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker, Question};
use crate::tui::widgets::{Hint, Menu, spread};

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

struct Targets;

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
            text: message(entry)?.as_typed().to_owned(),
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
        let last = own.iter().rev().find_map(|entry| Some(message(entry)?.as_typed().to_owned()));
        targets.extend(last.map(|text| RewindTarget {
            tip: Some(tip.id),
            text,
            time: tip.time,
            is_abandoned: true,
        }));
    }
    targets
}

pub fn pick_rewind(ctx: &Ctx) -> Effect {
    let targets = targets(&ctx.session.entries).into_iter().map(|target| (target.text.clone(), target));
    Picker::open(Targets, targets.collect())
}

impl RewindTarget {
    fn ask_for_scope(&self, ctx: &Ctx) -> Effect {
        let title = if self.is_abandoned { "Return to the end of this branch" } else { "Rewind to before" };
        let text = format!("{}\nNothing is lost: /rewind also leads back here.", one_line(&self.text, 70));
        let answer =
            |question: Question, (files, name, note)| question.answer(name, note, self.rewind(files, ctx));
        SCOPES.into_iter().fold(Question::new(title, &text), answer).open()
    }

    fn rewind(&self, files: bool, ctx: &Ctx) -> Vec<Effect> {
        let mut effects = vec![Effect::Close];
        effects.extend(ctx.session.is_busy().then_some(Effect::Agent(Command::Interrupt)));
        effects.push(IdleCommand::Rewind { tip: self.tip, files }.into());
        effects.extend((!self.is_abandoned).then(|| Effect::PrependToDraft(self.text.clone())));
        effects
    }
}

impl Choices for Targets {
    type Item = RewindTarget;

    fn title(&self) -> &str {
        "Rewind to before a message"
    }

    fn hints(&self, _: Option<&RewindTarget>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "choose")]
    }

    fn none(&self, _: &str) -> &str {
        "no message to return to"
    }

    fn row(&mut self, target: &RewindTarget, width: usize, ctx: &Ctx) -> Line<'static> {
        let mark =
            Span::styled(if target.is_abandoned { "abandoned branch: " } else { "" }, ctx.theme.steering);
        let text = Line::from(vec![mark, one_line(&target.text, width).into()]);
        spread(text, Span::styled(age(ctx, target.time), ctx.theme.muted), width)
    }

    fn act(&mut self, action: Action, menu: &mut Menu<RewindTarget>, ctx: &Ctx) -> Vec<Effect> {
        Vec::from_iter(
            menu.chosen().filter(|_| action == Action::Accept).map(|target| target.ask_for_scope(ctx)),
        )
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
