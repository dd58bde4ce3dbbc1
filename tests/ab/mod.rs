//! `tiller ab` against a scripted model, which shows the arithmetic and nothing about any measure.

mod history;
mod running;
mod scenarios;
mod several;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, Reply, Request, Run, assert_has, available, bash, say};

const COUNT_FATAL: &str = "echo COUNT=$(grep -l FATAL *.log | wc -l)";
/// A request of `solve` then costs a cent.
const PRICE: &str = "[models.'openai-chat/scripted']\nprice = { input = 10, output = 0 }";

fn had_sandbox(run: &Run) -> bool {
    available("sandbox", !run.err.contains("there is no sandbox"))
}

fn has_rubric(request: &Request) -> bool {
    request.system.contains("# Bulk work")
}

/// Wastes some calls, runs the command, and answers with what it printed.
fn solve(request: &Request, command: &str, detours: usize) -> Reply {
    let results = request.results();
    let reply = match results.len() {
        made if made < detours => bash(&format!("echo {made}")),
        made if made == detours => bash(command),
        made => say(&format!("Found it.\n\n**{}**", results[made - 1].replace("[exit status 0]", "").trim())),
    };
    reply.billed(1000, 0, 10)
}

/// Without a sandbox, so that these pass wherever there is none.
fn ab(project: &Project, args: &[&str]) -> Run {
    project.run(&[&["ab", "--yolo"], args].concat())
}

fn both(report: &Value, key: &str) -> Value {
    json!([report["control"][key], report["treatment"][key]])
}

#[test]
fn a_real_saving_is_found_and_reported_in_every_form() {
    let project = Project::new();
    project.configure(PRICE);
    let settings = project.read(project.config.join("config.toml"));
    project.server.otherwise(|request| solve(request, COUNT_FATAL, if has_rubric(request) { 0 } else { 2 }));
    let run = ab(&project, &["-n", "6", "-j", "2", "--json"]);
    assert_has(&run.err, "12 runs");
    assert_has(&run.err, "$10.00");
    let report = run.json();
    for (key, expected) in [
        ("correct", json!([6, 6])),
        ("fired", json!([0, 12])),
        ("mean_input_tokens", json!([4000.0, 2000.0])),
        ("median_tool_calls", json!([3.0, 1.0])),
    ] {
        assert_eq!(both(&report, key), expected, "{key}");
    }
    assert!((report["treatment"]["cost_per_solved_usd"].as_f64().unwrap() - 0.02).abs() < 1e-9);
    assert_eq!(
        report["differences"]["mean_requests"],
        json!({ "difference": -2.0, "interval": [-2.0, -2.0] })
    );
    assert_eq!(
        (&report["verdict"], &report["cost_p"], &report["warnings"]),
        (&json!("better"), &json!(0.03125), &json!([]))
    );

    let first = &report["control"]["runs"][0];
    for name in [&first["session_id"], &first["path"]] {
        assert_eq!(
            crate::inspect::inspect(&project, &[name.as_str().unwrap()])["usage"]["input_tokens"],
            4000
        );
    }
    assert_eq!(project.run(&["sessions", "--json"]).json(), json!([]));
    assert_eq!(project.read(project.config.join("config.toml")), settings);

    let printed = ab(&project, &["--resume"]).out;
    ["cost per solved task", "-$0.0200 (-50%)", "Verdict: better"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    let verdict =
        "Verdict: better. With code_mode_rubric on, it was 50% cheaper a run, and both arms solved 6 of 6.";
    assert_eq!(printed.lines().next(), Some(verdict));
    let plot = printed.lines().filter_map(|line| line.split_once('│'));
    assert_eq!(plot.map(|(_, marks)| marks.matches('●').count()).sum::<usize>(), 12);
    assert_has(&ab(&project, &["--resume", "--markdown"]).out, "| correct | 6 of 6 | 6 of 6 |");
    assert_eq!(project.server.requests().len(), 36);
    let verdicts = fs::read_to_string(project.data.join("ab/verdicts.jsonl")).unwrap();
    assert_eq!(verdicts.matches("\"better\"").count(), 1);
}

#[test]
fn cheap_and_wrong_is_worse_and_an_unknown_price_means_tokens() {
    let project = Project::new();
    project.server.otherwise(|request| {
        if has_rubric(request) { say("COUNT=999") } else { solve(request, COUNT_FATAL, 0) }
    });
    let run = ab(&project, &["-n", "6", "-j", "2", "--json"]);
    assert_has(&run.err, "the cap cannot hold");
    let report = run.json();
    assert_eq!((&report["verdict"], &report["cost_unit"]), (&json!("worse"), &json!("tokens")));
    assert_eq!(both(&report, "tokens_per_solved"), json!([2020.0, null]));
}

#[test]
fn two_pairs_prove_nothing_and_a_measure_that_never_fired_is_named() {
    let project = Project::new();
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let run = ab(&project, &["-n", "2", "--flag", "budget_warnings"]);
    assert_has(run.err.split("pair 1").next().unwrap(), "fewer than six pairs");
    assert_has(&run.out, "Verdict: inconclusive");
    assert_has(&run.out, "budget_warnings never fired");
}

#[test]
fn any_setting_can_be_the_flag_and_aa_changes_nothing() {
    let project = Project::new();
    project.server.otherwise(|_| say("No idea."));
    let report = ab(&project, &["-n", "1", "--flag", "model=anthropic/other", "--json"]).json();
    assert_eq!(both(&report, "value"), json!(["openai-chat/scripted", "anthropic/other"]));
    assert_eq!(both(&ab(&project, &["-n", "1", "--aa", "--json"]).json(), "value"), json!([false, false]));
    let requests = project.server.requests();
    let models: Vec<_> = requests.iter().map(|request| request.body["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["scripted", "other", "scripted", "scripted"]);
    assert!(!requests.iter().any(|request| has_rubric(request)));
}

#[test]
fn wrong_usage_is_refused_before_anything_is_spent() {
    let project = Project::new();
    for (args, said) in [
        (&["--flag", "max_iterations=200"][..], "would not differ"),
        (&["--flag", "max_iterations"], "--flag max_iterations=VALUE"),
        (&["--flag", "sandbox.kind"], "--flag sandbox.kind=VALUE"),
        (&["--flag", "code_mode_rubrik"], "did you mean `code_mode_rubric`"),
        (&["--flag", "model=nowhere/x"], "nowhere"),
        (&["-s", "fanuot"], "did you mean `fanout`"),
        (&["-n", "0"], "1..=1000"),
        (&["--max-cost", "NaN"], "no amount"),
        (&["--resume"], "no experiment"),
    ] {
        let run = ab(&project, args);
        assert_eq!(run.code, Some(2), "{args:?}");
        assert_has(&run.err, said);
    }
    assert!(project.server.requests().is_empty());
}

#[test]
fn flex_waits_out_a_full_tier_and_is_billed_at_the_tier_that_served() {
    let project = Project::new();
    let model = "openai-chat/gpt-6.2-sol";
    project.configure(&format!("[models.'{model}']\nprice = {{ input = 10, output = 0 }}"));
    // More than are tried at the standard tier.
    project.server.script(vec![Reply::error(429, "Resource Unavailable").header("retry-after", "0"); 8]);
    project.server.otherwise(|request| {
        let tier = if has_rubric(request) { "default" } else { "flex" };
        let choice = json!({"delta": {"content": "COUNT=0"}, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 1});
        let chunk = json!({"service_tier": tier, "choices": [choice], "usage": usage});
        Reply::raw(200, &format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    });
    let report = ab(&project, &["-m", model, "-n", "1", "--flex", "--json"]).json();
    assert!(project.server.requests().iter().all(|request| request.body["service_tier"] == "flex"));
    assert_eq!(["control", "treatment"].map(|arm| report[arm]["runs"][0]["cost_usd"].clone()), [0.005, 0.01]);

    let run = ab(&project, &["-m", "anthropic/claude-sonnet-5-5", "--flex", "--json"]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.err, "no half-price tier");
}
