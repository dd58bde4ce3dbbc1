//! Advice on another agent's log names that agent's commands and settings, and none of tiller's.

use super::{Claude, wasteful};
use crate::support::{Project, Terminal, assert_has, assert_lacks, say};

#[track_caller]
fn assert_lacks_settings(text: &str) {
    let keys = tiller::internals::TABLE.iter().map(|row| row.key).filter(|key| key.contains('_'));
    for word in keys.chain(["--set", "tiller ab", "tiller already", "Turn on", "Mask", "Refresh"]) {
        assert_lacks(text, word);
    }
}

#[test]
fn reports_advise_in_claude_codes_terms_whatever_tillers_settings_are() {
    let project = Project::new();
    project.configure("code_mode_rubric = true\nlong_cache = true");
    let claude = wasteful(&project);
    for command in ["inspect", "usage"] {
        let printed = project.run(&[command, claude.name()]).out;
        project.run(&[command, claude.name(), "--html", "page.html"]);
        for report in [printed, project.read("page.html")] {
            for advice in ["Run /compact between tasks", "promptCacheTtl", "a line for CLAUDE.md"] {
                assert_has(&report, advice);
            }
            assert_lacks_settings(&report);
        }
    }
}

#[test]
fn usage_advises_each_agent_from_its_own_sessions() {
    let project = Project::new();
    wasteful(&project);
    project.turn(&["go"], [say("Gone.")]);
    let mut reader = Claude::start(&project, "reader");
    reader.user("Read it all");
    for file in ["a/one.rs", "b/two.rs", "c/three.rs"] {
        reader.read(file, 20_000, true);
    }
    assert_has(&project.run(&["inspect", reader.name()]).out, "a line for CLAUDE.md: Search before you read");
    let printed = project.run(&["usage"]).out;
    assert_has(&printed, "Claude Code: Keep the cache for an hour");
    assert_lacks_settings(&printed);
}

#[test]
fn the_inspector_copies_the_line_to_paste() {
    for args in [&["watch"][..], &["inspect", "--browse"]] {
        let project = Project::new();
        let claude = wasteful(&project);
        let screen = Terminal::start(&project, &[args, &[claude.name()]].concat(), (140, 45));
        if args == ["watch"] {
            screen.expect("▲ ");
            assert_lacks_settings(&screen.text());
            screen.press("f3");
            screen.expect("[Copy]");
        }
        screen.expect("Keep the cache for an hour");
        assert_lacks_settings(&screen.text());
        let text = screen.text();
        let (before, _) = text.rsplit_once(" Keep the cache for an hour").unwrap();
        screen.send(&before.chars().next_back().unwrap().to_string());
        screen.expect(r#"Copied; in ~/.claude/settings.json: "promptCacheTtl": "1h""#);
        screen.send("2");
        screen.expect("Request 72 of 72");
        screen.press("down");
        screen.expect("quieter commands, in CLAUDE.md");
        assert_lacks(&screen.text(), "drop");
    }
}

#[test]
fn the_json_says_that_its_settings_are_not_the_other_agents() {
    let project = Project::new();
    let report = project.run(&["usage", "--json", wasteful(&project).name()]).json();
    assert_has(&report["notes"].to_string(), "do not apply in another agent");
}

#[test]
fn usage_explains_its_savings_only_where_it_shows_one() {
    let project = Project::new();
    let mut claude = Claude::start(&project, "one");
    claude.pause(-12 * 120);
    // Masking would save here, which Claude Code cannot be told to do.
    for turn in 0..12 {
        claude.user("Read on");
        claude.read(&format!("{turn}.rs"), 4000, false);
        claude.pause(120);
    }
    let report = project.run(&["usage", "--json"]).json();
    assert_ne!(report["savings"]["changes"], serde_json::json!([]));
    assert_has(&report["notes"].to_string(), "Each saving is an estimate");
    let printed = project.run(&["usage"]).out;
    assert_lacks(&printed, "saves ~");
    assert_lacks(&printed, "Each saving");
    assert_has(&project.run(&["usage", wasteful(&project).name()]).out, "Each saving is an estimate");
}
