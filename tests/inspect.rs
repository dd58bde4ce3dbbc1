//! `tiller inspect` on tiller's own sessions: the report, the page, and what-ifs.

use serde_json::{Value, json};

use crate::support::{Project, Reply, assert_has, assert_lacks, bash, call, say};

const PRICES: &str = "[models.'openai-chat/scripted']\nprice = { input = 3, output = 15, cache_read = 0.3 }\n\
                      [models.'openai-chat/dear']\nprice = { input = 6, output = 30, cache_read = 0.6 }";

fn input(usage: &Value) -> u64 {
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
        .iter()
        .map(|key| usage[key].as_u64().unwrap())
        .sum()
}

/// The JSON report, in which every request's origins add up to its input.
#[track_caller]
pub fn inspect(project: &Project, args: &[&str]) -> Value {
    let report = project.run(&[&["inspect", "--json"], args].concat()).json();
    for request in report["requests"].as_array().unwrap() {
        let origins = request["origins"].as_object().unwrap().values().map(|tokens| tokens.as_u64().unwrap());
        assert_eq!(origins.sum::<u64>(), input(&request["usage"]));
    }
    assert_split_adds_up(&report, "known_cost_usd");
    report
}

#[track_caller]
pub fn assert_split_adds_up(report: &Value, total: &str) {
    let assert_sum = |items: &Value, total: &Value| {
        let sum: f64 = items.as_array().unwrap().iter().map(|one| one["cost_usd"].as_f64().unwrap()).sum();
        assert!((sum - total.as_f64().unwrap()).abs() < 1e-9, "{items} is not {total}");
    };
    assert_sum(&report["split"], &report[total]);
    for part in report["split"].as_array().unwrap() {
        assert_sum(&part["groups"], &part["cost_usd"]);
    }
}

pub fn causes(report: &Value) -> Vec<Option<&str>> {
    report["requests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|request| request["cache_break"]["cause"].as_str())
        .collect()
}

fn priced_project() -> Project {
    let project = Project::new();
    project.configure(PRICES);
    project
}

/// Two turns, the first of which reads eight large files.
fn long_session(flags: &[&str]) -> Project {
    let project = priced_project();
    let read = |n: usize| -> Reply {
        project.write(format!("{n}.txt"), format!("walnut pecan almond {n}\n").repeat(400));
        call("read", json!({ "path": format!("{n}.txt") }))
    };
    project.told(flags, (0..8).map(read));
    project.turn(&[flags, &["-c", "again"]].concat(), [say("Again.")]);
    project
}

#[test]
fn the_report_names_the_costly_result_and_the_cause_of_a_break() {
    let project = priced_project();
    project.write("big.txt", "walnut pecan almond\n".repeat(600));
    project.told(&[], [call("read", json!({ "path": "big.txt" }))]);
    project.turn(&["-c", "--set", "code_mode_rubric=true", "again"], [say("Again.")]);

    let report = inspect(&project, &[]);
    assert_eq!(causes(&report), [None, None, Some("code_mode_rubric")]);
    assert_eq!(
        input(&report["usage"]),
        project.server.billed().iter().map(|usage| usage.input()).sum::<u64>()
    );
    assert_eq!(report["costliest_results"][0]["call"], "read big.txt");
    assert_eq!(report["measures"]["code_mode_rubric"]["fired"], 1);
    assert_eq!(inspect(&project, &[report["session_id"].as_str().unwrap()]), report);
    assert_eq!(inspect(&project, &[project.log().to_str().unwrap()]), report);

    let printed = project.run(&["inspect"]).out;
    for part in [
        "3 requests in 2 turns",
        "Tool results were",
        "read big.txt",
        "Cache misses",
        "code_mode_rubric",
        "estimate",
    ] {
        assert_has(&printed, part);
    }
}

#[test]
fn reads_in_one_folder_are_one_group_in_a_session_and_over_all_sessions() {
    let project = long_session(&[]);
    let split = inspect(&project, &[])["split"].clone();
    let parts = Vec::from_iter(split.as_array().unwrap().iter().map(|part| part["part"].as_str().unwrap()));
    assert_eq!(parts, ["tool_results", "model_output", "cache_misses", "subagents", "other"]);
    for split in [&split, &project.run(&["usage", "--json"]).json()["split"]] {
        let reads = &split[0]["groups"][0];
        assert_eq!((&reads["name"], &reads["count"]), (&json!("read ./"), &json!(8)));
        assert!(reads["cost_usd"].as_f64() > split[4]["cost_usd"].as_f64());
    }
}

#[test]
fn the_text_of_a_session_stays_text() {
    let project = priced_project();
    project.told(&["--yolo"], [bash("echo '</pre><script>alert(1)</script>' # \x1b[2J\"><img src=x>")]);
    assert_lacks(&project.run(&["inspect"]).out, "\x1b");
    assert_eq!(project.run(&["inspect", "--html", "page.html"]).code, Some(0));
    let page = project.read("page.html");
    ["<svg", "&lt;/pre&gt;&lt;script&gt;", "default-src 'none'"]
        .iter()
        .for_each(|part| assert_has(&page, part));
    ["<script", "<img", "\x1b", "http:", "https:", "NaN"].iter().for_each(|part| assert_lacks(&page, part));
}

#[test]
fn a_page_never_replaces_a_log() {
    let project = Project::new();
    project.told(&[], []);
    let before = project.read(project.log());
    assert_has(&project.run(&["inspect", "--html", project.log().to_str().unwrap()]).err, "that is a log");
    assert_eq!(project.read(project.log()), before);
}

#[test]
fn a_what_if_comes_close_to_the_same_actions_really_run_so() {
    let limit = "max_iterations=10";
    let plain = long_session(&["--set", limit]);
    for change in [
        "code_mode_rubric=true",
        "mask_old_results=always",
        "strip_budget_warnings=false",
        "max_iterations=200",
    ] {
        let real = inspect(&long_session(&["--set", limit, "--set", change]), &[]);
        let report = inspect(&plain, &["--what-if", change]);
        let [before, guess, real] =
            [&report, &report["what_if"], &real].map(|report| report["cost_usd"].as_f64().unwrap());
        // The replay allows for reading masked results again, which this model never does.
        let tolerance = if change.starts_with("mask") { 0.0..0.7 } else { -0.35..0.35 };
        assert!(
            tolerance.contains(&((guess - real) / (real - before).abs())),
            "{change}: from {before} to {real}, not {guess}"
        );
    }
}

#[test]
fn a_what_if_reprices_exactly_and_says_what_it_cannot_show() {
    let project = long_session(&["--set", "code_mode_rubric=true", "--set", "max_iterations=10"]);
    for (change, factor) in
        [("model=openai-chat/dear", 2.0), ("code_mode_rubric=true", 1.0), ("budget_warnings=true", 1.0)]
    {
        let report = inspect(&project, &["--what-if", change]);
        assert_eq!(report["what_if"]["usage"], report["usage"], "{change}");
        assert!(
            (report["what_if"]["cost_usd"].as_f64().unwrap() - factor * report["cost_usd"].as_f64().unwrap())
                .abs()
                < 1e-9
        );
    }
    assert_has(
        &project.run(&["inspect", "--what-if", "code_mode_rubric=false"]).out,
        "holds the model's actions fixed",
    );
    for (change, advice) in [
        ("permission_mode=plan", "tiller ab"),
        ("model=openai-chat/other", "no price"),
        ("modle=x", "`model`"),
    ] {
        let run = project.run(&["inspect", "--what-if", change]);
        assert_eq!(run.code, Some(2));
        assert_has(&run.err, advice);
    }
}

#[test]
fn nothing_to_inspect_is_said_so() {
    let project = Project::new();
    for (args, said) in [
        (&["inspect"][..], "no sessions yet"),
        (&["inspect", "nope"], "no session \"nope\""),
        (&["inspect", "a.jsonl"], "cannot read a.jsonl"),
        (&["inspect", "."], ". is a folder; give one log"),
        (&["import", "."], ". is a folder; give one log"),
    ] {
        let run = project.run(args);
        assert_eq!(run.code, Some(2));
        assert_has(&run.err, said);
    }
}

#[test]
fn a_hand_over_with_no_model_to_go_to_says_so() {
    let project = priced_project();
    project.turn(&["go"], [say("Gone.")]);
    for command in ["inspect", "usage"] {
        let printed = |change| project.run(&[command, "--what-if", change]).out;
        assert_has(&printed("hand_over=true"), "no cheaper model is known");
        for change in ["hand_over.model=openai-chat/dear", "hand_over=false", "code_mode_rubric=true"] {
            assert_has(&printed(change), "What if");
            assert_lacks(&printed(change), "no cheaper model");
        }
    }
}
