//! The conversation of one branch. It is valid whatever the log lost: every call gets one result,
//! and no result stands without its call.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::archive::{ArchiveFile, HISTORY_FILE, result_file};
use super::block::{Block, Form};
use super::carried;
use crate::message::{Content, Image, ModelRef, Part, ToolCall};
use crate::session::{
    Body, Cause, Change, Entry, EntryId, Guidance, Notice, Origin, Purpose, Reply, Rewrite, Tag, ToolResult,
    Voids,
};
use crate::text::{for_shell, one_line};

pub const OUTCOME_UNKNOWN: &str = "tiller stopped before this call's result was recorded, so its outcome is unknown. Check before you repeat it.";

#[derive(Clone, Default)]
pub(super) struct History {
    pub items: Vec<Item>,
    pub open_calls: VecDeque<ToolCall>,
    pub turn_start: Option<EntryId>,
    /// The guidance that still holds, oldest first.
    pub standing: Vec<Arc<Entry>>,
    /// What a compaction may carry something over from, even if an earlier one left it out.
    pub to_carry: Arc<Vec<Arc<Entry>>>,
    /// The latest turn has ended well.
    pub is_work_done: bool,
}

#[derive(Clone)]
pub(super) struct Item {
    pub entry: Arc<Entry>,
    pub block: Block,
    /// For a tool result, the call that it answers.
    call: Option<Arc<ToolCall>>,
}

impl History {
    pub fn apply(&mut self, entry: &Arc<Entry>) {
        let user = |text, images| Block::new(Origin::User, "", (entry.id, 0), Content::User { text, images });
        if carried::may_come_from(entry) {
            Arc::make_mut(&mut self.to_carry).push(entry.clone());
        }
        match &entry.body {
            Body::TurnEnded { .. } => self.is_work_done = carried::ends_work(entry),
            Body::User(message) => {
                self.is_work_done = false;
                if !message.mid_turn {
                    self.turn_start = Some(entry.id);
                }
                self.push_message(entry, [user(message.full_text(), message.images().cloned().collect())]);
            }
            Body::UserAction(action) => self.push_message(entry, [user(action.text.clone(), Vec::new())]),
            Body::Reply(reply) => self.push_reply(entry, reply),
            Body::ToolResult(result) => self.push_result(entry, result),
            Body::Notice(notice) => self.push_notice(entry, notice),
            Body::Guidance(guidance) => self.push_guidance(entry, guidance),
            Body::Rewrite(rewrite) if rewrite.cause == Cause::Reasoning => self.drop_all_reasoning(rewrite),
            Body::Rewrite(rewrite) => self.rewrite(entry, rewrite),
            // A request never goes out with a call open, so the result was lost.
            Body::Request(request) if request.purpose != Purpose::Ping => {
                self.close_calls(entry, self.open_calls.len())
            }
            _ => {}
        }
    }

    fn push_message(&mut self, entry: &Arc<Entry>, blocks: impl IntoIterator<Item = Block>) {
        self.close_calls(entry, self.open_calls.len());
        self.items.extend(blocks.into_iter().map(|block| Item { entry: entry.clone(), block, call: None }));
    }

    fn push_reply(&mut self, entry: &Arc<Entry>, reply: &Reply) {
        let is_blank = |part: &Part| matches!(part, Part::Text { text, .. } if text.trim().is_empty());
        self.is_work_done &= !reply.is_said();
        // Providers refuse a message that holds only reasoning.
        let says_nothing =
            reply.parts.iter().all(|part| is_blank(part) || matches!(part, Part::Reasoning { .. }));
        if !reply.is_said() || says_nothing {
            return;
        }
        let blocks =
            reply.parts.iter().enumerate().filter(|(_, part)| !is_blank(part)).map(|(index, part)| {
                let (origin, name) = match part {
                    Part::Text { .. } => (Origin::Assistant, ""),
                    Part::Reasoning { .. } => (Origin::Reasoning, ""),
                    Part::Call(call) => (Origin::Assistant, call.name.as_str()),
                };
                Block::new(origin, name, (entry.id, index), Content::Assistant(part.clone()))
            });
        self.push_message(entry, blocks);
        self.open_calls = reply.calls().cloned().collect();
    }

    fn push_result(&mut self, entry: &Arc<Entry>, result: &ToolResult) {
        let Some(place) = self.open_calls.iter().position(|call| call.id == result.call_id) else { return };
        self.close_calls(entry, place);
        if let Some(call) = self.open_calls.pop_front() {
            let block = Block::result(entry.id, &call, result, Form::Whole);
            self.items.push(Item { entry: entry.clone(), block, call: Some(Arc::new(call)) });
        }
    }

    /// Answers the first `count` open calls, whose results the log has lost.
    fn close_calls(&mut self, entry: &Arc<Entry>, count: usize) {
        for call in self.open_calls.drain(..count) {
            let mut block =
                Block::result(entry.id, &call, &ToolResult::error(&call.id, OUTCOME_UNKNOWN), Form::Whole);
            (block.tag.source, block.tag.text) = (None, Some(OUTCOME_UNKNOWN.into()));
            self.items.push(Item { entry: entry.clone(), block, call: None });
        }
    }

    fn push_notice(&mut self, entry: &Arc<Entry>, notice: &Notice) {
        let block =
            |content| Block::new(Origin::Measure(notice.measure.as_str().into()), "", (entry.id, 0), content);
        let text = notice.text.clone();
        let Some(call_id) = &notice.call_id else {
            return self.push_message(entry, [block(Content::User { text, images: Vec::new() })]);
        };
        let last = self.items.iter().rfind(|item| !matches!(*item.block.content, Content::Appendix(_)));
        if last.and_then(|item| item.call.as_ref()).is_some_and(|call| call.id == *call_id) {
            self.items.push(Item { entry: entry.clone(), block: block(Content::Appendix(text)), call: None });
        }
    }

    fn push_guidance(&mut self, entry: &Arc<Entry>, guidance: &Guidance) {
        self.standing.retain(|earlier| {
            !matches!(&earlier.body, Body::Guidance(earlier) if earlier.is_about(&guidance.origin, &guidance.topic))
        });
        if guidance.reminder.is_some() {
            self.standing.push(entry.clone());
        }
        let content = Content::User { text: guidance.text.clone(), images: Vec::new() };
        self.push_message(
            entry,
            [Block::new(guidance.origin.clone(), &guidance.topic, (entry.id, 0), content)],
        );
    }

    /// Says again what still holds. A reminder that only repeats guidance among `kept` is left out.
    fn push_reminders(&mut self, kept: &[Item]) {
        for entry in &self.standing {
            let Body::Guidance(Guidance { origin, topic, text, reminder: Some(reminder), .. }) = &entry.body
            else {
                continue;
            };
            if reminder != text || !kept.iter().any(|item| item.entry.id == entry.id) {
                let mut block = Block::written(origin.clone(), reminder.clone());
                block.tag.name = topic.as_str().into();
                self.items.push(Item { entry: entry.clone(), block, call: None });
            }
        }
    }

    fn rewrite(&mut self, entry: &Arc<Entry>, rewrite: &Rewrite) {
        match rewrite.voids {
            Voids::All => {
                self.drop_signed_reasoning(0, rewrite);
                self.change(entry, rewrite);
            }
            Voids::Later => {
                let before = Vec::from_iter(self.items.iter().map(|item| item.tag().clone()));
                self.change(entry, rewrite);
                let same =
                    self.items.iter().zip(&before).take_while(|(item, tag)| item.tag() == *tag).count();
                // A reply's reasoning stands or falls with its calls.
                let changed = self.items.get(same).map(|item| item.entry.id);
                let of_reply =
                    self.items[..same].iter().rev().take_while(|item| Some(item.entry.id) == changed);
                self.drop_signed_reasoning(same - of_reply.count(), rewrite);
            }
            Voids::Nothing => self.change(entry, rewrite),
        }
    }

    fn drop_signed_reasoning(&mut self, from: usize, rewrite: &Rewrite) {
        let mut later = self.items.split_off(from);
        later.retain(|item| {
            !matches!(*item.block.content, Content::Assistant(Part::Reasoning { signed: true, .. }))
                || item.is_spared_by(rewrite)
        });
        self.items.append(&mut later);
    }

    fn change(&mut self, entry: &Arc<Entry>, rewrite: &Rewrite) {
        let archive = rewrite.archive.as_deref();
        match &rewrite.change {
            Change::Strip(notices) => {
                let is_notice = |item: &Item| matches!(item.block.tag.origin, Origin::Measure(_));
                self.items.retain(|item| !(is_notice(item) && notices.contains(&item.entry.id)));
            }
            Change::Stub(entries) => self.reform(entries, Form::Stub { archive }),
            Change::Restore(results) => self.reform(results, Form::Whole),
            Change::Shrink { result, bytes } => self.reform(&[*result], Form::Cut { bytes: *bytes, archive }),
            Change::Compact { summary, keep_from, finished } => {
                self.compact(entry, summary, *keep_from, finished, archive)
            }
            Change::LeaveOut { from, note } => self.leave_out(entry, &rewrite.cause, *from, note),
            Change::Setup(_) if rewrite.for_model.is_some() => {}
            Change::Setup(_) => {
                let amends = |entry: &Entry| matches!(&entry.body, Body::Guidance(guidance) if guidance.amends.is_some());
                self.items.retain(|item| !amends(&item.entry));
                self.standing.retain(|entry| !amends(entry));
            }
            Change::Rewind(_) | Change::Reasoning | Change::Workaround(_) => {}
        }
    }

    /// A provider does not say which piece it refused: it may be unsigned, or a signature on a call.
    fn drop_all_reasoning(&mut self, rewrite: &Rewrite) {
        self.items.retain(|item| {
            !matches!(*item.block.content, Content::Assistant(Part::Reasoning { .. }))
                || item.is_spared_by(rewrite)
        });
        for item in self.items.iter_mut().filter(|item| !item.is_spared_by(rewrite)) {
            if let Content::Assistant(Part::Call(call @ ToolCall { echo: Some(_), .. })) =
                &*item.block.content
            {
                let bare = Part::Call(ToolCall { echo: None, ..call.clone() });
                item.block.content = Arc::new(Content::Assistant(bare));
            }
        }
    }

    fn leave_out(&mut self, entry: &Arc<Entry>, cause: &Cause, from: EntryId, note: &str) {
        let is_first = |item: &Item| item.entry.id >= from && matches!(item.entry.body, Body::Reply(_));
        let Some(first) = self.items.iter().position(is_first) else { return };
        let mut later = self.items.split_off(first);
        let lines = [note.to_owned()].into_iter().chain(later.iter().filter_map(Item::refusal));
        let note = Vec::from_iter(lines).join("\n");
        later.retain(|item| {
            !matches!(item.entry.body, Body::Reply(_) | Body::Notice(_))
                && item.tag().origin != Origin::ToolResults
        });
        self.open_calls.clear();
        let mut block = Block::written(Origin::Measure(cause.name().into()), note);
        block.tag.name = "steps left out".into();
        self.items.push(Item { entry: entry.clone(), block, call: None });
        self.items.append(&mut later);
    }

    fn reform(&mut self, entries: &[EntryId], form: Form) {
        let entries: HashSet<_> = entries.iter().collect();
        for item in self.items.iter_mut().filter(|item| entries.contains(&item.entry.id)) {
            if let (Some(call), Body::ToolResult(result)) = (&item.call, &item.entry.body) {
                item.block = Block::result(item.entry.id, call, result, form);
            } else if let Form::Stub { archive: Some(archive) } = form
                && let Some((short, _)) = item.block.with_stubbed_arguments(archive)
            {
                item.block = short;
            }
        }
    }

    /// The files that the stubs for these entries would name.
    pub fn files_of(&self, entries: &[EntryId]) -> Vec<ArchiveFile> {
        let entries: HashSet<_> = entries.iter().collect();
        let items = self.items.iter().filter(|item| entries.contains(&item.entry.id));
        let files = items.flat_map(|item| match &item.entry.body {
            Body::ToolResult(result) => vec![result_file(item.entry.id, result)],
            _ => item.block.with_stubbed_arguments("").map(|(_, files)| files).unwrap_or_default(),
        });
        files.collect()
    }

    fn compact(
        &mut self,
        entry: &Arc<Entry>,
        summary: &str,
        keep_from: Option<EntryId>,
        finished: &[EntryId],
        archive: Option<&str>,
    ) {
        self.close_calls(entry, self.open_calls.len());
        let starts_kept = |item: &Item| {
            keep_from.is_some_and(|first| item.entry.id >= first)
                && item.block.tag.source.is_some()
                && matches!(*item.block.content, Content::User { .. } | Content::Assistant(_))
        };
        let kept = self.items.split_off(self.items.iter().position(starts_kept).unwrap_or(self.items.len()));
        let turn_start = self.turn_start;
        self.items.retain(|item| {
            let is_message =
                matches!(item.entry.body, Body::User(_)) && item.block.tag.origin == Origin::User;
            is_message && Some(item.entry.id) >= turn_start && !finished.contains(&item.entry.id)
        });
        self.standing.retain(|guidance| !finished.contains(&guidance.id));
        let file = archive.map(|folder| for_shell(format!("{folder}/{HISTORY_FILE}")));
        let file = file.map(|file| format!(" For its exact text, grep {file}")).unwrap_or_default();
        let text = format!("[Earlier work in this session was condensed to these notes.{file}]\n\n{summary}");
        self.items.push(Item {
            entry: entry.clone(),
            block: Block::written(Origin::Summary, text),
            call: None,
        });
        self.push_reminders(&kept);
        self.items.extend(kept);
    }
}

impl Item {
    pub fn tag(&self) -> &Tag {
        &self.block.tag
    }

    /// The user's no to the call that this answers, which holds for whichever model goes on.
    fn refusal(&self) -> Option<String> {
        let (Some(call), Body::ToolResult(result)) = (&self.call, &self.entry.body) else { return None };
        let reason = result.refusal.as_ref()?;
        let (subject, colon) = (one_line(&call.subject(), 200), if reason.is_empty() { "" } else { ": " });
        Some(format!("[The user said no to `{} {subject}`{colon}{reason}]", call.name))
    }

    /// It is part of a reply by a model whose requests the rewrite leaves alone.
    fn is_spared_by(&self, rewrite: &Rewrite) -> bool {
        matches!((&self.entry.body, &rewrite.for_model), (Body::Reply(reply), Some(model)) if reply.model != *model)
    }

    pub fn images(&self) -> &[Image] {
        match &*self.block.content {
            Content::User { images, .. } | Content::Result { images, .. } => images,
            Content::Assistant(_) | Content::Appendix(_) => &[],
        }
    }

    /// Reasoning and echoes go back only to the model that made them.
    pub fn for_model(&self, model: Option<&ModelRef>) -> Option<Block> {
        let (Body::Reply(reply), Content::Assistant(part)) = (&self.entry.body, &*self.block.content) else {
            return Some(self.block.clone());
        };
        let part = match part {
            _ if Some(&reply.model) == model => return Some(self.block.clone()),
            Part::Reasoning { .. } => return None,
            Part::Text { echo: None, .. } | Part::Call(ToolCall { echo: None, .. }) => {
                return Some(self.block.clone());
            }
            Part::Text { text, .. } => Part::Text { text: text.clone(), echo: None },
            Part::Call(call) => Part::Call(ToolCall { echo: None, ..call.clone() }),
        };
        Some(Block { tag: self.block.tag.clone(), content: Arc::new(Content::Assistant(part)) })
    }
}
