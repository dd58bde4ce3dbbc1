//! The one-line notes for all that happens beside the conversation.

use super::{Item, Transcript};
use crate::session::{
    Amendment, Body, Cause, Change, Entry, EntryId, Guidance, Level, Outcome, Purpose, Reply, Rewrite, Setup,
    Stop, UserAction, UserActionKind,
};
use crate::settings::title_of;
use crate::steering::{CHECK, ESCALATE, HAND_OVER, KEEP_ON_FLIP};
use crate::text::{count, counted, dollars, estimate_tokens, one_line};

const NOTICE_COLUMNS: usize = 200;
const GUIDANCE_COLUMNS: usize = 60;
const FAILED: &str = "request failed: ";

impl Transcript {
    /// Returns the item that the note replaced, if any.
    pub(super) fn push_note(&mut self, entry: &Entry) -> Option<usize> {
        let (level, text) = self.note(entry)?;
        if let Body::Repair(_) | Body::Guidance(_) = entry.body {
            self.items.push(Item::Steered(text));
            return None;
        }
        // A request that failed for good ends its turn with the same words.
        let repeats =
            |last: &mut Item| matches!(last, Item::Note(_, said) if said.strip_prefix(FAILED) == Some(&text));
        let replaced = self.items.pop_if(repeats).map(|_| self.items.len());
        self.items.push(Item::Note(level, text));
        replaced
    }

    fn note(&self, entry: &Entry) -> Option<(Level, String)> {
        let info = |text| Some((Level::Info, text));
        match &entry.body {
            Body::Remark { level, text } => Some((*level, text.clone())),
            Body::UserAction(UserAction { kind: UserActionKind::Undo, text }) => {
                info(text.trim_matches(['[', ']']).to_owned())
            }
            // A script's loop would bring one for each of its calls.
            Body::Repair(repair) if !repair.in_script => {
                info(format!("repaired {}", one_line(&repair.slips.join(", "), NOTICE_COLUMNS)))
            }
            // It stands in full above.
            Body::Guidance(guidance) if guidance.origin.name() == CHECK.key => None,
            Body::Guidance(Guidance { topic, text, amends: Some(amendment), .. }) => {
                let did = if matches!(amendment, Amendment::Text(_)) { "appended" } else { "withdrawn" };
                let tokens = counted(estimate_tokens(text) as usize, "token");
                let title = one_line(&title_of(topic), GUIDANCE_COLUMNS);
                info(format!("{title} {did} ({tokens}), which keeps the cache"))
            }
            Body::Guidance(Guidance { topic, text, .. }) => {
                let tokens = counted(estimate_tokens(text) as usize, "token");
                let words = one_line(text.trim_matches(['[', ']']), GUIDANCE_COLUMNS);
                info(format!("told the model ({}, {tokens}): {words}", one_line(topic, GUIDANCE_COLUMNS)))
            }
            Body::Effort { effort } => {
                info(format!("the effort is now {}, which keeps the cache", effort.name()))
            }
            Body::Rewrite(rewrite) => info(self.rewrite_note(rewrite)?),
            Body::Reply(Reply { stop: Stop::Failed(reason), .. }) => {
                Some((Level::Warning, format!("{FAILED}{reason}")))
            }
            Body::Reply(Reply { purpose: Purpose::Ping, bill, .. }) => {
                info(format!("kept the cache warm for {}", dollars(bill.as_ref()?.cost_usd)))
            }
            Body::Reply(reply) => Some((Level::Warning, reply.shortfall()?.to_owned())),
            Body::TurnEnded { outcome } => match outcome {
                Outcome::Done => None,
                Outcome::Interrupted => info(outcome.to_string()),
                Outcome::MaxIterations | Outcome::MaxCost | Outcome::NoPrice(_) => {
                    Some((Level::Warning, outcome.to_string()))
                }
                Outcome::Failed(reason) => Some((Level::Error, reason.clone())),
            },
            _ => None,
        }
    }

    fn rewrite_note(&self, Rewrite { cause, change, .. }: &Rewrite) -> Option<String> {
        Some(match change {
            Change::Setup(setup) => setup_note(cause, self.setup.as_deref()?, setup),
            Change::Stub(results) if *cause == Cause::Drop => {
                format!("dropped {} from the context", counted(results.len(), "tool result"))
            }
            Change::Stub(entries) => self.masking_note(entries),
            Change::Restore(results) => format!("restored {}", counted(results.len(), "tool result")),
            Change::Shrink { bytes, .. } => {
                format!("cut a tool result to {} bytes to fit the window", count(*bytes as u64))
            }
            Change::LeaveOut { .. } => {
                "the stronger model gets the files changed and the failure, without the other's steps"
                    .to_owned()
            }
            Change::Rewind(_) => "rewound to here; what followed stays in the log".to_owned(),
            Change::Reasoning if *cause == Cause::Reasoning => {
                "dropped earlier reasoning, which the provider refused".to_owned()
            }
            // In an imported log, which has no setup.
            Change::Reasoning if *cause == Cause::Model => "switched to another model".to_owned(),
            Change::Reasoning => format!("{} changed", cause.name().replace('_', " ")),
            Change::Workaround(workaround) => workaround.to_string(),
            Change::Compact { .. } | Change::Strip(_) => return None,
        })
    }

    pub(super) fn entry(&self, id: EntryId) -> Option<&Entry> {
        let at = self.entries.binary_search_by_key(&id, |entry| entry.id).ok()?;
        Some(&self.entries[at])
    }

    fn masking_note(&self, entries: &[EntryId]) -> String {
        let is_reply =
            |id: &&EntryId| self.entry(**id).is_some_and(|entry| matches!(entry.body, Body::Reply(_)));
        let steps = entries.iter().filter(is_reply).count();
        let results = entries.len() - steps;
        let parts = [
            (results > 0).then(|| counted(results, "old tool result")),
            (steps > 0).then(|| format!("the large arguments of {}", counted(steps, "step"))),
        ];
        format!("masked {}", Vec::from_iter(parts.into_iter().flatten()).join(" and "))
    }
}

fn setup_note(cause: &Cause, before: &Setup, after: &Setup) -> String {
    let injects = |setup: &Setup| setup.system.iter().any(|section| cause.is(section.origin.name()));
    let key = cause.name();
    match (injects(before), injects(after)) {
        _ if key == ESCALATE.key && before.model == after.model => "escalated to a higher effort".to_owned(),
        _ if key == ESCALATE.key => format!("escalated to {}", after.model),
        _ if key == HAND_OVER.key && before.model == after.model => {
            "handed over to another effort".to_owned()
        }
        _ if key == HAND_OVER.key => format!("handed over to {}", after.model),
        _ if matches!(cause, Cause::Deescalate | Cause::HandBack) => format!("went back to {}", after.model),
        _ if key == KEEP_ON_FLIP.key => "took the appended flips out of the history".to_owned(),
        _ if before.model != after.model => format!("switched to {}", after.model),
        _ if before.effort != after.effort => format!("the effort is now {}", after.effort.name()),
        _ if *cause == Cause::Reload => "reloaded the instructions".to_owned(),
        (false, true) => format!("{} added to the system prompt", title_of(key)),
        (true, false) => format!("{} taken out of the system prompt", title_of(key)),
        _ => format!("{} changed what is sent", title_of(key)),
    }
}
