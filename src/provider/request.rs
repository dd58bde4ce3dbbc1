//! What the three encoders share: the facts about the model that shape a request.

use std::sync::Arc;

use serde::Serialize;

use super::groups::{Group, alternating, groups};
use crate::catalog::Terms;
use crate::message::{Content, Effort, Prompt};
use crate::session::Workarounds;
use crate::settings::Capability;

pub(super) struct RequestSpec<'a> {
    pub prompt: &'a Prompt,
    pub terms: &'a Terms,
    pub workarounds: &'a Workarounds,
    pub session_id: &'a str,
    /// The user's cap on a reply.
    pub own_cap: Option<u64>,
    /// A ping's or a workaround's, which nothing in the settings may raise.
    pub hard_cap: Option<u64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct CacheControl {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

impl<'a> RequestSpec<'a> {
    /// By the terms, and unless the server has refused it since.
    pub fn can(&self, capability: Capability) -> bool {
        self.terms.can(capability) && !self.workarounds.refused.contains(&capability)
    }

    pub fn cache_marker(&self) -> CacheControl {
        CacheControl { ttl: self.terms.cache.is_long.then_some("1h") }
    }

    /// The groups that end with a cache mark: the last, and those that the prompt names.
    pub fn cache_points(&self, groups: &[Group<'_>]) -> Vec<usize> {
        let earlier = self.prompt.cache_marks.iter().filter_map(|blocks| self.prompt.history.get(..*blocks));
        let lengths = earlier.map(|history| self.groups_of(history).len()).chain([groups.len()]);
        lengths.filter_map(|length| length.checked_sub(1)).collect()
    }

    pub fn groups(&self) -> Vec<Group<'a>> {
        self.groups_of(&self.prompt.history)
    }

    fn groups_of(&self, history: &'a [Arc<Content>]) -> Vec<Group<'a>> {
        // A notice apart may be a user message, which such a server refuses after a result.
        let notices_apart = self.can(Capability::NoticesApart) && !self.workarounds.alternate_roles;
        let groups = groups(history, self.workarounds, notices_apart);
        if self.workarounds.alternate_roles { alternating(groups) } else { groups }
    }

    pub fn output_cap(&self) -> Option<u64> {
        self.own_cap.into_iter().chain(self.hard_cap).min().filter(|_| !self.can(Capability::NoOutputCap))
    }

    /// The cap to send where the protocol or the server demands one.
    pub fn usual_output_cap(&self) -> u64 {
        // Some servers refuse a request whose cap does not fit beside its prompt.
        let room = self.terms.window.map_or(u64::MAX, |window| (window / 4).max(1));
        self.terms.output.unwrap_or(16_384).min(64_000).min(room)
    }

    /// For the top of the request.
    pub fn effort(&self) -> Effort {
        let effort = if self.takes_effort_changes() { self.prompt.effort } else { self.prompt.last_effort() };
        self.terms.effort(effort)
    }

    pub fn effort_word(&self) -> Option<&'static str> {
        effort_word(self.effort())
    }

    fn takes_effort_changes(&self) -> bool {
        self.can(Capability::EffortChanges)
            && self.terms.can_change_effort(self.prompt.effort, self.prompt.last_effort())
    }

    /// For each group, the effort to name after it. That is only ever before a reply, or at the end.
    pub fn efforts_after(&self, groups: &[Group<'_>]) -> Vec<Option<&'static str>> {
        let changes = if self.takes_effort_changes() { &self.prompt.effort_changes[..] } else { &[] };
        let mut named = self.effort();
        let after = |at: usize| {
            let start = match groups.get(at + 1) {
                Some(Group::Assistant(_, start)) => (*start)?,
                Some(_) => return None,
                None => usize::MAX,
            };
            let (_, effort) = changes[..changes.partition_point(|(from, _)| *from <= start)].last()?;
            let effort = self.terms.effort(*effort);
            effort_word(effort).filter(|_| std::mem::replace(&mut named, effort) != effort)
        };
        (0..groups.len()).map(after).collect()
    }

    /// Keeps a session's requests on the machine that has its cache, if the server takes it in this form.
    pub fn routing_key(&self, form: Capability) -> Option<&'a str> {
        let id = self.session_id;
        (self.can(form) && !id.is_empty()).then(|| &id[..id.floor_char_boundary(64)])
    }
}

fn effort_word(effort: Effort) -> Option<&'static str> {
    match effort {
        Effort::Auto | Effort::Default => None,
        Effort::Off => Some("none"),
        level => Some(level.name()),
    }
}
