//! The screen while a session opens.

use std::fs;
use std::process::Command;

use super::small;
use crate::support::{Project, Role, Terminal, say};

/// Stores a session, and returns its id. Its log is then a pipe with no writer, so opening it never ends.
fn endless_session(project: &Project) -> String {
    project.turn(&["first"], [say("One.")]);
    let log = project.log();
    fs::remove_file(&log).unwrap();
    assert!(Command::new("mkfifo").arg(&log).status().unwrap().success());
    log.file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_slow_start_shows_what_is_typed_and_can_be_given_up() {
    let project = Project::new();
    let mut screen = Terminal::start(&project, &["-r", &endless_session(&project)], (80, 24));
    screen.expect("Opening the session");
    screen.send("ahead");
    screen.expect("› ahead");
    screen.press("ctrl+c");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn giving_up_on_a_slow_resume_keeps_the_session_and_what_was_typed() {
    let project = Project::new();
    let id = endless_session(&project);
    let screen = small(&project, &[]);
    screen.enter(&format!("/resume {id}"));
    screen.expect("Opening the session");
    screen.send("ahead");
    screen.expect("› ahead");
    screen.press("ctrl+c");
    screen.expect("scripted");
    assert_eq!(super::sent(&project, &screen), "ahead");
}

#[test]
fn a_message_typed_right_after_new_goes_to_the_new_session() {
    let project = Project::new();
    project.server.script([say("One."), say("Two.")]);
    let screen = small(&project, &["first"]);
    screen.expect("One.");
    screen.send("/new\x1b[57414usecond\x1b[57414u");
    screen.expect("Two.");
    assert_eq!(project.server.last().texts(Role::User), ["second"]);
}

#[test]
fn the_end_of_a_long_session_shows_first_and_in_the_place_that_it_keeps() {
    let project = Project::new();
    project.configure("compact_at = 'window'\nmodels.'openai-chat/scripted'.context_window = 9000000");
    project.turn(&["first"], [say(&"Many words.\n\n".repeat(90_000))]);
    project.turn(&["-c", "second"], [say(&format!("{}Omega.", "Some words.\n\n".repeat(30)))]);
    for columns in [80, 140] {
        let screen = Terminal::start(&project, &["-c"], (columns, 24));
        screen.expect("scripted");
        let mut first_frame = vt100::Parser::new(24.try_into().unwrap(), columns.try_into().unwrap(), 0);
        first_frame.process(screen.raw().split("\x1b[?2026l").next().unwrap().as_bytes());
        let first_frame = first_frame.screen().contents();
        assert!(first_frame.contains("Opening the session"), "{first_frame}");
        let place =
            |text: &str| text.lines().enumerate().find_map(|(row, line)| Some((row, line.find("Omega.")?)));
        assert_eq!(place(&first_frame).unwrap(), place(&screen.text()).unwrap());
    }
}
