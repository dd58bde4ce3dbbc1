//! Sub-agents on the full screen.

use super::{PRICES, agents, play, read, stalled, told, write};
use crate::support::{Project, Reply, assert_has, say, wait_for};

#[test]
fn each_child_shows_its_step_and_cost_opens_to_its_own_pages_and_stops_alone() {
    let project = Project::new();
    project.configure(PRICES);
    play(&project, |prompt, results| match (prompt, results) {
        ("go", 0) => agents(&["quick", "slow"]).billed(1000, 0, 0),
        ("go", _) => say("Both are back.").billed(1000, 0, 0),
        ("slow", 0) => Reply { text: "Looking for walnuts.".into(), ..read("f") }.billed(2000, 0, 0),
        ("slow", _) => stalled(),
        _ => say("Quick report.").billed(4000, 0, 0),
    });
    let screen = project.screen(&["go"]);
    ["general 2", "step 2 · working", "$2.00", "Sub-agents", "$7.00"]
        .iter()
        .for_each(|part| screen.expect(part));
    screen.press("ctrl+t");
    screen.expect("stop this sub-agent");
    screen.press("enter");
    screen.expect("Looking for walnuts.");
    screen.press("f3");
    screen.expect("$2.00 · 1 request");
    screen.press("esc");
    screen.press("x");
    screen.expect("general 2 · stopped");
    screen.press("esc");
    screen.press("esc");
    screen.expect("Both are back.");
    assert_eq!(told(&project, "go")[0], "Quick report.");
    assert_has(&told(&project, "go")[1], "stopped by the user");
}

#[test]
fn a_childs_question_bears_its_name_and_its_change_is_undone_with_the_turn() {
    let project = Project::new();
    project.server.script([agents(&["task"]), write("made", "x"), say("Made."), say("All done.")]);
    let screen = project.screen(&["--set", "permission_mode=ask", "go"]);
    screen.expect("general 1 asks: Make this change?");
    screen.answer("y");
    screen.expect("All done.");
    assert!(project.has("made"));
    screen.press("ctrl+u");
    screen.enter("/undo");
    wait_for("the undo", || !project.has("made"));
}
