//! Deciding on the connections of one call. An answer holds for all of them, until the call is over.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::approvals::{Approvals, PermissionRequest, Refusal};
use super::report::Subject;
use crate::permission::{Access, Verdict};
use crate::settings::{HostName, Settings};
use crate::workspace::{Destination, Gate, Refused};

const MAX_NOTES: usize = 5;

pub struct HostGate {
    approvals: Arc<Approvals>,
    settings: watch::Receiver<Arc<Settings>>,
    call_id: String,
    tool: String,
    /// The command or the address, redacted.
    asker: String,
    /// What a connection of this call counts as.
    connecting: fn(Destination) -> Access,
    state: Arc<Mutex<State>>,
}

type PendingAnswer = Shared<BoxFuture<'static, Result<(), Refusal>>>;

#[derive(Default)]
struct State {
    /// By host, and by port too for a local one, as in the rule that the question offers.
    answers: HashMap<(HostName, Option<u16>), PendingAnswer>,
    /// Those that came with the command's credentials, each with whether it may lead to a private address.
    expected: Vec<(Destination, bool)>,
    notes: Vec<String>,
    open_questions: usize,
    asking_since: Option<Instant>,
    time_asking: Duration,
}

impl HostGate {
    pub fn new(
        approvals: Arc<Approvals>,
        settings: watch::Receiver<Arc<Settings>>,
        call_id: String,
        tool: String,
        asker: String,
        connecting: fn(Destination) -> Access,
    ) -> Arc<Self> {
        Arc::new(Self { approvals, settings, call_id, tool, asker, connecting, state: Arc::default() })
    }

    /// These need no allow rule. The user's `own` hosts may lie on a private network.
    pub fn expect(&self, own: &[Destination], others: &[Destination]) {
        let own = own.iter().map(|to| (to.clone(), true));
        self.state.lock().expected = own.chain(others.iter().map(|to| (to.clone(), false))).collect();
    }

    fn is_expected(&self, access: &Access) -> bool {
        let (wanted, is_private) = match access {
            Access::Connect(destination) => (destination, false),
            Access::Dial { name, address } => (name, !name.is_local() || !address.is_loopback()),
            _ => return false,
        };
        self.state.lock().expected.iter().any(|(to, may_be_private)| {
            to.host == wanted.host
                && (to.port == wanted.port || !to.is_local())
                && (*may_be_private || !is_private)
        })
    }

    /// How long the call has waited for the user.
    pub fn time_asking(&self) -> Duration {
        let state = self.state.lock();
        state.time_asking + state.asking_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Lines for the model about the connections that were refused or failed.
    pub fn notes(&self) -> Vec<String> {
        self.state.lock().notes.clone()
    }

    /// Withdraws the open questions and forgets the answers. Children that live on are asked about anew.
    pub fn close(&self) {
        self.state.lock().answers.clear();
        self.approvals.withdraw(&self.call_id);
    }

    fn request(&self, access: Access, destination: &Destination) -> PermissionRequest {
        PermissionRequest {
            advice: None,
            call_id: self.call_id.clone(),
            tool: self.tool.clone(),
            access,
            subject: Subject::Connection { to: destination.to_string(), asker: self.asker.clone() },
            settings: self.settings.clone(),
        }
    }

    async fn decide(&self, access: Access, destination: &Destination) -> Result<(), Refused> {
        let request = self.request(access, destination);
        let outcome = match self.approvals.judge(&request).await {
            Verdict::Allow => Ok(()),
            Verdict::Deny(reason) => Err(Refusal::Denied(reason)),
            // An ask rule offers none.
            Verdict::Ask { rules, .. } if !rules.is_empty() && self.is_expected(&request.access) => Ok(()),
            Verdict::Ask { .. } => self.answer(request, destination).await,
        };
        outcome.map_err(|refusal| {
            self.note(format!("[The sandbox refused a connection to {destination}: {}.]", refusal.why()));
            Refused(refusal.why())
        })
    }

    /// The question is a task of its own, so that it stays open while a client gives up and tries again.
    fn answer(&self, request: PermissionRequest, destination: &Destination) -> PendingAnswer {
        let key = (destination.host.clone(), destination.is_local().then_some(destination.port));
        let mut state = self.state.lock();
        if let Some(known) = state.answers.get(&key)
            && !matches!(known.peek(), Some(Err(Refusal::Withdrawn)))
        {
            return known.clone();
        }
        state.open_questions += 1;
        state.asking_since.get_or_insert_with(Instant::now);
        let (approvals, shared) = (self.approvals.clone(), self.state.clone());
        let asking = tokio::spawn(async move {
            let outcome = approvals.permit(request).await;
            let mut state = shared.lock();
            state.open_questions -= 1;
            if state.open_questions == 0
                && let Some(since) = state.asking_since.take()
            {
                state.time_asking += since.elapsed();
            }
            outcome
        });
        let answer = asking.map(|outcome| outcome.unwrap_or(Err(Refusal::Interrupted))).boxed().shared();
        state.answers.insert(key, answer.clone());
        answer
    }

    fn note(&self, note: String) {
        let notes = &mut self.state.lock().notes;
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
}

impl Gate for HostGate {
    fn permit<'a>(&'a self, destination: &'a Destination) -> BoxFuture<'a, Result<(), Refused>> {
        self.decide((self.connecting)(destination.clone()), destination).boxed()
    }

    /// The user is asked only if the rules allow none of them.
    fn permit_addresses<'a>(
        &'a self,
        name: &'a Destination,
        addresses: Vec<IpAddr>,
    ) -> BoxFuture<'a, Result<Vec<IpAddr>, Refused>> {
        let access = |address| Access::Dial { name: name.clone(), address };
        Box::pin(async move {
            let mut allowed = Vec::new();
            for &address in &addresses {
                if self.approvals.judge(&self.request(access(address), name)).await == Verdict::Allow {
                    allowed.push(address);
                }
            }
            // The lowest, since a name server may rotate them.
            if allowed.is_empty()
                && let Some(address) = addresses.into_iter().min()
            {
                self.decide(access(address), &Destination::at(address, name.port)).await?;
                allowed.push(address);
            }
            Ok(allowed)
        })
    }

    fn failed(&self, destination: &Destination, error: &anyhow::Error) {
        self.note(format!("[The sandbox allows {destination}, but could not reach it: {error:#}.]"));
    }
}
