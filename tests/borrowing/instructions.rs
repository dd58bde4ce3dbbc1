//! Instruction files, their imports and rules.

use std::os::unix::fs::symlink;

use super::trust;
use crate::support::{Project, assert_has, assert_lacks, read, say, write};

fn system(project: &Project) -> String {
    project.told(&[], []);
    project.server.last().system.clone()
}

#[test]
fn each_text_is_loaded_once_and_code_imports_nothing() {
    let project = Project::new();
    project.write(
        "AGENTS.md",
        "# AGENTS.md\n\nwalnut\n\nSee @docs/a.md, not `@docs/no.md`.\n```\n@docs/no.md\n```\n",
    );
    project.write("CLAUDE.md", "@AGENTS.md\n<!-- acorn -->\npecan\n");
    project.write(".claude/CLAUDE.md", "# CLAUDE.md\r\npecan\r\nalmond\r\n");
    project.write("CLAUDE.local.md", "hazel");
    project.write(".claude/rules/style/all.md", "---\ndescription: x\n---\ncashew");
    project.write("docs/a.md", "first @b.md @../AGENTS.md");
    for (name, next) in [("b", "c"), ("c", "d"), ("d", "e"), ("e", "a")] {
        project.write(format!("docs/{name}.md"), format!("hop-{name}\n@{next}.md"));
    }
    project.write("docs/no.md", "acorn");
    let system = system(&project);
    for word in ["walnut", "pecan", "almond", "hazel", "cashew", "first @b.md", "hop-d"] {
        assert_eq!(system.matches(word).count(), 1, "{word} in {system}");
    }
    for word in ["acorn", "hop-e", "description: x"] {
        assert_lacks(&system, word);
    }
    assert_has(&project.run(&["doctor"]).out, "more than 4 imports deep");
}

#[test]
fn the_users_other_instructions_stand_in_for_tillers() {
    let project = Project::new();
    let files = [
        project.home.join(".codex/AGENTS.md"),
        project.home.join(".claude/CLAUDE.md"),
        project.config.join("AGENTS.md"),
    ];
    for (number, file) in files.iter().enumerate() {
        project.write(file, format!("walnut-{number}"));
        let system = system(&project);
        assert_has(&system, &format!("walnut-{number}"));
        assert_eq!(system.matches("walnut").count(), 1);
    }
}

#[test]
fn a_project_imports_nothing_from_outside_until_trusted_and_nothing_denied() {
    let project = Project::new();
    project.configure("permissions.deny = ['read(.env)']");
    project.write(".env", "walnut-1");
    project.write(project.home.join("private"), "walnut-2");
    symlink(project.write(project.home.join("linked"), "walnut-3"), project.dir.join("CLAUDE.local.md"))
        .unwrap();
    project.write("CLAUDE.md", "@.env\n@~/private\n");
    assert_has(&project.turn(&["go"], [say("Done.")]).err, "imports");
    assert_lacks(&project.server.last().raw, "walnut");
    assert_has(&trust(&project), "private");
    let system = system(&project);
    assert_eq!(["walnut-1", "walnut-2", "walnut-3"].map(|word| system.contains(word)), [false, true, true]);
}

#[test]
fn no_kind_of_file_leads_out_of_a_project_untrusted_or_past_a_deny_rule() {
    let kinds = [
        ("AGENTS.md", "go"),
        (".claude/rules/a.md", "go"),
        (".agents/skills/a/SKILL.md", "go"),
        (".tiller/commands/a.md", "/a"),
        (".tiller/steering/a.md", "go"),
        (".claude/agents/a.md", "go"),
    ];
    for (name, prompt) in kinds {
        for is_folder_link in [false, true].into_iter().take(name.split('/').count()) {
            let project = Project::new();
            let private =
                project.write(project.home.join("out").join(name), "---\ndescription: walnut\n---\nwalnut");
            let (mut target, mut link) = (private, project.dir.join(name));
            if is_folder_link {
                _ = (target.pop(), link.pop());
            }
            std::fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(target, link).unwrap();
            project.server.otherwise(|_| say("Done."));
            let is_sent = |settings: &str| {
                project.configure(&format!("measures.a = true\n{settings}"));
                let told = project.run(&["-p", prompt]).err;
                let is_sent =
                    project.server.take_requests().iter().any(|request| request.raw.contains("walnut"));
                assert!(is_sent || told.contains("trust") || told.contains("denies"), "{name}: {told}");
                is_sent
            };
            assert!(!is_sent(""), "{name}");
            trust(&project);
            assert!(is_sent(""), "{name}");
            assert!(!is_sent("permissions.deny = ['read(~/out)']"), "{name}");
        }
    }
}

#[test]
fn a_link_into_gits_own_folder_needs_trust() {
    let project = Project::new();
    symlink(project.write(".git/config", "# walnut"), project.dir.join("AGENTS.md")).unwrap();
    assert_lacks(&system(&project), "walnut");
}

#[test]
fn the_same_words_in_two_folders_are_told_for_both_but_not_again_below() {
    let project = Project::new();
    for folder in ["first", "second", "second/below"] {
        project.write(format!("{folder}/AGENTS.md"), "---\nwalnut\n---\nEdit nothing here.");
        project.write(format!("{folder}/a"), "one");
    }
    project.told(&[], [read("first/a"), read("second/below/a")]);
    let history = project.server.last().history();
    assert_eq!(history.matches("walnut").count(), 2, "{history}");
    assert_has(&history, "first/AGENTS.md");
    assert_has(&history, "second/AGENTS.md");
}

#[test]
fn a_folders_instructions_are_told_though_the_roots_quote_them() {
    let project = Project::new();
    project.write("AGENTS.md", "## Only under docs/\nDo not run the tests.");
    project.write("api/AGENTS.md", "Do not run the tests.");
    project.told(&[], [write("api/a", "x")]);
    assert_has(&project.server.last().history(), "api/AGENTS.md\nDo not run the tests.");
}

#[test]
fn only_a_rule_loses_its_leading_block() {
    let mut project = Project::new();
    project.dir = project.dir.join("rules/app");
    project.write("AGENTS.md", "---\nwalnut: first\n---\npecan");
    assert_has(&system(&project), "walnut: first");
}

#[test]
fn a_rule_with_an_unusable_glob_is_named_and_keeps_its_other_globs() {
    let project = Project::new();
    project.write("a.txt", "one");
    project.write(".claude/rules/x.md", format!("---\npaths: {}, *.txt\n---\nwalnut", "?".repeat(200_000)));
    assert_has(&project.turn(&["go"], [read("a.txt"), say("Done.")]).err, "longer than");
    assert_has(&project.server.last().history(), "walnut");
}

#[test]
fn a_subfolders_text_is_appended_once_at_the_first_touch() {
    let project = Project::new();
    project.write("web/CLAUDE.md", "walnut");
    project.write("web/src/a.ts", "one");
    project.write(".claude/rules/types.md", "---\npaths:\n  - \"web/**/*.{ts,tsx}\"\n---\npecan");
    project.told(&[], [write("top.ts", "x"), write("web/b.js", "x"), read("web/src/a.ts"), read("web/b.js")]);
    project.told(&["-c"], [read("web/src/a.ts")]);
    let requests = project.server.requests();
    let counts: Vec<_> = requests
        .iter()
        .map(|request| ["walnut", "pecan"].map(|word| request.raw.matches(word).count()))
        .collect();
    assert_eq!(counts, [[0, 0], [0, 0], [1, 0], [1, 1], [1, 1], [1, 1], [1, 1]]);
    assert_eq!(requests[6].system, requests[0].system);
    let screen = project.screen(&["-c"]);
    screen.press("f3");
    screen.send("2");
    screen.expect("web/CLAUDE.md");
}
