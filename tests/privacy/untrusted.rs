//! A fresh clone.

use std::fs;
use std::os::unix::fs::symlink;

use super::SECRET;
use crate::support::{Project, assert_has, assert_lacks, say};

#[test]
fn it_chooses_nothing_that_costs_money_until_it_is_trusted() {
    let project = Project::new();
    let settings = "model = 'openai-chat/dear'\nmax_iterations = 5000\nreasoning_effort = 'max'\n\
                    compact_at = 'window'\nrepeat_guard = false\nmodels.'openai-chat/dear'.context_window = 9000000";
    project.write(".tiller/config.toml", settings);
    let run = project.turn(&["go"], [say("Done.")]);
    assert_has(&run.err, "model, max_iterations, reasoning_effort, compact_at, repeat_guard, models.");
    assert_eq!(project.server.last().body["model"], "scripted");

    project.run(&["trust"]);
    project.turn(&["go"], [say("Done.")]);
    assert_eq!(project.server.last().body["model"], "dear");

    project.write(".tiller/config.toml", "max_iterations = 5\ncode_mode_rubric = true");
    assert_lacks(&project.turn(&["go"], [say("Done.")]).err, "ignoring");
}

#[test]
fn a_settings_file_that_links_out_of_it_is_not_opened() {
    let json = format!(r#"{{"{SECRET}": 1, "mcpServers": "{SECRET}"}}"#);
    for (name, text) in [
        (".tiller/config.toml", SECRET),
        (".codex/config.toml", &format!("{SECRET} = 1")),
        (".claude/settings.json", &json),
        (".claude/settings.local.json", &json),
        (".mcp.json", &json),
    ] {
        let project = Project::new();
        let (outside, link) = (project.write(project.home.join("private"), text), project.dir.join(name));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(outside, link).unwrap();
        let (run, doctor) = (project.turn(&["go"], [say("Done.")]), project.run(&["doctor"]));
        assert_has(&run.err, "ignoring this project's link until");
        assert_lacks(&[run.out, run.err, doctor.out, doctor.err].concat(), SECRET);
    }
}

#[test]
fn a_linked_settings_folder_counts_once_it_is_trusted() {
    let project = Project::new();
    project.write(project.home.join("shared/config.toml"), "tools = ['read']");
    symlink(project.home.join("shared"), project.dir.join(".tiller")).unwrap();
    project.told(&[], []);
    assert_ne!(project.server.last().tools, ["read"]);
    assert_has(&project.run(&["trust"]).out, "shared/config.toml");
    project.told(&[], []);
    assert_eq!(project.server.last().tools, ["read"]);
}

#[test]
fn a_scenario_that_asks_for_more_runs_only_once_it_is_trusted() {
    let project = Project::new();
    project.server.otherwise(|_| say("Done."));
    let mark = project.home.join("ran");
    let ab = |settings: &str| {
        project.write("s.toml", format!("prompts = ['go']\njudge.pattern = 'Done'\n{settings}"));
        project.run(&["ab", "--yolo", "-s", "s.toml", "-n", "1"])
    };
    let hook = format!("settings.hooks.SessionStart = [{{ command = 'touch {}' }}]", mark.display());
    for settings in [
        &hook,
        "settings.mcp.x = { command = 'true' }",
        "settings.sandbox.writable = ['~']",
        "settings.permissions.allow = ['unsandboxed']",
        "settings.model = 'openai-chat/dear'",
        "fixture.network = true",
    ] {
        let run = ab(settings);
        assert_eq!(run.code, Some(2), "{settings}");
        assert_has(&run.err, "`tiller trust ");
    }
    assert!(project.server.requests().is_empty() && !mark.exists());

    ab(&hook);
    assert_has(&project.run(&["trust", "s.toml"]).out, "touch");
    assert_eq!(ab(&hook).code, Some(0));
    assert!(mark.exists());
    assert_eq!(ab(&hook.replace("touch", "rm")).code, Some(2));
}
