//! `tiller watch`

use std::fs;

use jiff::Timestamp;
use serde_json::json;

use super::{Claude, append, call, files, text, wasteful};
use crate::support::{Project, Terminal, assert_has, assert_lacks, bash, say};

fn watch(project: &Project) -> Terminal {
    Terminal::start(project, &["watch"], (140, 45))
}

#[test]
fn it_waits_for_a_session_follows_it_and_writes_nothing() {
    let mut project = Project::new();
    project.env.retain(|(name, _)| name != "SCRIPTED_API_KEY");
    fs::write(project.config.join("config.toml"), "max_cost_usd = 7.0").unwrap();
    let mut screen = watch(&project);
    screen.expect("No session yet");
    Claude::start_in(&project, "/srv/elsewhere".as_ref(), "other").exchange("Not here", "No.");
    let mut claude = Claude::start(&project, "one");
    claude.exchange("Which nuts?", "Walnuts.");
    for shown in
        ["Walnuts.", "watching Claude Code", "$0.65 list price", "warm 4:", "Context 101k", "next 5.6¢"]
    {
        screen.expect(shown);
    }

    claude.user("And now?");
    screen.expect("● working");
    let line = claude.reply_line("m2", text("Pécans."), [0, 101_010, 1000]);
    let (start, rest) = line.split_at(line.find("cans").unwrap());
    append(&claude.path, start);
    std::thread::sleep(std::time::Duration::from_millis(400));
    append(&claude.path, rest);
    for shown in ["Pécans.", "$1.31", "× cache miss: cause unknown", "last active just now"] {
        screen.expect(shown);
    }
    assert_lacks(&screen.text(), "skipped");
    assert_lacks(&screen.text(), "of $7");

    let root = project.dir.parent().unwrap();
    let before = files(root);
    screen.press("f3");
    screen.expect("2 requests");
    screen.press("f3");
    screen.expect_gone("2 requests");
    screen.send("q");
    assert_eq!(screen.exit_code(), 0);
    assert_lacks(&screen.raw(), "Resume");
    assert_eq!(files(root), before);
    assert!(files(&project.data).is_empty());
}

#[test]
fn a_large_bill_is_not_cut_off() {
    let project = Project::new();
    let mut claude = Claude::start(&project, "one");
    claude.user("Count them");
    claude.reply("m1", call("c", "Bash", json!({ "command": "wc nuts" })), [0, 10, 10]);
    claude.result("c", &"17 nuts\n".repeat(100));
    claude.reply("m2", text("Many."), [0, 1_000_000_000, 10]);
    let screen = watch(&project);
    screen.expect("$6250 100%");
    screen.expect_gone("…");
}

#[test]
fn a_reply_that_grows_is_billed_once_and_its_call_waits_for_its_result() {
    let project = Project::new();
    let mut claude = Claude::start(&project, "one");
    claude.user("Count them");
    claude.reply("m", json!({ "type": "thinking", "thinking": "Hm." }), [0, 100_000, 400]);
    let screen = watch(&project);
    screen.expect("$0.64");
    screen.expect("● working");
    assert_lacks(&screen.text(), "scripted");
    claude.reply("m", call("c", "Bash", json!({ "command": "wc nuts" })), [0, 100_000, 1000]);
    screen.expect("$0.65");
    screen.press("ctrl+t");
    screen.expect("Enter open");
    screen.press("enter");
    screen.expect("· waiting");
    claude.result("c", "17 nuts");
    screen.expect("Output");
    screen.expect("17 nuts");
}

#[test]
fn a_rewritten_log_replaces_what_the_inspector_shows() {
    for (keys, shown) in [("1jjj\rj", "What to do"), ("2hhjj", "Request 70 of 72"), ("3jjj", "Last request")]
    {
        let project = Project::new();
        let long = wasteful(&project);
        let mut screen = Terminal::start(&project, &["watch", long.name()], (140, 45));
        screen.expect("Seen.");
        screen.press("f3");
        screen.send(keys);
        screen.expect(shown);
        fs::write(&long.path, "").unwrap();
        Claude::start(&project, "wasteful").exchange("Start again", "Afresh.");
        screen.expect("$0.65 list price · 1 request");
        screen.send("jk\r");
        screen.press("ctrl+t");
        screen.expect("no tool yet");
        screen.press("ctrl+c");
        assert_eq!(screen.exit_code(), 0);
    }
}

#[test]
fn it_moves_on_to_a_new_session_and_the_picker_leads_to_any_active_one() {
    let project = Project::new();
    let mut first = Claude::start(&project, "first");
    first.exchange("Which nuts?", "Walnuts.");
    let screen = watch(&project);
    screen.expect("Walnuts.");
    Claude::start(&project, "second").exchange("Which fruit?", "Quinces.");
    screen.expect("Quinces.");
    screen.expect("Moved on to a newer session of Claude Code");
    Claude::start_in(&project, "/srv/mill".as_ref(), "third").exchange("Which grain?", "Spelt.");

    screen.send("s");
    for shown in ["Which nuts?", "Which grain?", "mill"] {
        screen.expect(shown);
    }
    screen.enter("nuts");
    screen.expect("Walnuts.");
    first.exchange("More?", "Hazelnuts.");
    screen.expect("Hazelnuts.");
    screen.send("s");
    screen.expect("Which grain?");
    screen.enter("grain");
    screen.expect("Spelt.");
    assert_has(screen.text().lines().next().unwrap(), "mill");
}

#[test]
fn a_sub_agent_is_billed_as_it_works_and_has_a_live_page() {
    let project = Project::new();
    let mut claude = Claude::start(&project, "one");
    claude.user("Delegate");
    claude.reply(
        "m",
        call("c", "Task", json!({ "description": "count", "prompt": "Count the nuts" })),
        [0, 100_000, 1000],
    );
    let screen = watch(&project);
    screen.expect("$0.65");
    let mut child = claude.subagent("a1");
    append(&child.path.with_extension("meta.json"), r#"{"agentType":"Explore","toolUseId":"c"}"#);
    child.exchange("Count the nuts", "Seventeen so far.");
    screen.expect("$1.30");
    screen.press("ctrl+t");
    screen.expect("Enter open");
    screen.press("enter");
    screen.expect("Seventeen so far.");
    child.exchange("Go on", "Twenty in all.");
    screen.expect("Twenty in all.");
}

#[test]
fn codex_shows_its_sub_agents_tasks_and_the_limits_of_its_plan_until_they_reset() {
    let project = Project::new();
    let now = Timestamp::now();
    let counts =
        json!({ "input_tokens": 1000, "cached_input_tokens": 0, "output_tokens": 100, "total_tokens": 1100 });
    let limits = json!({
        "primary": { "used_percent": 41.2, "window_minutes": 299, "resets_at": now.as_second() + 7790 },
        "secondary": { "used_percent": 90.0, "window_minutes": 10080, "resets_at": now.as_second() - 5 },
    });
    let message = |role, kind, text| json!({ "type": "message", "role": role, "content": [{ "type": kind, "text": text }] });
    let spawn = |id, input: serde_json::Value| json!({ "type": "function_call", "call_id": id, "name": "spawn_agent", "arguments": input.to_string() });
    let rows = [
        ("session_meta", json!({ "id": "s", "cwd": project.dir, "model_provider": "openai" })),
        ("turn_context", json!({ "model": "gpt-5.3-codex" })),
        ("response_item", message("user", "input_text", "go")),
        ("response_item", spawn("a", json!({ "task_name": "count_nuts", "message": "Count them" }))),
        ("response_item", spawn("b", json!({ "agent_type": "worker", "message": "Shell them" }))),
        ("response_item", message("assistant", "output_text", "Gone.")),
        (
            "event_msg",
            json!({ "type": "token_count", "info": { "total_token_usage": counts, "last_token_usage": counts }, "rate_limits": limits }),
        ),
    ];
    let rows = rows.map(|(kind, payload)| {
        format!("{}\n", json!({ "timestamp": now, "type": kind, "payload": payload }))
    });
    append(&project.home.join(".codex/sessions/2027/01/02/rollout-s.jsonl"), &rows.concat());
    let screen = watch(&project);
    for shown in ["watching Codex", "Gone.", "list price", "5h limit 41% (resets in 2h"] {
        screen.expect(shown);
    }
    screen.expect("spawn_agent count_nuts");
    screen.expect("spawn_agent Shell them");
    assert_lacks(&screen.text(), "weekly");
    for size in [(1, 1), (20, 3), (80, 24)] {
        screen.resize(size.0, size.1);
    }
    screen.expect("F3 Cost");
    screen.expect("5h limit 41%");
}

#[test]
fn a_tiller_that_is_watched_can_still_be_resumed() {
    let project = Project::new();
    project.turn(&["--yolo", "first"], [bash("echo almonds"), say("One.")]);
    let screen = watch(&project);
    screen.expect("watching tiller");
    screen.expect("One.");
    project.turn(&["-c", "second"], [say("Two.")]);
    screen.expect("Two.");
    assert_lacks(&screen.text(), "list price");
}

#[test]
fn a_file_that_is_no_log_and_a_folder_are_named() {
    let project = Project::new();
    project.write("notes.txt", "just words\n");
    let run = project.run(&["watch", "."]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.err, "is a folder");
    Terminal::start(&project, &["watch", "notes.txt"], (200, 30))
        .expect("notes.txt: it is in none of the formats");
}

#[test]
fn a_resumed_session_takes_over_from_a_deleted_one() {
    let project = Project::new();
    let (mut old, mut new) = (Claude::start(&project, "old"), Claude::start(&project, "new"));
    old.exchange("Which nuts?", "Walnuts.");
    let earlier = std::time::SystemTime::now() - std::time::Duration::from_secs(10);
    fs::File::options().append(true).open(&old.path).unwrap().set_modified(earlier).unwrap();
    new.exchange("Which fruit?", "Quinces.");
    let screen = watch(&project);
    screen.expect("Quinces.");
    fs::remove_file(&new.path).unwrap();
    screen.expect("log has been deleted");
    assert_has(&screen.text(), "Quinces.");
    old.exchange("Which others?", "Pecans.");
    screen.expect("Pecans.");
    screen.expect_gone("deleted");
}

#[test]
fn a_path_is_shown_from_the_sessions_folder_and_a_command_as_it_ran() {
    let project = Project::new();
    let mut claude = Claude::start_in(&project, "/srv/mill".as_ref(), "one");
    claude.user("Grind it");
    claude.reply("m", call("c", "Bash", json!({ "command": "/srv/mill/grind" })), [0, 1000, 10]);
    claude.result("c", "Done");
    claude.read("/srv/mill/src/stone.rs", 100, true);
    claude.read("/srv/millpond/fish.rs", 100, true);
    let screen = Terminal::start(&project, &["watch", claude.name()], (140, 45));
    for shown in ["Bash /srv/mill/grind", "Read src/stone.rs", "/srv/millpond/fish.rs"] {
        screen.expect(shown);
    }
}

#[test]
fn a_long_sessions_bill_stays_that_of_its_log_as_it_grows() {
    let project = Project::new();
    let mut claude = wasteful(&project);
    let screen = watch(&project);
    for turn in 0..3 {
        let usd = project.run(&["inspect", "--json", claude.name()]).json()["cost_usd"].as_f64().unwrap();
        screen.expect(&format!("Bill ${usd:.2}"));
        claude.exchange(&format!("Question {turn}"), "Answer.");
    }
}
