//! Gemini CLI's chats, as one object and as rows.

use serde_json::{Value, json};

use super::{assert_usd, at, counts, inspect_and_sum, lines, resumed};
use crate::inspect::causes;
use crate::support::{Project, assert_has, assert_lacks};

fn user(id: &str, text: &str) -> Value {
    json!({ "id": id, "timestamp": at(0), "type": "user", "content": [{ "text": text }] })
}

fn reply(id: &str, cached: u64) -> Value {
    let tokens = json!({ "input": 10_000, "cached": cached, "output": 30, "thoughts": 70, "tool": 0, "total": 10_100 });
    json!({ "id": id, "timestamp": at(1), "type": "gemini", "content": "Looking.", "model": "gemini-2.5-pro", "tokens": tokens })
}

fn with_call(mut reply: Value) -> Value {
    let result = json!([{ "functionResponse": { "id": "c", "name": "read_file", "response": { "output": "holds walnut" } } }]);
    reply["toolCalls"] = json!([{ "id": "c", "name": "read_file", "args": { "file_path": "a.txt" }, "result": result, "status": "success" }]);
    reply
}

#[test]
fn both_forms_of_a_chat_read_the_same() {
    let header = json!({ "sessionId": "s", "projectHash": "abc" });
    let info = json!({ "id": "i", "type": "info", "content": "An update is there." });
    let mut whole = header.clone();
    whole["messages"] = json!([user("u", "read it"), info, with_call(reply("a", 0)), reply("b", 9000)]);
    let update = json!({ "$set": { "lastUpdated": at(1) } });
    let rows = [
        header,
        user("u", "read it"),
        info,
        reply("a", 0),
        update,
        with_call(reply("a", 0)),
        reply("b", 9000),
    ];
    for text in [serde_json::to_string_pretty(&whole).unwrap(), lines(&rows)] {
        let project = Project::new();
        project.write("chat.json", text);
        let report = inspect_and_sum(&project, "chat.json");
        assert_eq!((&report["format"], &report["skipped_rows"]), (&json!("gemini"), &json!(0)));
        assert_eq!(counts(&report), [11_000, 9000, 0, 200]);
        assert_usd(&report["cost_usd"], 0.01375 + 0.001_125 + 0.002);
        assert_has(&resumed(&project, "chat.json"), "holds walnut");
    }
}

#[test]
fn what_was_rewound_or_compressed_away_stays_billed() {
    let rows = [
        json!({ "sessionId": "s", "projectHash": "abc" }),
        user("u1", "first"),
        reply("a", 0),
        user("u2", "a wrong turn"),
        reply("b", 9000),
        json!({ "$rewindTo": "u2" }),
        user("u3", "second"),
        reply("c", 9000),
        json!({ "$set": { "messages": [user("s", "the snapshot"), reply("c", 9000)] } }),
        user("u4", "third"),
        reply("d", 0),
    ];
    let project = Project::new();
    project.write("chat.jsonl", lines(&rows));
    assert_eq!(
        causes(&inspect_and_sum(&project, "chat.jsonl")),
        [None, None, Some("rewind"), Some("compaction")]
    );
    let history = resumed(&project, "chat.jsonl");
    assert_has(&history, "the snapshot");
    assert_lacks(&history, "a wrong turn");
}

#[test]
fn sub_agents_count_once_with_their_chat_or_without_it() {
    for name in ["child.json", "child.jsonl"] {
        let project = Project::new();
        let mut asking = with_call(reply("a", 0));
        asking["toolCalls"][0]["agentId"] = json!("child");
        let header = json!({ "sessionId": "0123abcd-4567", "projectHash": "abc" });
        let chat = "chats/session-2026-01-05T10-00-0123abcd.jsonl";
        project.write(chat, lines(&[header, user("u", "go"), asking]));
        assert_has(&project.run(&["inspect", chat]).out, "1 sub-agent were not recorded");

        let messages = [user("v", &"look ".repeat(500)), reply("b", 0), reply("c", 0)];
        let child =
            json!({ "sessionId": "child", "projectHash": "abc", "kind": "subagent", "messages": messages });
        project.write(format!("chats/0123abcd-4567/{name}"), child.to_string());
        let report = inspect_and_sum(&project, chat);
        assert_eq!((counts(&report)[0], &report["subagents"][0]["call_id"]), (30_000, &json!("c")));
        let summed = || {
            ["sessions", "requests", "repeated_requests"]
                .map(|key| project.run(&["usage", "--json", "chats"]).json()[key].clone())
        };
        assert_eq!(summed(), [1, 3, 0]);
        std::fs::remove_file(project.dir.join(chat)).unwrap();
        assert_eq!(summed(), [1, 2, 0]);
    }
}

#[test]
fn a_cache_that_trails_the_prompt_has_not_broken() {
    let replies = [0, 0, 4096, 4096, 8192, 0, 8192]
        .into_iter()
        .enumerate()
        .map(|(n, cached)| reply(&n.to_string(), cached));
    let rows =
        [json!({ "sessionId": "s", "projectHash": "abc" }), user("u", "go")].into_iter().chain(replies);
    let project = Project::new();
    project.write("chat.jsonl", lines(&Vec::from_iter(rows)));
    let report = inspect_and_sum(&project, "chat.jsonl");
    assert_eq!(causes(&report), [None, None, None, None, None, Some("best effort"), None]);
}

#[test]
fn a_request_long_after_the_catalog_is_said_to_have_a_stale_price() {
    for (year, is_stale) in [("2026", false), ("2099", true)] {
        let project = Project::new();
        let chat =
            json!({ "sessionId": "s", "projectHash": "p", "messages": [user("u", "go"), reply("a", 0)] });
        project.write("chat.json", chat.to_string().replace("2026", year));
        let notes = project.run(&["inspect", "--json", "chat.json"]).json()["notes"].to_string();
        assert_eq!(notes.contains("over three months old at the time of 1 request"), is_stale, "{notes}");
    }
}
