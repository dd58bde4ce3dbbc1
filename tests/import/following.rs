//! A log that is read while it is written gives what it gives when it is read at once.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tiller::internals::readers::{self, Bookmark, Follower};
use tiller::internals::{Body, Entry, Ledger, Secrets, Settings};

use super::{at, claude_code_sample, lines};
use crate::support::{AGENTS_LOGS, Project, bash, say};

pub(super) struct Watcher {
    pub follower: Follower,
    pub entries: Vec<Arc<Entry>>,
}

impl Watcher {
    pub fn new(log: &Path) -> Self {
        Self { follower: Follower::new(log, &Settings::default(), Secrets::default()), entries: Vec::new() }
    }

    /// How many entries were kept, if anything was new.
    pub fn poll(&mut self) -> Option<usize> {
        let update = self.follower.poll().unwrap()?;
        assert!(update.kept <= self.entries.len());
        self.entries.truncate(update.kept);
        self.entries.extend(update.entries);
        Some(update.kept)
    }

    pub fn cost(&self) -> f64 {
        Ledger::of(&self.entries).with_subagents().known_cost_usd
    }

    #[track_caller]
    pub fn assert_as_if_read_now(&mut self, log: &Path) {
        self.poll();
        let mut fresh = Self::new(log);
        fresh.poll();
        assert_eq!(self.entries, fresh.entries);
    }
}

fn append(file: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::OpenOptions::new().append(true).create(true).open(file).unwrap().write_all(bytes.as_ref()).unwrap();
}

fn cost_at_once(log: &Path) -> f64 {
    let log = readers::read(log, &Settings::default(), None).unwrap().log;
    Ledger::of(&log.entries).with_subagents().known_cost_usd
}

#[test]
fn every_format_reads_the_same_in_pieces_of_any_size() {
    let project = Project::new();
    project.turn(&["--yolo", "go"], [bash("echo é"), say("Done.")]);
    let (made, own) = (lines(&claude_code_sample()), fs::read_to_string(project.log()).unwrap());
    let samples = [made.as_str(), &own].into_iter().chain(AGENTS_LOGS);
    let mut rng = fastrand::Rng::with_seed(1);
    for (number, sample) in samples.enumerate() {
        let log = project.dir.join(format!("{number}.jsonl"));
        let (mut watcher, mut rest) = (Watcher::new(&log), sample.as_bytes());
        assert_eq!(watcher.poll(), None);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rng.usize(1..=(sample.len() / 20).min(rest.len())));
            append(&log, piece);
            watcher.assert_as_if_read_now(&log);
        }
        assert!(!watcher.entries.is_empty() && watcher.poll().is_none(), "sample {number}");
        assert_eq!(watcher.cost(), cost_at_once(&log), "sample {number}");
    }
}

fn prompt(text: &str) -> Value {
    json!({ "type": "user", "timestamp": at(0), "message": { "content": text } })
}

fn response(id: &str, minute: u32, block: Value, stop: Value, output: u64) -> Value {
    let usage = json!({ "input_tokens": 1000, "output_tokens": output });
    let message = json!({ "id": id, "model": "claude-sonnet-4-5", "content": [block], "stop_reason": stop, "usage": usage });
    json!({ "type": "assistant", "timestamp": at(minute), "message": message })
}

fn words(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn delegating() -> [Value; 3] {
    let call = json!({ "type": "tool_use", "id": "c", "name": "Agent", "input": {} });
    [
        prompt("go"),
        response("m", 0, words("So."), Value::Null, 1),
        response("m", 0, call, json!("tool_use"), 100),
    ]
}

fn subagent_log(project: &Project) -> PathBuf {
    project.dir.join("s/subagents/agent-a1.jsonl")
}

#[test]
fn a_running_call_has_no_result_and_a_running_sub_agent_no_end() {
    let project = Project::new();
    let (log, rows) = (project.dir.join("s.jsonl"), delegating());
    let mut watcher = Watcher::new(&log);
    append(&log, lines(&rows[..2]));
    watcher.poll();
    assert!(matches!(watcher.entries.last().unwrap().body, Body::Reply(_)));

    append(&log, lines(&rows[2..]));
    project.write("s/subagents/agent-a1.meta.json", r#"{"toolUseId":"c"}"#);
    for id in ["s1", "s2"] {
        append(&subagent_log(&project), lines(&[response(id, 1, words("Found."), json!("end_turn"), 10)]));
        assert!(watcher.poll() >= Some(2));
    }
    let ledger = Ledger::of(&watcher.entries);
    let running = ledger.subagents().of_call("c").unwrap();
    assert_eq!((running.totals.requests, &running.outcome), (2, &None));
    assert_eq!(watcher.follower.subagent_log(&running.name), Some(subagent_log(&project)));
    assert!(!watcher.entries.iter().any(|entry| matches!(entry.body, Body::ToolResult(_))));

    let result = json!([{ "type": "tool_result", "tool_use_id": "c", "content": "Found." }]);
    let result = json!({ "type": "user", "timestamp": at(2), "message": { "content": result } });
    append(&log, lines(&[result, response("n", 3, words("Done."), json!("end_turn"), 5)]));
    watcher.poll();
    assert_eq!(watcher.entries, readers::read(&log, &Settings::default(), None).unwrap().log.entries);
}

#[test]
fn a_file_that_is_written_anew_is_read_anew() {
    let project = Project::new();
    let log = project.dir.join("s.jsonl");
    let mut watcher = Watcher::new(&log);
    for text in ["first", "a longer one", "short"] {
        fs::write(&log, "").unwrap();
        assert_eq!(watcher.poll(), None);
        for text in [text.to_owned(), text.repeat(2), text.to_owned()] {
            fs::write(&log, lines(&[prompt(&text)])).unwrap();
            watcher.assert_as_if_read_now(&log);
            assert_eq!(watcher.entries.len(), 1);
        }
    }
}

#[test]
fn a_bookmark_and_what_came_since_add_up_to_the_bill() {
    let (project, settings) = (Project::new(), Settings::default());
    let (log, text) = (project.dir.join("s.jsonl"), lines(&delegating()));
    let (before, after) = text.split_at(text.len() - 30);
    append(&log, before);
    let mut watcher = Watcher::new(&log);
    watcher.poll();
    let stored = serde_json::to_string(&watcher.follower.bookmark()).unwrap();
    let bookmark: Bookmark = serde_json::from_str(&stored).unwrap();
    assert_eq!(bookmark.since(&log, &settings).unwrap().unwrap().bytes_read, 0);

    append(&log, after);
    append(&subagent_log(&project), lines(&[response("s1", 1, words("Found."), json!("end_turn"), 10)]));
    let since = bookmark.since(&log, &settings).unwrap().unwrap();
    assert!((watcher.cost() + since.usd - cost_at_once(&log)).abs() < 1e-12);
    assert_eq!((since.tokens, since.last.unwrap().bill.usage.output_tokens), (99.0 + 1010.0, 100));

    fs::write(&log, lines(&[prompt(&"another ".repeat(200))])).unwrap();
    assert!(bookmark.since(&log, &settings).unwrap().is_none());
}
