//! Side questions. During a turn each is a task of its own, so that neither waits for the other.

use jiff::Timestamp;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::cap::Admission;
use super::{Activity, Agent, Event, Flow};
use crate::message::Part;
use crate::secrets::Secrets;
use crate::session::{Body, Outcome, SideAnswer, SideQuestion};

/// The admission lasts until the bill is logged.
type Answered = (SideAnswer, Admission);

#[derive(Default)]
pub(super) struct SideQuestions {
    pub running: JoinSet<Answered>,
    /// For the session's end. They outlast an interrupt, which is meant for the turn.
    cancel: CancellationToken,
}

impl Agent {
    /// Otherwise the history has yet to be made ready for the model that was just chosen.
    pub(super) fn has_logged_model(&self) -> bool {
        self.folds.context.setup().is_some_and(|setup| setup.model == self.model.name)
    }

    pub(super) fn ask_beside_turn(&mut self, question: &str) -> Flow<()> {
        let answer = self.ask_aside(question, self.side_questions.cancel.clone())?;
        self.side_questions.running.spawn(answer);
        Ok(())
    }

    /// Between turns it is work like any other, which an interrupt ends.
    pub(super) async fn ask_between_turns(&mut self, question: &str) -> Flow<()> {
        self.emit(Event::Activity(Activity::Busy("asking on the side".to_owned())));
        if self.folds.context.setup().is_some() && !self.has_logged_model() {
            self.fit_to_model().await?;
        }
        let answer = self.ask_aside(question, self.work.cancel.clone())?;
        let (answer, _admission) = self.serve_during(answer).await;
        self.log(Body::SideAnswer(answer))
    }

    fn ask_aside(
        &mut self,
        question: &str,
        cancel: CancellationToken,
    ) -> Flow<impl Future<Output = Answered> + use<>> {
        let fail = |words: &str| Outcome::Failed(words.to_owned());
        if Secrets::may_be_in(question) {
            Secrets::search(self.settings(), self.layers.places());
        }
        let (text, client) = (self.redact(question), self.model.client.clone());
        let (mut prompt, tags) = (self.folds.context.side_request(&text))
            .ok_or_else(|| fail("there is no conversation to ask about yet; send it as a message"))?;
        let admission = (self.try_admit(&self.model, &tags)?)
            .ok_or_else(|| fail("the requests under way may reach the spending cap; ask again after them"))?;
        self.mark_for_cache(&mut prompt, &tags);
        let cache = client.terms().cache;
        if cache.is_marked {
            // What precedes the question is sent again, so it takes one of the two marks that are free to place.
            let built_on = prompt.cache_marks.pop();
            prompt.cache_marks =
                Vec::from_iter(built_on.into_iter().chain(prompt.history.len().checked_sub(1)));
        }
        let body = client.encode(&prompt, self.folds.context.workarounds());
        // A cache that holds only whole requests has nothing of this one for the next, unless it was warm.
        let reaches_history =
            cache.is_marked || cache.look_back.is_none() || !self.folds.ledger.is_cold(Timestamp::now());
        let (model, size) = (prompt.model, self.folds.ledger.prompt_size(&tags));
        let asked = SideQuestion { text, model: model.clone(), input: admission.estimate };
        let question = self.log_with_id(Body::SideQuestion(asked))?;

        Ok(async move {
            let attempt = client.clone().send(body, drop, cancel).await;
            let bill = client.bill(&attempt, size);
            let (text, stop) = (Part::prose(&attempt.parts), attempt.stop());
            let renews_cache = reaches_history && bill.is_some_and(|bill| bill.cache_reported);
            (SideAnswer { question, model, text, stop, bill, renews_cache }, admission)
        })
    }

    pub(super) fn on_side_answer(&mut self, answered: Result<Answered, JoinError>) {
        let logged = match answered {
            Ok((answer, _admission)) => self.log(Body::SideAnswer(answer)),
            Err(error) => Err(error.into()),
        };
        self.report_failure(logged);
    }

    pub(super) async fn end_side_questions(&mut self) {
        self.side_questions.cancel.cancel();
        while let Some(answered) = self.side_questions.running.join_next().await {
            self.on_side_answer(answered);
        }
    }
}
