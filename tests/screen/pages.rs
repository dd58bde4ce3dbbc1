//! The screens for reading at length: the calls, one call, and the session's changes.

use super::{overlay, small};
use crate::support::{Project, Terminal, bash, call, say};

const DEEP: &str = "services/billing/src/main/java/com/example/billing/invoices/rounding/Rules.java";

fn after_some_work(project: &Project) -> Terminal {
    project.write(DEEP, "one\nold walnut\n");
    project.write("gone.txt", "bye\n");
    project.server.script([
        call("read", serde_json::json!({ "path": DEEP })),
        call("edit", serde_json::json!({ "path": DEEP, "old_string": "old", "new_string": "new" })),
        bash("rm gone.txt; echo hello | tee made.txt"),
        say("Changed."),
    ]);
    let screen = small(project, &["--yolo", "go"]);
    screen.expect("Changed.");
    screen.expect_gone("interrupts");
    screen
}

/// The overlay with `TIME` for each duration, and without its padding, which depends on them.
fn timeless(screen: &Terminal) -> String {
    let is_time = |word: &str| word.starts_with(|c: char| c.is_ascii_digit()) && word.ends_with('s');
    let row = |row: &str| {
        let row = row.replace(['━', '╸'], "");
        let words = row.trim_matches(['│', '─', '╭', '╮', '╰', '╯']).split_whitespace();
        Vec::from_iter(words.map(|word| if is_time(word) { "TIME" } else { word })).join(" ")
    };
    Vec::from_iter(overlay(screen).lines().map(row).filter(|row| !row.is_empty())).join("\n")
}

#[test]
fn the_list_of_calls_keeps_the_names_of_files_and_agrees_with_the_page() {
    let project = Project::new();
    let screen = after_some_work(&project);
    screen.press("ctrl+t");
    screen.expect("Enter open");
    let list = timeless(&screen);
    screen.press("enter");
    screen.expect("Input");
    let page = timeless(&screen);
    let tokens = list.lines().find(|row| row.starts_with('›')).unwrap().rsplit(' ').nth(1).unwrap();
    assert!(page.contains(&format!("~{tokens} tokens")), "{list}\n{page}");
    // The estimates follow the length of the first request, which names the scratch folder.
    insta::assert_snapshot!(
        "calls",
        format!("{list}\n\n{page}").replace(|c: char| c.is_ascii_digit(), "#").replace("##", "#")
    );
}

#[test]
fn the_diff_tells_changed_new_and_deleted_files_apart() {
    let project = Project::new();
    let screen = after_some_work(&project);
    screen.enter("/diff");
    screen.expect("Changes in this session");
    insta::assert_snapshot!("diff", overlay(&screen));
}
