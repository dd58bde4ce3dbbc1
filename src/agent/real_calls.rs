//! Which models have made a real call in this session. From such a model, a call written as text is a quotation.

use std::collections::HashSet;
use std::sync::Arc;

use crate::message::ModelRef;
use crate::repair::TextCalls;
use crate::session::{Body, Entry, Repair, SubagentNews};

/// A fold over the whole log, so that no compaction, rewind or resume makes it forget.
#[derive(Clone, Default)]
pub(super) struct RealCallers {
    models: HashSet<ModelRef>,
    /// Joined with the last reply. The repair that follows a reply may yet say that its calls were text.
    newest: Option<ModelRef>,
}

impl RealCallers {
    /// The models that made one among these entries.
    pub fn among(entries: &[Arc<Entry>]) -> Vec<ModelRef> {
        let mut callers = Self::default();
        entries.iter().for_each(|entry| callers.apply(entry));
        callers.models.into_iter().collect()
    }

    pub fn apply(&mut self, entry: &Entry) {
        match &entry.body {
            Body::Reply(reply) => {
                let joins = reply.calls().next().is_some() && self.models.insert(reply.model.clone());
                self.newest = joins.then(|| reply.model.clone());
            }
            Body::Repair(repair) if repair.slips.first().is_some_and(|slip| slip == Repair::TEXT_CALL) => {
                if let Some(model) = self.newest.take() {
                    self.models.remove(&model);
                }
            }
            Body::Subagent { news: SubagentNews::Ended { real_callers, .. }, .. } => {
                self.models.extend(real_callers.iter().cloned());
            }
            _ => {}
        }
    }

    pub fn text_calls_of(&self, model: &ModelRef) -> TextCalls {
        if self.models.contains(model) { TextCalls::AreText } else { TextCalls::MayRun }
    }
}
