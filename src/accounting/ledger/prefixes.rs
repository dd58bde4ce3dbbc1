//! Which prefixes of earlier requests the provider still holds, and how a request finds one.
//!
//! Some caches hold a prompt only up to a mark, and look only a little way back for it. So one rule
//! places a request's marks and says what that request will read.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use foldhash::HashMap;
use jiff::Timestamp;

use super::block::{BlockId, SizedBlock};
use crate::catalog::CacheTerms;
use crate::message::{Effort, ModelRef};
use crate::session::{Origin, Tag};
use crate::steering::CLOSING_KEY;

/// Providers keep a cache for each model and effort.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct CacheId(u64);

impl CacheId {
    pub fn of(model: &ModelRef, effort: Option<Effort>) -> Self {
        Self(hash((model, effort.map(|effort| effort as u8))))
    }
}

/// Which prefixes of a request a cache holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holds {
    Marked,
    Whole,
    Any,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Setup,
    Message,
    Reply,
    Result,
    /// A notice after a step's results. A mark stands before it.
    Appendix,
    Notice,
}

/// The leading blocks of a request. All places in it are counts of blocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    /// `None` if the last block has never been sent.
    block: Option<BlockId>,
    last: Kind,
    hash: u64,
    blocks: usize,
    /// How many messages of the user's and runs of results it has.
    messages: usize,
    setup: usize,
    /// Where the last mark of a request goes that ends here.
    end: usize,
    /// That place in the request that got the latest reply.
    before_reply: usize,
    /// The last such place that stripping the notices leaves as it is.
    before_notices: Option<usize>,
}

impl Prefix {
    fn then(self, block: Option<BlockId>, tag: &Tag) -> Self {
        let after_results = matches!(self.last, Kind::Result | Kind::Appendix);
        let last = match &tag.origin {
            Origin::Assistant | Origin::Reasoning => Kind::Reply,
            Origin::ToolResults => Kind::Result,
            Origin::User | Origin::Summary => Kind::Message,
            _ if self.last == Kind::Setup && tag.source.is_none() => Kind::Setup,
            Origin::Measure(key) if tag.name.is_empty() && after_results && **key != *CLOSING_KEY => {
                Kind::Appendix
            }
            Origin::Measure(_) if tag.name.is_empty() => Kind::Notice,
            _ => Kind::Message,
        };
        let blocks = self.blocks + 1;
        let mut next = Self { block, last, hash: hash((self.hash, block)), blocks, end: blocks, ..self };
        match last {
            Kind::Setup => next.setup = blocks,
            Kind::Reply if self.last != Kind::Reply => next.before_reply = self.end,
            Kind::Reply => {}
            Kind::Result => next.messages += usize::from(!after_results),
            Kind::Message => next.messages += 1,
            Kind::Appendix => {
                next.end = self.end;
                next.before_notices.get_or_insert(self.end);
            }
            Kind::Notice => {
                next.messages += 1;
                next.before_notices.get_or_insert(self.before_reply);
            }
        }
        next
    }
}

#[derive(Clone, Default)]
pub(super) struct Prefixes {
    /// Of the last billed request, shortest first.
    last: Vec<Prefix>,
    last_cache: CacheId,
    last_expiry: Timestamp,
    /// The log does not say how the provider caches, so this has each way. [`Holds::Any`] leaves out `last`.
    expiries: HashMap<(CacheId, Holds, u64), Timestamp>,
}

impl Prefixes {
    /// A request was billed that has `shared` blocks of the one before, and then `added`.
    pub fn note<'t>(
        &mut self,
        (cache, expiry): (CacheId, Timestamp),
        shared: usize,
        added: impl Iterator<Item = (BlockId, &'t Tag)>,
        read_any: bool,
    ) {
        for left in self.last.iter().skip(if cache == self.last_cache { shared } else { 0 }) {
            self.expiries.insert((self.last_cache, Holds::Any, left.hash), self.last_expiry);
        }
        self.last.truncate(shared);
        extend(&mut self.last, added.map(|(block, tag)| (Some(block), tag)));
        (self.last_cache, self.last_expiry) = (cache, expiry);

        let marks = self.marks(cache, &self.last).into_iter().map(|at| (Holds::Marked, at));
        let read = self.longest(cache, Holds::Whole, &self.last).filter(|_| read_any);
        let ends = read.into_iter().chain([self.last.len()]).map(|at| (Holds::Whole, at));
        for (holds, at) in marks.chain(ends).filter(|(_, at)| *at > 0) {
            self.expiries.insert((cache, holds, self.last[at - 1].hash), expiry);
        }
    }

    /// What one request has left in this cache lasts longer, since it was read again.
    pub fn renew(&mut self, cache: CacheId, before: Timestamp, after: Timestamp) {
        let own = self.expiries.iter_mut().filter(|((id, ..), _)| *id == cache).map(|(_, expiry)| expiry);
        let last = (self.last_cache == cache).then_some(&mut self.last_expiry);
        own.chain(last).filter(|expiry| **expiry == before).for_each(|expiry| *expiry = after);
    }

    /// The four that a request may have. The one before the notices keeps that prefix alive until they are stripped.
    pub fn marks(&self, cache: CacheId, request: &[Prefix]) -> [usize; 4] {
        let whole = request.last().copied().unwrap_or_default();
        let built_on = self.longest(cache, Holds::Marked, &request[..whole.end.saturating_sub(1)]);
        [whole.setup, whole.before_notices.unwrap_or(0), built_on.unwrap_or(0), whole.end]
    }

    /// That the cache has ever held.
    fn longest(&self, cache: CacheId, holds: Holds, prefixes: &[Prefix]) -> Option<usize> {
        let was_held = |prefix: &&Prefix| self.expiries.contains_key(&(cache, holds, prefix.hash));
        prefixes.iter().rfind(was_held).map(|prefix| prefix.blocks)
    }

    fn is_alive(&self, cache: CacheId, holds: Holds, prefix: &Prefix, now: Timestamp) -> bool {
        let is_of_last = holds == Holds::Any && cache == self.last_cache && is_among(prefix, &self.last);
        (is_of_last && now <= self.last_expiry)
            || self.expiries.get(&(cache, holds, prefix.hash)).is_some_and(|expiry| now <= *expiry)
    }

    /// How many leading blocks a request that went out `now` would read. The one `in_flight` is taken to succeed.
    pub fn found(
        &self,
        cache: CacheId,
        request: &[Prefix],
        in_flight: &[Prefix],
        terms: CacheTerms,
        now: Timestamp,
    ) -> usize {
        let holds = match terms.look_back {
            None => Holds::Any,
            Some(_) if terms.is_marked => Holds::Marked,
            Some(_) => Holds::Whole,
        };
        let (marks, reach) = (self.marks(cache, request), terms.look_back.unwrap_or(0));
        let messages = request.last().map_or(0, |whole| whole.messages);
        let is_in_reach = |prefix: &Prefix| match holds {
            Holds::Marked => marks.iter().any(|mark| (prefix.blocks..=prefix.blocks + reach).contains(mark)),
            Holds::Whole => messages - prefix.messages <= reach,
            Holds::Any => true,
        };
        let marks_in_flight = self.marks(cache, in_flight);
        let is_being_written = |prefix: &Prefix| {
            is_among(prefix, in_flight)
                && match holds {
                    Holds::Marked => marks_in_flight.contains(&prefix.blocks),
                    Holds::Whole => prefix.blocks == in_flight.len(),
                    Holds::Any => true,
                }
        };
        let is_held = |prefix: &Prefix| is_being_written(prefix) || self.is_alive(cache, holds, prefix, now);
        request
            .iter()
            .rfind(|prefix| is_in_reach(prefix) && is_held(prefix))
            .map_or(0, |prefix| prefix.blocks)
    }

    /// Of a request with these tags, shortest first.
    pub fn of<'t>(
        &self,
        tags: impl IntoIterator<Item = &'t Tag>,
        blocks: &[SizedBlock],
        ids: &HashMap<Tag, BlockId>,
    ) -> Vec<Prefix> {
        let mut tags = tags.into_iter().peekable();
        let is_next = |prefix: &&Prefix| {
            tags.next_if(|tag| prefix.block.is_some_and(|block| blocks[block.0].tag == **tag)).is_some()
        };
        let mut prefixes = self.last.iter().take_while(is_next).copied().collect();
        extend(&mut prefixes, tags.map(|tag| (ids.get(tag).copied(), tag)));
        prefixes
    }
}

fn extend<'t>(prefixes: &mut Vec<Prefix>, blocks: impl Iterator<Item = (Option<BlockId>, &'t Tag)>) {
    for (block, tag) in blocks {
        prefixes.push(prefixes.last().copied().unwrap_or_default().then(block, tag));
    }
}

fn is_among(prefix: &Prefix, request: &[Prefix]) -> bool {
    request.get(prefix.blocks - 1).is_some_and(|other| other.hash == prefix.hash)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
