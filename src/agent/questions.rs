//! Passing the tools' questions to the user, and the answers back.

use std::collections::HashMap;

use tokio::sync::oneshot;

use super::{Agent, Event};
use crate::session::Level;
use crate::settings::RuleList;
use crate::tools::{Answer, Question, QuestionId};

#[derive(Default)]
pub(super) struct Questions {
    open: HashMap<QuestionId, OpenQuestion>,
    /// By the id of a call that has no result yet: the user's reason for saying no to it.
    refusals: HashMap<String, String>,
}

struct OpenQuestion {
    call_id: String,
    asker: oneshot::Sender<Answer>,
}

impl Questions {
    pub fn take_refusal(&mut self, call_id: &str) -> Option<String> {
        self.refusals.remove(call_id)
    }
}

impl Agent {
    pub(super) fn open_question(
        &mut self,
        id: QuestionId,
        mut question: Question,
        asker: oneshot::Sender<Answer>,
    ) {
        question.subagent = self.family.subagent_calling(&question.call_id);
        self.questions.open.insert(id, OpenQuestion { call_id: question.call_id.clone(), asker });
        self.emit(Event::Question { id, question });
    }

    pub(super) fn close_question(&mut self, id: QuestionId) {
        self.questions.open.remove(&id);
        self.emit(Event::QuestionClosed(id));
    }

    pub(super) fn answer(&mut self, id: QuestionId, answer: Answer) {
        let Some(OpenQuestion { call_id, asker }) = self.questions.open.remove(&id) else { return };
        if let Answer::No(reason) = &answer
            && self.folds.context.open_calls().any(|call| call.id == call_id)
        {
            let reason = self.redact(reason.trim());
            self.questions.refusals.insert(call_id, reason);
        }
        if let Answer::Always(rules, holds) = &answer {
            for rule in rules {
                if let Err(error) = self.save_rule(RuleList::Allow, rule, *holds) {
                    self.remark(Level::Error, format!("allowed this once only: {error}"));
                }
            }
        }
        let _ = asker.send(answer);
    }
}
