//! A guess at how much of a prompt came from the cache, for an attempt that never reports usage.
//! Without it, each interrupt would be estimated at up to fifty times its real cost.

use std::time::{Duration, Instant};

use super::usage::ReportedUsage;

/// A request body, without the brackets that close its history.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    length: usize,
    hash: blake3::Hash,
    sent: Instant,
}

/// The latest request for which the provider used its cache, with its size in tokens.
#[derive(Default)]
pub(super) struct CacheEstimate(Option<(Prefix, u64)>);

impl CacheEstimate {
    /// Also returns the tokens of `body` that are probably cached.
    pub fn measure(&self, body: &str, lifetime: Duration) -> (Prefix, u64) {
        // What stands before this names the previous response, and is no part of the prompt.
        let body = &body[body.find("\"stream\":").unwrap_or(0)..];
        let bytes = body.strip_suffix("]}").unwrap_or(body).as_bytes();
        let warm =
            self.0.filter(|(prefix, _)| prefix.length <= bytes.len() && prefix.sent.elapsed() < lifetime);
        let (shared, rest) = bytes.split_at(warm.map_or(0, |(prefix, _)| prefix.length));
        let mut hasher = blake3::Hasher::new();
        let hash = hasher.update(shared).finalize();
        let cached = warm.filter(|(prefix, _)| prefix.hash == hash).map_or(0, |(_, tokens)| tokens);
        (Prefix { length: bytes.len(), hash: hasher.update(rest).finalize(), sent: Instant::now() }, cached)
    }

    pub fn learn(&mut self, prefix: Prefix, reported: &ReportedUsage) {
        let usage = reported.usage;
        if usage.prompt_tokens() > 0 {
            self.0 = (usage.prompt_tokens() > usage.input_tokens).then_some((prefix, usage.prompt_tokens()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_timely_extension_is_warm() {
        let mut reported = ReportedUsage::default();
        (reported.usage.input_tokens, reported.usage.cache_read_input_tokens) = (10, 90);
        let (mut cache_estimate, lifetime) = (CacheEstimate::default(), Duration::from_mins(5));
        cache_estimate.learn(cache_estimate.measure("{[one]}", lifetime).0, &reported);
        assert_eq!(
            ["{[one,two]}", "{[won,two]}", "{[]}"].map(|body| cache_estimate.measure(body, lifetime).1),
            [100, 0, 0]
        );
        assert_eq!(cache_estimate.measure("{[one,two]}", Duration::ZERO).1, 0);
    }
}
