//! The settings screen: its switches, tabs and drawer.

use super::{PRICED, overlay, sent, small};
use crate::support::{Project, Terminal, assert_has, assert_lacks, call, say};

#[test]
fn space_changes_what_is_sent_also_from_auto() {
    for (model, was_injected) in [("openai-chat/scripted-gpt", true), ("openai-chat/scripted", false)] {
        let project = Project::new();
        let screen = small(&project, &["-m", model]);
        let guidance = include_str!("../../assets/prompts/tool_use_enforcement.md").trim();
        for (key, is_injected) in
            [("space", !was_injected), ("space", was_injected), ("space", !was_injected), ("a", was_injected)]
        {
            ["f2", "down", key, "esc", "x"].iter().for_each(|key| screen.press(key));
            sent(&project, &screen);
            assert_eq!(project.server.last().system.contains(guidance), is_injected, "{model} after {key}");
        }
    }
}

#[test]
fn space_passes_over_the_value_that_auto_amounts_to() {
    let project = Project::new();
    let screen = small(&project, &[]);
    screen.press("f2");
    screen.enter("/edit_format");
    ["space", "esc", "esc", "x"].iter().for_each(|key| screen.press(key));
    sent(&project, &screen);
    assert_has(&project.server.last().raw, "apply_patch");
}

#[test]
fn the_first_view_shows_the_rubric_the_enforcement_and_what_was_stripped() {
    let project = Project::new();
    let steps = (0..4).map(|step| call("glob", serde_json::json!({ "pattern": format!("{step}") })));
    project.server.script(steps.chain([say("One.")]));
    let screen = small(&project, &["-m", "openai-chat/scripted-gpt", "--set=max_iterations=5", "go"]);
    screen.expect("One.");
    screen.expect_gone("interrupts");
    screen.send("again");
    sent(&project, &screen);
    screen.press("f2");
    screen.expect("Iteration 4/5");
    // The estimates move with the folder's name.
    insta::assert_snapshot!("settings", overlay(&screen).replace(|c: char| c.is_ascii_digit(), "#"));
}

#[test]
fn a_wide_screen_has_a_drawer_whose_switches_and_tabs_take_clicks() {
    let project = Project::new();
    project.configure(PRICED);
    project.server.script([say("Ripe.").billed(70_000, 0, 0)]);
    let screen = Terminal::start(&project, &["go"], (120, 40));
    screen.expect("Ripe.");
    screen.press("f2");
    screen.click("[○ ] Code-mode rubric");
    screen.expect("[ ●] Code-mode rubric");
    screen.expect("Rubric injected");
    for in_view in ["Ripe.", "$0.21"] {
        assert_has(&screen.text(), in_view);
    }
    screen.click("5 All");
    screen.expect("strip_budget_warnings");
    screen.press("2");
    screen.expect("Mask old results");
    assert_lacks(&screen.text(), "Budget warnings");
}

#[test]
fn own_measures_are_counted_and_one_that_was_never_set_is_just_off() {
    let project = Project::new();
    project.write(project.config.join("steering/terse.md"), "Say walnut.");
    let screen = Terminal::start(&project, &[], (110, 50));
    screen.expect("Ask for a change");
    screen.press("f2");
    screen.expect("Your own measures     1 file");
    let text = screen.text();
    let row = text.lines().find(|row| row.contains("terse")).unwrap();
    assert!(row.trim_end_matches([' ', '│']).ends_with("  off"), "{row}");
}
