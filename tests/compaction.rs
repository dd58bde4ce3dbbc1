//! A full context window.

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
    for lead_in in ["", "Let me look at the files."] {
        let project = Project::new();
        project.configure(WINDOW);
        project.turn(&["count the walnuts"], [say(&"word ".repeat(7000))]);
        project.server.otherwise(move |request| match asks_for_summary(request) {
            true => say(lead_in).and_call("glob", json!({ "pattern": "*" })),
            false => say("Counted."),
        });
        assert_has(&project.turn(&["-c", "go on"], []).err, "excerpts");
        assert_has(&project.server.last().history(), "User: count the walnuts");
    }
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
