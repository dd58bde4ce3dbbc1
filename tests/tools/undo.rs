//! `/undo`, `/redo` and `/diff`, in a project without git and across a resume.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::{YOLO, background, edit, read, together, write};
use crate::support::{Project, Terminal, assert_has, assert_lacks, bash, say, wait_for};

const LIST_HINT: &str = "take back the ticked";
const CANNOT: &str = "/undo cannot take back";

/// Gives `/undo`, and goes on from its list.
fn undo_listed(screen: &Terminal) {
    screen.enter("/undo");
    screen.expect(LIST_HINT);
    screen.press("enter");
    screen.expect_gone(LIST_HINT);
}

#[test]
fn a_turn_is_taken_back_and_returned_with_what_its_commands_did() {
    let project = Project::new();
    project.write("edited", "one\r\n");
    project.write("deep/removed", b"\0\xff");
    let mode = project.write("script", "x").metadata().unwrap().mode();
    symlink("script", project.dir.join("link")).unwrap();
    project.told(YOLO, [write("earlier", "stays\n")]);
    project.told(&["--yolo", "-c"], [
        together([read("edited"), edit("edited", "one", "two")]),
        bash("echo three >> edited; rm -r deep; mkdir -p new/sub; echo made > new/sub/f; chmod 700 script; ln -sf edited link"),
    ]);

    let screen = project.screen(&["-c"]);
    screen.enter("/diff");
    screen.expect("Changes in this session");
    screen.expect("stays");
    screen.press("esc");
    screen.expect_gone("Changes in this session");
    undo_listed(&screen);
    screen.expect("/undo took back");
    assert_eq!(
        [project.read("edited"), project.read("earlier"), project.read("link")],
        ["one\r\n", "stays\n", "x"]
    );
    assert_eq!(fs::read(project.dir.join("deep/removed")).unwrap(), b"\0\xff");
    assert_eq!((project.has("new"), project.dir.join("script").metadata().unwrap().mode()), (false, mode));

    project.server.script([say("Noted.")]);
    screen.enter("and now?");
    screen.expect("Noted.");
    assert_has(
        &project.server.last().history(),
        "/undo took back the last changes to deep/removed, edited, link",
    );

    screen.enter("/redo");
    screen.expect("/redo brought back");
    assert_eq!([project.read("link"), project.read("new/sub/f")], ["two\r\nthree\n", "made\n"]);
    assert!(!project.has("deep/removed"));
    undo_listed(&screen);
    wait_for("the second turn to go", || !project.has("new"));
    screen.enter("/undo");
    wait_for("the first turn to go", || !project.has("earlier"));
}

#[test]
fn the_users_own_changes_are_never_taken_back() {
    let project = Project::new();
    project.write(".gitignore", "private\n");
    let (during, private) = (project.write("during", "old"), project.write("private", "ignored until now"));
    // Older than the turn, by more than the clock of a file system can blur.
    wait_for("the file to age", || {
        private.metadata().unwrap().modified().unwrap().elapsed().is_ok_and(|age| age.as_millis() > 50)
    });
    project.server.script([bash("echo model > since; echo model > plain; : > .gitignore")]);
    project.server.then(move |_| {
        fs::write(&during, "the user's, during the turn").unwrap();
        bash("echo model > later")
    });
    project.turn(&["--yolo", "go"], [say("Done.")]);
    project.write("since", "the user's, since");

    let screen = project.screen(&["-c"]);
    undo_listed(&screen);
    screen.expect("left alone: since");
    assert_eq!(
        ["during", "since", "private"].map(|name| project.read(name)),
        ["the user's, during the turn", "the user's, since", "ignored until now"]
    );
    assert!(!project.has("plain") && !project.has("later"));
}

#[test]
fn snapshots_are_made_late_capped_and_pruned() {
    let project = Project::new();
    project.write("f", "first version");
    fs::File::create(project.dir.join("large")).unwrap().set_len(9 << 20).unwrap();
    project.told(YOLO, [together([read("f"), bash("ls | wc -l")])]);
    let snapshots = project.data.join("snapshots");
    assert!(!snapshots.exists());

    project.told(YOLO, [bash("echo second version > f")]);
    let mut folders = snapshots.read_dir().unwrap().map(|folder| folder.unwrap().path().join("objects"));
    let objects = folders.find(|objects| objects.exists()).unwrap();
    let kept: Vec<_> =
        objects.read_dir().unwrap().map(|copy| fs::read(copy.unwrap().path()).unwrap()).collect();
    assert_eq!(kept, [b"second version\n"]);
    assert_has(&project.told(YOLO, [read(&objects.display().to_string())])[0], "private");
}

#[test]
fn one_file_is_taken_back_or_restored_alone() {
    let project = Project::new();
    project.write("first", "old\n");
    project.told(YOLO, [bash("echo new > first; echo made > second")]);
    let screen = project.screen(&["-c"]);
    let choose = |name: &str, note: &str| {
        screen.expect("Take back or restore one file");
        screen.send(name);
        screen.expect(note);
        screen.press("enter");
    };
    screen.enter("/diff");
    screen.expect("take back or restore a file");
    screen.press("enter");
    choose("first", "take back the session's changes");
    screen.expect("/diff took back the session's changes to first.");
    assert_eq!([project.read("first"), project.read("second")], ["old\n", "made\n"]);

    undo_listed(&screen);
    screen.expect("/undo took back the last changes to second.");
    screen.enter("/diff");
    choose("second", "restore 5 bytes");
    screen.expect("/diff restored an undone version of second.");
    assert_eq!([project.read("first"), project.read("second")], ["old\n", "made\n"]);
}

#[test]
fn undo_warns_when_head_has_moved() {
    let project = Project::new();
    let commit = "git add -A && git -c user.name=A -c user.email=a@example.com commit -qm x";
    project.told(YOLO, [bash(&format!("git init -q; echo one > a; {commit}"))]);
    project.told(&["--yolo", "-c"], [bash(&format!("echo two > a; {commit}"))]);
    project.told(&["--yolo", "-c"], [bash("echo made > b")]);
    let screen = project.screen(&["-c"]);
    undo_listed(&screen);
    screen.expect("changes to b.");
    undo_listed(&screen);
    screen.expect("changes to a.");
    screen.expect("git's HEAD has moved");
    assert_eq!(screen.text().matches("HEAD has moved").count(), 1);
}

#[test]
fn what_a_rule_denies_reading_is_not_copied() {
    let project = Project::new();
    project.configure("[permissions]\ndeny = ['read(*.pem)']");
    project.write("deep/server.pem", "denied words");
    project.write("plain", "other words");
    project.told(YOLO, [bash("touch new")]);
    let files = ignore::Walk::new(&project.data).flatten().filter_map(|file| fs::read(file.path()).ok());
    let copies = Vec::from_iter(files.filter(|bytes| bytes.ends_with(b" words")));
    assert_eq!(copies, [b"other words"]);
}

#[test]
fn the_next_start_removes_the_temporary_folders_of_a_killed_tiller_alone() {
    let mut project = Project::new();
    project.env.push(("TMPDIR".to_owned(), project.home.clone().into()));
    let [_, live] =
        ["killed", "live"].map(|name| project.write(format!("../home/tiller-scratch-{name}/file"), "x"));
    let lock = fs::File::open(live.parent().unwrap()).unwrap();
    lock.lock_shared().unwrap();
    project.turn(&["hello"], [say("Hello.")]);
    assert!(live.exists() && !project.has("../home/tiller-scratch-killed"));
}

#[test]
fn an_installs_large_and_ignored_files_are_named_for_what_they_are() {
    let project = Project::new();
    project.write(".gitignore", "version.py\n");
    project.told(YOLO, [bash("seq 50000 > pins; echo 1 > version.py")]);
    let screen = project.screen(&["-c"]);
    screen.expect("changed pins (Ctrl+O");
    screen.press("ctrl+o");
    screen.expect("Created; too much to show");
    screen.enter("/undo");
    screen.expect("ignored, created by a command");
}

#[test]
fn an_install_that_stays_keeps_the_small_ignored_files_that_it_made() {
    let make = "mkdir -p .venv/lib; touch .venv/pyvenv.cfg";
    let fill = "mkdir .venv/lib/large; seq 300000 > .venv/lib/large/module";
    let rest = "mkdir app.egg-info; touch app.egg-info/PKG-INFO _version.py lock; echo new > .env";
    for (before, commands) in [
        (String::new(), vec![format!("{make}; {fill}; {rest}")]),
        (String::new(), vec![make.to_owned(), format!("{fill}; {rest}")]),
        (format!("{make}; {fill}"), vec![format!("touch .venv/lib/app.pth; {rest}")]),
    ] {
        let project = Project::new();
        project.write(".gitignore", ".venv\n.env\n_version.py\n*.egg-info\n");
        project.write(".env", "old\n");
        assert!(super::sandbox::succeeds(&project.dir, &before));
        project.told(YOLO, commands.iter().map(|command| bash(command)));
        let screen = project.screen(&["-c"]);
        screen.enter("/undo");
        screen.expect("may be part of the install");
        screen.press("enter");
        screen.expect("/undo took back");
        let kept = ["_version.py", "app.egg-info/PKG-INFO", ".venv/pyvenv.cfg", "lock"]
            .map(|file| project.has(file));
        assert_eq!(
            (kept, project.read(".env").as_str()),
            ([true, true, true, false], "old\n"),
            "{commands:?}"
        );
    }
}

#[test]
fn a_commands_changes_are_listed_first_and_one_can_be_left_out() {
    let project = Project::new();
    project.write("notes", "old\n");
    project.told(YOLO, [write("edited", "x"), bash("echo mine > notes; touch stray")]);
    let screen = project.screen(&["-c"]);
    screen.enter("/undo");
    screen.expect("[x] notes");
    screen.expect("changed by a command");
    screen.press("esc");
    screen.expect_gone(LIST_HINT);
    assert!(project.has("edited") && project.has("stray"));

    project.write("stray", "later");
    screen.enter("/undo");
    screen.expect("has changed since, so it stays");
    project.write("stray", "");
    screen.press("down");
    screen.send(" ");
    screen.expect("[ ] notes");
    screen.press("enter");
    screen.expect("/undo took back the last changes to edited, stray.");
    screen.expect("left alone: notes (not ticked)");
    assert_eq!((project.read("notes").as_str(), project.has("stray")), ("mine\n", false));
}

#[test]
fn a_command_that_a_kill_cut_short_stops_the_first_undo() {
    let project = Project::new();
    project.write("precious", "x");
    project.told(YOLO, [write("first", "turn one")]);
    project.server.script([bash("rm precious; sleep 60")]);
    let mut tiller = project.spawn(&["-p", "--yolo", "-c", "go"]);
    wait_for("the command", || !project.has("precious"));
    tiller.kill().unwrap();
    tiller.wait().unwrap();

    let screen = project.screen(&["-c"]);
    screen.enter("/undo");
    screen.expect(CANNOT);
    screen.expect("when tiller stopped");
    assert!(project.has("first"));
    screen.enter("/undo");
    screen.expect("/undo took back the last changes to first.");
}

#[test]
fn a_jobs_change_is_checked_and_undone() {
    let project = Project::new();
    project.write("precious", "x");
    project.configure("check = 'touch ../home/checked'");
    project
        .server
        .script([background("until [ -e ../home/go ]; do sleep 0.05; done; rm precious; sleep 60")]);
    let (go, precious) = (project.home.join("go"), project.dir.join("precious"));
    project.server.then(move |_| {
        fs::write(&go, "").unwrap();
        wait_for("the job", || !precious.exists());
        say("Done.")
    });
    project.turn(&["--yolo", "go"], []);
    assert!(project.has("../home/checked"));

    let screen = project.screen(&["-c"]);
    undo_listed(&screen);
    screen.expect("/undo took back the last changes to precious.");
    assert_lacks(&screen.text(), "not recorded");
}

#[test]
fn the_user_hears_first_that_a_command_will_not_be_covered() {
    let project = Project::new();
    for number in 0..130 {
        fs::File::create(project.dir.join(number.to_string())).unwrap().set_len(8 << 20).unwrap();
    }
    let screen = project.screen(&["--yolo"]);
    project.server.script([bash("until [ -e ../home/go ]; do sleep 0.05; done; rm 0"), say("All done.")]);
    screen.enter("go");
    screen.expect("/undo will not cover");
    project.write("../home/go", "");
    screen.expect("All done.");
    screen.enter("/undo");
    screen.expect(CANNOT);
}

#[test]
fn a_command_that_would_destroy_the_history_is_asked_about() {
    let project = Project::new();
    project.told(YOLO, [bash("git init -q; mkdir sub; touch .git/index.lock")]);
    let asked =
        ["rm -rf .git", "cd sub && rm -r ../.git/objects/*", "sh -c 'mv .git old'", "find .git -delete"];
    let others = ["rm .git/index.lock", "rm -f .gitignore sub/*", "find . -name '*.o' -delete", "du -s .git"];
    let told = project.told(&[], asked.iter().chain(&others).map(|command| bash(command)));
    let is_asked = Vec::from_iter(told.iter().map(|told| told.contains("destroy git's history")));
    assert_eq!(is_asked, [[true; 4], [false; 4]].concat(), "{told:?}");
    assert!(project.has(".git/objects/info"));
}

#[test]
fn a_history_that_a_command_destroyed_is_told_of_and_comes_back() {
    let project = Project::new();
    let commit =
        "git init -q; git -c user.name=A -c user.email=a@example.com commit -qm walnut --allow-empty";
    project.told(YOLO, [bash(commit)]);
    project.told(YOLO, [bash("rm -rf .git")]);
    let screen = project.screen(&["-c"]);
    screen.expect("destroyed git's history");
    undo_listed(&screen);
    screen.expect("/undo took back the last changes to .git.");
    assert_has(&project.told(YOLO, [bash("git log")])[0], "walnut");
}

/// After a turn that wrote `first`, with these ignored files.
fn project_with_ignored(files: &[&str]) -> Project {
    let project = Project::new();
    project.write(".gitignore", ".venv\ntarget\nruns\n*.log\n");
    for file in files {
        project.write(file, "one\n");
    }
    project.turn(&["plant a walnut"], [write("first", "x"), say("Done.")]);
    project
}

#[test]
fn a_small_log_or_environment_comes_back() {
    for (file, command) in [
        ("train.log", "echo oops, and longer > train.log"),
        ("train.log", "echo more >> train.log; rm train.log"),
        (".venv/lib/x.py", "perl -pi -e s/one/two/ .venv/lib/x.py"),
    ] {
        let project = project_with_ignored(&[".venv/CACHEDIR.TAG", file]);
        project.told(&["--yolo", "-c"], [bash(command)]);
        let screen = project.screen(&["-c"]);
        undo_listed(&screen);
        screen.expect("/undo took back");
        assert_eq!((project.read(file).as_str(), project.has("first")), ("one\n", true), "{command}");
    }
}

#[test]
fn the_list_names_the_turn_and_the_caches_that_it_passes_over() {
    let project = project_with_ignored(&["target/CACHEDIR.TAG", "target/deep/x", "runs/a.log", "test.log"]);
    fs::File::create(project.dir.join("runs/large")).unwrap().set_len(2 << 20).unwrap();
    for command in ["echo two > target/deep/x; echo two > runs/a.log", "echo more >> test.log"] {
        project.told(&["--yolo", "-c"], [bash(command)]);
    }
    let screen = project.screen(&["-c"]);
    screen.enter("/undo");
    for text in ["Take back an earlier turn", "turn \"plant a walnut\"", "runs/*,", "target/*,", "test.log."]
    {
        screen.expect(text);
    }
    assert!(project.has("first"));
    screen.press("enter");
    screen.expect("/undo took back the last changes to first.");
    assert_eq!(project.read("test.log"), "one\nmore\n");
}

#[test]
fn a_history_that_a_killed_turn_destroyed_comes_back() {
    let commit = |name: &str| {
        bash(&format!(
            "git init -q; git -c user.name=A -c user.email=a@example.com commit -qm {name} --allow-empty"
        ))
    };
    for is_replaced in [false, true] {
        let project = Project::new();
        project.told(YOLO, [commit("walnut")]);
        project.server.script([bash("find . -mindepth 1 -delete"), bash("touch ../home/waits; sleep 60")]);
        let mut tiller = project.spawn(&["-p", "--yolo", "-c", "go"]);
        wait_for("the second command", || project.has("../home/waits"));
        tiller.kill().unwrap();
        tiller.wait().unwrap();

        let screen = project.screen(&["-c"]);
        screen.expect("waits");
        if is_replaced {
            // Another session links the new repository where the old one's links were.
            project.told(YOLO, [commit("pecan")]);
            project.told(YOLO, [bash("touch other")]);
        }
        undo_listed(&screen);
        screen.expect("/undo took back the last changes to .git.");
        assert_has(&project.told(YOLO, [bash("git log")])[0], "walnut");
    }
}
