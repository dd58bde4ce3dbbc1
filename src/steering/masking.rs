//! Replaces old, large tool results and arguments with stubs. Each rewrite may cost a warm cache, so they go in batches.

use super::measure::{Measure, NextRequest, Seam, Status};
use super::shifts::AtWork;
use crate::message::ToolCall;
use crate::session::{Cause, Change, EntryId, Origin, Rewrite, Tag, ToolResult};
use crate::settings::{Masking, Settings};
use crate::text::{count, one_line};

pub const MEASURE: Measure = Measure {
    key: "mask_old_results",
    wordings: &[RESULT_STUB, ARGUMENT_STUB],
    status: |situation| match situation.settings.mask_old_results {
        Masking::Off => Status::switched(false),
        Masking::WhenCold => Status::on("only when the cache is already lost"),
        Masking::WhenCheaper => Status::on("when the cache is lost, or a batch pays for losing it"),
        Masking::Always => Status::on("for each full batch, whatever it costs"),
    },
    seam: Seam::History(|next, settings| Vec::from_iter(mask(next, settings))),
    scenario: "large",
};

const RESULT_STUB: &str = "[Result removed to save context ({size} tokens). To see it again, {how}]";
const ARGUMENT_STUB: &str =
    "[You sent this in full. tiller later moved it out of the history ({size} tokens), to {file}]";

/// The model may still be working from the results of this many replies.
const RECENT_REPLIES: usize = 4;
/// A smaller result or call saves too little to be worth its loss.
const LARGE_TOKENS: u64 = 500;
/// A warm cache is broken only for this many tokens at once.
const BATCH_TOKENS: u64 = 4000;
/// A session is expected to go on for as many requests as it has had, up to this many.
const HORIZON: usize = 100;

fn mask(next: &dyn NextRequest, settings: &Settings) -> Option<Rewrite> {
    let mode = settings.mask_old_results;
    if mode == Masking::Off || (mode == Masking::WhenCold && next.extends_warm_cache()) {
        return None;
    }
    // That the cheaper model lacks a cache is no reason to lose the other's.
    let spares_cache = mode != Masking::Always && next.shifts().own_model_waits();
    if spares_cache || next.shifts().at_work == AtWork::Stronger {
        return None;
    }
    let mut old = maskable(next);
    // A model that has to think harder needs what it has read.
    let in_hand = next.work_in_hand();
    old.retain(|(_, id)| !next.was_restored(*id) && !in_hand.as_ref().is_some_and(|work| work.contains(id)));
    let stub = |blocks: &[(usize, EntryId)]| {
        let mut entries: Vec<_> = blocks.iter().map(|(_, id)| *id).collect();
        entries.dedup();
        Change::Stub(entries)
    };
    let is_full = old.iter().map(|(at, _)| next.tags()[*at].tokens).sum::<u64>() >= BATCH_TOKENS;
    let horizon = next.requests_so_far().min(HORIZON);
    let pays = || next.pays_after(stub(&old)).is_some_and(|requests| requests <= horizon);
    let uncached = &old[old.partition_point(|(at, _)| *at < next.cached_blocks())..];

    let batch = match mode {
        Masking::Always if is_full => &old,
        _ if next.cache_may_remain() => return None,
        Masking::WhenCheaper if is_full && pays() => &old,
        // Even behind the cached prefix a rewrite can cost, by voiding the reasoning of a reply that is cached.
        _ if !uncached.is_empty() && !next.loses_cache(stub(uncached)) => uncached,
        _ => return None,
    };
    Some(Rewrite::new(Cause::of(MEASURE.key), stub(batch)))
}

/// What stands in the place of a result of this many tokens, whether it was masked or dropped.
pub fn stub(tokens: u64, call: &ToolCall, result: &ToolResult, file: Option<String>) -> String {
    let how = match (file, &result.full_output) {
        (Some(file), _) => format!("read {file}"),
        (None, Some(file)) => format!("read {}.", file.display()),
        (None, None) => format!("repeat the call: {} {}", call.name, one_line(&call.subject(), 80)),
    };
    RESULT_STUB.replace("{size}", &count(tokens)).replace("{how}", &how)
}

/// What stands in the place of a long string among a call's arguments.
pub fn argument_stub(tokens: u64, file: &str) -> String {
    ARGUMENT_STUB.replace("{size}", &count(tokens)).replace("{file}", file)
}

/// The results and calls that may be masked, as their places among the tags and their entries, oldest first.
fn maskable(next: &dyn NextRequest) -> Vec<(usize, EntryId)> {
    let tags = next.tags();
    let from_reply =
        |(at, tag): (usize, &Tag)| Some((at, tag.source.filter(|_| tag.origin == Origin::Assistant)?.0));
    let mut replies: Vec<_> = tags.iter().enumerate().filter_map(from_reply).collect();
    replies.dedup_by_key(|(_, reply)| *reply);
    let recent = replies.iter().nth_back(RECENT_REPLIES - 1).map_or(0, |(at, _)| *at);
    let large = tags[..recent].iter().enumerate().filter(|(_, tag)| tag.tokens >= LARGE_TOKENS);
    let can_shrink = |tag: &Tag| match tag.origin {
        Origin::ToolResults => true,
        Origin::Assistant => next.has_large_arguments(tag),
        _ => false,
    };
    large.filter(|(_, tag)| can_shrink(tag)).filter_map(|(at, tag)| Some((at, tag.source?.0))).collect()
}
