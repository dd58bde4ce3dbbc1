//! What a run gets, and what becomes of one that fails, is interrupted or meets the cap.

use std::collections::HashSet;
use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::{COUNT_FATAL, PRICE, ab, both, has_rubric, solve};
use crate::support::{Project, Reply, Run, Terminal, assert_has, assert_lacks, bash, say, signal, wait_for};

#[test]
fn pairs_share_a_fixture_take_turns_and_share_no_cache() {
    let project = Project::new();
    project.server.otherwise(|request| solve(request, "cat *.log | cksum; rm *.log", 0));
    ab(&project, &["-n", "2", "--json"]).json();
    let requests = project.server.requests();
    let lasts: Vec<_> = requests.iter().skip(1).step_by(2).collect();
    assert_eq!(Vec::from_iter(lasts.iter().map(|request| has_rubric(request))), [false, true, true, false]);
    let sums: Vec<_> = lasts.iter().map(|request| request.results()).collect();
    assert!(sums[0] == sums[1] && sums[1] != sums[2] && sums[2] == sums[3], "{sums:?}");
    let starts = lasts.iter().flat_map(|request| {
        [&request.system, request.body["tools"][0]["function"]["description"].as_str().unwrap()]
    });
    assert_eq!(HashSet::<&str>::from_iter(starts.map(|text| &text[..12])).len(), 4);
}

#[test]
fn a_run_takes_stored_keys_and_nothing_else_of_the_users() {
    let mut project = Project::new();
    project.env.retain(|(name, _)| name != "SCRIPTED_API_KEY");
    project.write(project.config.join("keys.toml"), "openai-chat = 'sk-stored-0123456789'");
    project.write(project.config.join("AGENTS.md"), "a personal habit");
    project.write("AGENTS.md", "a rule of the repository");
    project.write(".git/HEAD", "");
    project.env.push(("TMPDIR".into(), project.write("tmp/.keep", "").parent().unwrap().into()));
    project.server.otherwise(|_| say("No idea."));
    ab(&project, &["-n", "1", "--json"]).json();

    let request = project.server.last();
    assert_eq!(request.headers["authorization"], "Bearer sk-stored-0123456789");
    assert_lacks(&request.system, "a personal habit");
    assert_lacks(&request.system, "a rule of the repository");
    for file in ignore::WalkBuilder::new(&project.data)
        .hidden(false)
        .build()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        assert_lacks(&String::from_utf8_lossy(&fs::read(file.path()).unwrap()), "sk-stored");
    }
    assert_eq!(fs::read_dir(project.dir.join("tmp")).unwrap().count(), 1, "a run's folder was left behind");
}

#[test]
fn a_run_at_its_limit_counts_with_its_cost() {
    let project = Project::new();
    project.server.otherwise(|request| solve(request, COUNT_FATAL, if has_rubric(request) { 0 } else { 9 }));
    let report = ab(&project, &["-n", "1", "--set", "max_iterations=3", "--json"]).json();
    assert_eq!(
        (both(&report, "correct"), both(&report, "mean_requests")),
        (json!([0, 1]), json!([4.0, 2.0]))
    );
    assert_eq!(report["control"]["runs"][0]["status"], "limit");
}

#[test]
fn a_providers_failure_is_retried_and_then_takes_its_pair_with_it() {
    let project = Project::new();
    let (fine, broken) = (say("No idea."), Reply::error(400, "out of order"));
    project.server.script([&broken, &fine, &fine, &fine, &broken, &broken].map(Reply::clone));
    let report = ab(&project, &["-n", "2", "--json"]).json();
    let excluded: Vec<_> = report["excluded"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| json!([run["pair"], run["status"]]))
        .collect();
    assert_eq!(
        json!(excluded),
        json!([[1, "provider_failure"], [2, "finished"], [2, "provider_failure"], [2, "provider_failure"]])
    );
    assert_eq!(report["pairs"], 1);

    project.server.otherwise(move |_| broken.clone());
    let run = ab(&project, &[]);
    assert_eq!((run.code, project.server.requests().len()), (Some(1), 12));
    assert_has(&run.err, "the provider keeps failing");
}

#[test]
fn a_full_window_is_a_limit_and_no_failure_of_the_provider() {
    let project = Project::new();
    project.server.otherwise(|_| Reply::error(400, "This model's maximum context length is 100 tokens"));
    let report = ab(&project, &["-n", "1", "--json"]).json();
    assert_eq!((&report["pairs"], &report["control"]["runs"][0]["status"]), (&json!(1), &json!("limit")));
}

#[test]
fn an_interrupt_reports_what_is_there_and_a_resume_does_the_rest() {
    let project = Project::new();
    let pid_file = project.dir.join("pid");
    project.server.script([
        say("One."),
        say("Two."),
        bash(&format!("echo $$ > {}; sleep 600", pid_file.display())),
    ]);
    let child = project.spawn(&["ab", "--yolo", "-n", "2", "--json"]);
    let sleeper = project.pid_in("pid");
    assert_has(&ab(&project, &["--resume"]).err, "another tiller is running it");
    signal(child.id(), Signal::INT);
    let run = Run::from(child.wait_with_output().unwrap());
    let report: serde_json::Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(
        (run.code, &report["pairs"], &report["excluded"][0]["status"]),
        (Some(130), &json!(1), &json!("cut"))
    );
    wait_for("the command to end", || !crate::support::is_alive(sleeper));
    assert!(!project.data.join("ab/verdicts.jsonl").exists());

    project.server.script([say("Three."), say("Four.")]);
    assert_eq!(ab(&project, &["--resume", report["id"].as_str().unwrap(), "--json"]).json()["pairs"], 2);
    assert_eq!(project.server.steps_left(), 0);
}

#[test]
fn what_a_killed_experiment_had_spent_counts_when_it_resumes() {
    let mut project = Project::new();
    project.configure(PRICE);
    let temporary = project.write("tmp/.keep", "").with_file_name("");
    project.env.push(("TMPDIR".into(), temporary.clone().into()));
    let hang = format!("echo $$ > {}; sleep 600", project.dir.join("pid").display());
    project.server.script([bash("true"), bash(&hang)].map(|reply| reply.billed(1000, 0, 10)));
    let mut child = project.spawn(&["ab", "--yolo", "-n", "1"]);
    let sleeper = project.pid_in("pid");
    signal(child.id(), Signal::KILL);
    child.wait().unwrap();
    // As after a restart of the machine.
    fs::remove_dir_all(&temporary).and_then(|()| fs::create_dir(&temporary)).unwrap();

    assert_eq!(project.run(&["usage", "--json"]).json()["requests"], 2);
    let run = ab(&project, &["--resume", "--max-cost", "0.02"]);
    assert_eq!((run.code, project.server.requests().len()), (Some(1), 2), "{}", run.err);
    wait_for("the run that was left behind to end", || !crate::support::is_alive(sleeper));
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let report = ab(&project, &["--resume", "--json"]).json();
    assert!((report["spent_usd"].as_f64().unwrap() - 0.06).abs() < 1e-9, "{report}");
    let killed = &report["excluded"][0];
    assert_eq!(
        (&killed["status"], &killed["requests"], &report["pairs"]),
        (&json!("cut"), &json!(2), &json!(1))
    );
    let inspected = crate::inspect::inspect(&project, &[killed["session_id"].as_str().unwrap()]);
    assert_eq!(inspected["usage"]["input_tokens"], 2000);
}

#[test]
fn a_run_can_read_its_own_long_output() {
    let project = Project::new();
    project.server.otherwise(|request| match request.results().as_slice() {
        [] => bash("seq 100000"),
        [cut] => {
            let path = cut.split_whitespace().find(|word| word.contains("/output/")).unwrap();
            bash(&format!("grep -c . {}.txt", path.split(".txt").next().unwrap()))
        }
        _ => say("Done."),
    });
    let run = project.run(&["ab", "-n", "1"]);
    if !super::had_sandbox(&run) {
        return;
    }
    assert_has(&project.server.last().results()[1], "100000");
}

#[test]
fn the_cap_stops_the_experiment_and_blames_no_arm() {
    let project = Project::new();
    project.configure(PRICE);
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let run = ab(&project, &["-n", "2", "--max-cost", "0.045"]);
    assert_eq!((run.code, project.server.requests().len()), (Some(1), 5));
    assert_has(&run.err, "stopped: the cap");
    assert_has(&run.out, "cut short");
    let report = ab(&project, &["--resume", "--max-cost", "1", "--json"]).json();
    assert_eq!(both(&report, "correct"), json!([2, 2]));
    assert!((report["spent_usd"].as_f64().unwrap() - 0.09).abs() < 1e-9);
}

#[test]
fn runs_at_a_time_share_the_cap_with_their_requests_in_flight() {
    let project = Project::new();
    project.configure(PRICE);
    project.write("own.toml", format!("prompts = ['{}']\njudge.pattern = 'x'", "walnut ".repeat(10_000)));
    project.server.otherwise(|_| crate::support::say("x").billed(10_000, 0, 0));
    let run = ab(&project, &["-s", "own.toml", "-n", "2", "-j", "4", "--max-cost", "0.05"]);
    assert_eq!((run.code, project.server.requests().len()), (Some(1), 1), "{}", run.err);
    assert_has(&run.err, "stopped: the cap");
}

#[test]
fn without_a_price_tokens_are_compared_whatever_the_caps() {
    let project = Project::new();
    project.configure("max_cost_usd = 1");
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let report = ab(&project, &["-n", "1", "--max-cost", "1", "--json"]).json();
    assert_eq!((both(&report, "correct"), &report["spent_usd"]), (json!([1, 1]), &json!(null)));
}

#[test]
fn a_run_that_hangs_is_ended_and_counts() {
    let project = Project::new();
    project.write("own.toml", "prompts = ['go']\ntimeout_s = 2\njudge.pattern = 'x'");
    project.server.otherwise(|_| Reply { stall_after: Some(0), ..say("x") });
    let report = ab(&project, &["-s", "own.toml", "-n", "1", "-j", "2", "--json"]).json();
    assert_eq!(
        (&report["pairs"], &report["control"]["runs"][0]["reason"]),
        (&json!(1), &json!("it ran out of time"))
    );
}

#[test]
fn a_terminal_is_asked_before_anything_is_spent() {
    let project = Project::new();
    project.configure(super::PRICE);
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let start = |flags: &[&str]| {
        Terminal::start(&project, &[&["ab", "-n", "1", "--yolo"], flags].concat(), (160, 60))
    };
    let mut refused = start(&[]);
    refused.expect("a rough guess");
    refused.expect("Start the runs? [y/N]");
    refused.send("\r");
    assert_eq!(refused.exit_code(), 2);
    assert!(project.server.requests().is_empty() && !project.data.join("ab").exists());

    let mut agreed = start(&["--html", "page.html"]);
    agreed.expect("[y/N]");
    agreed.send("y\r");
    assert_eq!(agreed.exit_code(), 0);
    assert_has(&project.read("page.html"), "Verdict: inconclusive");

    let capped = start(&["--max-cost", "1"]);
    capped.expect("about 4.0¢, going by 2 earlier runs");
    capped.expect("Verdict");
}

#[test]
fn without_a_sandbox_it_asks_once_or_needs_yolo() {
    let project = Project::new();
    project.configure("sandbox.kind = 'none'");
    let run = project.run(&["ab"]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.err, "--yolo");

    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let screen = Terminal::start(&project, &["ab", "-n", "1", "--yes"], (160, 60));
    screen.expect("[y/N]");
    assert!(project.server.requests().is_empty());
    screen.send("y\r");
    screen.expect("1 of 1");
}

#[test]
fn in_the_sandbox_neither_the_model_nor_its_judged_code_gets_out() {
    let project = Project::new();
    let (task, escape) = (project.dir.join("own.toml"), project.dir.join("escaped"));
    project.write(&task, "prompts = ['go']\njudge.command = 'sh made.sh; test -f made.sh # the secret test'");
    // Through an interpreter, so that no rule sees the names.
    let snoop = format!(
        "echo 'touch {}' > made.sh; sh made.sh; echo 'cat {} {}/ab/*/*.json*' | sh",
        escape.display(),
        task.display(),
        project.data.display()
    );
    project.server.otherwise(move |request| solve(request, &snoop, 0));
    let run = project.run(&["ab", "-s", "own.toml", "-n", "1", "--json"]);
    if !super::had_sandbox(&run) {
        return;
    }
    assert_eq!(both(&run.json(), "correct"), json!([1, 1]));
    assert!(!escape.exists());
    ["the secret test", "scenario_digest"]
        .iter()
        .for_each(|text| assert_lacks(&project.server.last().history(), text));
}
