//! Whatever a log holds, tiller's or another agent's, it can be reported on and resumed.

use std::fs;
use std::io::Write;
use std::path::Path;

use tiller::internals::{Ledger, Log, Settings, Transcript, readers};

use super::Target;
use crate::providers::Encoders;
use crate::support::{AGENTS_LOGS, Project, Reply, bash, say};

const WORDS: &[&str] = &[
    "user",
    "assistant",
    "tool",
    "system",
    "toolResult",
    "tool_result",
    "tool_use",
    "reply",
    "request",
    "rewrite",
    "notice",
    "compaction",
    "interrupted",
    "aborted",
    "error",
    "step",
    "closing",
    "a",
    "b",
    "c1",
    "../x",
    "const é = '\\ud83d'; tools.é({é, b: [`${c}`, -1e",
    "x/y",
    " ",
    "0001-01-01T00:00:00Z",
    "9999-12-30T00:00:00Z",
    "\n\n[BUDGET: Iteration 7/9. Soon.]",
];

const IMPORT_FINDINGS: &[&str] = &[
    // Text after a call.
    r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"text","text":"D"}]}}"#,
];

fn use_fully(log: Log, encoders: &Encoders) -> Result<(), String> {
    let ledger = Ledger::of(&log.entries);
    ledger.split(&ledger.spending(), std::path::Path::new(""));
    for request in ledger.requests() {
        ledger.blocks_of(request);
    }
    Transcript::new(log.entries.clone());
    encoders.check_resuming(log)
}

/// A session with a retry, warnings, a strip, a change of model and a compaction.
fn own_log() -> String {
    let project = Project::new();
    project.configure("max_iterations = 4\nmodels.'anthropic/scripted'.price = { input = 3, output = 15 }");
    let busy = Reply::error(503, "busy").header("retry-after", "0");
    let thinking = Reply { reasoning: "Hm.".into(), ..bash("seq 600").and_call("glob", "{".into()) };
    project.turn(&["--yolo", "go"], [busy, thinking, bash("echo 2"), bash("echo 3"), say("Done.")]);
    let script = [Reply::error(400, "prompt is too long"), say("Summary."), say("Done.")];
    project.turn(&["-c", "-m", "anthropic/scripted", "more"], script);
    let log = fs::read_to_string(project.log()).unwrap();
    let next = log.lines().count();
    let rewrite = |id, change| {
        format!(
            r#"{{"id":{id},"parent":9,"time":"2027-01-01T00:00:00Z","type":"rewrite","cause":"drop","change":{change}}}"#
        )
    };
    let changes = [r#"{"rewind":9}"#, r#"{"stub":[8,9]}"#, r#"{"shrink":{"result":8,"bytes":9}}"#];
    log + &(next..).zip(changes).map(|(id, change)| rewrite(id, change)).collect::<Vec<_>>().join("\n")
}

#[test]
fn session_logs() {
    let encoders = Encoders::new();
    Target { name: "logs", samples: vec![own_log()], words: WORDS, findings: &[] }.fuzz(|input| {
        let Ok(log) = Log::parse(input, Path::new("/nowhere/s.jsonl")) else { return };
        // Only an edit by hand can give two calls of a log one id.
        let verdict = use_fully(log, &encoders);
        assert!(verdict.as_ref().err().is_none_or(|fault| fault.contains("distinct")), "{verdict:?}");
    });
}

#[test]
fn imports() {
    let mut samples = Vec::from(AGENTS_LOGS.map(String::from));
    samples.push(include_str!("../data/fuzz/messages.jsonl").to_owned());
    let (encoders, settings) = (Encoders::new(), Settings::default());
    let parse = |text: &str| readers::parse(text, Path::new("/nowhere/s.jsonl"), &settings);
    assert!(samples.iter().all(|sample| parse(sample).unwrap().caveats.skipped_rows == 0));
    Target { name: "imports", samples, words: WORDS, findings: IMPORT_FINDINGS }.fuzz(|input| {
        let text = String::from_utf8_lossy(input);
        _ = readers::parse_bills(&text, Path::new("/nowhere/s.jsonl"), &settings);
        if let Ok(imported) = parse(&text) {
            use_fully(imported.log, &encoders).unwrap();
        }
    });
}

/// Following a log must give what reading it from its start does, whatever its rows hold.
#[test]
fn followed_logs() {
    let project = Project::new();
    let samples = AGENTS_LOGS.map(String::from).into();
    Target { name: "followed", samples, words: WORDS, findings: &[] }.fuzz(|input| {
        let log = project.write("s.jsonl", "");
        let follower = || readers::Follower::new(&log, &Settings::default(), Default::default());
        let (mut following, mut entries) = (follower(), Vec::new());
        let mut file = fs::OpenOptions::new().append(true).open(&log).unwrap();
        for line in input.split_inclusive(|byte| *byte == b'\n') {
            file.write_all(line).unwrap();
            if let Ok(Some(update)) = following.poll() {
                entries.truncate(update.kept);
                entries.extend(update.entries);
            }
        }
        // A list of messages keeps no times, so each reading gives it the present one.
        if let Ok(Some(at_once)) = follower().poll()
            && at_once.format.name != "messages"
        {
            assert_eq!(entries, at_once.entries);
        }
    });
}
