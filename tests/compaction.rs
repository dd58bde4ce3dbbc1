//! A full context window, an early compaction, and what each keeps.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::*;

const WINDOW: &str = "[models.\"openai-chat/scripted\"]\ncontext_window = 8000";
/// That window in the scripted server's four bytes a token, with some room for the JSON around the text.
const WINDOW_BYTES: usize = 36_000;

fn asks_for_summary(request: &Request) -> bool {
    request
        .messages
        .last()
        .is_some_and(|last| last.role == Role::User && last.text.contains("Write a summary"))
}

fn overflow() -> Reply {
    Reply::error(400, "prompt is too long")
}

fn cut_off() -> Reply {
    Reply { hit_output_limit: true, ..say("The user asked for") }
}

/// A model that reads a page a step, `steps` times, and refuses what does not fit its window.
fn read_pages(project: &Project, steps: usize) {
    (0..steps).for_each(|n| {
        drop(project.write(format!("page-{n}"), format!("{}\n", "many plain words ".repeat(20)).repeat(10)))
    });
    let made = AtomicUsize::new(0);
    project.server.otherwise(move |request| match request {
        _ if request.raw.len() > WINDOW_BYTES => overflow(),
        _ if asks_for_summary(request) => say("Reading goes on."),
        _ => match made.fetch_add(1, Ordering::Relaxed) {
            n if n < steps => call("read", json!({ "path": format!("page-{n}") })),
            _ => say("All read."),
        },
    });
}

#[test]
fn a_long_turn_is_compacted_before_the_window_fills() {
    for api in APIS {
        let project = Project::new();
        project.configure(&format!("max_iterations = 21\n{}", WINDOW.replace("openai-chat", api)));
        read_pages(&project, 20);
        let result = project.turn(&["-m", &format!("{api}/scripted"), "read  every page"], []).result();
        let requests = project.server.requests();
        assert_eq!((&result["result"], &result["num_turns"]), (&json!("All read."), &json!(21)));
        assert_eq!(
            result["cumulative_input_tokens"],
            project.server.billed().iter().map(Usage::input).sum::<u64>()
        );
        assert!(requests.iter().all(|request| request.raw.len() <= WINDOW_BYTES));

        let at = requests.iter().position(|request| asks_for_summary(request)).unwrap();
        let [before, asking, after] = [&requests[at - 1], &requests[at], &requests[at + 1]];
        assert!(
            asking.messages.starts_with(&before.messages) && asking.tools == before.tools,
            "the cache is reused"
        );
        assert_eq!(after.messages[0].text, "read  every page");
        assert_has(&after.messages[1].text, "Reading goes on.");
        assert_eq!(after.messages.last(), asking.messages.iter().nth_back(1));
        assert_eq!(project.read(project.log()).matches(r#""type":"tool_result""#).count(), 20);
    }
}

#[test]
fn with_an_unknown_window_only_an_overflow_compacts() {
    let project = Project::new();
    read_pages(&project, 20);
    assert_eq!(project.turn(&["read every page"], []).result()["result"], "All read.");
    let requests = project.server.requests();
    let first = requests.iter().position(|request| asks_for_summary(request)).unwrap();
    assert!(requests[first - 1].raw.len() > WINDOW_BYTES);
}

#[test]
fn one_result_that_is_too_large_is_shrunk() {
    for window in [WINDOW, ""] {
        let project = Project::new();
        project.configure(window);
        project.write("big", format!("head\n{}tail\n", format!("{}\n", "word ".repeat(20)).repeat(380)));
        project.server.script([call("read", json!({ "path": "big" }))]);
        project
            .server
            .otherwise(|request| if request.raw.len() > WINDOW_BYTES { overflow() } else { say("Seen.") });
        project.turn(&["go"], []);
        for part in ["head", "cut to fit the context window", "tail"] {
            assert_has(&project.server.last().results()[0], part);
        }
        assert!(!project.server.requests().iter().any(|request| asks_for_summary(request)));
    }
}

#[test]
fn a_prompt_that_cannot_fit_stops_the_turn_but_not_the_session() {
    for window in [WINDOW, ""] {
        let project = Project::new();
        project.configure(window);
        read_pages(&project, 0);
        let run = project.try_turn(&[&"word ".repeat(20_000)], []);
        assert_eq!(run.code, Some(1));
        assert_has(&run.err, "compaction gains nothing");
        assert_eq!(project.turn(&["-c", "something short"], []).result()["result"], "All read.");
        assert_eq!(project.server.last().messages.last().unwrap().text, "something short");
    }
}

#[test]
fn a_summary_that_gains_nothing_stops_the_turn() {
    let project = Project::new();
    project.configure(WINDOW);
    project.turn(&["one"], [say(&"word ".repeat(7000))]);
    let run = project.try_turn(&["-c", "two"], [say(&"word ".repeat(8000))]);
    assert_eq!(run.code, Some(1));
    assert_has(&run.err, "compaction gains nothing");
    read_pages(&project, 0);
    project.turn(&["-c", "three"], []);
}

#[test]
fn a_server_that_truncates_silently_is_reported_once() {
    let project = Project::new();
    project.write("page", format!("{}\n", "many plain words ".repeat(20)).repeat(30));
    let read = |limit| call("read", json!({ "path": "page", "limit": limit })).billed(2048, 0, 9);
    let run = project.turn(&["go"], [read(30), read(29), read(28), say("Done.")]);
    assert_eq!(run.err.matches("truncating").count(), 1, "{}", run.err);
}

#[test]
fn a_model_that_writes_no_summary_does_not_end_the_session() {
    let written = r#"<tool_call>{"name": "glob", "arguments": {"pattern": "*"}}</tool_call>"#;
    let looking = |lead_in| say(lead_in).and_call("glob", json!({ "pattern": "*" }));
    for summary in [looking(""), looking("Je lis le fichier suivant."), say(written), cut_off()] {
        let project = Project::new();
        project.configure(WINDOW);
        project.turn(&["count the walnuts"], [say(&"word ".repeat(7000))]);
        project.server.otherwise(move |request| match asks_for_summary(request) {
            true => summary.clone(),
            false => say("Counted."),
        });
        assert_has(&project.turn(&["-c", "go on"], []).err, "excerpts");
        assert_has(&project.server.last().history(), "User: count the walnuts");
        assert_lacks(&project.server.last().history(), "The user asked for");
    }
}

#[test]
fn a_size_that_the_user_chose_holds_though_the_model_works_on() {
    let project = Project::new();
    project.configure("compact_at = 5000");
    project.turn(&["count the walnuts"], [say(&"word ".repeat(7000))]);
    project.server.otherwise(|request| match asks_for_summary(request) {
        true => say("Next file:").and_call("glob", json!({ "pattern": "*" })),
        false => say("Counted."),
    });
    assert_has(&project.turn(&["-c", "go on"], []).err, "excerpts");
    assert_lacks(&project.server.last().history(), "Next file:");
}

#[test]
fn a_history_many_times_the_window_is_compacted() {
    for message in ["prompt is too long", "prompt is too long: 90000 tokens > 8000 maximum"] {
        let project = Project::new();
        project.turn(&["one"], [Reply { piece: 50_000, ..say(&"word ".repeat(80_000)) }]);
        project.server.otherwise(move |request| match request.raw.len() > WINDOW_BYTES {
            true => Reply::error(400, message),
            false => say("Short."),
        });
        assert_eq!(project.turn(&["-c", "two"], []).result()["result"], "Short.");
    }
}

#[test]
fn instructions_that_fill_the_window_are_named_as_the_cause() {
    let project = Project::new();
    project.configure(WINDOW);
    project.write("AGENTS.md", "word ".repeat(20_000));
    assert_has(&project.try_turn(&["go"], []).err, "shorten the instruction files");
}

#[test]
fn the_closing_instruction_outlasts_a_compaction() {
    let project = Project::new();
    project.configure(&format!("max_iterations = 1\n{WINDOW}"));
    let write = call("write", json!({ "path": "big", "content": "word ".repeat(9000) }));
    project.try_turn(&["go"], [write, say("Notes."), say("It is written.")]);
    assert_has(&project.server.last().messages.last().unwrap().text, "used all of its steps");
}

const EARLY: [&str; 3] = ["-c", "--set", "compact_at=30000"];

fn long_answer() -> Reply {
    Reply { piece: 50_000, ..say(&"pecan ".repeat(60_000)) }
}

/// The history after an early compaction at the start of a turn.
fn compacted(project: &Project, prompt: &str) -> String {
    project.turn(&[&EARLY[..], &[prompt]].concat(), [say("Notes."), say("Done.")]);
    let history = project.server.last().history();
    assert_has(&history, "Notes.");
    history
}

fn numbered(line: &str, times: usize) -> String {
    (0..times).map(|n| line.replace('#', &n.to_string()) + "\n").collect()
}

#[test]
fn an_early_compaction_that_fails_leaves_the_history_and_waits_for_the_next_turn() {
    for failures in [vec![cut_off(), cut_off()], vec![say(""), say(" ")], vec![Reply::error(400, "no")]] {
        let project = Project::new();
        project.turn(&["one"], [long_answer()]);
        let script = failures.into_iter().chain([call("glob", json!({ "pattern": "*" })), say("Done.")]);
        let run = project.turn(&[&EARLY[..], &["two"]].concat(), script);
        assert_eq!(run.err.matches("without its early compaction").count(), 1, "{}", run.err);
        assert_has(&project.server.last().history(), &long_answer().text);
        assert_lacks(&compacted(&project, "three"), "pecan");
    }
}

#[test]
fn earlier_prompts_keep_their_words_and_lose_their_output_to_the_archive() {
    let project = Project::new();
    let (rules, log) = (
        numbered("Rule #: every walnut is cracked before it is sorted.", 800),
        numbered("12:00:# WARN nut=#", 300),
    );
    project.write("story", numbered("The nut number # rolled away.", 300));
    project.write(".tiller/commands/tell.md", "Retell this:\n!`cat story`\nBe brief.");
    project.turn(&[&rules], [say("Noted.")]);
    project.turn(&["-c", &format!("Why this?\n{log}Do not guess.")], [say("Noted.")]);
    project.turn(&["-c", "--yolo", "/tell"], [long_answer()]);
    let history = compacted(&project, "next");
    for kept in [rules.trim(), "Why this?", "Do not guess.", "Retell this:", "Be brief.", "nut=299"] {
        assert_has(&history, kept);
    }
    assert_eq!(
        history.matches(" lines of output, shortened. The whole is in history.txt]").count(),
        2,
        "{history}"
    );
    let archive = project.read(project.log().with_extension("").join("old/history.txt"));
    for gone in ["nut=150", "number 150 rolled"] {
        assert_lacks(&history, gone);
        assert_has(&archive, gone);
    }
}

#[test]
fn a_request_that_was_cut_short_stays_whole_when_the_user_goes_on() {
    let request = format!("Fix each of these.\n{}", numbered("src/nut#.rs:12:5: unused", 300).trim());
    for (follow_up, is_in_hand) in [("go on".to_owned(), true), ("Leave that. ".repeat(30), false)] {
        let project = Project::new();
        let step = long_answer().and_call("glob", json!({ "pattern": "*" }));
        project.try_turn(&["--set", "max_iterations=1", &request], [step, say("Half of them.")]);
        assert_eq!(compacted(&project, &follow_up).contains(&request), is_in_hand);
    }
}

#[test]
fn a_compaction_names_the_skills_in_use_however_they_came() {
    let project = Project::new();
    let path = |name| format!(".claude/skills/{name}/SKILL.md");
    for name in ["called", "read", "printed", "unused"] {
        project.write(path(name), "---\ndescription: Nuts\n---\nUse the hammer.\n");
    }
    let calls = [read(&path("read")), read(&path("missing")), bash(&format!("cat '{}'", path("printed")))];
    project.turn(&["--yolo", "/called"], calls.into_iter().chain([long_answer()]));
    for _ in 0..2 {
        let history = compacted(&project, "next");
        let listed: Vec<_> = history.lines().filter(|line| line.starts_with("- ")).collect();
        assert_eq!(listed, ["called", "printed", "read"].map(|name| format!("- {name} ({})", path(name))));
        project.turn(&["-c", "more"], [long_answer()]);
    }
}
