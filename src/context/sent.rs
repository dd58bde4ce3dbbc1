//! The last request that went out, and what its reported size says of the next one.

use crate::session::{Body, Change, Delta, Entry, EntryId, Rewrite, Tag};

/// How far the estimates are trusted to be off. Past that, the difference is not in the text.
const SCALES: (f64, f64) = (0.3, 3.0);

#[derive(Clone, Default)]
pub struct Sent {
    /// Absent if the list of blocks was lost with a damaged entry.
    request: Option<EntryId>,
    tags: Vec<Tag>,
    tokens: u64,
    measured: Option<Measurement>,
}

#[derive(Clone, Copy)]
struct Measurement {
    estimated: u64,
    reported: u64,
    /// No rewrite has come since.
    is_prefix: bool,
}

impl Sent {
    pub fn apply(&mut self, entry: &Entry) {
        match &entry.body {
            Body::Request(request) => {
                if request.base != self.request {
                    (self.tags, self.tokens) = (Vec::new(), 0);
                }
                let shared = request.blocks.shared_prefix();
                let after_shared = |tags: &[Tag]| {
                    tags.iter().skip(shared).fold(0, |sum, tag| tag.tokens.saturating_add(sum))
                };
                let kept = self.tokens.saturating_sub(after_shared(&self.tags));
                self.request = request.blocks.apply(&mut self.tags).then_some(entry.id);
                if self.request.is_none() {
                    self.tags.clear();
                }
                self.tokens = kept.saturating_add(after_shared(&self.tags));
            }
            Body::Reply(reply) if Some(reply.request) == self.request => {
                let reported =
                    reply.bill.filter(|bill| !bill.estimated).map_or(0, |bill| bill.usage.prompt_tokens());
                if reported > 0 && self.tokens > 0 {
                    self.measured = Some(Measurement { estimated: self.tokens, reported, is_prefix: true });
                }
            }
            Body::Rewrite(Rewrite { change: Change::Setup(_), cause }) if cause == Rewrite::MODEL => {
                self.measured = None
            }
            Body::Rewrite(_) => self.measured.iter_mut().for_each(|measured| measured.is_prefix = false),
            _ => {}
        }
    }

    /// How to log a request with these blocks.
    pub fn delta_to(&self, tags: &[Tag]) -> (Option<EntryId>, Delta<Tag>) {
        (self.request, Delta::between(&self.tags, tags))
    }

    /// The estimate for the last request.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Reported tokens for each estimated one.
    pub fn scale(&self) -> f64 {
        self.measured
            .map_or(1.0, |last| (last.reported as f64 / last.estimated as f64).clamp(SCALES.0, SCALES.1))
    }

    /// What the provider would count for a request that is estimated at `tokens`.
    pub fn project(&self, tokens: u64) -> u64 {
        let (known, unknown) = match self.measured {
            Some(last) if last.is_prefix && tokens >= last.estimated => {
                (last.reported, tokens - last.estimated)
            }
            _ => (0, tokens),
        };
        known.saturating_add((unknown as f64 * self.scale()) as u64)
    }

    /// Whether a count of `reported` for the last request means that the server dropped a part of it.
    pub fn looks_truncated(&self, reported: u64) -> bool {
        let stopped_growing = self.measured.is_some_and(|last| {
            last.is_prefix
                && self.tokens > last.estimated.saturating_add(300)
                && (1500..=last.reported).contains(&reported)
        });
        let far_below =
            reported > 0 && self.tokens > 5000 && (reported as f64) < self.tokens as f64 * SCALES.0;
        stopped_growing || far_below
    }
}
