//! From a conversation to entries that know their blocks. When it grows, only what has changed is done again.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::assemble::Assembler;
use super::caveats::Caveats;
use super::conversation::Conversation;
use super::prices::Prices;
use crate::context::{Context, Retracer};
use crate::secrets::Secrets;
use crate::session::{Body, Entry, Origin, Section, Tag};
use crate::settings::Settings;

const INFERRED_NAME: &str = "system prompt and tools (inferred)";
const INFERRED_TEXT: &str =
    "The log does not hold this text. Its size is what the first request was billed beyond its messages.";

#[derive(Default)]
pub(super) struct Translation {
    pub assembler: Assembler,
    prices: Prices,
    inferred: Option<Tag>,
    /// Stands before the entries that are likely to change, since it cannot go back.
    settled: Retracer,
}

impl Translation {
    /// Unless it `is_live`, this uses the conversation up.
    pub fn update(
        &mut self,
        conversation: &mut Conversation,
        settings: &Settings,
        secrets: Option<&Secrets>,
        is_live: bool,
    ) -> Result<Caveats> {
        let mut caveats = self.prices.update(conversation, settings);
        let from = self.assembler.update(conversation, &self.prices, is_live);
        // Before the blocks are sized and named, which would cut a secret past knowing.
        redact(&mut self.assembler.log.entries[from..], secrets)?;

        let inferred = self.inferred_prompt().filter(|_| !caveats.starts_midway);
        caveats.infers_prompt = inferred.is_some();
        if from < self.settled.done() || inferred != self.inferred {
            (self.settled, self.inferred) = (Retracer::default(), inferred);
        }
        let unsettled = self.assembler.first_unsettled_entry();
        let Assembler { log, preambles, .. } = &mut self.assembler;
        let mut retrace = |retracer: &mut Retracer, end: usize| {
            for at in retracer.done()..end {
                if let Ok(place) = preambles.binary_search_by_key(&at, |(from, _)| *from) {
                    let shown = &preambles[place].1;
                    let inferred = self.inferred.clone().filter(|_| !has_tools(shown));
                    retracer.set_head(inferred.into_iter().chain(tags(shown, secrets)).collect());
                }
                retracer.apply(&mut log.entries[at]);
            }
            log.entries.len()
        };
        let end = retrace(&mut self.settled, unsettled);
        if self.settled.done() < end {
            retrace(&mut self.settled.clone(), end);
        }
        Ok(caveats)
    }

    /// One block for all that the first request was billed beyond its messages and the sections that the log shows.
    fn inferred_prompt(&self) -> Option<Tag> {
        let Assembler { log, preambles, .. } = &self.assembler;
        let (at, bill) = log.entries.iter().enumerate().find_map(|(at, entry)| match &entry.body {
            Body::Reply(reply) => Some((at, reply.bill?)),
            _ => None,
        })?;
        let (_, shown) = preambles.iter().rfind(|(from, _)| *from < at).filter(|(_, it)| !has_tools(it))?;
        let known =
            Context::of(&log.entries[..at]).tokens() + tags(shown, None).map(|tag| tag.tokens).sum::<u64>();
        let tokens = bill.usage.prompt_tokens().saturating_sub(known).clamp(1, u64::from(u32::MAX));
        Some(Tag { tokens, ..Tag::of_text(Origin::System, INFERRED_NAME, INFERRED_TEXT.into()) })
    }
}

/// A log that shows the tools shows the system prompt too.
fn has_tools(preamble: &[Section]) -> bool {
    preamble.iter().any(|section| section.origin == Origin::Tools)
}

fn tags(preamble: &[Section], secrets: Option<&Secrets>) -> impl Iterator<Item = Tag> {
    preamble.iter().map(move |section| match secrets {
        Some(secrets) => Section { text: secrets.redact(&section.text).into(), ..section.clone() }.tag(),
        None => section.tag(),
    })
}

pub(super) fn redact(entries: &mut [Arc<Entry>], secrets: Option<&Secrets>) -> Result<()> {
    let Some(secrets) = secrets else { return Ok(()) };
    entries.par_iter_mut().try_for_each(|entry| {
        let mut body = serde_json::to_value(&entry.body)?;
        if secrets.redact_json(&mut body) {
            Arc::make_mut(entry).body = serde_json::from_str(&body.to_string())?;
        }
        Ok(())
    })
}
