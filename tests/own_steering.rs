//! The user's own measures, the switches for instructions and skills, and flips that keep the cache.

use std::fs;

use crate::support::{KEY, Project, assert_has, assert_lacks, read, say, wait_for};

const PRICED: &str =
    "[models.'openai-chat/scripted']\nprice = { input = 4.0, output = 20.0, cache_read = 0.4 }";

fn system(project: &Project, flags: &[&str]) -> String {
    project.told(flags, []);
    project.server.last().system.clone()
}

#[test]
fn a_measure_is_on_when_switched_or_for_its_models() {
    let project = Project::new();
    project.write(project.config.join("steering/terse.md"), "walnut");
    project.write(".tiller/steering/named.md", "\u{feff}---\r\nmodels: [Script]\r\n---\r\npecan\r\n");
    let holds = |flags| ["walnut", "pecan"].map(|word| system(&project, flags).contains(word));
    assert_eq!(holds(&[]), [false, true]);
    assert_eq!(holds(&["--set=measures.terse=true", "--set=measures.named=false"]), [true, false]);
    assert_has(
        &project.turn(&["--set=measures.tense=true", "go"], [say("Done.")]).err,
        "no steering/tense.md",
    );
}

#[test]
fn a_key_in_a_measure_is_not_sent() {
    let project = Project::new();
    project.write(".tiller/steering/terse.md", format!("walnut {KEY}"));
    let system = system(&project, &["--set=measures.terse=true"]);
    assert_has(&system, "walnut");
    assert_lacks(&system, KEY);
}

#[test]
fn instructions_and_skills_are_switched_together_or_alone() {
    let project = Project::new();
    project.write("AGENTS.md", "walnut");
    project.write("CLAUDE.md", "pecan");
    project.write(".tiller/skills/shell/SKILL.md", "---\ndescription: almond\n---\nx");
    let holds = |flag| ["walnut", "pecan", "almond"].map(|word| system(&project, &[flag]).contains(word));
    assert_eq!(holds("--set=instructions=false"), [false, false, true]);
    assert_eq!(holds("--set=instructions.'CLAUDE.md'=false"), [true, false, true]);
    assert_eq!(holds("--set=skills.shell=false"), [true, true, false]);
}

#[test]
fn a_flip_is_appended_while_the_cache_is_warm_and_moves_once_it_is_cold() {
    let project = Project::new();
    project.configure(&format!("{PRICED}\ncache_lifetime_s = 3600"));
    project.write(".tiller/steering/terse.md", "Say walnut.");
    project.write("big", "plain words on a line\n".repeat(1500));
    project.told(&[], [read("big")]);
    let before = project.server.last().system.clone();
    for (value, note) in [("true", "applies from now on"), ("false", "no longer applies")] {
        project.told(&["-c", &format!("--set=measures.terse={value}")], [read("big")]);
        assert_eq!(project.server.last().system, before);
        assert_eq!(project.server.last().history().matches(note).count(), 1);
    }
    assert_has(
        &system(&project, &["-c", "--set=measures.terse=true", "--model=anthropic/scripted"]),
        "Say walnut.",
    );
    assert_eq!(project.server.last().raw.matches("Say walnut.").count(), 1);
}

#[test]
fn the_settings_screen_filters_unsets_and_creates_a_measure() {
    let mut project = Project::new();
    project.configure("fanout_nudge = true");
    project.env.push(("EDITOR".into(), "sh -c 'echo Say walnut. >> \"$0\"'".into()));
    let screen = project.screen(&[]);
    screen.press("f2");
    screen.expect("code_mode_rubric");
    screen.send("e");
    screen.enter("terse");
    screen.expect("  terse ");
    assert_has(&project.read(project.config.join("steering/terse.md")), "Say walnut.");
    screen.send("/fanout\r");
    screen.expect_gone("code_mode_rubric");
    screen.send("u");
    wait_for("the file", || {
        !fs::read_to_string(project.config.join("config.toml")).unwrap().contains("fanout_nudge")
    });
    assert_lacks(&screen.text(), "`");
}

#[test]
fn runs_of_an_experiment_get_what_is_under_test_and_nothing_else_of_the_users() {
    let project = Project::new();
    project.configure("check = 'false'\n[[hooks.SessionStart]]\ncommand = 'echo acorn'");
    project.write(project.home.join(".claude/CLAUDE.md"), "acorn");
    project.write(project.config.join("steering/terse.md"), "walnut");
    project.write("AGENTS.md", "pecan");
    project.write(".claude/skills/shell/SKILL.md", "---\ndescription: almond\n---\nx");
    project.server.otherwise(|_| say("Done."));
    for (flag, word) in
        [("measures.terse", "walnut"), ("instructions.'AGENTS.md'", "pecan"), ("skills.shell", "almond")]
    {
        let before = project.server.requests().len();
        let run = project.run(&["ab", "-n", "2", "--flag", flag, "--yolo"]);
        assert_eq!(run.code, Some(0), "{run:?}");
        let requests = project.server.requests().split_off(before);
        let count = |word| requests.iter().filter(|request| request.raw.contains(word)).count();
        assert_eq!((requests.len(), count(word)), (4, 2), "{flag}");
        assert_eq!(["walnut", "pecan", "almond", "acorn"].map(count).iter().sum::<usize>(), 2, "{flag}");
    }
    assert_has(&project.run(&["ab", "--flag", "measures.tense"]).err, "no steering/tense.md");
}
