//! The property that caching rests on: each request extends the one before, byte for byte, unless a
//! logged rewrite stands between them. The server refuses reasoning that outlives a change before it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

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

#[derive(Debug, Default)]
struct Counts {
    extensions: usize,
    causes: BTreeSet<String>,
}

impl Counts {
    /// Holds the project's requests against its log.
    fn check(&mut self, project: &Project, seed: u64) {
        let log: Vec<Value> =
            project.read(project.log()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let gaps = log.split(|entry| entry["type"] == "request").skip(1);
        for (pair, gap) in project.server.requests().windows(2).zip(gaps) {
            let extends = prefix_parts(&pair[1]).starts_with(&prefix_parts(&pair[0]));
            let rewrites: Vec<_> = gap.iter().filter(|entry| entry["type"] == "rewrite").collect();
            assert_eq!(extends, rewrites.is_empty(), "seed {seed}:\n{}\n{}", pair[0].raw, pair[1].raw);
            self.extensions += usize::from(extends);
            self.causes.extend(rewrites.iter().map(|entry| entry["cause"].as_str().unwrap().to_owned()));
        }
    }

    #[track_caller]
    fn assert_saw(&self, causes: &[&str]) {
        assert!(causes.iter().all(|cause| self.causes.contains(*cause)), "{self:?}");
    }
}

#[test]
fn each_request_extends_the_one_before_unless_a_rewrite_was_logged() {
    let mut counts = Counts::default();
    for seed in 0..9 {
        let mut rng = Rng::with_seed(seed);
        let project = Project::new();
        project.server.simulate(Cache::default());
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

        counts.check(&project, seed);
    }
    assert!(counts.extensions > 50, "{counts:?}");
    counts.assert_saw(&["model", "code_mode_rubric", "strip_budget_warnings"]);
}

/// A model that thinks, reads a page or two in each turn, and writes a summary when asked.
fn read_pages(project: &Project, seed: u64) {
    project.write("page", format!("{}\n", "many plain words ".repeat(20)).repeat(40));
    let rng = std::sync::Mutex::new(Rng::with_seed(seed));
    let calls = AtomicUsize::new(0);
    project.server.otherwise(move |request| {
        let last = request.messages.last().unwrap();
        let reply = if last.text.contains("Write a summary") {
            say("Notes.")
        } else if last.role == Role::User || rng.lock().unwrap().u8(..3) > 0 {
            call("read", json!({ "path": "page", "offset": calls.fetch_add(1, Ordering::Relaxed) % 9 + 1 }))
        } else {
            say("Read.")
        };
        Reply { reasoning: "Thinking.".to_owned(), ..reply }
    });
}

#[test]
fn so_it_is_when_results_are_masked_and_the_history_is_compacted() {
    for (seed, api) in (0..).zip(APIS) {
        let project = Project::new();
        project.server.simulate(Cache::default());
        project.configure(&format!(
            "mask_old_results = 'always'\n[models.'{api}/scripted']\ncontext_window = 24000"
        ));
        read_pages(&project, seed);
        let model = format!("--model={api}/scripted");
        project.turn(&[&model, "go"], []);
        // Short prompts leave room for results to grow old, and long ones then fill the window.
        for length in [1, 1, 1, 1, 1, 3000, 3000, 3000] {
            project.turn(&[&model, "-c", &"go on ".repeat(length)], []);
        }
        let mut counts = Counts::default();
        counts.check(&project, seed);
        counts.assert_saw(&["mask_old_results", "compaction"]);
    }
}

#[test]
fn so_it_is_when_the_user_drops_and_rewinds() {
    for (seed, api) in (0..).zip(APIS) {
        let project = Project::new();
        project.server.simulate(Cache::default());
        read_pages(&project, seed);
        let screen = project.screen(&[&format!("--model={api}/scripted")]);
        let logged = |text: &str| project.read(project.log()).matches(text).count();
        let turn = |number: usize| {
            let sent = project.server.requests().len();
            screen.enter("go");
            wait_for("a request", || project.server.requests().len() > sent);
            wait_for("the turn's end", || logged("turn_ended") == number);
        };
        turn(1);
        screen.expect("Read.");
        screen.press("f3");
        screen.send("2j");
        screen.expect("d drops it");
        screen.send("d");
        screen.expect("[dropped]");
        screen.press("esc");
        turn(2);
        turn(3);
        screen.enter("/rewind");
        screen.enter("");
        screen.expect("Conversation only");
        screen.press("enter");
        screen.expect_gone("Conversation only");
        turn(4);
        let mut counts = Counts::default();
        counts.check(&project, seed);
        counts.assert_saw(&["drop", "rewind"]);
    }
}
