//! What a billed request would have been billed with other blocks, or another cache.

use crate::accounting::ledger::{Billed, CacheBreak};
use crate::message::Usage;

/// Of a request's recorded blocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub all: u64,
    /// The start that a warm cache finds.
    pub shared: u64,
}

impl Size {
    fn times(self, factor: f64) -> Self {
        let scaled = |size: u64| (size as f64 * factor).round() as u64;
        Self { all: scaled(self.all), shared: scaled(self.shared) }
    }
}

/// A request as it really went.
pub(super) struct Actual<'a> {
    pub request: &'a Billed,
    pub size: Size,
    /// It came within the lifetime of the cache before it.
    pub was_warm: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CacheOutcome {
    AsBilled,
    /// The replay has renewed a cache that really expired.
    Hit,
    /// The replay has let a cache expire that really lasted.
    Miss,
}

impl Actual<'_> {
    pub fn corrected(&self, size: Size, cache: CacheOutcome) -> Usage {
        let Billed { bill, drift, .. } = self.request;
        let (was, would_be) = (self.size.times(*drift), size.times(*drift));
        let prompt = bill.usage.prompt_tokens().saturating_add(would_be.all).saturating_sub(was.all);
        let cacheable = prompt.saturating_sub(would_be.all - would_be.shared);
        let read = bill.usage.cache_read_input_tokens;
        let read = match cache {
            CacheOutcome::Miss => 0,
            CacheOutcome::Hit if bill.cache_reported => cacheable,
            _ if !self.missed(was) => {
                read.saturating_add(would_be.shared).saturating_sub(was.shared).min(cacheable.max(read))
            }
            // What was read despite the miss is the start of the prompt, and the change may reach into it.
            _ if would_be.shared < was.shared => read.min(cacheable),
            _ => read,
        };
        let (read, rest) = (read.min(prompt), prompt.saturating_sub(read));
        let writes = bill.usage.cache_creation_input_tokens > 0;
        let fresh = if writes { bill.usage.input_tokens.min(rest) } else { rest };
        Usage {
            input_tokens: fresh,
            cache_read_input_tokens: read,
            cache_creation_input_tokens: rest - fresh,
            ..bill.usage
        }
    }

    /// The cache failed for a reason that no setting changes.
    fn missed(&self, was: Size) -> bool {
        let Billed { bill, cache_break, .. } = self.request;
        let read = bill.usage.cache_read_input_tokens;
        !bill.cache_reported
            || (!self.was_warm && read < was.shared)
            || cache_break.as_ref().is_some_and(CacheBreak::is_unprovoked)
            || (read == 0 && was.shared > 0)
    }
}
