//! `bash`: commands end, their output is kept, and keys stay out of it.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::{YOLO, background, read};
use crate::support::{KEY, Project, assert_has, assert_lacks, bash, call, is_alive, say, signal, wait_for};

/// Leaves its group and its parent, and holds on to the output.
const DETACHED: &str = "(set -m; sh -c 'echo $$ > detached; exec sleep 600' &)";

fn word_after<'a>(text: &'a str, start: &str) -> &'a str {
    text.split_once(start).unwrap().1.split([' ', ';', '\n']).next().unwrap()
}

#[test]
fn nothing_waits_for_a_person_or_a_child() {
    let project = Project::new();
    let told = project.told(YOLO, [
        bash("cat; read x </dev/tty; test -t 1 || echo $PAGER $GIT_TERMINAL_PROMPT; exit 3"),
        bash(&format!("sleep 600 & echo $! > child; {DETACHED}; until [ -s detached ]; do sleep 0.01; done; echo done")),
    ]);
    assert!(told[0].ends_with("cat 0\n[exit status 3]"), "{}", told[0]);
    assert_eq!(told[1], "done\n[exit status 0]");
    assert_eq!(["child", "detached"].map(|name| is_alive(project.pid_in(name))), [false; 2]);
}

#[test]
fn a_timeout_ends_the_group_and_keeps_the_output() {
    let project = Project::new();
    let stubborn = "trap '' TERM; printf partial; sleep 600 & echo $! > pid; wait";
    let told = project.told(
        YOLO,
        [
            call("bash", json!({ "command": stubborn, "timeout": 2 })),
            bash("while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done"),
        ],
    );
    assert_has(&told[0], "partial\n[timed out");
    assert_eq!(told[1], "[exit status 0]");
}

#[test]
fn no_process_outlives_tiller_however_it_ends() {
    for end in [Signal::KILL, Signal::TERM, Signal::INT] {
        let project = Project::new();
        project.server.script([
            background("echo $$ > job; exec sleep 600"),
            bash(&format!("{DETACHED}; trap '' TERM; echo so far; echo $$ > shell; sleep 600")),
        ]);
        let mut tiller = project.spawn(&["-p", "--yolo", "go"]);
        let pids = ["job", "detached", "shell"].map(|name| project.pid_in(name));
        signal(tiller.id(), end);
        tiller.wait().unwrap();
        wait_for("every process to end", || !pids.into_iter().any(is_alive));
        if end != Signal::KILL {
            assert_has(&fs::read_to_string(project.log()).unwrap(), "so far\\n[interrupted");
        }
    }
}

#[test]
fn long_output_keeps_its_head_and_tail_and_goes_whole_to_a_file() {
    let project = Project::new();
    let told = project.told(
        YOLO,
        [bash("seq 100000"), bash(r"printf 'a\033[2J\033]0;t\007b\n1%%\r100%%\r\n\xff\n\033]x\nend'")],
    );
    assert!(
        told[0].len() < 25_000
            && told[0].starts_with("1\n2\n")
            && told[0].ends_with("100000\n[exit status 0]")
    );
    let whole = fs::read_to_string(word_after(&told[0], "the whole is in ")).unwrap();
    assert!(whole.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=100_000));
    assert!(
        told[1].starts_with("ab\n100%\n\u{fffd}\n") && told[1].ends_with("\nend\n[exit status 0]"),
        "{:?}",
        told[1]
    );
}

#[test]
fn a_job_prints_to_a_file_and_can_be_killed() {
    let project = Project::new();
    project.server.script([background("printf ready; sleep 600 & echo $! > pid; wait")]);
    project.server.then(|request| {
        let file = word_after(&request.results()[0], "goes to ").to_owned();
        bash(&format!("until grep -q ready {file} && [ -s pid ]; do sleep 0.01; done"))
    });
    project.server.then(|request| {
        let id = word_after(&request.results()[0], "job ").to_owned();
        bash(&format!("kill {id}; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done"))
    });
    project.turn(&["--yolo", "go"], [say("Done.")]);
    assert_eq!(project.server.last().results()[1..], ["[exit status 0]"; 2]);
    assert_eq!(fs::read_to_string(project.log()).unwrap().matches("\"waited\":true").count(), 1);
}

#[test]
fn a_jobs_start_and_failure_are_told_and_it_stays_listed() {
    let project = Project::new();
    project.server.script([
        background("echo warming; until [ -e go ]; do sleep 0.01; done; exit 37"),
        say("Started."),
        say("Noted."),
    ]);
    let screen = project.screen(&["--yolo", "go"]);
    screen.expect("Started.");
    assert_has(&project.server.last().results()[0], "\nwarming");
    project.write("go", "");
    screen.expect("1 failed job");
    screen.enter("and now?");
    screen.expect("Noted.");
    assert_has(&project.server.last().body.to_string(), "is over: exit status 37");
    screen.enter("/jobs");
    screen.expect("failed, exit status 37");
    screen.press("x");
    screen.expect("Nothing is running");
}

#[test]
fn no_job_ends_with_its_session_without_a_word() {
    let project = Project::new();
    let job = || background("echo $$ > pid; exec sleep 600");
    let run = project.turn(&["--yolo", "go"], [job(), say("Started.")]);
    assert_has(&run.err, "sleep 600`) was ended with the session");

    project.server.script([job(), say("Again.")]);
    let screen = project.screen(&["--yolo", "-c", "go on"]);
    screen.expect("Again.");
    assert_has(&project.server.last().history(), "was ended with the session");
    assert_lacks(&project.server.last().history(), "is no longer running");
    screen.enter("/new");
    screen.expect("End 1 running job?");
    screen.press("esc");
    screen.expect_gone("End 1 running job?");
    assert!(is_alive(project.pid_in("pid")));
    screen.enter("/new");
    screen.expect("End 1 running job?");
    screen.press("enter");
    wait_for("the job to end", || !is_alive(project.pid_in("pid")));
}

fn holds_key(path: &Path) -> bool {
    match path.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| holds_key(&entry.path())),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(KEY),
    }
}

#[test]
fn keys_reach_neither_a_command_nor_the_disk() {
    let project = Project::new();
    project.write("copy", format!("{KEY}\n"));
    let told = project.told(YOLO, [
        bash("env"),
        bash("head -c 9 copy; sleep 0.1; tail -c +10 copy; for n in $(seq 2000); do echo \"$(<copy) $n\"; done; touch copy"),
        read("copy"),
        call("grep", json!({ "pattern": "sk-" })),
    ]);
    assert_lacks(&told[0], "SCRIPTED_API_KEY");
    told[1..].iter().for_each(|told| assert_has(told, "[redacted]"));
    assert!(!told.concat().contains(KEY) && !holds_key(&project.data));

    project.configure("pass_env = ['SCRIPTED_API_KEY']");
    assert_has(&project.told(YOLO, [bash("echo ${#SCRIPTED_API_KEY}")])[0], &KEY.len().to_string());
}

#[test]
fn a_command_has_the_users_terminal_type_but_no_colour() {
    let mut project = Project::new();
    project.env.push(("FORCE_COLOR".to_owned(), "1".into()));
    let told = project.told(YOLO, [bash("echo $TERM $NO_COLOR ${FORCE_COLOR-unset}")]);
    assert_eq!(told, ["xterm-256color 1 unset\n[exit status 0]"]);
}

#[test]
fn a_jobs_output_opens_at_its_end_and_follows_it() {
    let project = Project::new();
    let job = "seq -f row%g 300; touch ready; until [ -e go ]; do sleep 0.01; done; printf 'wal%s\\n' nut; sleep 600";
    project.server.script([background(job), say("Started.")]);
    let screen = project.screen(&["--yolo", "go"]);
    screen.expect("Started.");
    screen.enter("/jobs");
    screen.expect("end the job");
    screen.press("enter");
    screen.expect("Latest output of");
    screen.expect("row275");
    project.write("go", "");
    screen.expect("walnut");
}

#[test]
fn a_check_cannot_be_sent_to_the_background() {
    let project = Project::new();
    project.configure("check = 'touch checking; sleep 600'");
    project.server.script([super::write("a", "a"), say("Done.")]);
    let screen = project.screen(&["--yolo", "go"]);
    wait_for("the check", || project.has("checking"));
    screen.press("ctrl+b");
    screen.expect("no command is running");
}

#[test]
fn on_the_screen_too_a_timeout_that_the_model_gave_ends_the_command() {
    let project = Project::new();
    project.server.script([call("bash", json!({ "command": "sleep 600", "timeout": 1 })), say("Finished.")]);
    project.screen(&["--yolo", "go"]).expect("Finished.");
    assert_has(&project.server.last().results()[0], "timed out after");
}

#[test]
#[ignore = "waits out the default timeout of two minutes"]
fn on_the_screen_a_command_outlasts_the_default_timeout_as_a_job() {
    let project = Project::new();
    project.configure("check = 'touch ../home/checked'");
    project.server.script([
        bash("echo so far; echo $$ > ~/pid; until [ -e ~/go ]; do sleep 0.2; done; touch late"),
        say("Waiting."),
    ]);
    let screen = project.screen(&["--yolo", "go"]);
    let shell = project.pid_in("../home/pid");
    std::thread::sleep(std::time::Duration::from_secs(115));
    screen.expect("the check passed");
    let told = &project.server.last().results()[0];
    assert!(told.contains("goes on as job") && told.contains("so far") && is_alive(shell), "{told}");
    project.write("../home/go", "");
    screen.expect("is over");
    screen.enter("/undo");
    screen.expect("a job or you");
}
