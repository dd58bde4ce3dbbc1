//! A repository of many files.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::Scale;
use crate::measure::{echo, figure, heading, starts, timed, times};
use crate::session::source;
use crate::support::{Project, bash, call, say};

const PATTERN: &str = r"needle_\d+";
const SEARCHES: usize = 7;

pub fn large(scale: Scale) {
    let (project, files) = (Project::new(), scale(100_000));
    heading(format!("A repository of {files} files"));
    starts("first frame, before the files are there", &project, &[], "scripted");
    project.write(".git/HEAD", "ref: refs/heads/main\n");
    let text = source(20);
    for n in 0..files {
        let rare = if n % 1999 == 0 { format!("needle_{n}\n") } else { String::new() };
        project.write(format!("crate_{}/module_{}/file_{n}.rs", n / 2000, n / 50 % 40), text.clone() + &rare);
    }
    let screen = starts("first frame", &project, &["--yolo"], "scripted");

    screen.send("@mod1file");
    times("a key's echo during @ completion", (0..40).map(|_| echo(&screen)));
    screen.press("ctrl+u");

    project.server.script([bash("echo changed > new.txt"), say("Changed.")]);
    screen.enter("change something");
    let during_turn = std::iter::from_fn(|| (!screen.text().contains("Changed.")).then(|| echo(&screen)));
    times("a key's echo during an undo snapshot", [echo(&screen)].into_iter().chain(during_turn));
    drop(screen);
    grep(&project);
}

fn grep(project: &Project) {
    let searches = (0..SEARCHES).map(|_| call("grep", json!({ "pattern": PATTERN })));
    assert!(project.told(&["--set", "repeat_guard=false"], searches)[0].contains("needle_0"));
    let log = std::fs::read_to_string(project.log()).unwrap();
    let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let results = entries.filter(|entry| entry["type"] == "tool_result");
    let ours =
        times("grep", results.map(|result| Duration::from_millis(result["duration_ms"].as_u64().unwrap())));
    let mut ripgrep = Command::new("rg");
    ripgrep.args(["--line-number", PATTERN, "."]).current_dir(&project.dir).stdout(Stdio::null());
    if ripgrep.status().is_err() {
        return figure("ripgrep", "not installed");
    }
    let theirs =
        times("ripgrep", (0..SEARCHES).map(|_| timed(|| assert!(ripgrep.status().unwrap().success()))));
    figure("grep over ripgrep", format!("{:.2}", ours.div_duration_f64(theirs)));
}
