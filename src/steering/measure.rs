//! What a measure is.

use std::ops::Range;

use jiff::Timestamp;

use super::shifts::Shifts;
use super::turn::TurnProgress;
use crate::catalog::Terms;
use crate::message::{Effort, ModelRef, ToolKind, ToolSpec};
use crate::session::{Bill, Change, EntryId, Notice, Rewrite, Tag};
use crate::settings::{Settings, StandIn};

pub struct Measure {
    /// Its row in the settings table.
    pub key: &'static str,
    /// What it injects. Braces mark what is filled in.
    pub(super) wordings: &'static [&'static str],
    pub status: fn(&Situation) -> Status,
    pub seam: Seam,
    /// The built-in scenario of `tiller ab` in which it has most to act on.
    pub scenario: &'static str,
}

impl Measure {
    /// All of its wordings, one below the other.
    pub fn text(&self) -> String {
        self.wordings.join("\n").trim_end().to_owned()
    }
}

/// Where a measure acts.
pub enum Seam {
    /// The text joins the system prompt.
    Prompt,
    /// The measure takes something out of the history before a request.
    History(HistoryPolicy),
    /// The measure adds requests of its own, or says where they go.
    Requests(&'static [RequestPolicy]),
    /// The measure changes the model's terms.
    Terms,
    /// The measure says where a change to the system prompt goes.
    Flip,
    AfterStep(fn(&TurnProgress, &Situation) -> Option<Decision>),
    /// The measure acts on what a command finds when the model is done.
    TurnEnd,
}

pub type HistoryPolicy = fn(&dyn NextRequest, &Settings) -> Vec<Rewrite>;
pub type RequestPolicy = fn(&dyn NextRequest, &Settings, Moment) -> Option<Act>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A request of the conversation is about to go out.
    Request,
    /// The user has asked for a summary.
    Summary,
    /// No request is ready. In a turn, a command or a question is pending.
    Pause { in_turn: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    HandOver(StandIn),
    /// Give the rest of the turn to the user's own model, for this reason.
    TakeBack(&'static str),
    Rewrite(Vec<Rewrite>),
    /// Ask for a summary, since the request nearly fills the window.
    CompactToFit,
    /// Ask for a summary, to save money.
    CompactEarly,
    /// Send the last request again at this time, unless another has gone out by then.
    Ping(Timestamp),
}

/// A time in which no request goes out.
pub struct Pause<'a> {
    /// When the request before it went out, or its last ping.
    pub since: Timestamp,
    /// Of that request.
    pub last: &'a Bill,
    pub effort: Effort,
    pub pings_so_far: usize,
}

/// What a policy may know of the request that is about to go out.
pub trait NextRequest {
    fn model(&self) -> Option<&ModelRef>;
    /// Of its model.
    fn terms(&self) -> Option<&Terms>;
    /// In the order in which caches match.
    fn tags(&self) -> &[Tag];
    /// How many of the leading tags the provider has cached.
    fn cached_blocks(&self) -> usize;
    /// On the provider's scale.
    fn size(&self) -> u64;
    /// All that the last request held is still there, and cached. This takes no time to find out.
    fn extends_warm_cache(&self) -> bool;
    /// The cache's lifetime has passed, but that lifetime is a guess.
    fn cache_may_remain(&self) -> bool;
    /// The model has yet to reply in this turn.
    fn starts_turn(&self) -> bool;
    /// The entries of this turn that came before it lost its cache to another model or effort.
    fn work_in_hand(&self) -> Option<Range<EntryId>>;
    /// The block is a call that stubs would shorten.
    fn has_large_arguments(&self, block: &Tag) -> bool;
    /// The tokens by which a compaction would shorten it.
    fn compaction_saves(&self) -> u64;
    /// A summary was asked for in this turn, and none came of it.
    fn compaction_failed_in_turn(&self) -> bool;
    /// It leaves too little of the window for a reply.
    fn fills_window(&self) -> bool;
    /// The same for another window.
    fn would_fill(&self, window: u64) -> bool;
    fn is_planning(&self) -> bool;
    fn shifts(&self) -> &Shifts;
    /// The first of the replies by other models with which the turn ends so far.
    fn steps_of_others(&self) -> Option<EntryId>;
    /// Cuts for its latest results, where they would not fit the window even after a compaction.
    fn shrinks(&self) -> Vec<Change>;
    /// `None` unless it builds on a request that is still cached. During a hand-over, for the model that waits.
    fn pause(&self) -> Option<Pause<'_>>;
    fn requests_so_far(&self) -> usize;
    /// The notices of earlier turns that are still in the history.
    fn stale_notices(&self) -> Vec<(EntryId, &Notice)>;
    /// The user asked to have this result back.
    fn was_restored(&self, result: EntryId) -> bool;
    fn loses_cache(&self, change: Change) -> bool;
    /// The number of requests from which the change has paid for itself. `None` if it never does.
    fn pays_after(&self, change: Change) -> Option<usize>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Tell the model this, for the rest of the turn. The turn goes on even if the step made no call.
    Notice(String),
    /// End the turn as failed, for this reason.
    Stop(String),
}

/// What decides whether a measure applies.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub active: bool,
    /// Why, in words that can follow "injected:" or "not injected:".
    pub reason: String,
}

impl Status {
    pub(super) fn on(reason: impl Into<String>) -> Self {
        Self { active: true, reason: reason.into() }
    }

    pub(super) fn off(reason: impl Into<String>) -> Self {
        Self { active: false, reason: reason.into() }
    }

    pub fn switched(on: bool) -> Self {
        if on { Self::on("switched on") } else { Self::off("switched off") }
    }

    /// On if the model's name contains one of the fragments.
    pub(super) fn by_model_name(fragments: &[&str], settings: &Settings) -> Self {
        let name = settings.model.as_ref().map(|model| model.name.to_lowercase()).unwrap_or_default();
        match fragments.iter().find(|fragment| name.contains(&fragment.to_lowercase())) {
            Some(fragment) => Self::on(format!("model name contains {fragment}")),
            None if fragments.is_empty() => Self::off("the list of names is empty"),
            None => Self::off(format!("model name lacks {}", fragments.join(", "))),
        }
    }

    /// For a measure that points the model to a script.
    pub(super) fn switched_with_bash(on: bool, situation: &Situation) -> Self {
        if on && !situation.tools.iter().any(|tool| tool.kind == ToolKind::Execute) {
            return Self::off("the bash tool is not loaded");
        }
        Self::switched(on)
    }
}
