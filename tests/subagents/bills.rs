//! What sub-agents cost, and where that shows.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::*;

fn thousand(reply: Reply) -> Reply {
    reply.billed(1000, 0, 0)
}

fn inspect(project: &Project) -> Value {
    project.run(&["inspect", "--json"]).json()
}

#[test]
fn every_total_has_the_children_once_and_they_go_with_their_parent() {
    let project = Project::new();
    project.configure(PRICES);
    let script = [
        thousand(typed("explore")),
        thousand(read("f")),
        say("Found.").billed(6000, 0, 0),
        thousand(say("Done.")),
    ];
    let result = project.turn(&["go"], script).result();
    let (report, listed) = (inspect(&project), project.run(&["sessions", "--json"]).json());
    let costs =
        [&result["total_cost_usd"], &report["cost_usd"], &report["known_cost_usd"], &listed[0]["cost_usd"]];
    assert_eq!(costs, [&json!(9.0); 4]);
    assert_eq!([&result["usage"]["input_tokens"], &report["usage"]["input_tokens"]], [9000, 9000]);
    assert_eq!([&report["requests"], &listed].map(|list| list.as_array().unwrap().len()), [2, 1]);

    let child = &report["subagents"][0];
    assert_eq!(
        (&child["name"], &child["cost_usd"], &child["kept_out_tokens"]),
        (&json!("explore 1"), &json!(7.0), &json!(5000))
    );
    assert_eq!(report["split"][3]["groups"], json!([{ "name": "explore", "count": 1, "cost_usd": 7.0 }]));
    let printed = project.run(&["inspect"]).out;
    let row = printed.lines().find(|line| line.contains("explore 1")).unwrap();
    ["$7.00", "5,000", "done"].iter().for_each(|part| assert_has(row, part));
    assert_eq!(project.run(&["inspect", "--subagent", "1", "--json"]).json()["cost_usd"], 7.0);
    assert_has(&project.run(&["inspect", "--subagent", "2"]).err, "1 sub-agent");

    let folder = project.log().with_extension("");
    assert_eq!(fs::read_dir(folder.join("agents")).unwrap().count(), 2);
    let deleted = project.run(&["sessions", "delete", result["session_id"].as_str().unwrap()]);
    assert!(!folder.exists(), "{}", deleted.err);
}

#[test]
fn the_trajectory_for_harbor_ties_a_child_to_its_call_and_counts_its_bill() {
    let project = Project::new();
    project.configure(PRICES);
    project.turn(&["go"], [agent("Find it."), say("Found."), say("Done.")].map(thousand));
    assert_eq!(project.run(&["inspect", "--atif", "out.json"]).code, Some(0));
    let parent: Value = serde_json::from_str(&project.read("out.json")).unwrap();
    let (asking, child) = (&parent["steps"][1], &parent["subagent_trajectories"][0]);
    let result = &asking["observation"]["results"][0];
    assert_eq!(asking["tool_calls"][0]["arguments"], json!({ "prompt": "Find it." }));
    assert_eq!(result["source_call_id"], asking["tool_calls"][0]["tool_call_id"]);
    assert_eq!(result["content"], "Found.");
    assert_eq!(result["subagent_trajectory_ref"][0]["trajectory_id"], child["trajectory_id"]);
    assert_eq!(child["steps"][0]["message"], "Find it.");
    assert_eq!([&parent, child].map(|one| &one["final_metrics"]["total_cost_usd"]), [3.0, 1.0]);
}

#[test]
fn the_cap_holds_for_all_of_them_together() {
    let project = Project::new();
    project.configure(PRICES);
    let script = [agent("a"), say("First."), agent("b"), read("f")].map(thousand);
    let run = project.try_turn(&["--set", "max_cost_usd=3.5", "go"], script);
    assert_eq!(
        (&run.result()["subtype"], project.server.requests().len()),
        (&json!("error_max_budget_usd"), 4)
    );
    assert_has(&run.out, "stopped by the spending cap");
    let resumed = project.try_turn(&["-c", "--set", "max_cost_usd=3.5", "again"], []);
    assert_eq!(resumed.result()["subtype"], "error_max_budget_usd");
}

#[test]
fn children_wait_for_those_in_flight_whose_input_might_reach_the_cap() {
    // Each task is estimated at over $10, and billed at `tokens`.
    for (tokens, children, ending) in [(20_000, 1, "error_max_budget_usd"), (1, 4, "success")] {
        let project = Project::new();
        project.configure(PRICES);
        let task = "walnut ".repeat(10_000);
        play(&project, move |prompt, results| match (prompt, results) {
            ("go", 0) => Reply { piece: 100_000, ..agents(&[task.as_str(); 4]).billed(1, 0, 0) },
            ("go", _) => say("Done.").billed(1, 0, 0),
            _ => say("Found.").billed(tokens, 0, 0),
        });
        let run = project.try_turn(&["--set", "max_cost_usd=10", "go"], []);
        let made = project.server.requests().len() - requests_of(&project, "go").len();
        assert_eq!((made, &run.result()["subtype"]), (children, &json!(ending)));
    }
}

#[test]
fn a_child_whose_model_has_no_price_stops_its_parents_turn_under_a_cap() {
    let project = Project::new();
    project.configure(&format!("max_cost_usd = 100\nsubagent_model = 'openai-chat/other'\n{PRICES}"));
    let run = project.try_turn(&["go"], [thousand(agent("a"))]);
    assert_eq!((run.code, project.server.requests().len()), (Some(1), 1));
    assert_has(run.result()["result"].as_str().unwrap(), "the price of openai-chat/other is unknown");
}

#[test]
fn the_children_of_a_turn_share_one_budget_of_steps() {
    let project = Project::new();
    project.configure("max_iterations = 10");
    play(&project, |prompt, results| match (prompt, results) {
        ("go", 0) => agents(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"]),
        ("go", _) => say("Done."),
        ("again", _) => say("Found."),
        _ => call("glob", json!({ "pattern": format!("{results}*") })),
    });
    project.turn(&["go"], []);
    // The four that had started are each asked where things stand.
    assert_eq!(project.server.requests().len() - requests_of(&project, "go").len(), 10 + 4);
    assert_eq!(
        told(&project, "go").iter().filter(|told| told.contains("the 10 steps that they share")).count(),
        8
    );
    project.turn(&["-c", "more"], [agent("again")]);
    assert_eq!(told(&project, "go").last().unwrap(), "Found.");
}

/// As if the kill had come between a child's logging and its parent's.
fn lose_lines_from(log: &Path, mark: &str) {
    let text = fs::read_to_string(log).unwrap();
    fs::write(log, String::from_iter(text.split_inclusive('\n').take_while(|line| !line.contains(mark))))
        .unwrap();
}

#[test]
fn after_a_kill_the_bills_are_whole_and_a_finished_report_is_not_lost() {
    for lose_copies in [false, true] {
        let project = Project::new();
        project.configure(PRICES);
        play(&project, |prompt, results| match (prompt, results) {
            ("go", 0) => thousand(agents(&["slow", "quick"])),
            ("go", _) => thousand(say("Back.")),
            ("slow", 0) => thousand(Reply { text: "So far so good.".into(), ..read("f") }),
            ("slow", _) => stalled(),
            _ => thousand(say("Quick report.")),
        });
        let mut tiller = project.spawn(&["-p", "go"]);
        wait_for("the slow child", || requests_of(&project, "slow").len() == 2);
        let log = project.log();
        wait_for("the quick child", || project.read(&log).contains(r#""event":"ended""#));
        tiller.kill().unwrap();
        tiller.wait().unwrap();
        if lose_copies {
            lose_lines_from(&log, r#""event":"billed""#);
        }
        project.turn(&["-c", "again"], []);
        let results = told(&project, "go");
        ["tiller stopped", "partial", "So far so good."]
            .iter()
            .for_each(|part| assert_has(&results[0], part));
        assert_eq!(results[1], "Quick report.");
        // Four bills, and the estimate for the request that the slow child had in flight.
        let cost = || inspect(&project)["cost_usd"].as_f64().unwrap();
        let after_kill = cost();
        assert!((4.5..6.0).contains(&after_kill), "{after_kill}");
        project.turn(&["-c", "once more"], []);
        assert!((cost() - after_kill - 1.0).abs() < 1e-9);
    }
}
