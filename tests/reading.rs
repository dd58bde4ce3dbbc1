//! The transcript, the tool calls and copying, as a person at the terminal has them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{
    Project, Reply, Terminal, assert_has, assert_lacks, bash, call, eventually, say, wait_for,
};

const ANSWER: &str = "## Result\n\nThe **greeting** is changed, and this sentence is long enough that the pane has to wrap it \
    onto another row.\n\n```rust\nfn main() {\n    greet();\n}\n```\n\n| file | lines |\n|---|--:|\n| a.rs | 3 |\n\nThe end.";

fn small_screen(project: &Project, args: &[&str]) -> Terminal {
    let screen = Terminal::start(project, args, (80, 40));
    screen.expect("scripted");
    screen
}

/// The rows from the first that has `first` to the last that has `last`.
fn between(screen: &Terminal, first: &str, last: &str) -> String {
    screen.expect(last);
    let text = screen.text();
    let start = text[..text.find(first).unwrap()].rfind('\n').map_or(0, |at| at + 1);
    text[start..text.rfind(last).unwrap() + last.len()].to_owned()
}

/// Column and row, from 1 as the mouse counts them.
fn place(screen: &Terminal, word: &str) -> (usize, usize) {
    screen.expect(word);
    let found = |(row, line): (usize, &str)| Some((line[..line.find(word)?].chars().count() + 1, row + 1));
    screen.text().lines().enumerate().find_map(found).unwrap()
}

fn drag(screen: &Terminal, (x, y): (usize, usize), (to_x, to_y): (usize, usize)) {
    screen.send(&format!("\x1b[<0;{x};{y}M\x1b[<32;{to_x};{to_y}M\x1b[<0;{to_x};{to_y}m"));
}

#[track_caller]
fn expect_clipboard(screen: &Terminal, text: &str) {
    let clipboard = || {
        let encoded = screen.raw().rsplit_once("\x1b]52;c;")?.1.split(['\x07', '\x1b']).next()?.to_owned();
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    assert!(eventually(|| clipboard().as_deref() == Some(text)), "copied {:?}", clipboard());
}

fn wait_for_the_turn(project: &Project) {
    let log = project.log();
    wait_for("the turn's end", || std::fs::read_to_string(&log).unwrap().contains("turn_ended"));
}

fn numbered(word: &str, count: usize) -> String {
    (1..=count).map(|n| format!("{word} {n}.\n\n")).collect()
}

#[test]
fn a_resumed_session_looks_like_the_live_one() {
    let project = Project::new();
    project.write("a.rs", "fn main() {\n    say(\"hello there\");\n}\n");
    project.server.script([
        Reply { reasoning: "First look at the file.".into(), ..call("read", json!({ "path": "a.rs" })) },
        call("edit", json!({ "path": "a.rs", "old_string": "hello", "new_string": "welcome" })),
        bash("echo broken; exit 3"),
        Reply::error(500, "try later").header("retry-after", "0"),
        say(ANSWER),
    ]);
    let screen = small_screen(&project, &["--yolo", "change the greeting"]);
    screen.expect(" steps · ");
    let live = between(&screen, "▌ change the greeting", "The end.");
    // The measured sizes move with the folder's name.
    let sized = regex::Regex::new(r" +\d+ tokens\n").unwrap();
    insta::assert_snapshot!(
        "a_resumed_session_looks_like_the_live_one",
        sized.replace_all(&live, "  # tokens\n")
    );
    let (x, y) = place(&screen, "welcome");
    let is_marked = |x: usize| screen.screen().cell(y as u16 - 1, x as u16 - 1).unwrap().inverse();
    assert_eq!([is_marked(x), is_marked(x + "welcome ".len())], [true, false]);
    wait_for_the_turn(&project);
    drop(screen);
    assert_eq!(between(&small_screen(&project, &["-c"]), "▌ change the greeting", "The end."), live);
}

#[test]
fn reasoning_streams_and_then_folds() {
    let project = Project::new();
    let reasoning = format!("{}last thought", numbered("Ponder", 15));
    let thinking = Reply { reasoning, piece: 1000, ..say("Answered.") };
    project.server.script([Reply { stall_after: Some(2), ..thinking.clone() }, thinking]);
    let screen = project.screen(&["think"]);
    screen.expect("last thought");
    screen.press("esc");
    screen.expect("interrupted");
    screen.enter("again");
    screen.expect("Answered.");
    assert_lacks(&screen.text(), "last thought");
    screen.press("ctrl+o");
    screen.expect("last thought");
}

#[test]
fn new_output_and_a_resize_leave_the_reader_in_place() {
    let project = Project::new();
    let waits = say(&numbered("Early", 80))
        .and_call("bash", json!({ "command": "until [ -e go ]; do sleep 0.02; done" }));
    project.server.script([waits, say(&numbered("Late", 80))]);
    let screen = project.screen(&["--yolo", "write"]);
    screen.expect("until [");
    screen.press("pageup");
    screen.expect("latest");
    let top = |screen: &Terminal| between(screen, "Early", "Early").split('.').next().unwrap().to_owned();
    let before = top(&screen);
    project.write("go", "");
    screen.expect("✓ bash");
    wait_for_the_turn(&project);
    screen.resize(70, 20);
    screen.send("typed");
    screen.expect("typed");
    screen.expect("latest");
    assert_eq!(top(&screen), before);
    screen.press("alt+>");
    screen.expect("Late 80.");
}

#[test]
fn a_search_finds_what_has_scrolled_away() {
    let project = Project::new();
    project.server.script([say(&format!(
        "A **Kiwi** here.\n\n{}A kiwi there.\n\n{}",
        numbered("a", 60),
        numbered("b", 60)
    ))]);
    let screen = project.screen(&["write"]);
    screen.expect("b 60.");
    screen.press("ctrl+s");
    screen.send("a kiwi");
    screen.expect("1 of 2");
    screen.expect("A kiwi there.");
    screen.press("up");
    screen.expect("A Kiwi here.");
    screen.send("\rvy");
    expect_clipboard(&screen, "A Kiwi here.");
}

#[test]
fn copies_have_no_borders_and_no_breaks_from_wrapping() {
    let project = Project::new();
    project.server.script([bash("echo beside"), say(ANSWER)]);
    let screen = project.screen(&["--yolo", "write"]);
    screen.expect("The end.");
    let (x, y) = place(&screen, "greet();");
    drag(&screen, place(&screen, "greeting"), (x + 4, y));
    let sentence = "greeting is changed, and this sentence is long enough that the pane has to wrap it onto another row.";
    expect_clipboard(&screen, &format!("{sentence}\n\nfn main() {{\n    greet"));

    let code = "fn main() {\n    greet();\n}";
    screen.press("ctrl+x");
    screen.send("kkkkkkkby");
    expect_clipboard(&screen, code);
    screen.enter("/copy");
    expect_clipboard(&screen, ANSWER);
    screen.enter("/copy code");
    expect_clipboard(&screen, code);
    screen.enter("/copy 2");
    screen.expect("has 1 block");
}

#[test]
fn a_call_shows_its_last_lines_and_opens_whole() {
    let project = Project::new();
    project.server.script([bash("seq 100000 140000; until [ -e go ]; do sleep 0.02; done"), say("Counted.")]);
    let screen = project.screen(&["--yolo", "count"]);
    screen.expect("│ 139999");
    screen.resize(80, 24);
    screen.expect_gone("Tool calls");
    screen.expect("│ 139999");
    project.write("go", "");
    screen.expect("Counted.");
    assert_lacks(&project.server.last().history(), "120000");
    screen.press("ctrl+t");
    screen.press("enter");
    screen.expect("tokens");
    screen.expect("seq 100000 140000; until");
    screen.expect("whole output");
    screen.send("/120000");
    screen.expect("120001");
}

#[test]
fn the_users_own_command_shows_with_its_output() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.enter("!echo $((6 * 7))");
    screen.expect("│ 42");
    screen.expect("! echo $((6 * 7))");
    assert_lacks(&screen.text(), "I ran this");
}

#[test]
fn export_writes_markdown_and_replaces_no_file() {
    let project = Project::new();
    project.server.script([bash("echo kiwi"), say(ANSWER)]);
    let screen = project.screen(&["--yolo", "write"]);
    screen.expect("The end.");
    project.write("mine.md", "mine");
    screen.enter("/export mine.md");
    screen.expect("exists already");
    assert_eq!(project.read("mine.md"), "mine");
    screen.enter("/export my notes.md");
    screen.expect("wrote my notes.md");
    assert_has(&project.read("my notes.md"), ANSWER);
    assert_has(&project.read("my notes.md"), "echo kiwi");
}

#[test]
fn no_text_drives_the_terminal_at_any_size() {
    let project = Project::new();
    let hostile = "\x1b]2;taken\x07\x1b[9999S";
    project.write("a.txt", hostile);
    project.server.script([
        Reply { reasoning: hostile.into(), ..call("read", json!({ "path": "a.txt" })) },
        call("edit", json!({ "path": "a.txt", "old_string": "taken", "new_string": "taken 日本語" })),
        call(hostile, json!({ "path": hostile })),
        say(&format!("{hostile}\n\n```{hostile}\n{hostile}\n```\n\n|{hostile}|👩‍💻|\n|-|-|\n\nThe end.")),
    ]);
    let screen = project.screen(&["--yolo", "go"]);
    screen.expect("The end.");
    for key in ["ctrl+o", "ctrl+s", "esc", "ctrl+x", "esc", "ctrl+t", "enter", "esc", "esc"] {
        screen.press(key);
        for (columns, rows) in [(9, 4), (2, 2), (1, 1), (140, 45)] {
            let from = screen.written();
            screen.resize(columns, rows);
            wait_for("a frame", || screen.raw_from(from).contains("\x1b[?2026l"));
        }
    }
    screen.expect("The end.");
    assert_lacks(&screen.raw(), "\x1b]2;taken");
    assert_lacks(&screen.raw(), "\x1b[9999S");
}

mod approval {
    use super::*;

    const ASK: [&str; 2] = ["--set", "permission_mode=ask"];
    const READY: &str = "y once";

    fn asking(project: &Project, script: impl IntoIterator<Item = Reply>) -> Terminal {
        project.server.script(script.into_iter().chain([say("Done.")]));
        let screen = small_screen(project, &ASK);
        screen.enter("go");
        screen.expect(READY);
        screen
    }

    #[test]
    fn a_change_is_shown_as_a_diff_and_a_refusal_carries_its_reason() {
        let project = Project::new();
        project.write("f.txt", "keep\nold walnut\n");
        let edit = call("edit", json!({ "path": "f.txt", "old_string": "old", "new_string": "new" }));
        let screen = asking(&project, [call("read", json!({ "path": "f.txt" })), edit]);
        insta::assert_snapshot!(between(&screen, "Make this change?", "stop"));
        screen.press("r");
        screen.enter("any nut but that");
        screen.expect("Done.");
        assert_has(project.server.last().results().last().unwrap(), "any nut but that");
        assert_eq!(project.read("f.txt"), "keep\nold walnut\n");
    }

    #[test]
    fn nothing_of_a_command_is_hidden() {
        let project = Project::new();
        let command = format!("touch a\u{200b}b \r\x1b[2K{}touch {}-last", "\n".repeat(100), "x".repeat(100));
        let screen = asking(&project, [bash(&command)]);
        screen.expect("touch a\\u{200b}b ␍␛[2K");
        screen.expect("more rows");
        screen.press("end");
        screen.expect("xx-last");
        screen.press("n");
        screen.expect("Done.");
        assert!(!project.has(&format!("{}-last", "x".repeat(100))));
    }

    #[test]
    fn a_command_is_allowed_only_once_its_end_has_been_seen() {
        let project = Project::new();
        let screen = asking(&project, [bash(&format!("{}touch last", "true\n".repeat(100)))]);
        screen.expect("read to the end");
        screen.send("yae");
        screen.press("end");
        screen.expect("> touch last");
        assert!(!project.has("last"));
        screen.press("home");
        screen.expect("$ true");
        screen.press("y");
        screen.expect("Done.");
        assert!(project.has("last"));
    }

    #[test]
    fn a_short_screen_shows_the_command_before_the_reason() {
        let project = Project::new();
        project.server.script([bash("touch made")]);
        let screen = Terminal::start(&project, &ASK, (80, 12));
        screen.expect("Ask for a change");
        screen.enter("go");
        screen.expect(READY);
        screen.expect("$ touch made");
    }

    #[test]
    fn keys_meant_for_the_editor_go_to_the_draft() {
        let project = Project::new();
        let screen = asking(&project, [bash("touch made")]);
        screen.send("say yes any day");
        screen.expect("say yes any day");
        assert!(!project.has("made"));
        screen.expect(READY);
        screen.press("y");
        screen.expect("Done.");
        assert!(project.has("made"));
        screen.expect("say yes any day");
    }

    #[test]
    fn always_saves_the_rule_that_it_shows() {
        let project = Project::new();
        let screen = asking(&project, [bash("touch made"), bash("touch made")]);
        screen.expect("always allows bash(touch");
        screen.press("a");
        screen.expect("Done.");
        assert!(project.has("made"));
    }
}
