//! `/undo`, `/redo` and `/diff`, in a project without git and across a resume.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::{YOLO, edit, read, together, write};
use crate::support::{Project, assert_has, bash, say, wait_for};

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
    screen.enter("/undo");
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
    screen.enter("/undo");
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
    screen.enter("/undo");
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
    let objects = snapshots.read_dir().unwrap().next().unwrap().unwrap().path().join("objects");
    let kept: Vec<_> =
        objects.read_dir().unwrap().map(|copy| fs::read(copy.unwrap().path()).unwrap()).collect();
    assert_eq!(kept, [b"second version\n"]);
    assert_has(&project.told(YOLO, [read(&objects.display().to_string())])[0], "private");
}
