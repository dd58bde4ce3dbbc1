//! `tiller inspect` on another agent's log.

use serde_json::{Value, json};

use crate::Scale;
use crate::measure::{figure, heading, mebibytes, peak_memory, timed, times};
use crate::session::source;
use crate::support::{Project, assert_has};

/// The log is compacted this often, as a real one of its length would be.
const REQUESTS_IN_A_WINDOW: usize = 450;

pub fn inspect(scale: Scale) {
    let project = Project::new();
    for requests in [439, 43_900].map(scale) {
        let log = pi_log(requests);
        project.write("pi.jsonl", &log);
        heading(format!("A log of pi's with {requests} requests"));
        figure("size", mebibytes(log.len() as u64));
        let report = || {
            let run = project.run(&["inspect", "pi.jsonl"]);
            assert_eq!(run.code, Some(0), "{}", run.err);
            assert_has(&run.out.replace(',', ""), &format!("{requests} requests"));
        };
        times("tiller inspect", (0..3).map(|_| timed(report)));
        figure("peak memory", peak_memory(project.spawn(&["inspect", "pi.jsonl"])));
    }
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
    let time = |second: usize| jiff::Timestamp::from_second(1_760_000_000 + second as i64).unwrap();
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
