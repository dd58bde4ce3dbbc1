//! All that a front end knows of the agent: commands go in, events come out.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::context::SetupInputs;
use crate::message::Effort;
use crate::provider::Delta;
use crate::session::{Body, Entry, EntryId, Header, Level, UserMessage};
use crate::settings::{Assignment, Claim, HeldRule, HoldsFor, Layers, RuleList, SaveTo};
use crate::tools::{Answer, Job, Question, QuestionId, ServerStatus};
use crate::workspace::{Preview, Review};

/// Any command may come at any time.
#[derive(Clone, Debug)]
pub enum Command {
    /// Starts a turn, or waits to join the running one at its next step.
    Prompt(UserMessage),
    WhenIdle(IdleCommand),
    /// Takes back the waiting and the queued messages; they come back in [`Event::Returned`].
    TakeBack,
    /// Stops the present work, takes back the messages, and cancels the queued commands.
    Interrupt,
    Answer {
        id: QuestionId,
        answer: Answer,
    },
    /// Changes a setting for this session, from the next request on.
    Set(Assignment),
    Save(Assignment, SaveTo),
    /// Takes the value at this path out of the strongest layer that sets it.
    Unset(Vec<String>),
    SaveRule(RuleList, String, HoldsFor),
    /// One of the session's, or of a file of tiller's.
    RemoveRule(HeldRule),
    /// Names the session.
    Rename(String),
    /// Replaces a tool result with a stub.
    Drop(EntryId),
    Restore(EntryId),
    EndJob(u32),
    /// By the id of the call that started it, or that waits to.
    StopSubagent(String),
    /// Lets the running commands go on as jobs, so that the turn does not wait for them.
    Background,
    /// From a front end in which the user can see and end jobs: a command that reaches the default timeout becomes one.
    KeepSlowCommands,
    /// Interrupts, and ends the agent.
    Close,
}

/// A command that is queued until the present work, and all that was queued before it, has ended.
#[derive(Clone, Debug)]
pub enum IdleCommand {
    /// Starts a turn of its own.
    Prompt(UserMessage),
    /// Is answered beside the conversation, and leaves nothing in the history. It seldom has to wait for a turn.
    SideQuestion(String),
    /// Goes on with a turn that stopped, such as at the spending cap, without a new message.
    Continue,
    /// Leaves plan mode and starts the work; with `fresh`, without the exploring in the context.
    ApprovePlan {
        fresh: bool,
    },
    /// Reads the instruction files, the skills, the date and the settings files again, and restarts
    /// the MCP servers that failed.
    Reload,
    /// Asks for [`Event::Claims`].
    ListClaims,
    /// Accepts these, and reloads.
    Trust(Vec<Claim>),
    /// With what the summary should focus on, which may be empty.
    Compact(String),
    /// Goes on from `tip`; with `files`, as they were then.
    Rewind {
        tip: Option<EntryId>,
        files: bool,
    },
    /// Runs the user's own command, and shares its output with the model.
    Shell(String),
    Undo,
    /// The same, but where there is a choice it comes as [`Event::UndoPreview`], and nothing is changed.
    OfferUndo,
    /// Takes back these files of that preview.
    UndoChosen {
        turn: EntryId,
        files: HashSet<PathBuf>,
    },
    Redo,
    /// Gives one file what it had before the session changed it.
    UndoFile(PathBuf),
    /// Puts back a version that undo discarded, by its number in [`Event::Diff`].
    RestoreFile(usize),
    /// Asks for [`Event::Diff`].
    Diff,
}

impl From<IdleCommand> for Command {
    fn from(command: IdleCommand) -> Self {
        Self::WhenIdle(command)
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    /// Always first, with the entries that the session already has.
    Opened {
        header: Header,
        path: PathBuf,
        entries: Vec<Arc<Entry>>,
    },
    /// An entry was written. Everything that lasts arrives this way; all other events pass.
    Logged(Arc<Entry>),
    /// Second, and again on every change.
    State(Arc<State>),
    Activity(Activity),
    /// More of the reply that is streaming. The logged reply replaces all of it.
    Delta(Delta),
    Output {
        call_id: String,
        tail: String,
    },
    /// Open until [`Event::QuestionClosed`]. A job may ask between turns too.
    Question {
        id: QuestionId,
        question: Question,
    },
    /// It was answered, or withdrawn by its asker.
    QuestionClosed(QuestionId),
    /// The messages that wait for the next step.
    Waiting(Vec<UserMessage>),
    /// The commands that wait for the agent to be idle, in order.
    Queued(Vec<IdleCommand>),
    /// Messages that were taken back, or that waited when the turn was stopped. They belong in the editor.
    Returned(Vec<UserMessage>),
    /// The answer to each [`Command::Set`], in their order. A refusal is also said.
    Set(Result<(), String>),
    Jobs(Vec<Job>),
    Diff(Arc<Review>),
    UndoPreview(Arc<Preview>),
    /// What waits for trust, in the files as they are now.
    Claims(Vec<Claim>),
    /// An event of the sub-agent that this call started. Its questions come as those of the session.
    Subagent {
        call_id: String,
        event: Box<Event>,
    },
    /// A line for the user that is not worth logging, or could not be logged.
    Remark(Level, String),
}

/// What the next request will be made from.
#[derive(Clone, Debug)]
pub struct State {
    pub layers: Layers,
    /// With [`SetupInputs::setup`], the setup under these settings or any others.
    pub setup_inputs: SetupInputs,
    pub yolo: bool,
    /// The sandbox in force, by name.
    pub sandbox: String,
    pub servers: Vec<ServerStatus>,
    /// The level that the model really gets.
    pub effort: Effort,
    pub context_window: Option<u64>,
    /// The size of a prompt at which compaction starts.
    pub compact_at: Option<u64>,
}

impl State {
    /// For a screen with no agent behind it.
    pub fn idle(layers: Layers) -> Self {
        let (setup_inputs, sandbox, servers, effort) = Default::default();
        Self {
            layers,
            setup_inputs,
            yolo: false,
            sandbox,
            servers,
            effort,
            context_window: None,
            compact_at: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    /// A request is out, for this step of the turn.
    Asking {
        step: usize,
    },
    Running {
        step: usize,
    },
    Compacting,
    Retrying {
        attempt: u32,
        wait: Duration,
        reason: String,
    },
    /// Anything else that takes a moment, in words.
    Busy(String),
}

impl Event {
    /// The text of a warning or an error that was logged.
    pub fn warning(&self) -> Option<&str> {
        let Self::Logged(entry) = self else { return None };
        match &entry.body {
            Body::Remark { level: Level::Warning | Level::Error, text } => Some(text),
            _ => None,
        }
    }
}
