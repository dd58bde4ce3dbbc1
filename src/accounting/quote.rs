//! The price of a rewrite, before it is made.
//!
//! Editing a prefix that was already sent pays only if `N > (w - r) / r * S / D`: N requests remain,
//! D tokens go, S cached tokens follow the edit, and w and r are the prices of a write and a read.

use std::fmt;

use crate::text::{compact_count, counted, money};

/// Every figure is an estimate. It displays as one line, the same wherever a rewrite is offered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quote {
    pub cache: Cache,
    /// Cached tokens that have to be sent afresh.
    pub lost_tokens: u64,
    /// For each request. Negative where the rewrite adds tokens.
    pub saved_tokens: i64,
    /// Without a price, the amounts stand in the usual proportions and are not shown.
    pub(super) priced: bool,
    pub(super) lost_usd: f64,
    pub(super) saved_usd: f64,
    /// Of the request that writes a summary.
    pub(super) summary_usd: Option<f64>,
    /// For a change that is appended: the cached tokens and the money that it would lose in the system prompt.
    pub(super) in_place: Option<(u64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Empty,
    Cold,
    Warm,
    /// The provider says nothing of one, so every token is taken to cost the full price.
    Unreported,
}

impl Quote {
    /// The number of requests from which the rewrite has paid for itself. `None` if it never does.
    pub fn pays_after(&self) -> Option<usize> {
        let once = self.lost_usd + self.summary_usd.unwrap_or_default();
        (self.saved_usd > 0.0).then(|| ((once / self.saved_usd) as usize).saturating_add(1))
    }

    /// What it costs now, what it changes for each request, and when it pays.
    pub fn clauses(&self) -> Vec<String> {
        let summary = self.summary_usd.map(|usd| {
            if self.priced {
                format!("the summary costs about {}", money(usd))
            } else {
                "the summary takes a request".to_owned()
            }
        });
        let costs = self.lost_usd > 0.0 || summary.is_some();
        let pays = self.pays_after().filter(|_| self.priced && costs);
        let pays = pays.map(|requests| format!("pays after {}", counted(requests, "request")));
        [Some(self.loss()), summary, self.saving(), pays].into_iter().flatten().collect()
    }

    /// For a compaction of a request of `before` tokens, whose summary has been paid for.
    pub fn compaction_news(self, before: u64, summary_usd: f64) -> String {
        let after = before.saturating_sub_signed(self.saved_tokens);
        let mut news =
            format!("compacted {} tokens to about {}", compact_count(before), compact_count(after));
        if self.priced {
            news += &format!(" · cost about {}", money(summary_usd + self.lost_usd));
            if let Some(requests) = (Self { summary_usd: Some(summary_usd), ..self }).pays_after() {
                let (saved, requests) = (money(self.saved_usd), counted(requests, "request"));
                news += &format!(" · saves {saved} a request · pays after {requests}");
            }
        }
        news
    }

    /// Like its clauses, but a change that is appended is not compared with one made in place.
    pub fn briefly(&self) -> String {
        match (self.in_place, self.saving()) {
            (Some(_), Some(saving)) => format!("{saving}, and keeps the cache"),
            _ => self.to_string(),
        }
    }

    /// The cost of the lost cache alone, short enough for a column.
    pub fn price_now(&self) -> String {
        match self.cache {
            Cache::Warm if self.lost_tokens > 0 && self.priced => money(self.lost_usd),
            Cache::Warm if self.lost_tokens > 0 => format!("{} tok", compact_count(self.lost_tokens)),
            _ => "free".to_owned(),
        }
    }

    fn loss(&self) -> String {
        let tokens = compact_count(self.lost_tokens);
        let free = match self.cache {
            _ if let Some((lost_tokens, lost_usd)) = self.in_place => {
                let loss = if self.priced {
                    money(lost_usd)
                } else {
                    format!("{} tokens", compact_count(lost_tokens))
                };
                let other = if lost_tokens > 0 {
                    format!("; in the system prompt it would lose {loss}")
                } else {
                    String::new()
                };
                return format!("appended, which keeps the cache{other}");
            }
            Cache::Empty => "nothing is cached yet",
            Cache::Cold => "the cache is cold",
            Cache::Unreported => "the provider reports no cache",
            Cache::Warm if self.lost_tokens == 0 => "no cache is lost",
            Cache::Warm if !self.priced => return format!("loses {tokens} cached tokens"),
            Cache::Warm => {
                return format!("costs {} in lost cache ({tokens} tokens)", money(self.lost_usd));
            }
        };
        if self.summary_usd.is_some() { free.to_owned() } else { format!("free: {free}") }
    }

    fn saving(&self) -> Option<String> {
        let tokens = format!("{} tokens", compact_count(self.saved_tokens.unsigned_abs()));
        let verb = |saves| if saves { "saves" } else { "adds" };
        if !self.priced || self.saved_usd == 0.0 {
            return (self.saved_tokens != 0)
                .then(|| format!("{} {tokens} a request", verb(self.saved_tokens > 0)));
        }
        let saves = self.saved_usd > 0.0;
        let agree = self.saved_tokens != 0 && saves == (self.saved_tokens > 0);
        let tokens = if agree { format!(" ({tokens})") } else { String::new() };
        Some(format!("{} {} a request{tokens}", verb(saves), money(self.saved_usd.abs())))
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clauses().join(" · "))
    }
}
