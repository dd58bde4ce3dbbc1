//! What made a session expensive, costliest first, and what a person can do about each thing.

use std::collections::BTreeMap;

use super::{BlockId, CacheBreak, Ledger, Spending};
use crate::session::{Cause, Origin};
use crate::steering::{MASKING, is_measure};
use crate::text::{compact_count, counted};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub subject: FindingSubject,
    /// One printable line.
    pub title: String,
    /// How the cost came about.
    pub detail: String,
    pub advice: String,
    /// Zero where there is no price. A miss counts for its blocks too, so findings can overlap.
    pub usd: f64,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingSubject {
    Block(BlockId),
    /// All breaks with one cause, by the place of the costliest among the requests.
    Breaks(usize),
    Output,
    Unrecorded,
}

impl Ledger {
    pub fn findings(&self, spending: &Spending, limit: usize) -> Vec<Finding> {
        let blocks = spending.costliest().into_iter().take(limit).map(|(id, carried)| Finding {
            subject: FindingSubject::Block(id),
            title: self.label(self.tag(id)),
            detail: format!(
                "{} tokens × {}",
                compact_count(self.size(id)),
                counted(carried.requests, "request")
            ),
            advice: self.tag(id).origin.advice(),
            usd: carried.usd,
            tokens: carried.tokens as u64,
        });
        let output = Finding {
            subject: FindingSubject::Output,
            title: "the model's output".to_owned(),
            detail: format!("{} tokens", compact_count(self.usage().output_tokens)),
            advice: "Lower reasoning_effort, or use a cheaper model for routine work.".to_owned(),
            usd: spending.output_usd,
            tokens: self.usage().output_tokens,
        };
        let carried = spending.origin(&Origin::Unrecorded);
        let unrecorded = Finding {
            subject: FindingSubject::Unrecorded,
            title: "input that the log does not show".to_owned(),
            detail: format!("in {}", counted(carried.requests, "request")),
            advice: Origin::Unrecorded.advice(),
            usd: carried.usd,
            tokens: carried.tokens as u64,
        };
        let mut all: Vec<_> = blocks.chain(self.break_findings()).chain([output, unrecorded]).collect();
        all.retain(|finding| finding.tokens > 0);
        all.sort_by(|a, b| b.usd.total_cmp(&a.usd).then(b.tokens.cmp(&a.tokens)));
        all.truncate(limit);
        all
    }

    fn break_findings(&self) -> impl Iterator<Item = Finding> {
        let mut by_cause = BTreeMap::<&str, Vec<(usize, &CacheBreak)>>::new();
        for (at, request) in self.requests().iter().enumerate() {
            if let Some(one) = &request.cache_break {
                by_cause.entry(&one.cause).or_default().push((at, one));
            }
        }
        by_cause.into_values().filter_map(|breaks| {
            let (worst_at, worst) = breaks.iter().max_by_key(|(_, one)| one.lost_tokens)?;
            let tokens = breaks.iter().map(|(_, one)| one.lost_tokens).fold(0, u64::saturating_add);
            let starts_turn =
                |at: usize| self.requests()[at].turn != self.requests()[at.saturating_sub(1)].turn;
            let when = match breaks.iter().filter(|(at, _)| starts_turn(*at)).count() {
                some if some > 1 => format!("; {some} breaks came at the start of a turn"),
                _ => String::new(),
            };
            Some(Finding {
                subject: FindingSubject::Breaks(*worst_at),
                title: format!("{}: {}", counted(breaks.len(), "cache break"), worst.printable_cause()),
                detail: format!("{} tokens sent afresh{when}", compact_count(tokens)),
                advice: worst.advice().to_owned(),
                usd: breaks.iter().filter_map(|(_, one)| one.cost_usd).sum(),
                tokens,
            })
        })
    }
}

impl CacheBreak {
    pub fn printable_cause(&self) -> String {
        crate::text::one_line(&self.cause, 40)
    }

    /// The cause as the split names it.
    pub fn title(&self) -> String {
        let title = match Cause::of(&self.cause) {
            _ if self.is_providers_word => &format!("Provider: {}", self.printable_cause().replace('_', " ")),
            cause if cause.is(Self::EXPIRED) => "Expired in a pause",
            cause if cause.is(Self::UNKNOWN) => "Cause unknown",
            cause if cause.is(MASKING.key) => "After masking",
            Cause::Model => "After a model switch",
            Cause::Compaction => "After a summary",
            Cause::Drop => "After a drop",
            Cause::Reload => "After a reload",
            Cause::Rewind => "After a rewind",
            Cause::Microcompaction => "After clearing results",
            _ => &format!("After {}", self.printable_cause()),
        };
        title.to_owned()
    }

    pub fn advice(&self) -> &'static str {
        match Cause::of(&self.cause) {
            _ if self.is_providers_word => {
                "The provider saw a change that the log does not show. Check `body`, and any gateway on the way."
            }
            cause if cause.is(Self::EXPIRED) => {
                "The cache went cold in a pause. Compact before a long one, or try keep_cache_warm or long_cache."
            }
            cause if cause.is(Self::UNKNOWN) => {
                "The log shows no cause: the provider may have evicted it, or another agent changed its prompt. A smaller context loses less."
            }
            Cause::Model => "Each model has its own cache. Switch early, or when the cache is cold.",
            Cause::Compaction => "Compaction starts the cache anew. Smaller results put it off.",
            Cause::Drop => {
                "A drop sends all that follows it afresh. Drop early, several at once, or when the cache is cold."
            }
            Cause::Rewind => "A rewind keeps only the cache before its point.",
            cause if cause.is(MASKING.key) => "Masking broke a warm cache. With when-cold it never does.",
            cause if is_measure(cause.name()) => {
                "A measure changed what was already sent. Flip it early, or when the cache is cold."
            }
            _ => "A change near the start sends everything afresh. Make it early, or when the cache is cold.",
        }
    }
}

impl Origin {
    /// How to spend less on blocks of this origin.
    pub fn advice(&self) -> String {
        let advice = match self {
            Self::ToolResults => "Drop it once it is used, and ask for narrower reads and quieter commands.",
            Self::Tools => "Each request carries it. Load fewer tools, or set mcp_exposure to code.",
            Self::Instructions | Self::Skills => "Each request carries it. Shorten the file, then /reload.",
            Self::System => {
                "Each request carries it. In another agent's log it includes the tools and instructions: load fewer."
            }
            Self::Measure(key) => {
                return format!(
                    "`tiller ab --flag {}` shows whether it pays.",
                    crate::text::one_line(key, 40)
                );
            }
            Self::Reasoning => "Lower reasoning_effort, or /compact to leave it behind.",
            Self::User | Self::Assistant | Self::Summary => {
                "/compact leaves it behind, as does a new session for a new task."
            }
            Self::Unrecorded => {
                "In another agent's log this is mostly its system prompt and tools. Load fewer of them."
            }
        };
        advice.to_owned()
    }
}
