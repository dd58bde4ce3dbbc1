//! From the log to a request. Pure: the same entries always give the same blocks.

mod amend;
mod archive;
mod base_prompt;
mod block;
mod carried;
mod compaction;
mod effort;
mod exposure;
mod history;
mod pastes;
mod plan;
mod retrace;
mod setup;
mod sharing;
mod side_question;

use std::collections::HashMap;
use std::sync::Arc;

pub use block::Block;
pub use compaction::compact_at;
pub use effort::EffortPlan;
pub use exposure::McpOffer;
pub use history::OUTCOME_UNKNOWN;
pub use plan::plan_approval;
pub use retrace::{Retracer, with_reasoning_kept};
pub use setup::{SKILLS_HEADING, SetupInputs, environment_section, instructions_section, skill_sections};

use crate::message::{Image, ModelRef, Prompt, ToolCall};
use crate::session::{
    Body, Cause, Change, Entry, EntryId, Guidance, Notice, Origin, Rewrite, Setup, Tag, Voids, Workarounds,
    branch,
};
use crate::steering::Shifts;
use archive::{ArchiveFile, history_file};
use effort::Efforts;
use history::History;

/// An incremental fold over a log's entries.
#[derive(Clone, Default)]
pub struct Context {
    /// Every entry so far, since a rewind may go to any of them. Shared, so that a copy costs no more in a long session.
    entries: Arc<Vec<Arc<Entry>>>,
    /// Those that follow in a copy which prices a change.
    supposed: Vec<Arc<Entry>>,
    setup: Option<Arc<Setup>>,
    /// The tags of the setup.
    head: Vec<Tag>,
    history: History,
    workarounds: Workarounds,
    efforts: Efforts,
    shifts: Shifts,
    parked: HashMap<ModelRef, sharing::Parked>,
}

impl Context {
    pub fn of(entries: &[Arc<Entry>]) -> Self {
        let mut context = Self::default();
        for entry in entries {
            context.apply(entry);
        }
        context
    }

    pub fn apply(&mut self, entry: &Arc<Entry>) {
        self.follow(entry);
        Arc::make_mut(&mut self.entries).push(entry.clone());
    }

    fn follow(&mut self, entry: &Arc<Entry>) {
        self.efforts.apply(entry, self.setup.as_deref());
        match &entry.body {
            Body::Rewrite(rewrite @ Rewrite { change: Change::Setup(setup), .. }) => {
                self.set_up(setup, rewrite)
            }
            Body::Rewrite(Rewrite { change: Change::Workaround(workaround), .. }) => {
                self.workarounds.apply(workaround)
            }
            Body::Rewrite(Rewrite { change: Change::Rewind(tip), .. }) => {
                self.history = History::default();
                for entry in branch(&self.entries, *tip) {
                    self.history.apply(&entry);
                }
            }
            _ => {}
        }
        self.history.apply(entry);
        self.shifts.apply(&entry.body);
    }

    fn newest_first(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.iter().chain(&self.supposed).rev()
    }

    /// The least reasoning that this change has to drop.
    pub fn voided_by(&self, change: &Change) -> Voids {
        let keeps_start = match change {
            Change::Strip(_) | Change::Stub(_) | Change::Restore(_) | Change::Shrink { .. } => true,
            Change::LeaveOut { .. } => true,
            Change::Setup(next) => self.setup.as_ref().is_some_and(|setup| {
                (&setup.model, setup.effort, &setup.tools, &setup.system)
                    == (&next.model, next.effort, &next.tools, &next.system)
            }),
            // These outlast a rewind, so the history would not be as it was sent.
            Change::Rewind(tip) => {
                !self.newest_first().take_while(|entry| Some(entry.id) > *tip).any(|entry| {
                    matches!(
                        entry.body,
                        Body::Rewrite(Rewrite {
                            change: Change::Setup(_) | Change::Workaround(_) | Change::Reasoning,
                            voids: Voids::All | Voids::Later,
                            ..
                        })
                    )
                })
            }
            Change::Compact { .. } | Change::Reasoning | Change::Workaround(_) => false,
        };
        if keeps_start { Voids::Later } else { Voids::All }
    }

    /// The context as it would be after a change, to price that change before making it.
    pub fn after(&self, change: Change) -> Self {
        let voids = self.voided_by(&change);
        self.after_entries([Body::Rewrite(Rewrite { voids, ..Rewrite::supposed(Cause::Drop, change) })])
    }

    pub fn after_entries(&self, bodies: impl IntoIterator<Item = Body>) -> Self {
        let mut next = self.clone();
        for body in bodies {
            let last = next.newest_first().next();
            let entry = Arc::new(Entry {
                id: EntryId(last.map_or(1, |entry| entry.id.0 + 1)),
                parent: last.map(|entry| entry.id),
                time: last.map(|entry| entry.time).unwrap_or_default(),
                body,
            });
            next.follow(&entry);
            next.supposed.push(entry);
        }
        next
    }

    /// What has to be kept in files before this change, since its stubs or its summary name them.
    pub fn archive_files(&self, change: &Change) -> Vec<ArchiveFile> {
        match change {
            Change::Stub(entries) => self.history.files_of(entries),
            Change::Shrink { result, .. } => self.history.files_of(&[*result]),
            Change::Compact { keep_from, .. } => {
                let entries = branch(&self.entries, self.entries.last().map(|last| last.id));
                let left_out =
                    entries.iter().take_while(|entry| keep_from.is_none_or(|first| entry.id < first));
                vec![history_file(left_out.map(|entry| &**entry))]
            }
            _ => Vec::new(),
        }
    }

    /// Whether a stub for its reply would shorten this block.
    pub fn has_large_arguments(&self, call: &Tag) -> bool {
        let Some((reply, _)) = call.source else { return false };
        let item = self.history.items.iter().find(|item| item.entry.id == reply && item.tag() == call);
        item.is_some_and(|item| item.block.with_stubbed_arguments("").is_some())
    }

    /// Every entry so far, on whatever branch.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub fn setup(&self) -> Option<&Arc<Setup>> {
        self.setup.as_ref()
    }

    pub fn workarounds(&self) -> &Workarounds {
        &self.workarounds
    }

    /// The images in the history, oldest first.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.history.items.iter().flat_map(|item| item.images())
    }

    /// The history as the present model may see it.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let model = self.setup.as_ref().map(|setup| &setup.model);
        self.history.items.iter().filter_map(move |item| item.for_model(model))
    }

    pub fn last_block(&self) -> Option<Block> {
        let model = self.setup.as_ref().map(|setup| &setup.model);
        self.history.items.iter().rev().find_map(|item| item.for_model(model))
    }

    /// The guidance on this topic, while it holds.
    pub fn standing_guidance(&self, origin: &Origin, topic: &str) -> Option<&Guidance> {
        self.all_standing_guidance().find(|guidance| guidance.is_about(origin, topic))
    }

    pub fn all_standing_guidance(&self) -> impl Iterator<Item = &Guidance> {
        self.history.standing.iter().filter_map(|entry| match &entry.body {
            Body::Guidance(guidance) => Some(guidance),
            _ => None,
        })
    }

    /// The tags of the next request, in the order in which caches match.
    pub fn tags(&self) -> Vec<Tag> {
        self.head.iter().cloned().chain(self.blocks().map(|block| block.tag)).collect()
    }

    /// The estimated size of the next request, before calibration.
    pub fn tokens(&self) -> u64 {
        self.setup_tokens() + self.blocks().map(|block| block.tag.tokens).sum::<u64>()
    }

    /// The part of that which precedes the history.
    pub fn setup_tokens(&self) -> u64 {
        self.head.iter().map(|tag| tag.tokens).sum()
    }

    /// The next request, or with other `blocks`, one that shares its setup. `None` before the first setup.
    pub fn request(&self, blocks: impl IntoIterator<Item = Block>) -> Option<(Prompt, Vec<Tag>)> {
        let setup = self.setup.as_ref()?;
        let mut tags = self.head.clone();
        let mut history = Vec::new();
        for block in blocks {
            tags.push(block.tag);
            history.push(block.content);
        }
        let system = setup.system.iter().map(|section| &*section.text).collect::<Vec<_>>().join("\n\n");
        let tools = setup.tools.clone();
        let (model, previous_response) = (setup.model.clone(), self.previous_response());
        Some((
            Prompt {
                model,
                effort: setup.effort,
                effort_changes: self.effort_changes(&tags[self.head.len()..]),
                system,
                tools,
                history,
                previous_response,
                cache_marks: Vec::new(),
            },
            tags,
        ))
    }

    /// Of the last request that was billed, if it went to the present model.
    fn previous_response(&self) -> Option<String> {
        let last = self.newest_first().find_map(|entry| match &entry.body {
            Body::Reply(reply) if reply.bill.is_some() => Some(reply),
            _ => None,
        })?;
        last.diagnosis
            .response_id
            .clone()
            .filter(|_| self.setup.as_ref().is_some_and(|setup| setup.model == last.model))
    }

    /// The calls of the last reply that have no result yet.
    pub fn open_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.history.open_calls.iter()
    }

    /// The message that started the latest turn.
    pub fn turn_start(&self) -> Option<EntryId> {
        self.history.turn_start
    }

    /// The notices of earlier turns that are still in the history.
    pub fn stale_notices(&self) -> impl Iterator<Item = (EntryId, &Notice)> {
        self.history.items.iter().filter_map(|item| match &item.entry.body {
            Body::Notice(notice) if Some(item.entry.id) < self.history.turn_start => {
                Some((item.entry.id, notice))
            }
            _ => None,
        })
    }
}
