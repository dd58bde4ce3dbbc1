//! A log's bills without its conversation, which is all that totals need.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::caveats::Caveats;
use super::conversation::{Conversation, Item, is_prompt};
use super::format::Format;
use super::prices::Prices;
use super::rows::{Keywords, rows};
use crate::message::ModelRef;
use crate::session::log::read_header;
use crate::session::{Bill, SubagentNews};
use crate::settings::Settings;

pub const PROMPT_CHARS: usize = 200;

pub struct Bills {
    pub format: Format,
    pub cwd: PathBuf,
    /// The start of the user's first message.
    pub first_prompt: String,
    /// Those of sub-agents too.
    pub charges: Vec<Charge>,
    pub caveats: Caveats,
}

pub struct Charge {
    /// The same in every file that repeats the request. `None` in a copy that `tiller import` made.
    pub id: Option<String>,
    pub time: Timestamp,
    pub model: ModelRef,
    pub bill: Bill,
}

impl Bills {
    pub(super) fn of_conversation(
        format: Format,
        mut conversation: Conversation,
        settings: &Settings,
    ) -> Self {
        let prices = Prices::of(&mut conversation, settings);
        let charges = conversation.requests().filter_map(|(time, model, metered)| {
            let id = metered.id.clone().unwrap_or_else(|| time.as_nanosecond().to_string());
            Some(Charge {
                id: Some(id),
                time,
                model: model.clone(),
                bill: prices.bill(time, model, metered)?,
            })
        });
        let first_prompt = conversation.items.iter().find_map(|(_, item)| match item {
            Item::User(message) if is_prompt(message) => Some(start_of(&message.text)),
            _ => None,
        });
        Self {
            format,
            first_prompt: first_prompt.unwrap_or_default(),
            charges: charges.collect(),
            cwd: conversation.cwd,
            caveats: conversation.caveats,
        }
    }

    pub(super) fn of_tiller_log(text: &str) -> Result<Self> {
        let header = read_header(rows(text).next().unwrap_or_default().as_bytes())?;
        let mut bills = Self {
            format: Format::Tiller,
            cwd: header.map(|header| header.cwd).unwrap_or_default(),
            first_prompt: String::new(),
            charges: Vec::new(),
            caveats: Caveats::default(),
        };
        let keywords = Keywords::new(&["\"bill\"", "\"estimate\"", "\"news\""]);
        // An import logs no setup, and tiller makes no request without one.
        let mut has_setup = false;
        let mut unanswered = None;
        for row in rows(text) {
            if has_setup && !bills.first_prompt.is_empty() && !keywords.occur_in(row) {
                continue;
            }
            let Ok(entry) = serde_json::from_str::<TillerEntry>(row.trim_start_matches('\0')) else {
                bills.caveats.skipped_rows += 1;
                continue;
            };
            has_setup |= row.contains("\"setup\"") && entry.change.is_some();
            if entry.kind == "user" && bills.first_prompt.is_empty() {
                bills.first_prompt = start_of(&entry.text);
            }
            let (model, bill) = match entry.news {
                Some(SubagentNews::Billed { model, bill, .. }) => (Some(model), Some(bill)),
                Some(SubagentNews::Started { .. }) => {
                    bills.caveats.unfinished_subagents += 1;
                    continue;
                }
                Some(SubagentNews::Ended { .. }) => {
                    bills.caveats.unfinished_subagents = bills.caveats.unfinished_subagents.saturating_sub(1);
                    continue;
                }
                None => (entry.model, entry.bill.or(entry.estimate)),
            };
            let charge = entry.time.zip(model).zip(bill).map(|((time, model), bill)| Charge {
                id: has_setup.then(|| time.as_nanosecond().to_string()),
                time,
                model,
                bill,
            });
            if entry.kind == "request" {
                unanswered = charge;
            } else {
                unanswered.take_if(|_| entry.kind == "reply");
                bills.charges.extend(charge);
            }
        }
        bills.charges.extend(unanswered);
        Ok(bills)
    }
}

/// What matters here of any kind of entry.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TillerEntry {
    #[serde(rename = "type")]
    kind: String,
    time: Option<Timestamp>,
    text: String,
    change: Option<IgnoredAny>,
    model: Option<ModelRef>,
    bill: Option<Bill>,
    /// Of a request.
    estimate: Option<Bill>,
    news: Option<SubagentNews>,
}

fn start_of(text: &str) -> String {
    text.trim_start().chars().take(PROMPT_CHARS).collect()
}
