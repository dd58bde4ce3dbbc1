//! Deciding what an undo may touch. Nothing in the project is removed or overwritten here.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::fault;
use super::state::{COPY_LIMIT, Identity, Reason, State, look_at, mode_of};
use super::store::Store;

pub const CHANGED_SINCE: &str = "it has been changed since";

/// One path's way from what a turn left there to what is wanted.
pub struct Transition {
    pub path: PathBuf,
    pub from: State,
    pub to: State,
    pub links: u64,
    /// Where the thing that is wanted here now lies, if it was moved and has no copy.
    pub source: Option<PathBuf>,
    /// What is here now is another transition's source.
    pub moves_away: bool,
    /// `None` while there is work to do.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// For a reason that trying again would not change.
    Left(&'static str),
    Failed(String),
}

impl Transition {
    pub fn new(path: PathBuf, from: State, to: State, links: u64) -> Self {
        Self { path, from, to, links, source: None, moves_away: false, outcome: None }
    }

    /// Whether something will go that the user may want back.
    pub fn discards(&self) -> bool {
        let has_content = !matches!(self.from, State::Absent | State::Folder { .. });
        self.outcome.is_none() && has_content && !self.moves_away
    }

    /// `wanted` are the things without a copy that belong at some path.
    fn check(&mut self, resuming: bool, wanted: &HashSet<Identity>) -> io::Result<Option<Outcome>> {
        let found = look_at(&self.path)?;
        // One folder passes for another, unless it is known to belong elsewhere, or came from a denied place.
        let is_misplaced = self.to.is_folder()
            && matches!(self.from, State::Skipped(reason, id) if reason == Reason::Denied || wanted.contains(&id))
            && self.from.has_content_of(&self.path, found.as_ref())?;
        if !is_misplaced && self.to.is_at(&self.path)? {
            return Ok(Some(Outcome::Done));
        }
        let mode = found.as_ref().map(mode_of);
        let holds = |state: &State| state.has_content_of(&self.path, found.as_ref());
        // A folder goes whatever its mode. An earlier attempt may have stopped before it set a mode.
        let any_mode =
            resuming || self.from.mode().is_none() || (self.from.is_folder() && !self.to.is_folder());
        let is_expected = holds(&self.from)? && (any_mode || self.from.mode() == mode);
        if !is_expected {
            if resuming && found.is_none() {
                self.from = State::Absent;
            } else if resuming && holds(&self.to)? {
                self.from = self.to.clone();
            } else {
                return Ok(Some(Outcome::Left(match (&self.from, &self.to) {
                    (_, State::Skipped(reason, _)) => reason.explain(),
                    (State::Skipped(reason, identity), _) if *identity == Identity::default() => {
                        reason.explain()
                    }
                    _ => CHANGED_SINCE,
                })));
            }
        }
        // A folder that is closed to its owner is opened for the work inside, and gets its mode last.
        if let Some(mode) = mode.filter(|mode| self.from.is_folder() && mode & 0o700 != 0o700) {
            fault::point()?;
            fs::set_permissions(&self.path, Permissions::from_mode(mode | 0o700))?;
        }
        Ok(None)
    }

    /// Makes sure that what will go can be had back.
    fn secure(&mut self, store: &Store) -> io::Result<Option<Outcome>> {
        match self.from {
            State::File { id, .. } if store.load(id)?.is_none() => {
                let bytes = fs::read(&self.path)?;
                if !id.names(&bytes) {
                    return Ok(Some(Outcome::Left(CHANGED_SINCE)));
                }
                store.keep_encrypted(id, &bytes)?;
            }
            State::Skipped(reason, _) => {
                let is_the_turns = reason.is_set_aside();
                let is_off_limits = matches!(reason, Reason::Denied | Reason::Repository);
                if is_off_limits || (self.to == State::Absent && !is_the_turns) {
                    return Ok(Some(Outcome::Left(match reason {
                        Reason::Ignored => "it is ignored",
                        _ => reason.explain(),
                    })));
                }
                // An ignored file may well hold a key, so it is not set aside as it is.
                let found = look_at(&self.path)?.filter(|found| found.is_file() && found.len() <= COPY_LIMIT);
                if let Some(found) = found.filter(|_| !is_the_turns) {
                    let bytes = fs::read(&self.path)?;
                    let state = State::file(&bytes, mode_of(&found));
                    if let Some((id, _)) = state.content() {
                        store.keep_encrypted(id, &bytes)?;
                    }
                    self.from = state;
                }
            }
            _ => {}
        }
        Ok(None)
    }

    fn settle(&mut self, outcome: io::Result<Option<Outcome>>) {
        self.outcome = outcome.unwrap_or_else(|error| Some(Outcome::Failed(error.to_string())));
    }
}

/// Gives an outcome to each transition that needs no work or must not be made. They are sorted by path.
/// `resuming` says that an earlier attempt was cut short.
pub fn plan(transitions: &mut [Transition], store: &Store, resuming: bool) {
    let mut wanted = HashSet::new();
    for transition in transitions.iter() {
        if let State::Skipped(_, identity) = transition.to {
            wanted.insert(identity);
        }
    }
    let mut movable = HashMap::new();
    for transition in transitions.iter_mut() {
        let outcome = transition.check(resuming, &wanted);
        transition.settle(outcome);
        if let (State::Skipped(_, identity), None) = (&transition.from, &transition.outcome) {
            movable.insert(*identity, transition.path.clone());
        }
    }
    leave_files_of_moved_folders(transitions);
    // What could not be looked at may be one end of a move, so nothing without a copy is touched for now.
    let is_failed = |transition: &Transition| matches!(transition.outcome, Some(Outcome::Failed(_)));
    let failure =
        transitions.iter().find(|transition| is_failed(transition)).and_then(|it| it.outcome.clone());
    let mut sources = HashSet::new();
    for transition in transitions.iter_mut().filter(|transition| transition.outcome.is_none()) {
        if failure.is_some() && matches!(transition.from, State::Skipped(..)) {
            transition.outcome.clone_from(&failure);
        } else if let State::Skipped(reason, identity) = transition.to {
            let aside = Some(store.aside(identity)).filter(|aside| aside.symlink_metadata().is_ok());
            // Two paths may want one thing, if it was moved out of a folder that is not followed.
            transition.source = movable.remove(&identity).or(aside.filter(|aside| !sources.contains(aside)));
            match &transition.source {
                Some(source) => _ = sources.insert(source.clone()),
                None => transition.outcome = Some(Outcome::Left(reason.explain())),
            }
        }
    }
    for transition in transitions {
        transition.moves_away = sources.contains(&transition.path);
        if transition.discards() {
            let outcome = transition.secure(store);
            transition.settle(outcome);
        }
    }
}

/// A file tool can write in a folder that has no copy. Once that has moved on, the file must not bring it back.
fn leave_files_of_moved_folders(transitions: &mut [Transition]) {
    let mut moved = HashSet::new();
    for it in transitions {
        if it.outcome.is_none() && it.path.ancestors().any(|folder| moved.contains(folder)) {
            it.outcome = Some(Outcome::Left("its folder has been moved"));
        } else if let (State::Skipped(..), State::Absent, Some(Outcome::Done)) =
            (&it.from, &it.to, &it.outcome)
        {
            moved.insert(it.path.clone());
        }
    }
}
