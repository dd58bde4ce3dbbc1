//! Changes that were not recorded, or are not the turn's own. None lets an undo slip to the turn before.

use std::collections::HashSet;

use super::super::{Checkpoints, Journal, Preview};
use super::{Session, left};

impl Session {
    /// With a first turn that made `first`.
    fn after_a_turn(files: &str) -> Self {
        let mut session = Self::new();
        session.sh(files);
        session.turn("echo made > first");
        session
    }

    fn another_tiller(&self) -> Self {
        let checkpoints = Checkpoints::new(&self.places, &self.places.data.join("other"));
        Self { places: self.places.clone(), checkpoints, ..Self::new() }
    }

    fn preview(&mut self) -> Preview {
        self.checkpoints.with_journal(Journal::preview).unwrap().unwrap()
    }

    fn ticks(&mut self) -> Vec<String> {
        let files = self.preview().files.into_iter();
        files.map(|file| format!("{}{}", if file.is_ticked { '+' } else { '-' }, file.shown)).collect()
    }

    fn start_job(&mut self) {
        self.begin_turn();
        self.checkpoints.has_jobs = true;
        self.command(|_| ());
    }

    fn kill_during(&mut self, script: &str) {
        self.checkpoints.before_command(self.privacy.clone(), &Default::default());
        self.sh(script);
        self.reopen();
    }
}

#[test]
fn a_kill_stops_one_undo_and_stops_it_again_after_a_redo() {
    let mut session = Session::after_a_turn("echo precious > a");
    session.begin_turn();
    session.kill_during("rm a");
    for _ in 0..2 {
        let restored = session.undo();
        assert!(restored.files.is_empty() && restored.gaps[0].contains("tiller stopped"));
        assert_eq!(session.undo().files, ["first"]);
        assert_eq!(session.checkpoints.journal.redo().unwrap().unwrap().files, ["first"]);
    }
}

#[test]
fn a_kill_costs_only_the_running_call_and_is_remembered_when_the_turn_goes_on() {
    let mut session = Session::after_a_turn("echo one > a; echo two > b");
    session.begin_turn();
    session.command(|session| session.sh("rm a"));
    session.kill_during("rm b");
    session.turns -= 1;
    session.turn("touch c");
    assert!(session.preview().gap.is_some());
    let restored = session.undo();
    assert_eq!((restored.files, restored.gaps.len()), (vec!["a".to_owned(), "c".to_owned()], 1));
    assert_eq!(session.read("a").unwrap(), "one\n");
}

#[test]
fn a_jobs_changes_are_the_turns_until_it_ends_and_in_doubt_after_that() {
    let mut session = Session::after_a_turn("echo one > during; echo two > after");
    session.start_job();
    session.sh("rm during");
    session.write("edited", "by the model");
    assert_eq!(session.checkpoints.end_turn(), None);
    session.sh("rm after");
    session.checkpoints.has_jobs = false;
    session.checkpoints.follow_jobs();
    session.sh("touch later");
    assert_eq!(session.ticks(), ["-after", "+during", "+edited"]);

    let (turn, chosen) =
        (session.preview().turn, HashSet::from([session.path("after"), session.path("during")]));
    let restored = session.checkpoints.journal.undo_chosen(turn, &chosen).unwrap().unwrap();
    assert_eq!((left(&restored), restored.gaps.len()), (vec!["edited"], 0));
    assert_eq!(
        ["after", "during", "edited"].map(|name| session.read(name).unwrap()),
        ["two\n", "one\n", "by the model"]
    );
}

#[test]
fn a_running_job_is_not_blamed_for_an_undo_and_adds_nothing_to_a_quiet_turn() {
    let mut session = Session::after_a_turn("true");
    session.start_job();
    session.checkpoints.end_turn();
    session.begin_turn();
    assert!(!session.checkpoints.turn_may_have_changes());
    session.checkpoints.end_turn();
    assert_eq!(session.undo().files, ["first"]);
    assert!(session.checkpoints.with_journal(Journal::undo).unwrap().is_none());
    session.reopen();
    assert_eq!(session.undo().gaps.len(), 1, "the job was running at the kill");
}

#[test]
fn a_change_in_a_large_ignored_folder_is_named() {
    for (command, is_change) in
        [("rm data/deep/a", true), ("echo x >> data/deep/a", true), ("wc data/deep/a", false)]
    {
        let mut session = Session::after_a_turn(
            "echo data > .gitignore; mkdir -p data/deep; truncate -s 2M data/deep/a data/b; sleep 0.05",
        );
        session.turn(command);
        let restored = session.undo();
        assert_eq!(left(&restored), if is_change { vec!["data/*"] } else { vec![] }, "{command}");
        assert_eq!(session.read("first").is_some(), is_change, "{command}");
    }
}

#[test]
fn what_another_tiller_wrote_during_a_command_is_left_alone() {
    let mut session = Session::after_a_turn("echo old > both");
    let mut other = session.another_tiller();
    session.begin_turn();
    session.write("both", "ours");
    let changed = session.command(|session| {
        session.sh("touch ours; echo ours > mixed");
        other.begin_turn();
        other.write("new/written", "theirs");
        other.write("both", "theirs");
        other.write("mixed", "theirs");
        other.command(|other| other.sh("touch commanded"));
        other.checkpoints.end_turn();
    });
    session.checkpoints.end_turn();
    assert_eq!(changed.paths, ["ours"]);
    assert_eq!(session.ticks(), ["+both", "-commanded", "-mixed", "+ours"]);
    let restored = session.undo();
    assert_eq!(
        (left(&restored), &restored.files),
        (vec!["commanded", "mixed", "both"], &vec!["ours".to_owned()])
    );
    assert_eq!(["both", "new/written"].map(|name| session.read(name).unwrap()), ["theirs"; 2]);
}

#[test]
fn edits_beside_a_running_job_need_no_list() {
    let mut session = Session::after_a_turn("echo '*.log' > .gitignore; echo old > a.log; echo old > b");
    session.start_job();
    for name in ["a.log", "b"] {
        session.write(name, "new text");
    }
    session.checkpoints.end_turn();
    assert!(session.checkpoints.with_journal(Journal::preview).unwrap().is_none());
    assert_eq!(session.undo().files, ["a.log", "b"]);
}

#[test]
fn a_turn_in_which_only_another_tiller_wrote_is_passed_over() {
    let mut session = Session::after_a_turn("echo old > a");
    let mut other = session.another_tiller();
    session.begin_turn();
    session.command(|_| {
        other.begin_turn();
        for (name, text) in [("a", "one"), ("a", "two"), ("new/b", "three")] {
            other.write(name, text);
        }
    });
    session.checkpoints.end_turn();
    assert_eq!(session.undo().files, ["first"]);
}
