//! The shapes that Claude Code's logs take in its many versions.

use serde_json::{Value, json};

use super::{assert_usd, counts, inspect_and_sum, lines, resumed};
use crate::inspect::causes;
use crate::support::{Project, assert_has, assert_lacks};

/// In USD a million tokens: 5 for input, 0.5 for a cache read, 6.25 for a write, and 25 for output.
const MODEL: &str = "claude-opus-4-7";

pub fn user(content: impl Into<Value>) -> Value {
    json!({ "type": "user", "message": { "role": "user", "content": content.into() } })
}

pub fn reply(id: &str, content: Value, [read, written, output]: [u64; 3]) -> Value {
    let usage = json!({ "cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": output });
    json!({ "type": "assistant", "message": { "id": id, "model": MODEL, "content": content, "stop_reason": "end_turn", "usage": usage } })
}

pub fn text(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

pub fn call(id: &str, input: Value) -> Value {
    json!([{ "type": "tool_use", "id": id, "name": "Task", "input": input }])
}

pub fn result(id: &str, text: &str) -> Value {
    user(json!([{ "type": "tool_result", "tool_use_id": id, "content": text }]))
}

/// Gives row N the id `rN`, and unless it has them, the row before as its parent and a time on `day`.
pub fn chained(day: &str, rows: impl IntoIterator<Item = Value>) -> String {
    let rows = rows.into_iter().enumerate().map(|(n, mut row)| {
        let members = row.as_object_mut().unwrap();
        members.insert("uuid".into(), json!(format!("r{n}")));
        members.entry("parentUuid").or_insert(json!(n.checked_sub(1).map(|n| format!("r{n}"))));
        members.entry("timestamp").or_insert(json!(format!("{day}T12:{:02}:{:02}Z", n / 60, n % 60)));
        row
    });
    lines(&Vec::from_iter(rows))
}

pub fn with(mut row: Value, key: &str, value: impl Into<Value>) -> Value {
    row[key] = value.into();
    row
}

fn inspected(project: &Project, rows: impl IntoIterator<Item = Value>) -> Value {
    project.write("log.jsonl", chained("2026-01-05", rows));
    inspect_and_sum(project, "log.jsonl")
}

fn tokens(report: &Value, request: usize, origin: &str) -> u64 {
    report["requests"][request]["origins"][origin].as_u64().unwrap_or(0)
}

#[test]
fn a_sub_agent_is_billed_once_wherever_its_rows_are() {
    let first = reply("s1", call("inner", json!({})), [0, 80_000, 100]);
    let last = reply("s2", text("Found."), [80_000, 0, 200]);
    let progress = json!({ "type": "progress", "parentToolUseID": "task", "data": { "type": "agent_progress", "agentId": "a1", "message": first } });
    let outcome = json!({ "agentId": "a1", "usage": last["message"]["usage"] });
    let on_side =
        [first.clone(), last.clone()].map(|row| with(with(row, "isSidechain", true), "agentId", "a1"));
    let cases = [
        (vec![progress.clone()], None),
        (on_side.to_vec(), None),
        (vec![], Some("log/subagents/agent-a1.jsonl")),
        (vec![], Some("agent-a1.jsonl")),
        (vec![progress], Some("log/subagents/agent-a1.jsonl")),
    ];
    let main = |among: Vec<Value>| {
        let start = vec![user("find it"), reply("m1", call("task", json!({})), [0, 8000, 0])];
        let end = vec![
            with(result("task", "Found."), "toolUseResult", outcome.clone()),
            reply("m2", text("So."), [8000, 0, 0]),
        ];
        [start, among, end].concat()
    };
    for (among, file) in cases {
        let project = Project::new();
        if let Some(file) = file {
            project.write(file, lines(&on_side));
        }
        let report = inspected(&project, main(among));
        assert_eq!((counts(&report), causes(&report).len()), ([0, 88_000, 88_000, 300], 2));
        assert_usd(&report["cost_usd"], 0.054 + 0.5475);
        assert_eq!((&report["skipped_rows"], &report["origins"]["unrecorded"]), (&json!(0), &Value::Null));
        assert_usd(&project.run(&["usage", "--json", "."]).json()["cost_usd"], 0.6015);
        let alone = project.run(&["inspect", "log.jsonl", "--subagent", "1", "--json"]);
        match file {
            Some(_) => assert_usd(&alone.json()["cost_usd"], 0.5475),
            None => assert_has(&alone.err, "sub-agent 1 has no log of its own"),
        }

        project.run(&["import", "log.jsonl"]);
        let stored = std::fs::read_to_string(project.log()).unwrap();
        assert_eq!(stored.matches(r#""call_id":"task","news":{"event":"billed""#).count(), 2);
        assert_usd(&crate::inspect::inspect(&project, &[])["cost_usd"], 0.6015);
    }
    let project = Project::new();
    inspected(&project, main(vec![]));
    assert_has(&project.run(&["inspect", "log.jsonl"]).out, "The bills of 1 sub-agent were not recorded");
}

#[test]
fn a_placeholder_for_the_output_is_replaced_by_a_marked_estimate() {
    let streaming = |mut row: Value| {
        row["message"]["stop_reason"] = Value::Null;
        row
    };
    let write = call("w", json!({ "content": "walnut ".repeat(600) }));
    let project = Project::new();
    let report = inspected(
        &project,
        [
            user("write"),
            streaming(reply("m1", write, [0, 9000, 2])),
            result("w", "ok"),
            streaming(reply("m2", text(&"pecan ".repeat(53)), [9000, 1200, 1])),
            user("again"),
            streaming(reply("m3", text(&"pecan ".repeat(53)), [10_200, 110, 90])),
        ],
    );
    let outputs = report["requests"].as_array().unwrap().iter();
    let outputs: Vec<_> =
        outputs.map(|one| json!([one["usage"]["output_tokens"], one["usage_estimated"]])).collect();
    // The first is held to what the next request grew by.
    assert_eq!(json!(outputs), json!([[1200, true], [100, true], [90, false]]));
    assert_lacks(&project.run(&["inspect", "log.jsonl"]).out, "Totals are as billed.");
}

#[test]
fn a_retired_model_has_its_price_and_an_unknown_one_spoils_no_other() {
    let of_model = |model: &str| {
        let mut row = reply(model, text("Hi."), [0, 8000, 0]);
        row["message"]["model"] = json!(model);
        row
    };
    let models = ["claude-sonnet-4-5-20250929", "claude-opus-4-7-20990101", "unheard-of"];
    let report =
        inspected(&Project::new(), models.into_iter().flat_map(|model| [user("hi"), of_model(model)]));
    assert_eq!(report["cost_usd"], Value::Null);
    assert_usd(&report["known_cost_usd"], 0.03 + 0.05);
}

#[test]
fn a_rewind_keeps_the_reasoning_before_it_whichever_row_starts_the_branch() {
    let thinking = json!([{ "type": "thinking", "thinking": "", "signature": "x" }, { "type": "text", "text": "Done." }]);
    let notice = json!({ "type": "system", "subtype": "informational" });
    for branch in
        [vec![with(user("right"), "parentUuid", "r3")], vec![with(notice, "parentUuid", "r3"), user("right")]]
    {
        let before = vec![
            user("think"),
            reply("m1", thinking.clone(), [0, 9000, 6000]),
            user("go on"),
            reply("m2", text("Yes."), [9000, 6010, 3]),
            user("wrong"),
        ];
        let report = inspected(
            &Project::new(),
            [before, branch, vec![reply("m3", text("Yes."), [15_010, 12, 3])]].concat(),
        );
        assert_eq!(causes(&report), [None, None, Some("rewind")]);
        assert!(tokens(&report, 2, "reasoning") > 5500, "{report}");
    }
}

#[test]
fn microcompaction_is_named_and_takes_the_result_out() {
    let cleared = json!({ "type": "system", "subtype": "microcompact_boundary", "microcompactMetadata": { "compactedToolIds": ["t"] } });
    let report = inspected(
        &Project::new(),
        [
            user("read"),
            reply("m1", call("t", json!({})), [0, 9000, 9]),
            result("t", &"walnut ".repeat(4000)),
            reply("m2", text("Read."), [9000, 4020, 3]),
            user("more"),
            cleared,
            reply("m3", text("Yes."), [9000, 60, 3]),
        ],
    );
    assert_eq!(causes(&report), [None, None, Some("microcompaction")]);
    assert!(
        tokens(&report, 1, "tool_results") > 3900 && tokens(&report, 2, "tool_results") < 100,
        "{report}"
    );
}

#[test]
fn attachments_have_their_own_origins_and_bookkeeping_is_no_damage() {
    let attached = |attachment: Value| json!({ "type": "attachment", "attachment": attachment });
    let file = json!({ "type": "text", "file": { "content": "pecan ".repeat(3000) } });
    let project = Project::new();
    let report = inspected(
        &project,
        [
            json!({ "type": "permission-mode", "permissionMode": "plan" }),
            user("look"),
            attached(json!({ "type": "skill_listing", "content": "walnut ".repeat(2000) })),
            attached(json!({ "type": "hook_success", "content": "", "stdout": "for the screen" })),
            reply("m1", text("Yes."), [0, 9000, 3]),
            json!({ "type": "a-new-kind-of-title", "sessionId": "s" }),
            user("and this"),
            attached(json!({ "type": "file", "filename": "notes.txt", "content": file })),
            reply("m2", text("Yes."), [9000, 3020, 3]),
        ],
    );
    assert_eq!((&report["skipped_rows"], causes(&report)), (&json!(0), vec![None, None]));
    assert!(tokens(&report, 0, "skills") >= 2000 && tokens(&report, 0, "system") <= 7000, "{report}");
    assert!(tokens(&report, 1, "user") > 2900 && tokens(&report, 1, "unrecorded") == 0, "{report}");
    assert_lacks(&resumed(&project, "log.jsonl"), "for the screen");
}

#[test]
fn what_came_before_a_log_that_starts_midway_is_unrecorded() {
    let rows = [with(user("go on"), "parentUuid", "elsewhere"), reply("m1", text("Yes."), [150_000, 20, 3])];
    let report = inspected(&Project::new(), rows);
    assert!(tokens(&report, 0, "unrecorded") > 150_000 && tokens(&report, 0, "system") == 0, "{report}");
}

#[test]
fn each_request_has_the_tools_and_the_system_prompt_that_were_logged_for_it() {
    let project = Project::new();
    project.write("log.jsonl", include_str!("../data/fuzz/claude_code_requests.jsonl"));
    let report = inspect_and_sum(&project, "log.jsonl");
    let tokens =
        |request: usize, origin: &str| report["requests"][request]["origins"][origin].as_u64().unwrap();
    assert!(
        (1190..1250).contains(&tokens(0, "tools")) && (30..60).contains(&tokens(0, "system")),
        "{report}"
    );
    assert!(tokens(1, "tools") > tokens(0, "tools") + 20, "{report}");
    assert_eq!(causes(&report), [None, Some("a change of tools")]);
    assert_has(&report["requests"][1]["cache_break"]["first_changed"].to_string(), "New");
    assert_eq!(
        (&report["skipped_rows"], &report["requests"][1]["time"]),
        (&json!(0), &json!("2026-12-01T10:00:04Z"))
    );
    assert!(!report["notes"].to_string().contains("inferred"));
}
