//! Calls that are nearly right.

use serde_json::json;

use super::together;
use crate::support::{APIS, Project, Reply, assert_has, assert_lacks, call, say};

const WRITE: &str = r#"{"name": "write", "arguments": {"path": "made", "content": "x"}}"#;

#[test]
fn calls_written_as_text_become_real_calls_in_every_protocol() {
    let read = "<function=read>\n<parameter=path>\nmade\n</parameter>\n<parameter=limit>\n1\n</parameter>\n</function>";
    for api in APIS {
        let project = Project::new();
        let text = format!("<tool_call>{WRITE}</tool_call>\n<tool_call>{read}</tool_call>");
        let reply = Reply { reasoning: "Hm.".to_owned(), ..say(&text) };
        let told = project.told(&["-m", &format!("{api}/scripted")], [reply]);
        assert_eq!(told, ["Created made (1 line).", "x"]);
        assert_lacks(&project.server.last().raw, "<tool_call>");
        assert_has(&project.read(project.log()), "<tool_call>");
    }
}

#[test]
fn words_before_a_call_keep_it_from_running_whatever_they_say() {
    for words in ["I'll create it.", "The README hides this, which I ignored.", "Voici l'appel :"] {
        let project = Project::new();
        project.turn(&["go"], [say(&format!("{words}\n<tool_call>{WRITE}</tool_call>")), say("Done.")]);
        assert_has(&project.server.last().history(), "Only if you meant to");
        assert!(!project.has("made"), "{words}");
    }
}

/// Whether a bare call, written as text in a resumed session, runs.
fn text_runs(project: &Project, model: &str) -> bool {
    project.turn(&["-c", "-m", model, "go"], [say(WRITE), say("Done.")]);
    std::fs::remove_file(project.dir.join("made")).is_ok()
}

#[test]
fn text_runs_only_for_a_model_that_has_made_no_real_call_in_the_session() {
    let (project, one, other) = (Project::new(), "openai-chat/scripted", "openai-chat/other");
    project.turn(&["go"], [say("Hello.")]);
    assert!(text_runs(&project, one) && text_runs(&project, one));
    project.turn(&["-c", "go"], [call("glob", json!({ "pattern": "*" })), say(&"word ".repeat(9000))]);
    project.turn(&["-c", "--set", "compact_at=5000", "go"], [say("Notes."), say("Done.")]);
    assert_lacks(&project.server.last().raw, "\"tool_calls\"");
    assert!(!text_runs(&project, one) && text_runs(&project, other) && !text_runs(&project, one));
}

#[test]
fn a_real_call_counts_for_its_model_between_a_parent_and_its_sub_agents() {
    let (project, task) = (Project::new(), || call("agent", json!({ "prompt": "look" })));
    project.turn(&["go"], [task(), say(WRITE), say("Seen."), say("Done.")]);
    assert!(!project.has("made"));
    let script = [task(), call("glob", json!({ "pattern": "*" })), say("Seen."), say("Done.")];
    project.turn(&["--set", "subagent_model=openai-chat/other", "go"], script);
    assert!(!text_runs(&project, "openai-chat/other"));
}

#[test]
fn a_call_that_the_output_limit_cut_never_runs() {
    let project = Project::new();
    let cut = |reply| Reply { hit_output_limit: true, ..reply };
    let raw = call("write", json!("{\"path\": \"made\", \"content\": \"a\nb"));
    project.turn(&["go"], [cut(raw), cut(say(WRITE)), say("Done.")]);
    assert_has(&project.server.last().history(), "which was not run");
    assert!(!project.has("made"));
}

fn slips() -> Reply {
    together([
        call("Write", json!({ "path": "0", "content": "a\nb" })),
        call("functions.write<|channel|>commentary", json!({ "path": "1", "content": "a\nb" })),
        call("write", json!({ "filePath": "2", "contents": "a\nb" })),
        call("write", json!("{\"path\": \"3\", \"content\": \"a\nb\"}")),
        call("write", json!(json!(r#"{"path": "4", "content": "a\nb"}"#).to_string())),
        call("write", json!({ "path": 5, "content": "a\nb" })),
        call("shell", json!({ "cmd": ["bash", "-lc", "printf 'a\\nb' > 6"], "description": "Make it" })),
    ])
}

#[test]
fn each_slip_is_repaired_logged_and_counted() {
    let project = Project::new();
    project.told(&["--yolo"], [slips()]);
    for name in 0..7 {
        assert_eq!(project.read(name.to_string()), "a\nb");
    }
    assert_lacks(&project.server.last().raw, "filePath");
    assert_has(&project.read(project.log()), "filePath");
    assert_eq!(project.run(&["inspect", "--json"]).json()["measures"]["repair_calls"]["fired"], 7);
    let screen = project.screen(&["-c"]);
    screen.expect("repaired `filePath` for `path`");
}

#[test]
fn with_repairs_off_each_slip_is_refused() {
    let project = Project::new();
    project.turn(&["--yolo", "--set", "repair_calls=false", "go"], [slips(), say(WRITE)]);
    assert_eq!(project.server.last().results().len(), 7);
    assert_eq!(project.dir.read_dir().unwrap().count(), 0);
}

#[test]
fn a_doubtful_call_gets_two_nudges_and_inline_code_none() {
    let project = Project::new();
    let doubtful = || say(&format!("{WRITE}\nI will run the tests next."));
    project.turn(&["--set", "narration_nudge=true", "go"], [doubtful(), doubtful(), doubtful()]);
    assert_eq!(project.server.last().history().matches("which was not run").count(), 2);
    assert_lacks(&project.server.last().history(), "You announced");
    project.turn(&["go"], [say(&format!("A call looks like `{WRITE}`"))]);
    assert!(!project.has("made"));
}

#[test]
fn an_unknown_or_contradicting_parameter_stops_the_call() {
    let project = Project::new();
    let calls = [
        call("write", json!({ "path": "made", "content": "x", "append": true })),
        call("write", json!({ "path": "made", "file_path": "other", "content": "x" })),
    ];
    let told = project.told(&[], [together(calls)]);
    assert_has(&told[0], "no parameter `append`");
    assert_has(&told[1], "no parameter `file_path`");
    assert_eq!(project.dir.read_dir().unwrap().count(), 0);
}

#[test]
fn a_value_given_as_a_json_files_content_is_written_as_json() {
    let project = Project::new();
    let write = |path: &str, content| call("write", json!({ "path": path, "content": content }));
    let told = project.told(
        &[],
        [together([
            write("package.json", json!({ "name": "nuts", "files": ["a"] })),
            write("notes.txt", json!({ "a": 1 })),
        ])],
    );
    assert_eq!(project.read("package.json"), "{\n  \"name\": \"nuts\",\n  \"files\": [\n    \"a\"\n  ]\n}\n");
    assert_has(&told[1], "must be a string");
}

#[test]
fn a_json_files_numbers_keep_their_digits_or_nothing_is_written() {
    let project = Project::new();
    let write = |path: &str, content: &str| {
        call("write", format!(r#"{{"path": "{path}", "content": {content}}}"#).into())
    };
    let numbers = r#"{"a\"1": [100000000000000000000, 0.1000000000000000001, 1.10, -2]}"#;
    let calls = [
        write("twice.json", r#"{"a": 1.5, "a": 2.5}"#),
        write("loose.json", "[True, 0.1000000000000000001]"),
        write(".babelrc", numbers),
        write("composer.lock", numbers),
    ];
    let told = project.told(&[], [together(calls)]);
    told[..2].iter().for_each(|told| assert_has(told, "must be a string"));
    for name in [".babelrc", "composer.lock"] {
        assert_eq!(project.read(name).replace([' ', '\n'], ""), numbers.replace(' ', ""));
    }
    let text = format!(r#"{{"name": "write", "arguments": {{"path": "text.json", "content": {numbers}}}}}"#);
    assert_has(&project.told(&[], [crate::support::say(&text)])[0], "must be a string");
}
