//! Works out what each request of another agent's log carried, which such logs do not record.

use std::sync::Arc;

use super::Context;
use crate::session::import::{Format, Imported};
use crate::session::{
    Body, Cause, Change, Delta, Entry, EntryId, Log, Origin, Purpose, Rewrite, Run, Section, Tag,
};

const INFERRED_NAME: &str = "system prompt and tools (inferred)";
const INFERRED_TEXT: &str =
    "The log does not hold this text. Its size is what the first request was billed beyond its messages.";

/// The log with the blocks of every request filled in. Only a rewrite costs more than what it adds.
pub fn retrace(imported: Imported) -> Log {
    let Imported { format, mut log, preamble, caveats } = imported;
    if format == Format::Tiller {
        return log;
    }
    let mut head: Vec<_> = preamble.iter().map(Section::tag).collect();
    // With earlier messages missing too, no part of the first bill can be put down to the system prompt.
    if !caveats.starts_midway {
        head.splice(..0, inferred_prompt(&log.entries, &head));
    }
    let mut context = Context::default();
    let (mut base, mut sent): (Option<EntryId>, Vec<Tag>) = (None, Vec::new());
    let mut rewritten = true;
    for entry in &mut log.entries {
        rewritten |= matches!(entry.body, Body::Rewrite(_));
        if let Entry { id, body: Body::Request(request), .. } = Arc::make_mut(entry) {
            let history = |from: usize| context.history.items[from..].iter().map(|item| item.tag().clone());
            request.base = base.replace(*id);
            if request.purpose == Purpose::Ping {
                request.blocks = Delta(vec![Run::Keep(0, sent.len())]);
            } else if std::mem::take(&mut rewritten) {
                let next: Vec<_> = head.iter().cloned().chain(history(0)).collect();
                request.blocks = Delta::between(&sent, &next);
                sent = next;
            } else {
                let kept = sent.len();
                sent.extend(history(kept - head.len()));
                let new = sent[kept..].iter().cloned().map(Run::New);
                request.blocks = Delta([Run::Keep(0, kept)].into_iter().chain(new).collect());
            }
        }
        context.apply(&with_reasoning_kept(entry));
    }
    log
}

/// An entry of another agent's log, as a context has to take it. Those agents send reasoning until the model changes.
pub fn with_reasoning_kept(entry: &Arc<Entry>) -> Arc<Entry> {
    let rewrite = match &entry.body {
        Body::Rewrite(rewrite) if rewrite.cause == Cause::Model => {
            Rewrite::new(Cause::Reasoning, Change::Reasoning)
        }
        Body::Rewrite(rewrite) => Rewrite { voids: crate::session::Voids::Nothing, ..rewrite.clone() },
        _ => return entry.clone(),
    };
    Arc::new(Entry { body: Body::Rewrite(rewrite), ..**entry })
}

/// One block for all that the first request was billed beyond its messages and the sections that the log shows.
fn inferred_prompt(entries: &[Arc<Entry>], shown: &[Tag]) -> Option<Tag> {
    let (at, bill) = entries.iter().enumerate().find_map(|(at, entry)| match &entry.body {
        Body::Reply(reply) => Some((at, reply.bill?)),
        _ => None,
    })?;
    let known = Context::of(&entries[..at]).tokens() + shown.iter().map(|tag| tag.tokens).sum::<u64>();
    let tokens = bill.usage.prompt_tokens().saturating_sub(known).clamp(1, u64::from(u32::MAX));
    Some(Tag { tokens, ..Tag::of_text(Origin::System, INFERRED_NAME, INFERRED_TEXT.into()) })
}
