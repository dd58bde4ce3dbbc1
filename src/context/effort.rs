//! The effort of each reply. A change goes into the history where the model takes it there, which keeps the cache.

use std::collections::HashMap;
use std::ops::Range;

use super::Context;
use crate::catalog::Terms;
use crate::message::{Effort, ModelRef};
use crate::session::{Body, Change, Entry, EntryId, Origin, Rewrite, Setup, Tag};
use crate::settings::Capability;

#[derive(Clone, Default)]
pub(super) struct Efforts {
    /// Kept for every model, so that one finds its own cache on its return. A rewind leaves them as they are.
    by_model: HashMap<ModelRef, Course>,
    /// The last rewrite that changed the model, its opening effort or what its server takes.
    last_switch: Option<EntryId>,
}

#[derive(Clone)]
struct Course {
    opening: Effort,
    changes: Vec<(EntryId, Effort)>,
}

/// How to get an effort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EffortPlan {
    /// For the setup.
    pub opening: Effort,
    pub in_force: Effort,
}

impl Course {
    fn before(&self, entry: EntryId) -> Effort {
        let earlier = &self.changes[..self.changes.partition_point(|(change, _)| *change < entry)];
        earlier.last().map_or(self.opening, |(_, effort)| *effort)
    }

    fn latest(&self) -> Effort {
        self.before(EntryId(u64::MAX))
    }
}

impl Efforts {
    /// `setup` is the one before this entry.
    pub fn apply(&mut self, entry: &Entry, setup: Option<&Setup>) {
        match &entry.body {
            Body::Rewrite(Rewrite { change: Change::Setup(next), .. }) => {
                if setup.is_some_and(|setup| setup.model != next.model || setup.effort != next.effort) {
                    self.last_switch = Some(entry.id);
                }
                if self.by_model.get(&next.model).is_none_or(|course| course.opening != next.effort) {
                    self.by_model
                        .insert(next.model.clone(), Course { opening: next.effort, changes: Vec::new() });
                }
            }
            Body::Rewrite(Rewrite { change: Change::Workaround(_), .. }) => self.last_switch = Some(entry.id),
            Body::Effort { effort } => {
                if let Some(course) = setup.and_then(|setup| self.by_model.get_mut(&setup.model)) {
                    course.changes.push((entry.id, *effort));
                }
            }
            _ => {}
        }
    }
}

impl Context {
    fn course(&self) -> Option<&Course> {
        self.efforts.by_model.get(&self.setup.as_ref()?.model)
    }

    /// Of the next reply, as logged. `None` before the first setup.
    pub fn effort(&self) -> Option<Effort> {
        self.course().map(Course::latest)
    }

    /// `terms` are those of `model`.
    pub fn effort_plan(&self, model: &ModelRef, wanted: Effort, terms: &Terms) -> EffortPlan {
        let workarounds = self.workarounds_of(model);
        let in_force = match wanted {
            Effort::Auto if workarounds.is_some_and(|own| own.no_auto_effort) => Effort::Default,
            wanted => terms.effort(wanted),
        };
        let is_refused = workarounds.is_some_and(|own| own.refused.contains(&Capability::EffortChanges));
        let can_stay = |course: &&Course| {
            (course.changes.is_empty() && terms.effort(course.opening) == in_force)
                || (!is_refused && terms.can_change_effort(course.opening, in_force))
        };
        let opening =
            self.efforts.by_model.get(model).filter(can_stay).map_or(in_force, |course| course.opening);
        EffortPlan { opening, in_force }
    }

    /// For a history with these tags, as [`crate::message::Prompt`] has them.
    pub(super) fn effort_changes(&self, history: &[Tag]) -> Vec<(usize, Effort)> {
        let Some(course) = self.course().filter(|course| !course.changes.is_empty()) else {
            return Vec::new();
        };
        let of_reply = |(at, tag): (usize, &Tag)| {
            let (reply, _) =
                tag.source.filter(|_| matches!(tag.origin, Origin::Assistant | Origin::Reasoning))?;
            Some((at, course.before(reply)))
        };
        let all = history.iter().enumerate().filter_map(of_reply).chain([(history.len(), course.latest())]);
        let mut before = course.opening;
        all.filter(|(_, effort)| std::mem::replace(&mut before, *effort) != *effort).collect()
    }

    /// The entries of this turn that came before it lost its cache to another model or effort.
    pub fn work_in_hand(&self) -> Option<Range<EntryId>> {
        Some(self.history.turn_start?..self.efforts.last_switch?)
    }
}
