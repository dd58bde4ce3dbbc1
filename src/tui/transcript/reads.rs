//! Reads that follow each other fold to one line.

use std::collections::HashSet;
use std::ops::Range;

use super::calls::result_size;
use crate::message::ToolKind;
use crate::transcript::{CallRecord, CallState, Item, Transcript};
use crate::tui::calls::state_mark;
use crate::tui::page::{Line, Mark, Shape};
use crate::tui::pane::Ctx;
use crate::tui::role::Role;

/// More would be far past the edge of any screen.
const CALLS_NAMED: usize = 100;

#[derive(Default)]
pub struct ReadRuns {
    /// The items of the runs that the user has unfolded.
    opened: HashSet<usize>,
}

impl ReadRuns {
    /// The run of two reads or more that holds this item.
    pub fn around(&self, item: usize, transcript: &Transcript) -> Option<Range<usize>> {
        let folds = |item: &usize| self.folds(*item, transcript);
        let first = (0..=item).rev().take_while(folds).last()?;
        let last = (item..).take_while(folds).last()?;
        (first < last).then_some(first..last + 1)
    }

    /// Whether the item is in a run, and not its first.
    pub fn continues_at(&self, item: usize, transcript: &Transcript) -> bool {
        item > 0 && self.folds(item, transcript) && self.folds(item - 1, transcript)
    }

    pub fn open(&mut self, run: Range<usize>) {
        self.opened.extend(run);
    }

    fn folds(&self, item: usize, transcript: &Transcript) -> bool {
        finished_read(item, transcript).is_some() && !self.opened.contains(&item)
    }
}

/// One that failed keeps a line of its own.
fn finished_read(item: usize, transcript: &Transcript) -> Option<&CallRecord> {
    let Item::Call(at) = transcript.items().get(item)? else { return None };
    Some(&transcript.calls()[*at]).filter(|call| call.kind == ToolKind::Read && call.state == CallState::Done)
}

/// `✓ 3 reads  read a.rs, b.rs · grep main`, with the size of their results.
pub fn line(run: Range<usize>, ctx: &Ctx) -> Line {
    let mut line = Line::new(Shape::Clipped).with(&format!("{} reads  ", run.len()), Role::Text.bold());
    let calls = run.filter_map(|item| finished_read(item, &ctx.session.transcript));
    line = line.with_trailer(&result_size(calls.clone(), ctx), Role::Dim).with_trailer(" ▸", Role::Accent);
    let calls = Vec::from_iter(calls.take(CALLS_NAMED));
    let by_tool = calls.chunk_by(|a, b| a.name() == b.name()).map(|calls| {
        // A folder that was just named is left out.
        let short = calls.windows(2).map(|pair| {
            let (before, path) = (pair[0].summary(), pair[1].summary());
            let folder = before.rfind('/').map_or("", |slash| &before[..=slash]);
            path.strip_prefix(folder).filter(|name| !name.is_empty() && !name.contains('/')).unwrap_or(path)
        });
        let subjects = Vec::from_iter([calls[0].summary()].into_iter().chain(short));
        format!("{} {}", calls[0].name(), subjects.join(", "))
    });
    line.push(&Vec::from_iter(by_tool).join(" · "), Role::Text);
    let (mark, role) = state_mark(CallState::Done);
    line.with_mark(Mark::gutter(format!("{mark} "), role))
}
