//! Pings, which keep the cache through a pause.

use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::model::Model;
use super::sending::ReadyRequest;
use super::{Agent, Flow};
use crate::session::{Body, Purpose};
use crate::steering::{Agenda, PING_OUTPUT_TOKENS};

/// The next step waits for a ping that is out.
const PING_LIMIT: Duration = Duration::from_secs(20);

/// Never ends without a time.
pub(super) async fn sleep_until(time: Option<Timestamp>) {
    match time {
        Some(time) => {
            tokio::time::sleep(time.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await
        }
        None => std::future::pending().await,
    }
}

impl Agent {
    /// Like [`Self::serve_during`], with pings. The work is a task, so that it goes on while one is out.
    pub(super) async fn serve_keeping_warm<T>(&mut self, mut work: JoinHandle<T>) -> Flow<T> {
        loop {
            let due = sleep_until(self.next_ping());
            let first = async {
                tokio::select! {
                    biased;
                    done = &mut work => Some(done),
                    () = due => None,
                }
            };
            match self.serve_during(first).await {
                Some(done) => return Ok(done?),
                None => {
                    let pinged = self.ping().await;
                    self.work.stop_unless_logged(pinged);
                }
            }
        }
    }

    /// During a hand-over, the cache that is dear to lose is that of the model which waits.
    fn kept_warm(&self) -> Option<&Model> {
        match self.folds.context.shifts().waiting_model() {
            Some(waiting) => self.former_model.as_ref().filter(|former| former.name == *waiting),
            None => Some(&self.model),
        }
    }

    pub(super) fn next_ping(&self) -> Option<Timestamp> {
        let (prompt, _) = self.sent.last.get(&self.kept_warm()?.name)?;
        let settings = self.settings();
        let can_send = (prompt.model != self.model.name || prompt.effort == self.effort_plan().opening)
            && !self.is_at_cap()
            && !self.work.cancel.is_cancelled();
        Agenda::next_ping(&self.pricing().filter(|_| can_send)?, settings, self.work.in_turn)
    }

    pub(super) async fn ping(&mut self) -> Flow<()> {
        // A setting may have changed during the wait.
        let is_wanted = self.next_ping().is_some();
        let sent =
            self.kept_warm().map(|model| model.name.clone()).and_then(|name| self.sent.last.remove(&name));
        let (Some((prompt, tags)), Some(pinged)) = (sent.filter(|_| is_wanted), self.kept_warm()) else {
            return Ok(());
        };
        let (client, workarounds) = (pinged.client.clone(), self.folds.context.workarounds_of(&pinged.name));
        let Some(body) = workarounds.and_then(|own| client.encode_capped(&prompt, own, PING_OUTPUT_TOKENS))
        else {
            return Ok(());
        };
        let Ok(Some(admission)) = self.try_admit(pinged, &tags) else { return Ok(()) };
        let cancel = self.work.cancel.child_token();
        let limit = cancel.clone();
        let _timer = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(PING_LIMIT).await;
            limit.cancel();
        }));
        let (purpose, admission) = (Purpose::Ping, &admission);
        let ready = ReadyRequest { purpose, client, prompt: &prompt, tags: &tags, body, admission };
        let (reply, attempt) = self.send(ready, cancel).await?;
        if attempt.end.is_ok() {
            self.sent.last.insert(reply.model.clone(), (prompt, tags));
        }
        self.log(Body::Reply(reply))
    }
}
