//! What the transcript shows of commands, jobs and reads.

use serde_json::json;

use super::{PRICED, settled, small};
use crate::support::{Project, assert_has, assert_lacks, bash, call, say, wait_for};

#[test]
fn a_command_that_succeeds_shows_its_last_lines_and_the_files_that_it_changed() {
    let project = Project::new();
    project.write("walnut.txt", "green\n");
    let command = "tr a-z A-Z < wal* > t; mv t wal*; seq 100 120; echo $((1 + 2)) failed";
    project.server.script([bash(command), say("Over.")]);
    let screen = small(&project, &["--yolo", "go"]);
    screen.expect("Over.");
    let text = settled(&screen);
    assert_has(&text, "│ 120\n   │ 3 failed\n   changed walnut.txt  +1 -1");
    assert_lacks(&text, "GREEN");
    screen.press("ctrl+o");
    screen.expect("GREEN");
}

#[test]
fn the_exit_status_does_not_push_out_the_output() {
    let project = Project::new();
    project.server.script([bash("seq 101 105; exit 3"), say("Over.")]);
    let screen = small(&project, &["--yolo", "go"]);
    screen.expect("Over.");
    screen.expect("│ 101");
    screen.expect("│ 105");
    screen.expect("exit status 3\n");
}

#[test]
fn a_command_goes_to_the_background_on_a_key_and_its_failure_shows() {
    let project = Project::new();
    let command = "echo $((6 * 7)); until [ -e go ]; do sleep 0.02; done; echo late; exit 9";
    project.server.script([bash(command), say("Went on.")]);
    let screen = small(&project, &["--yolo", "go"]);
    screen.expect("│ 42");
    screen.expect("Ctrl+B to background");
    screen.press("ctrl+b");
    screen.expect("Went on.");
    screen.expect("1 job");
    let told = project.server.last().results().remove(0);
    assert_has(&told, "The user sent this to the background");
    project.write("go", "");
    screen.expect("✗ bash");
    screen.expect("1 failed job");
    let output = told.lines().next().unwrap().rsplit_once("goes to ").unwrap().1;
    assert!(std::fs::read_to_string(output).unwrap().starts_with("42\nlate\n"));
    drop(screen);
    small(&project, &["-c"]).expect("✗ bash");
}

#[test]
fn a_run_of_reads_is_one_line_and_a_failed_read_stands_alone() {
    let project = Project::new();
    project.write("a.txt", "plum\n");
    project.write("b.txt", "pear\n");
    let read = |path| call("read", json!({ "path": path }));
    let glob = call("glob", json!({ "pattern": "*.txt" }));
    project.server.script([read("a.txt"), read("b.txt"), glob, read("c.txt"), read("a.txt"), say("Over.")]);
    let screen = small(&project, &["go"]);
    screen.expect("Over.");
    screen.expect("✓ 3 reads  read a.txt, b.txt · glob *.txt");
    screen.expect("▸\n ✗ read c.txt");
    screen.expect("✓ read a.txt");
    screen.press("ctrl+o");
    screen.expect("✓ read b.txt");
}

#[test]
fn a_failures_preview_names_the_failure() {
    let project = Project::new();
    project.write("t.sh", "seq 9; echo 'FAIL: test_cap'; seq 9; echo ------; echo 'Ran 9'; exit 1");
    project.server.script([bash("sh t.sh"), say("Over.")]);
    let screen = small(&project, &["--yolo", "go"]);
    screen.expect("│ FAIL: test_cap\n   │ Ran 9\n   │ … 19 more lines");
}

#[test]
fn a_turn_ends_with_its_receipt_and_a_dear_miss_has_a_line() {
    let project = Project::new();
    project.configure(PRICED);
    let step = || call("glob", json!({ "pattern": "*" }));
    project.server.script([
        step().billed(50_000, 0, 0),
        bash("true").billed(10, 50_000, 0),
        say("Over.").billed(50_020, 0, 0),
    ]);
    let screen = small(&project, &["--yolo", "go"]);
    screen.expect("3 steps · 2 calls");
    screen.expect("· $0.32");
    assert_eq!(settled(&screen).matches("× cache miss").count(), 1);
}

#[test]
fn a_turns_budget_warnings_are_one_line_that_is_struck_through_once_stripped() {
    let project = Project::new();
    let steps = (0..9).map(|step| call("glob", json!({ "pattern": format!("{step}") })));
    project.server.script(steps.chain([say("One."), say("Two.")]));
    let screen = project.screen(&["--set=max_iterations=10", "go"]);
    screen.expect("One.");
    screen.expect("3 budget warnings sent");
    screen.expect_gone("interrupts");
    let before = screen.written();
    screen.enter("again");
    screen.expect("Two.");
    assert!(
        settled(&screen).lines().any(|row| row.contains("3 budget warnings") && row.contains("stripped"))
    );
    assert_has(&screen.raw_from(before), "\x1b[0;2;9m");
    screen.click("3 budget warnings");
    screen.expect("Iteration 7/10");
}

#[test]
fn a_diff_has_syntax_colours_on_tinted_rows() {
    let project = Project::new();
    project.server.script([call("write", json!({ "path": "a.py", "content": "return 1\n" })), say("Over.")]);
    let screen = small(&project, &["--set=theme=dusk", "go"]);
    screen.expect("Over.");
    let row = screen.text().lines().position(|row| row.contains("+ return 1")).unwrap();
    let look = |column| screen.screen().cell(row as u16, column).map(|cell| (cell.fgcolor(), cell.bgcolor()));
    let (keyword, tint) = (vt100::Color::Rgb(0xc4, 0x9c, 0xf0), vt100::Color::Rgb(0x1e, 0x2f, 0x24));
    wait_for("the colours", || look(8) == Some((keyword, tint)));
    assert_eq!(look(70).unwrap().1, tint);
}

#[test]
fn a_slash_command_shows_as_it_was_typed() {
    let project = Project::new();
    project.write(project.config.join("commands/crack.md"), "Open every $ARGUMENTS with care.");
    project.server.script([say("Over.")]);
    let screen = small(&project, &["/crack walnut"]);
    screen.expect("Over.");
    screen.expect("▌ /crack walnut");
    assert_lacks(&screen.text(), "with care");
    assert_has(&project.server.last().history(), "Open every walnut with care.");
}
