//! Several scenarios with one verdict, and experiments that an earlier release stored.

use serde_json::json;

use super::{COUNT_FATAL, PRICE, ab, both, has_rubric, solve};
use crate::support::{Project, assert_has, say};

/// A task's prompt is its size, and the rubric halves its cost.
fn tasks_of_sizes(sizes: &[u64]) -> Project {
    let project = Project::new();
    project.configure(PRICE);
    for size in sizes {
        project.write(
            format!("tasks/size-{size}.toml"),
            format!("prompts = ['{size}']\njudge.pattern = 'Done'"),
        );
    }
    project.write("tasks/README.md", "");
    project.server.otherwise(|request| {
        let size: u64 = request.messages[0].text.trim().parse().unwrap();
        say("Done").billed(size * if has_rubric(request) { 500 } else { 1000 }, 0, 10)
    });
    project
}

#[test]
fn a_folder_gets_one_verdict_and_a_row_for_each_scenario() {
    let project = tasks_of_sizes(&[1, 2, 3, 4, 5, 60]);
    let run = ab(&project, &["-s", "tasks", "-n", "1", "-j", "2", "--json"]);
    let announced = run.err.split("pair ").next().unwrap();
    assert_has(announced, "12 runs");
    assert_has(announced, "a saving of about 70%");
    let report = run.json();
    assert_eq!((&report["verdict"], &report["cost_p"]), (&json!("better"), &json!(0.03125)));
    let last = &report["scenarios"][5];
    assert_eq!(
        (&last["name"], both(last, "mean_input_tokens")),
        (&json!("size-60.toml"), json!([60000.0, 30000.0]))
    );
    let printed = ab(&project, &["--resume"]).out;
    let row = printed.lines().find(|line| line.starts_with("size-60.toml")).unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace()).join(" "),
        "size-60.toml $0.6000, 1 of 1 $0.3000, 1 of 1 -50%"
    );
    assert_has(&printed, "Tested on 6 scenarios");
    assert_has(&ab(&project, &["--resume", "--markdown"]).out, "| size-1.toml | $0.0100, 1 of 1 |");
}

#[test]
fn more_runs_of_few_scenarios_make_no_verdict_and_a_resume_finishes_all() {
    let project = tasks_of_sizes(&[1, 2]);
    let run = ab(&project, &["-s", "tasks/size-1.toml", "-s", "tasks/size-2.toml", "--max-cost", "0.05"]);
    assert_eq!(run.code, Some(1));
    assert_has(run.err.split("pair ").next().unwrap(), "fewer than six can never give a verdict");
    let report = ab(&project, &["--resume", "--json"]).json();
    assert_eq!(
        (&report["pairs"], &report["verdict"], &report["cost_p"]),
        (&json!(6), &json!("inconclusive"), &json!(0.5))
    );
    assert_eq!(
        (&report["scenarios"][1]["pairs"], &report["scenarios_needed"]),
        (&json!([2, 4, 6]), &json!(6))
    );
    let firsts = project.server.requests().into_iter().step_by(2).map(|request| has_rubric(&request));
    assert_eq!(Vec::from_iter(firsts), [false, true, true, false, false, true]);
}

#[test]
fn scenarios_that_cannot_share_a_verdict_are_refused() {
    let project = tasks_of_sizes(&[1]);
    project.write("empty/notes.txt", "");
    for (args, said) in [
        ("-s tasks -s tasks/size-1.toml", "given twice"),
        ("-s empty", "holds no scenario"),
        ("-s small -s second-turn --flag max_iterations=5", "cannot share a verdict"),
        ("-s small -s large -s fix -n 1000", "the limit is 2000"),
    ] {
        let run = ab(&project, &Vec::from_iter(args.split(' ')));
        assert_eq!(run.code, Some(2), "{args}");
        assert_has(&run.err, said);
    }
}

#[test]
fn an_experiment_of_the_first_release_is_finished_and_reported() {
    let project = Project::new();
    let folder = project.data.join("ab/first");
    project.write(folder.join("plan.json"), include_str!("../data/ab-format-1/plan.json"));
    project.write(folder.join("results.jsonl"), include_str!("../data/ab-format-1/results.jsonl"));
    project.write(folder.join("sessions/.keep"), "");
    project.server.otherwise(|request| solve(request, COUNT_FATAL, 0));
    let report = ab(&project, &["--resume", "first", "--json"]).json();
    assert_eq!((both(&report, "correct"), &report["scenario"]), (json!([2, 2]), &json!("small")));
    assert_eq!(project.server.requests().len(), 4);
}
