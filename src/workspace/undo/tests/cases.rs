//! What the random cases do not reach.

use std::fs;
use std::path::Path;

use super::super::content_id::ContentId;
use super::super::scan::LAG;
use super::super::{FileWrite, fault};
use super::{COMMIT, Item, KEY, Session, left, list};

impl Session {
    /// Whether some file in the data folder starts with or holds this text.
    fn has_copied(&self, text: &str) -> bool {
        list(&self.places.data)
            .values()
            .any(|item| matches!(item, Item::File(start, ..) if start.contains(text)))
    }
}

#[test]
fn what_git_holds_is_not_copied_and_outlives_the_repository() {
    for (pack, files) in [("true", 3), ("git gc -q", 3), ("true", 600), ("git gc -q", 600)] {
        let mut session = Session::new();
        session.sh(&format!("mkdir src; for n in $(seq {files}); do echo committed $n > src/$n; done"));
        session.sh(&format!("sleep 0.05; {COMMIT}; {pack}; echo edited since > src/1"));
        let before = session.listing();
        session.turn("touch first");
        assert!(session.has_copied("edited since") && !session.has_copied("committed"));
        session.begin_turn();
        session.command(|session| session.sh("rm -rf .git src first"));
        session.checkpoints.end_turn();
        fs::remove_dir_all(session.places.data.join("snapshots")).unwrap();

        let restored = session.undo();
        assert!(restored.left.is_empty() && restored.moved_head.is_none(), "{restored:?}");
        session.sh("git fsck --no-dangling; git log");
        session.undo();
        assert_eq!(session.listing(), before);
    }
}

#[test]
fn a_file_that_differs_from_its_blob_is_copied() {
    let mut session = Session::new();
    session.sh("git init -q; git config filter.up.clean 'tr a-z A-Z'
        printf 'crlf text eol=crlf\nfiltered filter=up\n' > .gitattributes
        printf 'one\r\n' > crlf; echo lower > filtered; echo aaa > assumed; sleep 0.05");
    session.sh(&format!("{COMMIT}; git update-index --assume-unchanged assumed"));
    session.sh("cp -p assumed ../time; echo bbb > assumed; touch -r ../time assumed");
    let before = session.listing();
    session.turn("rm crlf filtered assumed");
    session.undo();
    assert_eq!(session.listing(), before);
}

#[test]
fn what_has_no_copy_is_moved_back_and_never_deleted() {
    let mut session = Session::new();
    session.sh("printf 'cache\n.env\n' > .gitignore; mkdir -p app/cache; truncate -s 2M app/cache/c .env
        echo download > ../outside; echo s > secret; truncate -s 9M large");
    std::thread::sleep(3 * LAG);
    let mut before = session.listing();
    session.turn("mv app renamed; mv .env env.txt; mv large huge; mv secret open; mv ../outside .");
    assert_eq!(left(&session.undo()), ["outside"]);
    before.insert("outside".into(), session.listing()[Path::new("outside")].clone());
    assert_eq!(session.listing(), before);
}

#[test]
fn a_denied_file_is_not_copied_and_a_key_is_not_in_the_clear() {
    let mut session = Session::new();
    session.sh(&format!("echo denied words > secret; echo KEY={KEY} > config"));
    let changed = session.turn("rm secret; echo more >> config");
    assert_eq!(changed.paths, ["config", "secret"]);
    assert!(changed.diff.contains(" KEY=[redacted]\n+more\n") && !changed.diff.contains("denied words"));
    assert_eq!(left(&session.undo()), ["secret"]);
    assert_eq!(session.read("config"), Some(format!("KEY={KEY}\n")));
    assert!(!session.has_copied("denied words") && !session.has_copied(KEY));
}

#[test]
fn what_undo_discards_can_be_had_back_after_later_turns() {
    let mut session = Session::new();
    session.sh("echo old > file");
    session.turn("echo new > file; echo start > large; truncate -s 9M large");
    let after = session.listing();
    session.undo();
    session.turn("echo later > file");
    let journal = &session.checkpoints.journal;
    assert!(journal.redo().unwrap().is_none());
    for version in journal.review().unwrap().discarded {
        assert_eq!(journal.bring_back(version.number).unwrap().files, [version.shown]);
    }
    assert_eq!(session.listing(), after);
    journal.bring_back(journal.review().unwrap().discarded[0].number).unwrap();
    assert_eq!(session.read("file").unwrap(), "later\n");
}

#[test]
fn a_command_that_outgrows_the_limit_is_undone_and_the_next_is_told() {
    let mut session = Session::new();
    session.sh("echo precious > a");
    let before = session.listing();
    session.turn("rm a; for n in $(seq 140); do truncate -s 8M $n; done");
    session.begin_turn();
    let mut warn = || session.checkpoints.before_command(session.privacy.clone(), &Default::default());
    assert!(warn().unwrap().contains("the project has over") && warn().is_none());
    session.checkpoints.end_turn();
    assert!(session.undo().gaps[0].contains("the project has over") && !session.path("a").exists());
    session.undo();
    assert_eq!(session.listing(), before);
}

#[test]
fn a_turn_that_only_fills_a_cache_is_passed_over() {
    let mut session = Session::new();
    session.sh("printf 'target\n*.log\n' > .gitignore; echo start > a.log");
    session.turn("echo made > file");
    assert_eq!(session.turn("mkdir target; touch target/CACHEDIR.TAG; echo more >> a.log").total, 0);
    for named in [&["a.log", "target"][..], &[]] {
        assert_eq!(session.checkpoints.journal.pass_over_caches().unwrap(), named);
    }
    assert_eq!(session.undo().files, ["file"]);
}

#[test]
fn the_folder_that_tiller_runs_in_is_followed_even_if_ignored() {
    for pattern in ["*", "/app", "*\n!*/"] {
        let mut session = Session::new();
        session.sh(&format!("git init -q; echo '{pattern}' > .gitignore; mkdir app; cd app"));
        session.sh("cd app; echo precious > a; echo out > .gitignore; echo built > out");
        session.places.cwd = session.path("app");
        session.reopen();
        let found = crate::workspace::walker(&session.places.cwd).build().flatten().skip(1);
        let mut names: Vec<_> = found.map(|entry| entry.file_name().to_owned()).collect();
        names.sort();
        assert_eq!(names, [".gitignore", "a"], "{pattern}");
        session.turn("rm app/a");
        assert_eq!(session.undo().files, ["app/a"]);
        assert!(!session.has_copied("built"));
    }
}

#[test]
fn a_journal_of_the_first_format_is_undone_and_redone() {
    let mut session = Session::new();
    session.sh("echo new > edited; mkdir folder; echo made > folder/made; ln -s edited link; chmod 644 edited folder/made");
    let journal = session.places.data.join("session/snapshots");
    fs::create_dir_all(journal.join("objects")).unwrap();
    for content in ["old\n", "new\n", "made\n", "gone\n", "edited"] {
        fs::write(journal.join("objects").join(&blake3::hash(content.as_bytes()).to_hex()[..32]), content)
            .unwrap();
    }
    let record = include_str!("../../../../tests/data/undo-format-1.json");
    fs::write(journal.join("2.json"), record.replace("/project", session.places.project.to_str().unwrap()))
        .unwrap();
    let after = session.listing();

    assert!(session.checkpoints.journal.review().unwrap().diff.contains("-old\n+new\n"));
    assert!(session.undo().left.is_empty());
    let file = |text: &str| Item::File(text.to_owned(), text.len() as u64, 0o644);
    assert_eq!(session.listing(), [("edited".into(), file("old\n")), ("gone".into(), file("gone\n"))].into());
    session.checkpoints.journal.redo().unwrap();
    assert_eq!(session.listing(), after);
}

#[test]
fn a_journal_of_the_second_format_is_listed_undone_and_redone() {
    let mut session = Session::new();
    session.sh("echo new > edited; mkdir folder; echo made > folder/made; chmod 644 edited folder/made; chmod 755 folder");
    let journal = session.places.data.join("session/snapshots");
    fs::create_dir_all(journal.join("objects")).unwrap();
    for content in ["old\n", "new\n", "made\n"] {
        fs::write(journal.join("objects").join(ContentId::of(content.as_bytes()).to_string()), content)
            .unwrap();
    }
    let record = include_str!("../../../../tests/data/undo-format-2.json");
    fs::write(journal.join("2.json"), record.replace("/project", session.places.project.to_str().unwrap()))
        .unwrap();
    let after = session.listing();

    assert_eq!(session.checkpoints.journal.preview().unwrap().unwrap().files.len(), 2);
    assert_eq!(session.undo().files, ["edited", "folder/made"]);
    assert_eq!(session.listing(), [("edited".into(), Item::File("old\n".to_owned(), 4, 0o644))].into());
    session.checkpoints.journal.redo().unwrap();
    assert_eq!(session.listing(), after);
}

#[test]
fn small_ignored_files_come_back_with_their_times_and_are_never_in_the_clear() {
    let mut session = Session::new();
    session.sh(&format!("printf '.env\n.idea\n*.o\n' > .gitignore; echo sample > example; {COMMIT}
        echo private words > .env; mkdir -p .idea/deep; echo private too > .idea/deep/a; touch -t 202001010000 .env"));
    session.sh("for n in $(seq 1100); do : > $n.o; done");
    let time = |session: &Session| session.path(".env").metadata().unwrap().modified().unwrap();
    let before = time(&session);
    for command in ["cp example .env", "echo more >> .env", "git clean -fdxq"] {
        assert!(!session.turn(command).diff.contains("private"));
        assert!(!session.checkpoints.journal.review().unwrap().diff.contains("private"));
        session.undo();
        assert_eq!((session.read(".env").unwrap(), time(&session)), ("private words\n".to_owned(), before));
        assert_eq!(session.read(".idea/deep/a").unwrap(), "private too\n");
    }
    assert!(!session.has_copied("private"));
}

#[test]
fn a_history_that_was_destroyed_comes_back() {
    let start_again = "rm -rf .git; git init -q; git -c user.name=B -c user.email=b@example.com commit -q --allow-empty -m y";
    for command in
        ["rm -rf .git", "rm -rf .git/objects/*", "find .git -type f ! -name config -delete", start_again]
    {
        let mut session = Session::new();
        session.sh(&format!("echo one > a; {COMMIT}"));
        session.turn(&format!("git gc -q; echo two > a; {COMMIT}"));
        session.begin_turn();
        session.command(|session| session.sh(command));
        assert!(session.checkpoints.end_turn().unwrap().contains("git's history"), "{command}");
        assert_eq!(session.undo().files, [".git"], "{command}");
        session.sh("git fsck --no-dangling; test $(git show HEAD~:a) = one; git diff --quiet HEAD");
    }
}

#[test]
fn a_destroyed_history_does_not_hide_the_warning_of_a_gap() {
    let warns_of_both = |at| {
        let mut session = Session::new();
        session.sh(COMMIT);
        session.begin_turn();
        let write = FileWrite { path: session.path("a"), old: None, new: Some("one".into()), mode: None };
        _ = fault::inject(at, false, || session.checkpoints.save(vec![write], &session.privacy));
        session.command(|session| session.sh("rm -rf .git"));
        let warning = session.checkpoints.end_turn().unwrap();
        warning.contains("git's history") && warning.contains("may miss")
    };
    assert!((0..30).any(warns_of_both));
}

#[test]
fn a_folder_without_a_copy_is_moved_back_from_wherever_it_went() {
    // Onto an empty folder, and after a file tool has written in it.
    for (written, command) in [("other", "rmdir empty; mv big empty"), ("big/new", "mv big moved")] {
        let mut session = Session::new();
        session.sh("echo big > .gitignore; mkdir big empty; truncate -s 2M big/file");
        let before = session.listing();
        session.begin_turn();
        session.write(written, "new");
        session.command(|session| session.sh(command));
        session.checkpoints.end_turn();
        session.undo();
        let mut now = session.listing();
        now.remove(Path::new("big/new"));
        assert_eq!(now, before, "{command}");
        session.checkpoints.journal.redo().unwrap();
        assert!(!session.path("big").exists(), "{command}");
    }
}

#[test]
fn a_write_through_a_hard_link_is_taken_back_under_both_names() {
    let mut session = Session::new();
    session.sh("echo old > a; ln a b");
    session.begin_turn();
    session.write("a", "new");
    session.checkpoints.end_turn();
    assert_eq!(session.undo().files, ["a", "b"]);
    assert_eq!(session.read("b").unwrap(), "old\n");
}

#[test]
fn a_file_that_the_turn_replaced_with_a_hard_link_comes_back() {
    let mut session = Session::new();
    session.sh("echo one > a; echo two > b");
    session.begin_turn();
    session.command(|session| session.sh("ln -f a b"));
    session.command(|session| session.sh("echo more >> a"));
    session.checkpoints.end_turn();
    assert_eq!(left(&session.undo()), [""; 0]);
    assert_eq!(["a", "b"].map(|name| session.read(name).unwrap()), ["one\n", "two\n"]);
}
