//! Starting an agent on a new or a resumed session.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::model::Model;
use super::{Agent, Command, Event, Folds, FrontEnd, Pending, environment};
use crate::context::SetupInputs;
use crate::provider;
use crate::session::{Body, Cause, Change, Level, Log, Rewrite, Store, Writer};
use crate::settings::{Assignment, Layer, Layers, PermissionMode};
use crate::steering::{ESCALATE, HAND_OVER};
use crate::supplied::Supplied;
use crate::tools::SessionFiles;
use crate::tools::SessionSource;
use crate::tools::{Reporter, Shared, Toolbox, builtin_tools};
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
    let places = layers.places().clone();
    let store = Store::new(&places.data);
    // Before any file of the project is read, since one may be half written.
    let recovering = places.clone();
    let recovered =
        tokio::task::spawn_blocking(move || recover_writes(&recovering)).await.map_err(Error::from)?;
    tokio::task::spawn_blocking(Scratch::remove_abandoned);
    let (writer, folds) = match resume {
        Some(path) => {
            tokio::task::spawn_blocking(move || read_session(&path)).await.map_err(Error::from)??
        }
        None => (store.create(&places.cwd), Folds::default()),
    };
    let log = writer.log();
    let warnings = log.warnings().into_iter().chain(recovered);
    let mut news: Vec<_> =
        warnings.chain(restore_settings(&mut layers, log)).map(|text| (Level::Warning, text)).collect();
    news.extend(guard_broad_folder(&mut layers, interactive && !yolo)?.map(|text| (Level::Warning, text)));
    if layers.settings().model.is_none() {
        let chosen = provider::choose_model(layers.settings(), &places).await.ok_or(OpenError::NoModel)?;
        layers = layers.with(&Assignment::model(&chosen.model))?;
        news.push((Level::Info, format!("using {}: {}", chosen.model, chosen.reason)));
    }
    let load = move || (Supplied::load(&layers), layers);
    let (supplied, layers) = tokio::task::spawn_blocking(load).await.map_err(Error::from)?;
    let layers = layers.with_measures(supplied.measures.clone())?;
    let model = Model::connect(&layers, log.header.cache_key())?;

    let (commands, command_inbox) = mpsc::unbounded_channel();
    let (event_outbox, events) = mpsc::unbounded_channel();
    let (reporter, reports) = Reporter::channel();
    let live_settings = watch::Sender::new(layers.settings().clone());
    let shared = Shared::new(
        &places,
        SessionFiles { id: log.header.id.clone(), log: writer.path().to_owned(), folder: writer.folder() },
        yolo,
        &reporter,
    );
    shared.read_rc_file(layers.settings());
    let toolbox = Toolbox::new(shared.clone(), builtin_tools(), live_settings.subscribe(), reporter);
    let opened = Event::Opened {
        header: log.header.clone(),
        path: writer.path().to_owned(),
        entries: log.entries.clone(),
    };
    let logged = folds.context.logged_inputs().map(|inputs| SetupInputs { tools: toolbox.specs(), ..inputs });
    let moved =
        logged.as_ref().is_some_and(|inputs| inputs.folder.as_deref() != Some(&places.cwd.to_string_lossy()));
    if moved {
        news.push((
            Level::Warning,
            format!("this session began in another folder, and goes on in {}", places.cwd.display()),
        ));
    }
    let source = if logged.is_some() { SessionSource::Resume } else { SessionSource::Startup };
    // A stored session may have lost its base prompt to a reload.
    let logged = logged.filter(|inputs| !moved && inputs.base.is_some());
    let git_status = logged.is_none().then(|| environment::start_git_status(&layers));
    news.splice(..0, supplied.survey.news(&places).into_iter().map(|remark| (Level::Warning, remark)));
    let mut setup_inputs = logged.unwrap_or_else(|| {
        let (folder, today) = (places.cwd.to_string_lossy(), environment::today());
        SetupInputs::new(&folder, &today, supplied.sections.clone(), toolbox.specs())
    });
    setup_inputs.order_like(&supplied.sections);
    let mut agent = Agent {
        writer,
        folds,
        layers,
        live_settings,
        supplied: supplied.into(),
        setup_inputs,
        model,
        former_model: None,
        sent: Default::default(),
        shared,
        toolbox,
        reports,
        servers: Vec::new(),
        front_end: FrontEnd::new(command_inbox, event_outbox),
        work: Default::default(),
        pending: Pending { start_hooks: Some(source), git_status, ..Pending::default() },
        questions: Default::default(),
        side_questions: Default::default(),
        family: Default::default(),
        parent: None,
        children: Default::default(),
    };
    // The session may have ended between a touch and the next request.
    agent.pending.touched.files.extend(agent.folds.branch.seen_files.paths().cloned());
    agent.tell_of_lost_jobs();
    agent.offer_agent_types();
    agent.emit(opened);
    agent.publish_state();
    let settled = agent.answer_crashed_calls().and_then(|()| agent.note_crashed_command());
    let settled = settled.and_then(|()| agent.answer_crashed_questions());
    if let Err(outcome) = settled.and_then(|()| agent.dismiss_stand_in()) {
        news.push((Level::Error, outcome.to_string()));
    }
    agent.open_purse();
    for (level, text) in news {
        agent.remark(level, text);
    }
    Ok(Handle { commands, events, task: tokio::spawn(agent.run(interactive)) })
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

/// Blocks for as long as the log is long.
fn read_session(path: &Path) -> Result<(Writer, Folds)> {
    let writer = Writer::resume(path)?;
    let folds = Folds::of(&writer.log().entries);
    Ok((writer, folds))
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
