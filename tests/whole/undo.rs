//! The promise that `/undo` restores the last turn that changed files, or says that it cannot and changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::world::World;
use crate::support::Project;

/// The files at the top of the project, which are all that the acts change.
type Tree = BTreeMap<String, String>;

#[derive(Default)]
pub struct Changes {
    /// The turns that `/undo` has not yet passed, oldest first.
    turns: Vec<TurnChanges>,
    /// The tree that the running turn started from.
    start: Option<Tree>,
    /// Of the latest turn, which may have been undone.
    prompt: String,
}

#[derive(Clone, Debug, Default)]
struct TurnChanges {
    prompt: String,
    /// What each file held before and after.
    files: BTreeMap<String, [Option<String>; 2]>,
    /// A kill or a job may have kept tiller from seeing it all.
    is_doubtful: bool,
    /// An undo was refused, and the screen does not say for which turn.
    may_be_passed: bool,
}

fn differing(one: &Tree, other: &Tree) -> BTreeSet<String> {
    one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name)).cloned().collect()
}

impl Changes {
    pub fn tree(&self, project: &Project) -> Tree {
        let files = fs::read_dir(&project.dir).unwrap().map(Result::unwrap);
        let files = files.filter(|file| file.file_type().unwrap().is_file());
        files
            .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
            .collect()
    }

    pub fn begin_turn(&mut self, prompt: &str, project: &Project, is_doubtful: bool) {
        (self.start, self.prompt) = (Some(self.tree(project)), prompt.to_owned());
        self.turns.push(TurnChanges { prompt: prompt.to_owned(), is_doubtful, ..TurnChanges::default() });
    }

    pub fn doubt(&mut self) {
        self.turns.last_mut().unwrap().is_doubtful = true;
    }

    /// While a job runs, tiller cannot tell its changes from anyone else's.
    pub fn doubt_since_turn(&mut self) {
        if self.turns.last().is_none_or(|turn| turn.prompt != self.prompt) {
            self.turns.push(TurnChanges { prompt: self.prompt.clone(), ..TurnChanges::default() });
        }
        self.doubt();
    }

    pub fn end_turn(&mut self, project: &Project) {
        let (before, after) = (self.start.take().unwrap(), self.tree(project));
        let states = |name: &String| [before.get(name).cloned(), after.get(name).cloned()];
        let changed = differing(&before, &after).into_iter().map(|name| (name.clone(), states(&name)));
        self.turns.last_mut().unwrap().files.extend(changed);
    }

    /// A job has written this file since the last turn ended.
    pub fn add_late(&mut self, file: &str, project: &Project) {
        self.doubt_since_turn();
        self.turns.last_mut().unwrap().files.insert(file.to_owned(), [None, Some(project.read(file))]);
    }

    /// What has changed since `before` is another tiller's work, and no part of the running turn.
    pub fn note_others(&mut self, before: &Tree, project: &Project) {
        let after = self.tree(project);
        if let (Some(start), Some(turn)) = (&mut self.start, self.turns.last_mut()) {
            for name in differing(before, &after) {
                // What its hook wrote, it cannot vouch for.
                turn.is_doubtful |= !name.starts_with("other");
                start.insert(name.clone(), after[&name].clone());
            }
        }
    }

    /// The turns that an undo may mean, oldest first: the last that changed files, and the doubtful ones since.
    fn candidates(&mut self) -> Vec<TurnChanges> {
        self.turns.retain(|turn| turn.is_doubtful || !turn.files.is_empty());
        let last_changed = self.turns.iter().rposition(TurnChanges::must_be_undone);
        self.turns[last_changed.unwrap_or(0)..].to_vec()
    }
}

impl TurnChanges {
    fn must_be_undone(&self) -> bool {
        !self.files.is_empty() && !self.may_be_passed
    }

    /// Whether going from `before` to `after` takes this turn back, as far as `told` says.
    fn is_undone(&self, before: &Tree, after: &Tree, told: &str) -> bool {
        let is_restored = |name: &String, [old, new]: &[Option<String>; 2]| {
            before.get(name) == new.as_ref() && after.get(name) == old.as_ref()
        };
        let is_excused = |name: &String, [old, new]: &[Option<String>; 2]| {
            let is_named = told.split_once("left alone").is_some_and(|(_, rest)| rest.contains(name));
            let has_moved_on = before.get(name) != new.as_ref();
            after.get(name) == old.as_ref()
                || (self.is_doubtful || has_moved_on) && (is_named || told.contains("not recorded"))
        };
        let is_own = |name: &String| {
            self.files.get(name).is_some_and(|states| is_restored(name, states) || self.is_doubtful)
        };
        differing(before, after).iter().all(is_own)
            && self.files.iter().all(|(name, states)| is_restored(name, states) || is_excused(name, states))
    }
}

const NOTHING: &str = "there is no change to undo";
const CANNOT: &str = "cannot take back the last turn";
const LIST: &str = "take back the ticked";
const RESTORED: &str = r#""kind":"undo""#;

impl World {
    /// Returns the turn that was taken back, if one was.
    fn undo_turn(&mut self) -> Option<TurnChanges> {
        let (before, candidates) = (self.changes.tree(&self.project), self.changes.candidates());
        let restored = self.logged(RESTORED).len();
        self.command("/undo", &[""]);
        let mut has_agreed = false;
        self.wait_for("the outcome of /undo", |world| {
            let words = world.words();
            if words.contains(LIST) && !std::mem::replace(&mut has_agreed, true) {
                world.screen.press("enter");
            }
            words.contains(NOTHING) || words.contains(CANNOT) || world.logged(RESTORED).len() > restored
        });
        let (told, after) = (self.settled_words(), self.changes.tree(&self.project));
        let story =
            format!("told: {told}\nturns: {candidates:#?}\nchanged: {:?}", differing(&before, &after));
        if told.contains(NOTHING) {
            assert!(before == after && !candidates.iter().any(TurnChanges::must_be_undone), "{story}");
            self.changes.turns.clear();
            return None;
        }
        let has_refused = told.contains(CANNOT);
        let fits = |turn: &TurnChanges| match has_refused {
            true => before == after && (turn.is_doubtful || turn.is_undone(&before, &after, &told)),
            false => turn.is_undone(&before, &after, &told),
        };
        let meant = candidates.iter().rposition(fits).unwrap_or_else(|| panic!("{story}"));
        self.changes.turns.truncate(self.changes.turns.len() - (candidates.len() - meant));
        for turn in self.changes.turns.iter_mut().rev().take(meant) {
            turn.may_be_passed |= has_refused && turn.is_doubtful;
        }
        (before != after).then(|| candidates[meant].clone())
    }

    pub fn undo(&mut self) {
        self.undo_turn();
    }

    pub fn undo_and_redo(&mut self) {
        let before = self.changes.tree(&self.project);
        if let Some(turn) = self.undo_turn() {
            self.until_logged(RESTORED, |world| world.screen.enter("/redo"));
            assert_eq!(self.changes.tree(&self.project), before);
            self.changes.turns.push(turn);
        }
    }

    /// The files go back too only where the last message is known to have changed them.
    pub fn rewind_files(&mut self) {
        let before = self.changes.tree(&self.project);
        let is_last = |turn: &TurnChanges| Some(turn.prompt.as_str()) == self.in_force.last_prompt();
        let last =
            self.changes.turns.pop_if(|turn| !turn.is_doubtful && !turn.files.is_empty() && is_last(turn));
        let Some(turn) = last else { return self.rewind(1, false) };
        self.rewind(1, true);
        self.expect(&["took back the changes to"]);
        let (told, after) = (self.settled_words(), self.changes.tree(&self.project));
        assert!(
            turn.is_undone(&before, &after, &told),
            "{told}\n{turn:#?}\n{:?}",
            differing(&before, &after)
        );
    }
}
