//! Token counts as providers report them.

use serde_json::Value;

use super::json::{amount, count};
use crate::message::{ServiceTier, Usage};

/// Each report is a running total, so that it overwrites the one before.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ReportedUsage {
    pub usage: Usage,
    pub has_cache_counts: bool,
    /// The output count covers the whole reply.
    pub is_final: bool,
    pub cost_usd: Option<f64>,
    pub tier: ServiceTier,
}

impl ReportedUsage {
    /// Chat completions and Responses, whose input counts include the cache.
    pub fn read_inclusive(&mut self, usage: &Value) {
        let first = |paths: &[&str]| paths.iter().find_map(|path| count(usage.pointer(path)?));
        let prompt = first(&["/prompt_tokens", "/input_tokens"]).unwrap_or(self.usage.prompt_tokens());
        let read = first(&[
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
            "/cache_read_input_tokens",
        ]);
        let written = first(&[
            "/prompt_tokens_details/cache_write_tokens",
            "/input_tokens_details/cache_write_tokens",
            "/cache_creation_input_tokens",
        ]);
        // Grok on Azure counts cached tokens beside the prompt, not in it.
        let prompt = match read {
            Some(read) if prompt > 0 && read > prompt => prompt + read,
            _ => prompt,
        };
        // Gemini counts reasoning in the total alone.
        let beyond_prompt =
            first(&["/total_tokens"]).filter(|_| prompt > 0).map(|all| all.saturating_sub(prompt));
        let output = first(&["/completion_tokens", "/output_tokens"]).max(beyond_prompt);
        // Zeros stand for "not counted".
        if prompt == 0 && output.unwrap_or(0) == 0 {
            return;
        }
        self.has_cache_counts |= read.is_some();
        self.is_final |= output.is_some();
        let read = read.unwrap_or(self.usage.cache_read_input_tokens).min(prompt);
        let written = written.unwrap_or(self.usage.cache_creation_input_tokens).min(prompt - read);
        self.usage = Usage {
            input_tokens: prompt - read - written,
            cache_read_input_tokens: read,
            cache_creation_input_tokens: written,
            output_tokens: output.unwrap_or(self.usage.output_tokens),
        };
        self.read_cost(usage);
    }

    /// The tier that served a request may not be the one that it asked for.
    pub fn read_tier(&mut self, tier: &Value) {
        self.tier = tier.as_str().map_or(self.tier, ServiceTier::named);
    }

    /// llama.cpp's own count, for builds that leave it out of the usage.
    pub fn read_timings(&mut self, timings: &Value) {
        if let Some(cached) = count(&timings["cache_n"]).filter(|_| self.is_final && !self.has_cache_counts) {
            let cached = cached.min(self.usage.input_tokens);
            self.usage.input_tokens -= cached;
            (self.usage.cache_read_input_tokens, self.has_cache_counts) = (cached, true);
        }
    }

    /// Anthropic's four counts. One that is absent keeps its value.
    pub fn read_disjoint(&mut self, usage: &Value) {
        let update = |known: &mut u64, name: &str| *known = count(&usage[name]).unwrap_or(*known);
        let before = self.usage;
        update(&mut self.usage.input_tokens, "input_tokens");
        update(&mut self.usage.cache_read_input_tokens, "cache_read_input_tokens");
        update(&mut self.usage.cache_creation_input_tokens, "cache_creation_input_tokens");
        update(&mut self.usage.output_tokens, "output_tokens");
        // Compatible servers send zeros for what they do not repeat.
        if self.usage.prompt_tokens() == 0 {
            self.usage = Usage { output_tokens: self.usage.output_tokens, ..before };
        }
        self.has_cache_counts |= count(&usage["cache_read_input_tokens"]).is_some();
        self.read_tier(&usage["speed"]);
        self.read_cost(usage);
    }

    fn read_cost(&mut self, usage: &Value) {
        let Some(cost) = amount(&usage["cost"]) else { return };
        // With the user's own key, OpenRouter's figure is only its fee.
        let upstream = amount(&usage["cost_details"]["upstream_inference_cost"]);
        self.cost_usd = Some(cost + upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(usage: Value) -> ReportedUsage {
        let mut reported = ReportedUsage::default();
        reported.read_inclusive(&usage);
        reported
    }

    #[test]
    fn every_dialect_gives_four_disjoint_counts() {
        let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
        for (usage, counts) in [
            (
                json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details}),
                [10, 60, 30, 5],
            ),
            (
                json!({"input_tokens": 100, "output_tokens": 5, "input_tokens_details": details}),
                [10, 60, 30, 5],
            ),
            (
                json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_cache_hit_tokens": 64}),
                [36, 64, 0, 5],
            ),
            (json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 140}), [100, 0, 0, 40]),
            (json!({"prompt_tokens": 100, "completion_tokens": -5, "cached_tokens": 900}), [100, 900, 0, 0]),
        ] {
            let Usage { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens } =
                read(usage).usage;
            assert_eq!(
                [input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens],
                counts
            );
        }
    }
}
