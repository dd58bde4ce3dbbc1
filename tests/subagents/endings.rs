//! A sub-agent that does not finish.

use rustix::process::Signal;

use super::*;

fn found_something() -> Reply {
    Reply { text: "The nut is in f.".into(), ..write("notes", "x") }
}

#[test]
fn what_is_not_a_finished_report_is_marked_and_an_error_is_no_finding() {
    let cut = Reply { hit_output_limit: true, ..say("Half a rep") };
    let cases = [
        (vec![Reply::error(400, "boom")], ["failed", "boom", "no findings"]),
        (
            vec![found_something(), Reply::error(400, "boom")],
            ["partial", "The nut is in f.", "- write notes"],
        ),
        (vec![say("")], ["failed", "empty", "no findings"]),
        (vec![cut], ["output limit", "partial", "Half a rep"]),
        (
            vec![read("a"), read("b"), read("c"), say("Got halfway.")],
            ["ran out of steps", "Got halfway.", "read c (failed)"],
        ),
    ];
    for (child, expected) in cases {
        let project = Project::new();
        let script = [agent("task")].into_iter().chain(child).chain([say("Done.")]);
        let run = project.turn(&["--set", "max_iterations=3", "go"], script);
        let results = told(&project, "go");
        expected.iter().for_each(|part| assert_has(&results[0], part));
        assert_eq!(run.events().iter().nth_back(2).unwrap()["message"]["content"][0]["is_error"], true);
        assert_has(&run.err, "general 1");
    }
}

#[test]
fn an_interrupt_stops_them_all_with_their_commands() {
    let project = Project::new();
    play(&project, |prompt, results| match (prompt, results) {
        ("go", 0) => agents(&["a", "b", "c", "d", "e"]),
        ("go", _) => say("Back."),
        ("a", 0) => found_something(),
        ("a", _) => bash("echo $$ > pid; sleep 600"),
        _ => stalled(),
    });
    let tiller = project.spawn(&["-p", "--yolo", "go"]);
    let command = project.pid_in("pid");
    signal(tiller.id(), Signal::INT);
    tiller.wait_with_output().unwrap();
    wait_for("the command to end", || !is_alive(command));
    project.turn(&["-c", "again"], []);
    let results = told(&project, "go");
    assert_has(&results[0], "The nut is in f.");
    results[..4].iter().for_each(|result| assert_has(result, "stopped by the user"));
    assert_has(&results[4], "Not run");
}

#[test]
fn a_long_report_comes_back_as_its_ends_and_a_file_with_the_whole() {
    let project = Project::new();
    let report = format!("first\n{}last", "walnut pecan almond\n".repeat(10_000));
    let told = project.told(&[], [agent("look"), Reply { piece: 50_000, ..say(&report) }]).remove(0);
    assert!(told.len() < 25_000 && told.starts_with("first") && told.ends_with("last"));
    let file = told.split_once("the whole is in ").unwrap().1.split_once(" ]").unwrap().0;
    assert_eq!(project.read(file), report);
}
