//! Starting an agent on a new or a resumed session.

use std::path::PathBuf;

use anyhow::Result;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};

use super::model::Model;
use super::{Agent, Command, Event, Folds, FrontEnd, environment};
use crate::context::SetupInputs;
use crate::programs;
use crate::provider::choose_model;
use crate::session::{Body, Cause, Change, Level, Log, Rewrite, Store, Writer};
use crate::settings::{Assignment, Layer, Layers, PermissionMode, Places};
use crate::steering::{ESCALATE, HAND_OVER};
use crate::supplied::Supplied;
use crate::tools::{Reporter, SessionFiles, SessionSource, Shared, Toolbox, builtin_tools};
use crate::workspace::{Scratch, recover_writes};

#[derive(Clone, Debug)]
pub struct Launch {
    pub layers: Layers,
    /// The log to go on with.
    pub resume: Option<PathBuf>,
    pub yolo: bool,
    /// A person is watching, so what the screen shows is worth finding out before the first turn.
    pub interactive: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}", include_str!("../../assets/no_model.txt").trim_end())]
    NoModel,
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

pub struct Handle {
    pub commands: UnboundedSender<Command>,
    pub events: UnboundedReceiver<Event>,
    task: JoinHandle<()>,
}

impl Handle {
    /// Interrupts the agent, and waits until its processes have ended and its log is free. Returns
    /// the events that were still to come.
    pub async fn close(mut self) -> Vec<Event> {
        // Sent as well, since a clone of the sender may live on.
        let _ = self.commands.send(Command::Close);
        let _ = self.task.await;
        std::iter::from_fn(|| self.events.try_recv().ok()).collect()
    }
}

pub async fn open(launch: Launch) -> Result<Handle, OpenError> {
    let Launch { mut layers, resume, yolo, interactive } = launch;
    // First, since a file of the project may be half written.
    let recovered = clear_up_after_kills(layers.places().clone()).await?;
    let (writer, folds) = open_log(resume, layers.places()).await?;
    let mut warnings = writer.log().warnings();
    warnings.extend(recovered);
    warnings.extend(restore_settings(&mut layers, writer.log()));
    warnings.extend(guard_broad_folder(&mut layers, interactive && !yolo)?);
    warnings.extend(programs::passed_over());
    let chosen = choose_missing_model(&mut layers).await?;
    let (supplied, layers) = load_supplied(layers).await?;
    let warnings = supplied.survey.news(layers.places()).into_iter().chain(warnings);
    let mut remarks = Vec::from_iter(warnings.map(|text| (Level::Warning, text)));
    remarks.extend(chosen.map(|text| (Level::Info, text)));

    let (commands, command_inbox) = mpsc::unbounded_channel();
    let (event_outbox, events) = mpsc::unbounded_channel();
    let mut agent =
        Agent::new(writer, folds, layers, supplied, yolo, FrontEnd::new(command_inbox, event_outbox))?;
    agent.front_end.is_interactive = interactive;
    remarks.extend(agent.choose_setup_inputs().map(|text| (Level::Warning, text)));
    agent.offer_agent_types();
    agent.announce_session();
    remarks.extend(agent.settle_earlier_process().err().map(|outcome| (Level::Error, outcome.to_string())));
    agent.open_purse();
    for (level, text) in remarks {
        agent.remark(level, text);
    }
    Ok(Handle { commands, events, task: tokio::spawn(agent.run()) })
}

impl Agent {
    fn new(
        writer: Writer,
        folds: Folds,
        layers: Layers,
        supplied: Supplied,
        yolo: bool,
        front_end: FrontEnd,
    ) -> Result<Self> {
        let header = &writer.log().header;
        let model = Model::connect(&layers, header.cache_key())?;
        let (reporter, reports) = Reporter::channel();
        let live_settings = watch::Sender::new(layers.settings().clone());
        let files =
            SessionFiles { id: header.id.clone(), log: writer.path().to_owned(), folder: writer.folder() };
        let shared = Shared::new(layers.places(), files, yolo, &reporter);
        shared.read_rc_file(layers.settings());
        let toolbox = Toolbox::new(shared.clone(), builtin_tools(), live_settings.subscribe(), reporter);
        Ok(Self {
            writer,
            folds,
            layers,
            live_settings,
            supplied: supplied.into(),
            setup_inputs: Default::default(),
            model,
            former_model: None,
            sent: Default::default(),
            shared,
            toolbox,
            reports,
            servers: Vec::new(),
            front_end,
            work: Default::default(),
            pending: Default::default(),
            questions: Default::default(),
            side_questions: Default::default(),
            family: Default::default(),
            parent: None,
            children: Default::default(),
        })
    }

    /// A resumed session keeps its system prompt, and so its cache, unless it has moved. Returns the warning for that.
    fn choose_setup_inputs(&mut self) -> Option<String> {
        let folder = self.layers.places().cwd.to_string_lossy().into_owned();
        let (logged, tools) = (self.folds.context.logged_inputs(), self.toolbox.specs());
        let has_moved = logged.as_ref().is_some_and(|inputs| inputs.folder.as_deref() != Some(&folder));
        self.pending.start_hooks =
            Some(if logged.is_some() { SessionSource::Resume } else { SessionSource::Startup });
        // A stored session may have lost its base prompt to a reload.
        self.setup_inputs = match logged.filter(|inputs| !has_moved && inputs.base.is_some()) {
            Some(logged) => SetupInputs { tools, ..logged },
            None => {
                self.pending.git_status = Some(environment::start_git_status(&self.layers));
                SetupInputs::new(&folder, &environment::today(), self.supplied.sections.clone(), tools)
            }
        };
        self.setup_inputs.order_like(&self.supplied.sections);
        has_moved.then(|| format!("this session began in another folder, and goes on in {folder}"))
    }

    /// The first two events.
    pub(super) fn announce_session(&self) {
        let Log { header, entries, .. } = self.writer.log();
        let path = self.writer.path().to_owned();
        self.emit(Event::Opened { header: header.clone(), path, entries: entries.clone() });
        self.publish_state();
    }
}

/// Returns what to say of the files that it put right.
async fn clear_up_after_kills(places: Places) -> Result<Vec<String>> {
    let recovered = spawn_blocking(move || recover_writes(&places)).await?;
    spawn_blocking(Scratch::remove_abandoned);
    Ok(recovered)
}

async fn open_log(resume: Option<PathBuf>, places: &Places) -> Result<(Writer, Folds)> {
    let Some(path) = resume else {
        return Ok((Store::new(&places.data).create(&places.cwd), Folds::default()));
    };
    let read = move || {
        let writer = Writer::resume(&path)?;
        let folds = Folds::of(&writer.log().entries);
        Ok((writer, folds))
    };
    spawn_blocking(read).await?
}

/// Returns which model it chose, and why.
async fn choose_missing_model(layers: &mut Layers) -> Result<Option<String>, OpenError> {
    if layers.settings().model.is_some() {
        return Ok(None);
    }
    let chosen = choose_model(layers.settings(), layers.places()).await.ok_or(OpenError::NoModel)?;
    *layers = layers.with(&Assignment::model(&chosen.model))?;
    Ok(Some(format!("using {}: {}", chosen.model, chosen.reason)))
}

async fn load_supplied(layers: Layers) -> Result<(Supplied, Layers)> {
    let (supplied, layers) = spawn_blocking(move || (Supplied::load(&layers), layers)).await?;
    let layers = layers.with_measures(supplied.measures.clone())?;
    Ok((supplied, layers))
}

/// In a folder such as the home folder, changes need approval if there is someone to ask. Returns the warning.
fn guard_broad_folder(layers: &mut Layers, can_ask: bool) -> Result<Option<String>> {
    let Some(folder) = layers.places().broad_folder() else { return Ok(None) };
    let is_chosen = layers.layer_of("permission_mode") >= Layer::CommandLine;
    if can_ask && !is_chosen && layers.settings().permission_mode == PermissionMode::Auto {
        *layers = layers.with(&Assignment::of(&["permission_mode"], "ask"))?;
        return Ok(Some(format!(
            "this is {folder}, so tiller asks before each change; start it in a project's folder"
        )));
    }
    Ok(Some(format!(
        "this is {folder}, and all of it counts as the project; start tiller in a project's folder"
    )))
}

/// Brings back the session's model and what was changed on its screen. Returns what no longer fits.
fn restore_settings(layers: &mut Layers, log: &Log) -> Vec<String> {
    let (mut restored, mut is_stand_in) = (Vec::new(), false);
    for entry in &log.entries {
        restored.push(match &entry.body {
            Body::Setting { key, value } => {
                Assignment::new(key, value).and_then(|change| layers.restore(&change))
            }
            Body::Unset { path } => layers.forget(path),
            Body::Rewrite(Rewrite { cause, change: Change::Setup(setup), .. }) => {
                // A stand-in is for one turn, even if a kill ended that turn.
                is_stand_in = cause.is(ESCALATE.key)
                    || cause.is(HAND_OVER.key)
                    || (is_stand_in && !matches!(cause, Cause::Deescalate | Cause::HandBack | Cause::Model));
                if is_stand_in { Ok(()) } else { layers.restore(&Assignment::model(&setup.model)) }
            }
            _ => continue,
        });
    }
    restored
        .into_iter()
        .filter_map(Result::err)
        .map(|error| format!("a setting of this session was skipped: {error:#}"))
        .collect()
}
