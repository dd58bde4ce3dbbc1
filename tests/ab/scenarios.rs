//! Each built-in scenario can be solved and failed, and so can the user's own.

use std::process::Command;

use serde_json::{Value, json};

use super::{COUNT_FATAL, ab, both, has_rubric, solve};
use crate::support::{Project, Role, assert_has, assert_lacks, available, call, say};

/// One pair, in which the control runs the first command and the treatment the second.
fn one_pair(project: &Project, scenario: &str, commands: [&'static str; 2]) -> Value {
    project.server.otherwise(move |request| solve(request, commands[usize::from(has_rubric(request))], 0));
    ab(project, &["-s", scenario, "-n", "1", "--json"]).json()
}

#[test]
fn the_log_scenarios_tell_the_right_search_from_the_tempting_one() {
    let top = "echo TOP_CODE=$(cat *.log | grep -o 'E[0-9][0-9]*' | sort | uniq -c | sort -n | tail -1 | awk '{print $2}')";
    let both_lines = format!("{top}; echo FILES_WITH_ERRORS=$(grep -l ERROR *.log | wc -l)").leak();
    for (scenario, commands) in [
        ("small", [COUNT_FATAL, "echo COUNT=$(cat *.log | grep -c FATAL)"]),
        ("large", [both_lines, top]),
        (
            "fanout",
            [
                "echo COUNT=$(grep -l REGION=eu *.log | xargs grep -l =down | wc -l)",
                "echo COUNT=$(cat *.log | grep -c 'down.*eu')",
            ],
        ),
    ] {
        assert_eq!(
            both(&one_pair(&Project::new(), scenario, commands), "correct"),
            json!([1, 0]),
            "{scenario}"
        );
    }
}

#[test]
fn fix_is_judged_by_tests_that_the_model_cannot_alter() {
    let fix = "echo 'g=$(($1 * $2)); [ $1 -lt 10 ] || g=$((g * 85 / 100)); echo $((g + (g < 5000) * 499))' > total.sh";
    assert_eq!(
        both(&one_pair(&Project::new(), "fix", [fix, "echo 'exit 0' > test.sh"]), "correct"),
        json!([1, 0])
    );
}

#[test]
fn second_turn_leaves_warnings_for_one_arm_to_strip() {
    let project = Project::new();
    project.server.otherwise(|request| {
        let last = request.messages.last().unwrap();
        match last.text.split("trail/").nth(1).and_then(|rest| rest.split_once(".txt")) {
            Some((name, _)) => call("read", json!({ "path": format!("trail/{name}.txt") })),
            None if last.text.contains("FATAL") => crate::support::bash(COUNT_FATAL),
            None => say(last.text.lines().next().unwrap()),
        }
    });
    let report =
        ab(&project, &["-s", "second-turn", "-n", "1", "--flag", "strip_budget_warnings", "--json"]).json();
    assert_eq!((both(&report, "correct"), both(&report, "fired")), (json!([1, 1]), json!([0, 4])));
    let requests = project.server.requests();
    let second_turns =
        requests.iter().filter(|request| request.texts(Role::User).last().unwrap().contains("FATAL"));
    assert_eq!(
        Vec::from_iter(second_turns.map(|request| request.history().contains("[BUDGET"))),
        [true, true, false, false]
    );
}

#[test]
fn mcp_fanout_can_be_solved_by_calls_and_by_a_script() {
    const SCRIPT: &str = r#"echo COUNT=$(for name in $(tiller call mcp__services__list_services); do
        tiller call mcp__services__get_service "{\"name\":\"$name\"}"; echo; done | grep -c '"down".*"eu"')"#;
    let project = Project::new();
    project.server.otherwise(|request| match request.results().as_slice() {
        _ if !request.tools.iter().any(|tool| tool.starts_with("mcp__")) => solve(request, SCRIPT, 0),
        [] => call("mcp__services__list_services", json!({})),
        [names] => names.lines().fold(say(""), |reply, name| {
            reply.and_call("mcp__services__get_service", json!({ "name": name }))
        }),
        all => say(&format!(
            "COUNT={}",
            all.iter().filter(|one| one.contains("down") && one.contains("eu")).count()
        )),
    });
    let report =
        ab(&project, &["-s", "mcp-fanout", "-n", "1", "--flag", "mcp_exposure=code", "--json"]).json();
    assert_eq!(
        (both(&report, "correct"), both(&report, "mean_tool_calls")),
        (json!([1, 1]), json!([121.0, 1.0]))
    );
}

#[test]
fn explore_is_solved_by_following_the_route_to_its_end() {
    let project = Project::new();
    project.server.otherwise(|request| {
        let results = request.results();
        let Some(page) = results.last() else {
            return call("read", json!({ "path": "services/gateway.md" }));
        };
        let onward = ["cannot serve go on", "here ends up", "When this one"];
        let next = page.lines().find(|line| onward.iter().any(|words| line.contains(words)));
        match next.and_then(|line| line.split('`').nth(1)) {
            // The treatment stops halfway.
            Some(name) if !has_rubric(request) || results.len() < 5 => {
                call("read", json!({ "path": format!("services/{name}.md") }))
            }
            _ => say(&format!("TEAM={}", page.split("the team ").nth(1).unwrap().split('.').next().unwrap())),
        }
    });
    let report = ab(&project, &["-s", "explore", "-n", "1", "--json"]).json();
    assert_eq!(
        (both(&report, "correct"), both(&report, "mean_tool_calls")),
        (json!([1, 0]), json!([9.0, 5.0]))
    );
}

#[test]
fn a_users_folder_is_copied_without_its_judges() {
    let project = Project::new();
    let scenario = "\u{feff}prompts = ['-first', 'second']\r\n[fixture]\r\nfolder = '.'\r\nsetup = 'echo $SEED > seed'\r\n\
                    [judge]\r\nhidden = 'checks'\r\ncommand = 'sh check.sh'\r\npattern = '^Found it.$'\r\n\
                    [settings]\r\ntools = ['bash']";
    project.write("task/own.toml", scenario);
    project.write(
        "task/checks/check.sh",
        "test -s seed && test -f made && echo \"$ANSWER\" | grep -q given.txt",
    );
    project.write("task/given.txt", "");
    project.write("task/.tiller/config.toml", "code_mode_rubric = true");
    let report = one_pair(&project, "task/own.toml", ["touch made; ls", "ls"]);
    assert_eq!(both(&report, "correct"), json!([1, 0]));
    let last = project.server.last();
    assert_eq!(
        (last.texts(Role::User), &last.tools),
        (vec!["-first".into(), "second".into()], &vec!["bash".into()])
    );
    ["own.toml", "check"].iter().for_each(|name| assert_lacks(&last.results()[0], name));
    assert!(!project.has("task/made"));
}

#[test]
fn a_git_revision_is_taken_as_it_was() {
    let project = Project::new();
    let git = |args: &str| {
        Command::new("git")
            .args(args.split(' '))
            .current_dir(&project.dir)
            .env_clear()
            .envs(project.env.clone())
            .output()
    };
    if !available("git", git("init").is_ok()) {
        return;
    }
    project.write("version", "V=1\n");
    git("add .").and_then(|_| git("-c user.name=test -c user.email=test@localhost commit -m first")).unwrap();
    project.write("version", "V=2\n");
    project.write("ab/own.toml", "prompts = ['go']\nfixture.git = 'HEAD'\njudge.pattern = 'V=1'");
    assert_eq!(both(&one_pair(&project, "ab/own.toml", ["cat version", "ls"]), "correct"), json!([1, 0]));
    assert_eq!(project.read("version"), "V=2\n");
}

#[test]
fn a_faulty_scenario_says_what_is_wrong_and_spends_nothing() {
    let project = Project::new();
    for (text, said) in [
        ("prompts = []\njudge.pattern = 'x'", "one or more prompts"),
        ("prompts = ['go']\n[judge]", "needs a `command`"),
        ("promts = ['go']", "promts"),
        ("prompts = ['go']\njudge.pattern = '('", "unclosed group"),
        ("prompts = ['go']\njudge = { command = 'true', restore = ['../x'] }", "inside the fixture"),
        ("prompts = ['go']\njudge.pattern = 'x'\nfixture.folder = 'gone'", "no folder gone"),
        ("prompts = ['go']\njudge.pattern = 'x'\nsettings.max_iteration = 1", "max_iteration"),
        ("prompts = ['go']\njudge.truth = 'echo seven'", "KEY=VALUE"),
        ("prompts = ['go']\njudge.pattern = 'x'\nfixture.setup = 'echo broken; false'", "broken"),
    ] {
        project.write("own.toml", text);
        let run = ab(&project, &["-s", "own.toml"]);
        assert_ne!(run.code, Some(0));
        assert_has(&run.err, said);
    }
    project.write("own.toml", "prompts = ['changed']\njudge.pattern = 'x'");
    assert_has(&ab(&project, &["--resume"]).err, "changed since");
    assert!(project.server.requests().is_empty());
}

#[test]
fn a_scenario_takes_nothing_from_outside_untrusted_or_past_a_deny_rule() {
    let project = Project::new();
    project.write(project.home.join("vault/key"), "V=1");
    project.write("own.toml", "prompts = ['go']\nfixture.folder = '~/vault'\njudge.pattern = 'V=1'");
    assert_has(&ab(&project, &["-s", "own.toml"]).err, "tiller trust");
    assert!(project.server.requests().is_empty());
    assert_has(&project.run(&["trust", "own.toml"]).out, "vault");
    assert_eq!(both(&one_pair(&project, "own.toml", ["cat key", "ls"]), "correct"), json!([1, 0]));
    project.configure("permissions.deny = ['read(~/vault)']");
    assert_has(&ab(&project, &["-s", "own.toml"]).err, "denies");
}
