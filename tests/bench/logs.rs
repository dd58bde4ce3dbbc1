//! The reports on another agent's log.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::Scale;
use crate::measure::{await_output, figure, heading, mebibytes, peak_memory, starts, timed, times};
use crate::session::source;
use crate::support::{Project, assert_has};

const LOG: &str = "pi.jsonl";
/// The log is compacted this often, as a real one of its length would be.
const REQUESTS_IN_A_WINDOW: usize = 450;
const RUNS: usize = 3;

pub fn of_another_agent(scale: Scale) {
    for requests in [439, 43_900].map(scale) {
        let (project, log) = (Project::new(), pi_log(requests));
        project.write(LOG, &log);
        heading(format!("A log of pi's with {requests} requests"));
        figure("size", mebibytes(log.len() as u64));
        report(&project, "inspect", requests);
        report(&project, "usage", requests);
        watch(&project, &log);
        status_line(&project, requests);
    }
}

fn report(project: &Project, command: &str, requests: usize) {
    let first_line = |_| {
        let mut program = None;
        let time = timed(|| {
            let out = program.insert(project.spawn(&[command, LOG])).stdout.as_mut().unwrap();
            assert!(BufReader::new(out).lines().next().is_some());
        });
        program.iter_mut().for_each(|program| drop((program.kill(), program.wait())));
        time
    };
    times(&format!("{command}, until the bill shows"), (0..RUNS).map(first_line));
    let whole = || {
        let run = project.run(&[command, LOG]);
        assert_eq!(run.code, Some(0), "{}", run.err);
        assert_has(&run.out.replace(',', ""), &format!("{requests} requests"));
    };
    times("  with the replays", (0..RUNS).map(|_| timed(whole)));
    figure("  peak memory", peak_memory(project.spawn(&[command, LOG])));
}

fn status_line(project: &Project, requests: usize) {
    let (name, log) = ("claude.jsonl", claude_code_log(requests));
    project.write(name, &log);
    heading(format!("A log of Claude Code's with {requests} requests"));
    figure("size", mebibytes(log.len() as u64));
    let input = json!({ "transcript_path": project.dir.join(name) }).to_string();
    let run = |_| timed(|| assert_has(&project.run_with_input(&["statusline"], &input).out, "$"));
    times("statusline, the first time", [run(0)]);
    times("  after that", (0..20).map(run));
}

fn watch(project: &Project, log: &str) {
    let screen = starts("watch, until the log shows", project, &["watch", LOG], ".rs");
    let mut file = std::fs::OpenOptions::new().append(true).open(project.dir.join(LOG)).unwrap();
    let mut row: Value = serde_json::from_str(log.lines().next_back().unwrap()).unwrap();
    // Each has a letter of its own, since a frame redraws only the cells that differ.
    let append = |letter: char| {
        (row["parentId"], row["id"]) = (row["id"].take(), letter.to_string().into());
        row["message"] = json!({ "role": "user", "content": letter });
        let from = screen.written();
        timed(|| {
            file.write_all(format!("{row}\n").as_bytes()).unwrap();
            await_output(&screen, from, &letter.to_string());
        })
    };
    times("  until a new row shows", ('α'..='η').map(append));
}

fn pi_log(requests: usize) -> String {
    let message = |message: Value| json!({ "type": "message", "message": message });
    let result = source(40);
    let mut rows = Vec::new();
    for n in 0..requests {
        let in_window = n % REQUESTS_IN_A_WINDOW;
        if in_window == 0 && n > 0 {
            rows.push(json!({ "type": "compaction", "summary": "Read many files." }));
        }
        if in_window.is_multiple_of(10) {
            rows.push(message(json!({ "role": "user", "content": "Read on." })));
        }
        let call = json!({ "type": "toolCall", "id": format!("c{n}"), "name": "read", "arguments": { "path": format!("{n}.rs") } });
        rows.push(message(json!({
            "role": "assistant", "provider": "anthropic", "model": "claude-sonnet-4-5", "stopReason": "toolUse",
            "content": [{ "type": "text", "text": "Reading the next one." }, call],
            "usage": { "input": 3, "output": 30, "cacheRead": 2000 + in_window * 450, "cacheWrite": 450 },
        })));
        let content = json!([{ "type": "text", "text": result }]);
        rows.push(message(
            json!({ "role": "toolResult", "toolCallId": format!("c{n}"), "content": content }),
        ));
    }
    let header =
        json!({ "type": "session", "version": 3, "id": "bench", "cwd": "/project", "timestamp": time(0) });
    let linked = rows.into_iter().enumerate().map(|(n, mut row)| {
        row["id"] = n.to_string().into();
        row["parentId"] = n.checked_sub(1).map(|parent| parent.to_string()).into();
        row["timestamp"] = json!(time(n));
        row
    });
    [header].into_iter().chain(linked).map(|row| format!("{row}\n")).collect()
}

fn claude_code_log(requests: usize) -> String {
    let user = |content: Value| json!({ "type": "user", "message": { "role": "user", "content": content } });
    let result = source(40);
    let mut rows = Vec::new();
    for n in 0..requests {
        let in_window = n % REQUESTS_IN_A_WINDOW;
        if in_window == 0 && n > 0 {
            rows.push(json!({ "type": "system", "subtype": "compact_boundary" }));
            let mut summary = user("Read many files.".into());
            summary["isCompactSummary"] = true.into();
            rows.push(summary);
        }
        if in_window.is_multiple_of(10) {
            rows.push(user("Read on.".into()));
        }
        let call = json!({ "type": "tool_use", "id": format!("c{n}"), "name": "Read", "input": { "file_path": format!("{n}.rs") } });
        rows.push(json!({ "type": "assistant", "message": {
            "id": format!("m{n}"), "role": "assistant", "model": "claude-sonnet-4-5", "stop_reason": "tool_use",
            "content": [call],
            "usage": {
                "input_tokens": 3, "output_tokens": 30,
                "cache_read_input_tokens": 2000 + in_window * 450, "cache_creation_input_tokens": 450,
            },
        }}));
        rows.push(user(
            json!([{ "type": "tool_result", "tool_use_id": format!("c{n}"), "content": result }]),
        ));
    }
    let linked = rows.into_iter().enumerate().map(|(n, mut row)| {
        (row["sessionId"], row["uuid"]) = ("bench".into(), n.to_string().into());
        row["parentUuid"] = n.checked_sub(1).map(|parent| parent.to_string()).into();
        row["timestamp"] = json!(time(n));
        row
    });
    linked.map(|row| format!("{row}\n")).collect()
}

fn time(second: usize) -> jiff::Timestamp {
    jiff::Timestamp::from_second(1_760_000_000 + second as i64).unwrap()
}
