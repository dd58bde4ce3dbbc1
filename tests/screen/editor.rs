//! Writing a message.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{held, overlay, sent, small};
use crate::support::{KEY, Project, Role, assert_has, assert_lacks, say, wait_for};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0";

#[test]
fn readline_keys_edit_and_every_new_line_key_works() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.send("world junk");
    ["ctrl+w", "backspace", "ctrl+a"].iter().for_each(|key| screen.press(key));
    screen.send("hello ");
    ["ctrl+e", "ctrl+j", "a", "alt+enter", "b"].iter().for_each(|key| screen.press(key));
    screen.send("\x1b[13;2u");
    screen.enter("c\\");
    screen.send("d gone");
    screen.press("ctrl+_");
    assert_eq!(sent(&project, &screen), "hello world\na\nb\nc\nd");
}

#[test]
fn the_cursor_is_right_in_wide_text() {
    let project = Project::new();
    let screen = small(&project, &[]);
    screen.send("日本語🦀x");
    screen.press("left");
    screen.press("left");
    wait_for("the cursor", || screen.text().contains("🦀x") && screen.screen().cursor_position().1 == 4 + 6);
}

#[test]
fn a_paste_is_one_draft_and_a_large_one_folds() {
    let project = Project::new();
    let screen = project.screen(&[]);
    let log = "a line\n".repeat(40);
    screen.paste("first\r\tsecond\r");
    screen.paste(&log);
    screen.send("why?");
    screen.expect("[pasted 40 lines]why?");
    assert!(project.server.requests().is_empty());
    assert_eq!(sent(&project, &screen), format!("first\n\tsecond\n{log}why?"));
}

#[test]
fn a_paste_without_brackets_is_one_draft_too() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.send(&"A line\r\tand 日本語\r".repeat(100));
    screen.expect("[pasted 200 lines]");
    assert!(project.server.requests().is_empty());
    assert_eq!(sent(&project, &screen), "A line\n\tand 日本語\n".repeat(100).trim_end());
}

#[test]
fn a_long_burst_of_keys_arrives_whole_and_its_enter_sends() {
    let project = Project::new();
    project.server.script([say("Got it.")]);
    let screen = project.screen(&[]);
    let text = "word ".repeat(600) + "\nend";
    screen.send(&format!("{text}\r"));
    screen.expect("Got it.");
    assert_eq!(project.server.last().texts(Role::User), [text]);
}

#[test]
fn the_history_outlasts_the_program_and_can_be_searched() {
    let project = Project::new();
    let mut screen = project.screen(&[]);
    screen.send("about plums");
    sent(&project, &screen);
    screen.send("an unsent draft");
    screen.press("ctrl+c");
    screen.press("ctrl+c");
    assert_eq!(screen.exit_code(), 0);
    assert_eq!(project.data.join("history.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let screen = small(&project, &[]);
    screen.send("mine");
    screen.press("up");
    screen.expect("› an unsent draft");
    screen.press("down");
    screen.expect("› mine");
    screen.press("ctrl+u");
    screen.press("ctrl+r");
    screen.expect("about plums");
    insta::assert_snapshot!("history", overlay(&screen));
    screen.enter("PLUM");
    assert_eq!(sent(&project, &screen), "about plums");
}

#[test]
fn another_editor_gets_the_terminal_and_the_draft() {
    let mut project = Project::new();
    project.write("edit.sh", r#"echo "editing $(cat "$1")"; read -r more; printf ' %s\r\n' "$more" >> "$1""#);
    project.env.push(("EDITOR".to_owned(), "sh edit.sh".into()));
    let screen = project.screen(&[]);
    screen.send("start");
    screen.press("ctrl+g");
    screen.expect("editing start");
    screen.send("and end\r");
    screen.expect("› start and end");
    assert_eq!(sent(&project, &screen), "start and end");
}

#[test]
fn a_failed_editor_leaves_the_draft() {
    let mut project = Project::new();
    project.env.push(("EDITOR".to_owned(), "false".into()));
    let screen = project.screen(&[]);
    screen.send("start");
    screen.press("ctrl+g");
    screen.expect("`false` failed");
    assert_eq!(sent(&project, &screen), "start");
}

#[test]
fn a_mention_completes_shows_its_tokens_and_attaches() {
    let project = Project::new();
    project.write("src/deep/walnut tree.rs", format!("let key = \"{KEY}\"; // walnuts\n"));
    project.write("src/main.rs", "");
    project.write("target/walnut.rs", "");
    project.write(".gitignore", "target\n");
    let screen = small(&project, &[]);
    screen.send("see @wlnt");
    screen.expect("› src/deep/walnut tree.rs");
    screen.expect_gone("main.rs");
    insta::assert_snapshot!("paths", overlay(&screen));
    screen.press("tab");
    screen.expect(" tokens");
    let message = sent(&project, &screen);
    assert_has(&message, "[redacted]\"; // walnuts");
    assert_lacks(&message, KEY);
}

#[test]
fn a_denied_file_is_not_attached_and_a_name_is_just_a_word() {
    let project = Project::new();
    project.configure("permissions.deny = ['read(secret.txt)']");
    project.write("secret.txt", "hidden hazelnut");
    let screen = project.screen(&[]);
    screen.send("ask @bob about @secret.txt, please");
    screen.expect("cannot attach secret.txt");
    assert_eq!(sent(&project, &screen), "ask @bob about @secret.txt, please");
}

#[test]
fn images_come_from_a_dropped_file_and_from_the_clipboard() {
    let mut project = Project::new();
    let image = project.write("my shot.png", PNG);
    let program = project.write("../home/bin/wl-paste", "#!/bin/sh\ncat 'my shot.png'; echo other");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.home.join("bin").display(), std::env::var("PATH").unwrap());
    project.env.extend([("PATH".to_owned(), path.into()), ("WAYLAND_DISPLAY".to_owned(), "none".into())]);
    let screen = project.screen(&[]);
    screen.send("why so red?");
    screen.paste(&format!("'{}'", image.display()));
    screen.press("ctrl+v");
    wait_for("both images", || screen.text().matches("about 1,500 tokens").count() == 2);
    sent(&project, &screen);
    assert_eq!(project.server.last().raw.matches("data:image/png;base64").count(), 2);
}

#[test]
fn a_mac_pastes_an_image_with_its_own_programs() {
    let mut project = Project::new();
    let program = project.write("../home/bin/osascript", "#!/bin/sh\necho '«data PNGf89504E470D0A1A0A0000»'");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.home.join("bin").display(), std::env::var("PATH").unwrap());
    project.env.extend([("PATH".into(), path.into()), ("__CFBundleIdentifier".into(), "terminal".into())]);
    let screen = project.screen(&[]);
    screen.press("ctrl+v");
    screen.expect("about 1,500 tokens");
    sent(&project, &screen);
    assert!(project.server.last().raw.contains("data:image/png;base64,iVBORw0KGgoAAA=="));
}

#[test]
fn commands_complete_and_files_become_commands() {
    let project = Project::new();
    let text =
        "\u{feff}---\r\ndescription: Review one file\r\nargument-hint: FILE\r\n---\r\nReview $1 closely.\r\n";
    project.write(".tiller/commands/review.md", text);
    let screen = small(&project, &[]);
    screen.send("/re");
    screen.expect("Review one file");
    screen.expect_gone("/help");
    insta::assert_snapshot!("commands", overlay(&screen));
    screen.send("v\ta.rs");
    assert_eq!(sent(&project, &screen), "Review a.rs closely.");

    screen.enter("/setings");
    screen.expect("did you mean /settings?");
    screen.expect("› /setings");
    screen.press("ctrl+u");
    screen.send("/usr/bin is full");
    assert_eq!(sent(&project, &screen), "/usr/bin is full");
}

#[test]
fn a_command_file_works_as_it_was_saved_or_says_why_not() {
    let project = Project::new();
    project.write(".tiller/commands/old.MD", "---\rdescription: Old\r---\rRead $1.\rStop.\r");
    project.write(".tiller/commands/empty.md", "");
    project.write(".tiller/commands/huge.md", "x".repeat(2 << 20));
    let screen = project.screen(&[]);
    for (line, problem) in [("/empty a", "it holds no prompt"), ("/huge a", "over the limit of 1 MiB")] {
        screen.enter(line);
        screen.expect(problem);
        screen.press("ctrl+u");
    }
    screen.send("/old a.rs");
    assert_eq!(sent(&project, &screen), "Read a.rs.\nStop.");
}

#[test]
fn a_shell_command_shares_its_output() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.enter("!echo $((6 * 7))x");
    screen.expect("42x");
    screen.send("well?");
    sent(&project, &screen);
    assert_has(&project.server.last().history(), "42x");
}

#[test]
fn a_waiting_message_can_be_taken_back_and_reaches_the_next_step() {
    let project = Project::new();
    project.server.script([held(), say("Steered.")]);
    let screen = project.screen(&["--yolo", "start"]);
    screen.expect("Running tools");
    screen.enter("use pecans");
    screen.expect("waiting: use pecans");
    screen.press("up");
    screen.expect("› use pecans");
    screen.enter(" instead");
    screen.expect("waiting: use pecans instead");
    project.write("go", "");
    screen.expect("Steered.");
    assert_eq!(project.server.last().texts(Role::User), ["start", "use pecans instead"]);
}

#[test]
fn an_interrupt_loses_neither_the_waiting_message_nor_the_draft() {
    let project = Project::new();
    project.server.script([held()]);
    let screen = project.screen(&["--yolo", "start"]);
    screen.expect("Running tools");
    screen.enter("first");
    screen.send("second");
    screen.expect("waiting: first");
    screen.press("esc");
    screen.expect("› first");
    screen.expect_gone("interrupts");
    assert_eq!(sent(&project, &screen), "first\nsecond");
}

#[test]
fn one_long_line_that_is_pasted_as_keys_is_folded_and_sent_whole() {
    let project = Project::new();
    project.server.script([say("Got it.")]);
    let (screen, line) = (project.screen(&[]), "walnut, ".repeat(5000) + "pecan");
    screen.send(&line);
    screen.expect("[pasted");
    screen.press("enter");
    screen.expect("Got it.");
    assert_eq!(project.server.last().history().matches(&line).count(), 1);
}
