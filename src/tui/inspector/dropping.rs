//! Dropping tool results and restoring them, with one price for all that go together.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use crate::accounting::Quote;
use crate::agent::{Command, Event};
use crate::session::{Body, Change, EntryId, Tag};
use crate::text::counted;
use crate::tui::pane::Ctx;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Whole,
    /// A stub, or only its head and tail.
    Dropped,
}

/// The tabs share it, and it works out what they ask for as they draw.
#[derive(Default)]
pub struct DropState {
    /// Rises whenever the context or its price may have changed.
    pub version: usize,
    /// The results in the next request.
    present: OnceCell<HashMap<EntryId, Presence>>,
    /// What was asked for during a turn, which the agent does before its next request.
    asked: RefCell<HashMap<EntryId, Presence>>,
    quoted: RefCell<Option<Quoted>>,
}

struct Quoted {
    change: Change,
    was_cold: bool,
    quote: Option<Quote>,
}

impl DropState {
    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Logged(entry) => match &entry.body {
                Body::Rewrite(rewrite) => {
                    if let Change::Stub(results) | Change::Restore(results) = &rewrite.change {
                        self.asked.get_mut().retain(|result, _| !results.contains(result));
                    }
                }
                Body::Reply(_) | Body::ToolResult(_) | Body::User(_) => {}
                _ => return,
            },
            Event::State(_) => {}
            _ => return,
        }
        *self = Self { version: self.version + 1, asked: self.asked.take().into(), ..Self::default() };
    }

    /// `None` for a result that has left the context.
    pub fn presence(&self, result: EntryId, ctx: &Ctx) -> Option<Presence> {
        let present = self.present.get_or_init(|| {
            let presence =
                |tag: &Tag| if tag.left_out.is_some() { Presence::Dropped } else { Presence::Whole };
            let blocks = ctx.session.context.blocks();
            blocks.filter_map(|block| Some((block.tag.result()?, presence(&block.tag)))).collect()
        });
        self.asked.borrow().get(&result).or(present.get(&result)).copied()
    }

    /// The whole ones among these, to be dropped, or if there is none, the dropped ones, to be restored.
    fn change(&self, results: &[EntryId], ctx: &Ctx) -> Option<(Presence, Vec<EntryId>)> {
        [Presence::Whole, Presence::Dropped].into_iter().find_map(|now| {
            let results =
                Vec::from_iter(results.iter().copied().filter(|id| self.presence(*id, ctx) == Some(now)));
            (!results.is_empty()).then_some((now, results))
        })
    }

    pub fn toggle(&self, results: &[EntryId], ctx: &Ctx) -> Vec<Command> {
        let Some((now, results)) = self.change(results, ctx) else { return Vec::new() };
        let (next, command): (_, fn(EntryId) -> Command) = match now {
            Presence::Whole => (Presence::Dropped, Command::Drop),
            Presence::Dropped => (Presence::Whole, Command::Restore),
        };
        self.asked.borrow_mut().extend(results.iter().map(|result| (*result, next)));
        results.into_iter().map(command).collect()
    }

    /// What the key would do, and at what price.
    pub fn offer(&self, results: &[EntryId], ctx: &Ctx) -> Option<String> {
        let (now, results) = self.change(results, ctx)?;
        let what = if results.len() == 1 { "it".to_owned() } else { counted(results.len(), "result") };
        let is_waiting = results.iter().any(|result| self.asked.borrow().contains_key(result));
        let (verb, change) = match now {
            Presence::Whole => ("drops", Change::Stub(results)),
            Presence::Dropped => ("restores", Change::Restore(results)),
        };
        if is_waiting {
            return Some(format!("{verb} {what} again; the change waits for the next request"));
        }
        let (is_cold, mut quoted) = (ctx.session.ledger.is_cold(ctx.now), self.quoted.borrow_mut());
        quoted.take_if(|quoted| quoted.change != change || quoted.was_cold != is_cold);
        let quoted = quoted.get_or_insert_with(|| {
            let quote = ctx.session.pricing(ctx.now).map(|pricing| pricing.quote(change.clone()));
            Quoted { change, was_cold: is_cold, quote }
        });
        Some(format!("{verb} {what}: {}", quoted.quote.as_ref()?))
    }
}
