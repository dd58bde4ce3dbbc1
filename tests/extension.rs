//! The property that caching rests on: each request extends the one before, byte for byte, unless a
//! logged rewrite stands between them.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

/// The request as a cache sees it. Cache markers move without breaking anything.
fn prefix_parts(request: &Request) -> Vec<String> {
    let marker = regex::Regex::new(r#","cache_control":\{[^}]*\}"#).unwrap();
    let body: Value = serde_json::from_str(&marker.replace_all(&request.raw, "")).unwrap();
    let history = body.get("messages").unwrap_or(&body["input"]).as_array().unwrap();
    ["model", "tools", "system", "instructions"]
        .iter()
        .map(|key| &body[key])
        .chain(history)
        .map(Value::to_string)
        .collect()
}

fn random_reply(rng: &mut Rng) -> Reply {
    let mut reply = say(rng.choice(["", " \n", "Looking.", "I will run the tests now."]).unwrap());
    reply.reasoning = rng.choice(["", "Thinking."]).unwrap().to_owned();
    for _ in 0..rng.usize(..3) {
        reply = match rng.u8(..4) {
            0 => reply.and_call("teleport", json!("{broken")),
            _ => reply.and_call("read", json!({ "path": "file", "offset": rng.u8(1..9) })),
        };
    }
    match rng.u8(..12) {
        0 => Reply::error(400, "refused"),
        1 => Reply::error(503, "busy").header("retry-after-ms", "1"),
        _ => reply,
    }
}

#[test]
fn each_request_extends_the_one_before_unless_a_rewrite_was_logged() {
    let (mut extensions, mut rewrites) = (0, 0);
    for seed in 0..9 {
        let mut rng = Rng::with_seed(seed);
        let project = Project::new();
        project.configure("max_iterations = 4\nnarration_nudge = true");
        project.write("file", "line\n".repeat(9));
        let model = std::sync::Mutex::new(rng.fork());
        project.server.otherwise(move |_| random_reply(&mut model.lock().unwrap()));
        let mut flags = vec![format!("--model={}/scripted", APIS[seed as usize % 3])];
        for turn in 0..6 {
            project.write("AGENTS.md", format!("Rule {turn}."));
            match rng.u8(..8) {
                0 => flags.push(format!("--set=code_mode_rubric={}", rng.bool())),
                1 => flags.push(format!("--set=strip_budget_warnings={}", rng.bool())),
                2 => flags[0] = format!("--model={}/scripted", rng.choice(APIS).unwrap()),
                _ => {}
            }
            let args: Vec<&str> =
                flags.iter().map(String::as_str).chain((turn > 0).then_some("-c")).chain(["go"]).collect();
            project.try_turn(&args, []);
        }

        let log: Vec<Value> =
            project.read(project.log()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let gaps = log.split(|entry| entry["type"] == "request").skip(1);
        for (pair, gap) in project.server.requests().windows(2).zip(gaps) {
            let extends = prefix_parts(&pair[1]).starts_with(&prefix_parts(&pair[0]));
            let rewritten = gap.iter().any(|entry| entry["type"] == "rewrite");
            assert_eq!(extends, !rewritten, "seed {seed}:\n{}\n{}", pair[0].raw, pair[1].raw);
            assert!(
                !(rewritten && pair[1].raw.contains("sealed")),
                "seed {seed}: signed reasoning outlived a rewrite"
            );
            *(if rewritten { &mut rewrites } else { &mut extensions }) += 1;
        }
    }
    assert!(extensions > 50 && rewrites > 10, "{extensions} extensions, {rewrites} rewrites");
}
