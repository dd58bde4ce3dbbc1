//! Random trees and commands. The model is a plain listing of the project after each turn: undo and redo
//! must arrive at it or name each difference, and must never lose content, whatever fails.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;

use super::super::scan::LAG;
use super::super::state::{COPY_LIMIT, State};
use super::super::{FileWrite, Journal, Restored, fault, recover_writes};
use super::{COMMIT, DENIED, Item, KEY, Listing, Session, list, start_of};

/// macOS refuses a name that is not UTF-8, which only makes that step fail.
const NAMES: [&[u8]; 5] = [b"a", b"b", b"c.log", b"d e\n", b"caf\xe9"];
/// Once ignored, the first is still followed while it is small, and the second never.
const IGNORABLE: [&str; 2] = ["b", "c.log"];

type Switch = fn(&Journal) -> Result<Option<Restored>>;

struct Case {
    seed: u64,
    rng: Rng,
    session: Session,
    /// Some things have no copy: they are ignored, denied or too large.
    has_gaps: bool,
    /// Undo may leave nothing alone.
    is_exact: bool,
    /// Before the first turn, and after each.
    listings: Vec<Listing>,
    named: BTreeSet<String>,
    /// The user was told that something was not recorded.
    warned: bool,
    steps: Vec<String>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let (rng, session, has_gaps) = (Rng::with_seed(seed), Session::new(), seed % 2 == 1);
        let (listings, named, steps) = Default::default();
        let mut case =
            Self { seed, rng, session, has_gaps, is_exact: !has_gaps, listings, named, warned: false, steps };
        for _ in 0..15 {
            case.random_step();
        }
        if seed % 8 < 2 {
            // Old enough for their times to be relied on.
            std::thread::sleep(3 * LAG);
        }
        if seed.is_multiple_of(5) {
            case.session.sh(COMMIT);
            case.random_step();
        }
        case.listings.push(case.session.listing());
        case
    }

    fn play_turns(&mut self) {
        for turn in 0..self.rng.usize(1..=3) {
            self.steps.push("-- turn".to_owned());
            self.session.begin_turn();
            // So that each turn has something to undo.
            self.save(self.session.path(format!("turn {turn}")));
            for _ in 0..self.rng.usize(1..=3) {
                self.steps.push("-- command".to_owned());
                let privacy = self.session.privacy.clone();
                self.warned |=
                    self.session.checkpoints.before_command(privacy, &Default::default()).is_some();
                for _ in 0..self.rng.usize(1..=5) {
                    self.random_step();
                }
                self.session.checkpoints.after_command();
                if self.rng.u8(..3) == 0 {
                    let path = self.random_path();
                    self.save(path);
                }
            }
            if self.seed.is_multiple_of(10) {
                _ = fs::remove_dir_all(self.session.path(".git"));
            }
            self.warned |=
                self.session.checkpoints.end_turn().is_some_and(|warning| warning.contains("may miss"));
            self.listings.push(self.session.listing());
        }
    }

    /// As a file tool does.
    fn save(&mut self, path: PathBuf) {
        let is_allowed = !path.iter().any(|name| name == DENIED);
        if !is_allowed || path.symlink_metadata().is_ok_and(|it| !it.is_file() || it.len() > COPY_LIMIT) {
            return;
        }
        let write =
            FileWrite { old: fs::read(&path).ok(), new: Some(self.content().into()), mode: None, path };
        self.steps.push(format!("save {:?}", write.path));
        let is_marker = write.path.to_string_lossy().contains("turn ");
        self.warned |=
            self.session.checkpoints.save(vec![write], &self.session.privacy).is_err() && is_marker;
    }

    fn content(&mut self) -> String {
        let key = if self.rng.u8(..8) == 0 { KEY } else { "" };
        format!("{:x} {key}\n", self.rng.u32(..))
    }

    /// One that leads through no link. Half of them exist.
    fn random_path(&mut self) -> PathBuf {
        let mut existing = self.session.listing();
        existing.retain(|path, _| {
            !path.to_string_lossy().starts_with("turn ") && path != Path::new(".gitignore")
        });
        if self.rng.bool()
            && let Some(path) = self.rng.choice(existing.keys())
        {
            return self.session.path(path);
        }
        existing.retain(|_, item| matches!(item, Item::Folder(_)));
        existing.insert(PathBuf::new(), Item::Folder(0));
        let mut path = self.session.path(self.rng.choice(existing.keys()).unwrap());
        loop {
            let is_denied = self.has_gaps && self.rng.u8(..12) == 0;
            path.push(OsStr::from_bytes(if is_denied {
                DENIED.as_bytes()
            } else {
                self.rng.choice(NAMES).unwrap()
            }));
            if path.is_symlink() || self.rng.u8(..3) > 0 {
                return path;
            }
        }
    }

    fn random_step(&mut self) {
        while !self.try_step() {}
    }

    fn try_step(&mut self) -> bool {
        let (path, other, content) = (self.random_path(), self.random_path(), self.content());
        let remove = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        let make_folder = |path: &Path| fs::create_dir_all(path.parent().unwrap());
        let (kind, choice) = (self.rng.u8(..if self.has_gaps { 15 } else { 12 }), self.rng.usize(..12));
        // These would go through the link, perhaps out of the project.
        if path.is_symlink() && matches!(kind, 0..=3 | 9 | 10 | 14) {
            return false;
        }
        // Only the superuser could, and a seed is to mean one case whoever runs it.
        if matches!(kind, 0..=3 | 14) && path.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return false;
        }
        let done: io::Result<()> = match kind {
            0..=2 => make_folder(&path).and_then(|()| fs::write(&path, content)),
            3 => File::options()
                .append(true)
                .open(&path)
                .and_then(|mut file| file.write_all(content.as_bytes())),
            4 => remove(&path),
            5 => make_folder(&other).and_then(|()| fs::rename(&path, &other)),
            6 => fs::rename(&path, &other).and_then(|()| symlink(&other, &path)),
            7 => remove(&path)
                .and_then(|()| if choice < 6 { symlink(&other, &path) } else { fs::write(&path, content) }),
            8 => {
                _ = remove(&path);
                fs::create_dir_all(&path)
            }
            9 | 10 => {
                let modes = if path.is_dir() { [0o700, 0o755, 0o2770] } else { [0o444, 0o600, 0o755] };
                fs::set_permissions(&path, Permissions::from_mode(modes[choice % 3]))
            }
            11 => {
                _ = fs::remove_file(&other);
                fs::hard_link(&path, &other)
            }
            12 | 13 => {
                fs::write(self.session.path(".gitignore"), ["", "b\n", "c.log/\n", "/b\nc.log\n"][choice % 4])
            }
            _ => fs::write(&path, content)
                .and_then(|()| File::options().write(true).open(&path)?.set_len(COPY_LIMIT + 1)),
        };
        self.steps.push(format!("step {kind}/{choice} {path:?} {other:?}: {done:?}"));
        done.is_ok()
    }

    /// Undoes or redoes to the listing `goal`, with a fault at first. Returns whether the fault was reached.
    fn switch(&mut self, switch: Switch, goal: usize, at: usize, lasting: bool) -> bool {
        self.steps.push(format!("-- to {goal}, fault {at}, lasting: {lasting}"));
        let before = self.session.listing();
        let (mut outcome, reached) = fault::inject(at, lasting, || switch(&self.session.checkpoints.journal));
        recover_writes(&self.session.places);
        self.assert_nothing_lost(&before);
        if outcome.as_ref().map_or(true, |restored| restored.as_ref().is_some_and(|it| it.can_retry)) {
            assert!(reached, "{outcome:?} without a fault{}", self.story());
            outcome = switch(&self.session.checkpoints.journal);
            self.assert_nothing_lost(&before);
        }
        if self.warned {
            return reached;
        }
        let restored = outcome.unwrap().unwrap_or_else(|| panic!("nothing to do{}", self.story()));
        self.steps.push(format!("{restored:?}"));
        assert!(!restored.can_retry && (!self.is_exact || restored.left.is_empty()), "{}", self.story());
        self.named.extend(restored.left.into_iter().map(|(path, _)| path));

        let (now, wanted) = (self.session.listing(), &self.listings[goal]);
        for path in now.keys().chain(wanted.keys()).filter(|path| now.get(*path) != wanted.get(*path)) {
            let is_named = path.ancestors().any(|path| self.named.contains(&*path.to_string_lossy()));
            let is_unseen = self.has_gaps && lies_in_ignorable_folder(path);
            assert!(
                is_named || is_unseen,
                "{path:?} is {:?}, not {:?}{}",
                now.get(path),
                wanted.get(path),
                self.story()
            );
        }
        reached
    }

    fn assert_nothing_lost(&self, before: &Listing) {
        let journal = &self.session.checkpoints.journal;
        let mut there = contents(&self.session.listing());
        for version in journal.discarded().unwrap() {
            there.extend(match version.state {
                State::File { id, .. } => journal
                    .store
                    .load(id)
                    .unwrap()
                    .map(|bytes| {
                        String::from_utf8_lossy(&bytes[..bytes.len().min(500)])
                            .trim_end_matches('\0')
                            .to_owned()
                    })
                    .into_iter()
                    .collect(),
                State::Skipped(_, identity) => match journal.store.aside(identity) {
                    aside if aside.is_symlink() || !aside.exists() => BTreeSet::new(),
                    aside if aside.is_dir() => contents(&list(&aside)),
                    aside => [start_of(&aside)].into(),
                },
                State::Absent | State::Link(_) | State::Folder { .. } => BTreeSet::new(),
            });
        }
        let lost = Vec::from_iter(contents(before).into_iter().filter(|content| !there.contains(content)));
        assert!(lost.is_empty(), "lost {lost:?}{}", self.story());
    }

    /// All the way back and all the way forward, with a fault somewhere in each.
    fn there_and_back(&mut self) {
        let turns = self.listings.len() - 1;
        let undos = (0..turns).rev().map(|goal| (Journal::undo as Switch, goal));
        for (switch, goal) in undos.chain((1..=turns).map(|goal| (Journal::redo as Switch, goal))) {
            let (at, lasting) = (self.rng.usize(..120), self.rng.bool());
            self.switch(switch, goal, at, lasting);
        }
    }

    fn story(&self) -> String {
        let steps = self.steps.join("\n").replace(&format!("{}/", self.session.places.project.display()), "");
        format!("\nseed {}:\n{steps}", self.seed)
    }
}

/// What happens inside a folder that is ignored or denied is not seen.
fn lies_in_ignorable_folder(path: &Path) -> bool {
    path.iter()
        .rev()
        .skip(1)
        .any(|name| name == DENIED || IGNORABLE.iter().any(|ignorable| name == *ignorable))
}

fn contents(listing: &Listing) -> BTreeSet<String> {
    let content = |item: &Item| if let Item::File(start, ..) = item { Some(start.clone()) } else { None };
    listing.values().filter_map(content).collect()
}

/// `just undo-cases` asks for more. A test that takes longer for each case takes a `share` of them.
fn seeds(share: u64) -> std::ops::Range<u64> {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("TILLER_TEST_FIRST_SEED", 0);
    first..first + number("TILLER_TEST_UNDO_CASES", 40).div_ceil(share)
}

#[test]
fn random_turns_come_back_exactly_or_the_difference_is_named() {
    // These once failed.
    for seed in seeds(1).chain([1618, 2197, 4577]) {
        let mut case = Case::new(seed);
        case.play_turns();
        assert!(!case.warned, "{}", case.story());
        case.there_and_back();
    }
}

#[test]
fn each_operation_of_an_undo_and_a_redo_can_fail() {
    for seed in seeds(100).map(|seed| seed + 2) {
        let mut case = Case::new(seed);
        case.play_turns();
        let last = case.listings.len() - 1;
        for fault in 0.. {
            let (at, lasting) = (fault / 2, fault % 2 == 1);
            let in_undo = case.switch(Journal::undo, last - 1, at, lasting);
            if !case.switch(Journal::redo, last, at, lasting) && !in_undo {
                assert!(at > 10, "the faults are not reached");
                break;
            }
        }
    }
}

#[test]
fn each_operation_of_recording_can_fail() {
    for seed in seeds(200) {
        for at in 0.. {
            let mut case = Case::new(seed + 4);
            if !fault::inject(at, false, || case.play_turns()).1 {
                assert!(at > 10, "the faults are not reached");
                break;
            }
            // A file that could not be read has no copy.
            case.is_exact = false;
            case.there_and_back();
        }
    }
}
