//! Works out what each request of another agent's log carried, which such logs do not record.

use std::sync::Arc;

use super::Context;
use crate::session::import::{Format, Imported};
use crate::session::{Body, Delta, Entry, EntryId, Log, Origin, Run, Section, Tag};

const INFERRED_NAME: &str = "system prompt and tools (inferred)";
const INFERRED_TEXT: &str =
    "The log does not hold this text. Its size is what the first request was billed beyond its messages.";

/// The log with the blocks of every request filled in. Only a rewrite costs more than what it adds.
pub fn retrace(imported: Imported) -> Log {
    let Imported { format, mut log, preamble, .. } = imported;
    if format == Format::Tiller {
        return log;
    }
    let head = head(&log.entries, &preamble);
    let mut context = Context::default();
    let (mut base, mut sent): (Option<EntryId>, Vec<Tag>) = (None, Vec::new());
    let mut rewritten = true;
    for entry in &mut log.entries {
        rewritten |= matches!(entry.body, Body::Rewrite(_));
        if let Entry { id, body: Body::Request(request), .. } = Arc::make_mut(entry) {
            let history = |from: usize| context.history.items[from..].iter().map(|item| item.tag().clone());
            request.base = base.replace(*id);
            if std::mem::take(&mut rewritten) {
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
        context.apply(entry);
    }
    log
}

/// The sections that the log shows, after one block for all that it does not.
fn head(entries: &[Arc<Entry>], preamble: &[Section]) -> Vec<Tag> {
    let mut head: Vec<_> = preamble.iter().map(Section::tag).collect();
    let first_bill = entries.iter().enumerate().find_map(|(at, entry)| match &entry.body {
        Body::Reply(reply) => Some((at, reply.bill?)),
        _ => None,
    });
    if let Some((at, bill)) = first_bill {
        let known = Context::of(&entries[..at]).tokens() + head.iter().map(|tag| tag.tokens).sum::<u64>();
        let unknown = bill.usage.prompt_tokens().saturating_sub(known).clamp(1, u64::from(u32::MAX));
        head.insert(
            0,
            Tag { tokens: unknown, ..Tag::of_text(Origin::System, INFERRED_NAME, INFERRED_TEXT.into()) },
        );
    }
    head
}
