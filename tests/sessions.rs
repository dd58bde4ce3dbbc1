//! The log on disk: listing, resuming, and surviving crashes and damage.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

fn listed(project: &Project, field: &str) -> Vec<serde_json::Value> {
    project
        .run(&["sessions", "--json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session[field].clone())
        .collect()
}

#[test]
fn sessions_are_listed_newest_first_with_their_tokens() {
    let project = Project::new();
    let first = project.turn(&["one"], [say("One.").billed(100, 900, 5)]).result();
    project.turn(&["two"], [say("Two.").billed(7, 0, 5)]);
    let run = project
        .turn(&["-r", first["session_id"].as_str().unwrap(), "three"], [say("Three.").billed(50, 1000, 5)]);
    assert_eq!(run.result()["cumulative_input_tokens"], 2050);
    assert_eq!(listed(&project, "cumulative_input_tokens"), [2050, 7]);
    assert_has(project.run(&["sessions"]).out.lines().nth(1).unwrap(), "one");
}

#[test]
fn continue_takes_this_folders_session() {
    let mut project = Project::new();
    project.turn(&["here"], [say("One.")]);
    project.write("elsewhere/file", "");
    project.dir.push("elsewhere");
    assert_eq!(project.run(&["-p", "-c", "go"]).code, Some(2));
    project.turn(&["there"], [say("Two.")]);
    project.dir.pop();
    project.told(&["-c"], []);
    assert_eq!(project.server.last().texts(Role::User), ["here", "go"]);
}

#[test]
fn a_killed_run_resumes_and_runs_nothing_again() {
    let project = Project::new();
    project.server.script([bash("echo ran >> runs; echo $$ > pid; sleep 5")
        .and_call("bash", json!({ "command": "touch second" }))]);
    let mut tiller = project.spawn(&["-p", "--yolo", "go"]);
    project.pid_in("pid");
    tiller.kill().unwrap();
    tiller.wait().unwrap();
    let told = project.told(&["-c", "--yolo"], []);
    assert_has(&told[0], "outcome is unknown");
    assert_has(&told[1], "Not run");
    assert_eq!((&*project.read("runs"), project.has("second")), ("ran\n", false));
}

/// `TILLER_TEST_KILLS=1000` makes this the long version.
#[test]
fn a_kill_at_any_point_leaves_a_valid_history_and_whole_files() {
    let kills = std::env::var("TILLER_TEST_KILLS").map_or(6, |kills| kills.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(9);
    let content = |version: usize| format!("{version:04}\n").repeat(4000 + version % 4 * 500);
    for kill in 0..kills {
        let delegates = kill % 2 == 1;
        let project = Project::new();
        project.write("file", content(0));
        project.server.otherwise(move |request| match request.results().len() {
            _ if request.texts(Role::User).len() > 1 => say("Back."),
            _ if delegates && request.texts(Role::User)[0] == "go" => {
                call("agent", json!({ "prompt": "one" })).and_call("agent", json!({ "prompt": "two" }))
            }
            step if step % 2 == 0 => call("read", json!({ "path": "file", "limit": 1 })),
            step => call("write", json!({ "path": "file", "content": content(step) }))
                .and_call("bash", json!({ "command": "true" }))
                .and_call("glob", json!({ "pattern": "*" })),
        });
        let mut tiller = project.spawn(&["-p", "--yolo", "--output-format", "stream-json", "go"]);
        let requests = rng.usize(1..if delegates { 12 } else { 6 });
        wait_for("the run to get going", || project.server.requests().len() >= requests);
        std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
        tiller.kill().unwrap();
        let out = Run::from(tiller.wait_with_output().unwrap()).out;
        let events: Vec<serde_json::Value> =
            out.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let shown = events
            .iter()
            .filter(|event| event["type"] == "user" && event["parent_tool_use_id"].is_null())
            .count();
        let output_shown: u64 =
            events.iter().filter_map(|event| event["message"]["usage"]["output_tokens"].as_u64()).sum();

        // A write that the kill tore is made whole by the next start.
        assert_eq!(project.try_turn(&["-c", "again"], []).result()["result"], "Back.");
        let file = project.read("file");
        assert_eq!(file, content(file[..4].parse().unwrap()));
        assert_eq!(fs::read_dir(&project.dir).unwrap().count(), 1, "a temporary file is left");
        let billed = project.run(&["usage", "--json"]).json()["usage"]["output_tokens"].as_u64();
        assert!(billed > Some(output_shown), "a bill is lost: {billed:?} after {output_shown}");
        let resumed = project
            .server
            .requests()
            .into_iter()
            .find(|request| request.texts(Role::User).len() > 1)
            .unwrap();
        assert!(
            resumed.results().iter().take(shown).filter(|text| !text.contains("tiller stopped")).count()
                == shown
        );
    }
}

#[test]
fn a_damaged_line_anywhere_costs_only_what_needs_it() {
    let project = Project::new();
    project.write("a", "apple");
    project.write("b", "banana");
    let reads = call("read", json!({ "path": "a" })).and_call("read", json!({ "path": "b" }));
    let id =
        project.turn(&["first"], [reads, say("Fruit.")]).result()["session_id"].as_str().unwrap().to_owned();
    let log = project.log();
    let whole = project.read(&log);
    for (number, line) in (1..).zip(whole.lines()) {
        fs::write(&log, whole.replace(line, &line[..line.len() / 2])).unwrap();
        let run = project.turn(&["-c", "next"], [say("Yes.")]);
        assert_eq!(project.server.last().messages[0].role, Role::User);
        assert_has(&run.err, &format!("1 damaged line in the log of session {id}, at line {number};"));
        let history = project.server.last().history();
        let lost: Vec<_> = ["first", "apple", "banana", "Fruit."]
            .into_iter()
            .filter(|word| !history.contains(word))
            .collect();
        let holds_the_calls = line.contains(r#""type":"call""#);
        assert!(
            lost.iter().all(|word| line.contains(word) || holds_the_calls),
            "line {number} took {lost:?}"
        );
        assert_eq!(project.run(&["inspect", &id]).code, Some(0));
    }
}

#[test]
fn a_wrong_digit_in_an_id_costs_only_that_entry() {
    let project = Project::new();
    project.turn(&["first"], [say("Apples.")]);
    let log = project.log();
    let whole = project.read(&log);
    for wrong in [1, 4, 93] {
        fs::write(&log, whole.replace(r#"{"id":3,"#, &format!(r#"{{"id":{wrong},"#))).unwrap();
        assert_has(&project.turn(&["-c", "next"], [say("Yes.")]).err, "1 damaged line");
        assert_eq!(project.server.last().history(), "first\nApples.\nnext");
    }
}

#[test]
fn a_torn_last_line_does_not_spoil_the_next() {
    let project = Project::new();
    project.told(&[], []);
    let log = project.log();
    fs::write(&log, project.read(&log) + r#"{"id":99,"par"#).unwrap();
    project.turn(&["-c", "second"], [say("Two.")]);
    project.told(&["-c"], []);
    assert_eq!(project.server.last().texts(Role::User), ["go", "second", "go"]);
}

#[test]
fn a_newer_format_is_refused_by_name_and_spoils_no_list() {
    let project = Project::new();
    project.turn(&["good"], [say("Done.")]);
    project.turn(&["newer"], [say("Done.")]);
    let log = project.log();
    let newer = project.read(&log).replacen(r#""tiller_session":1"#, r#""tiller_session":7"#, 1);
    fs::write(&log, &newer).unwrap();
    let run = project.run(&["-p", "-c", "go"]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.err, "format version 7");
    assert_eq!(project.read(&log), newer);
    fs::write(log.with_file_name("junk.jsonl"), b"\xff\0not a log").unwrap();
    assert_eq!(listed(&project, "first_prompt"), ["good"]);
}

#[test]
fn a_second_tiller_on_one_session_is_refused() {
    let project = Project::new();
    project.server.script([Reply { stall_after: Some(1), ..say("Never.") }]);
    let mut first = project.spawn(&["-p", "go"]);
    wait_for("the request", || !project.server.requests().is_empty());
    let second = project.run(&["-p", "-c", "go"]);
    let pruned = project.run(&["sessions", "prune", "--older-than", "0"]);
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!((second.code, pruned.code), (Some(2), Some(1)));
    assert_has(&second.err, "open in another tiller");
}

#[test]
fn an_unwritable_data_folder_is_reported_before_anything_is_sent() {
    let project = Project::new();
    fs::write(project.data.join("sessions"), "a file in the folder's place").unwrap();
    let run = project.try_turn(&["go"], []);
    assert_eq!((run.code, &run.result()["subtype"]), (Some(1), &json!("error_during_execution")));
    assert_eq!(run.err.matches("cannot write the session").count(), 1, "{}", run.err);
}

#[test]
fn a_disk_that_fills_stops_the_run_and_cuts_no_file_short() {
    let project = Project::new();
    let before = format!("start\n{}", "line\n".repeat(200_000));
    project.write("big", &before);
    project.server.script([
        call("read", json!({ "path": "big", "limit": 1 })),
        call("edit", json!({ "path": "big", "old_string": "start", "new_string": "begin" })),
        say(&"long ".repeat(100_000)).and_call("write", json!({ "path": "unlogged", "content": "" })),
    ]);
    // A limit on the size of files fails writes as a full disk does, and needs no privileges.
    let run_with_room = |blocks: u32| {
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec '{}' -p go", program());
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &limited]).current_dir(&project.dir).env_clear().envs(project.env.clone());
        Run::from(shell.output().unwrap())
    };
    assert_eq!(run_with_room(0).code, Some(1));
    assert_eq!(fs::read_dir(project.data.join("sessions")).unwrap().count(), 0);
    let run = run_with_room(200);
    assert_eq!(run.code, Some(1));
    assert_has(&run.err, "cannot write the session");
    assert!(project.read("big") == before && !project.has("unlogged"));
    assert_has(&project.told(&["-c"], [])[1], "too large");
}

#[test]
fn stored_files_are_their_owners_alone() {
    let project = Project::new();
    project.write("file", "old");
    let edit = call("edit", json!({ "path": "file", "old_string": "old", "new_string": "new" }));
    project.told(&["--yolo"], [call("read", json!({ "path": "file" })), edit, bash("seq 100000")]);
    let stored: Vec<_> = ignore::WalkBuilder::new(project.data.join("sessions"))
        .standard_filters(false)
        .build()
        .flatten()
        .collect();
    assert!(stored.len() > 4);
    for file in stored {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", file.path().display());
    }
}

#[test]
fn sessions_are_deleted_and_pruned() {
    let project = Project::new();
    project.turn(&["old"], [say("Done.")]);
    let old = project.log();
    File::open(&old).unwrap().set_modified(SystemTime::now() - Duration::from_secs(40 * 86_400)).unwrap();
    project.turn(&["kept"], [say("Done.")]);
    let named = project.turn(&["named"], [say("Done.")]).result();
    let id = named["session_id"].as_str().unwrap();
    assert_eq!(project.run(&["sessions", "delete", id, id]).code, Some(0));
    let dry = project.run(&["sessions", "prune", "--older-than", "30", "--dry-run"]);
    assert_eq!(dry.out, format!("{}\nwould delete 1 session\n", old.display()));
    assert_eq!(listed(&project, "first_prompt"), ["kept", "old"]);
    project.run(&["sessions", "prune", "--older-than", "30"]);
    assert_eq!(listed(&project, "first_prompt"), ["kept"]);
    assert!(!old.with_extension("").exists());

    let newer = project.write(project.data.join("sessions/newer.jsonl"), "{\"tiller_session\":999}\n");
    let pruned = project.run(&["sessions", "prune", "--older-than", "0"]);
    assert_eq!((pruned.code, pruned.out.as_str(), newer.exists()), (Some(1), "deleted 1 session\n", true));
}

/// The sample is a scripted session as the first release wrote it. It is never rewritten.
#[test]
fn a_session_of_format_1_opens_whole() {
    let project = Project::new();
    project.write(project.data.join("sessions/sample.jsonl"), include_str!("data/format-1.jsonl"));
    let listed = &project.run(&["sessions", "--json"]).json()[0];
    assert_eq!((&listed["cumulative_input_tokens"], &listed["cost_usd"]), (&json!(8151), &json!(0.0087975)));
    let run = project.turn(&["-r", "sample", "next"], [say("Done.")]);
    assert_lacks(&run.err, "damaged");
    assert_eq!(run.result()["steering"]["code_mode_rubric"], true);
    let request = project.server.last();
    assert_eq!(request.results(), ["old walnut\n", "Edited a.txt at line 1.", "state=down\n[exit status 0]"]);
    assert_eq!(
        request.texts(Role::Assistant),
        ["", "", "", "Out of steps.", "Second answer.", "Last answer."]
    );
    let starts =
        ["zero", "[Earlier work", "change @a.txt", "I ran this", "I undid", "second", "last", "next"];
    let said = request.texts(Role::User);
    assert!(
        said.len() == starts.len() && said.iter().zip(starts).all(|(text, start)| text.starts_with(start)),
        "{said:?}"
    );
}
