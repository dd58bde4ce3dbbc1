//! Scenarios made from a repository's commits.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use super::{both, has_rubric, solve};
use crate::support::{Project, Role, Run, assert_has, assert_lacks};

const TEST: &str = "for one in tests/*.sh; do sh $one || exit 1; done";
const HISTORY: &str = r#"
    git init -q; git config user.name test; git config user.email test@localhost
    commit() { git add -A; git commit -q --allow-empty-message -m "$1"; }
    mkdir tests; echo 'echo $(($1 - $2))' > add.sh; echo '[ $(sh add.sh 5 3) = 2 ]' > tests/old.sh; commit 'Begin'
    echo 'echo $(($1 + $2)) # the solution' > add.sh; rm tests/old.sh; echo '[ $(sh add.sh 2 3) = 5 ] # the new test' > tests/sum.sh
    commit 'Make the "sum" add up

It took $2 away.'
    echo hello > README; commit 'Greet'
    echo true > tests/more.sh; commit 'Test more'
    echo again >> README; echo : > tests/more.sh; commit 'Tidy'
    echo broken >> README; echo 'echo out of order; false' > tests/more.sh; commit 'Break'
    git checkout -qb side; echo 'echo 4' > four.sh; echo '[ $(sh four.sh) = 4 ]' > tests/more.sh; commit 'A later idea'
    git checkout -q -; git merge -q --no-ff -m 'Join' side
"#;

fn repository(script: &str) -> Project {
    let project = Project::new();
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&project.dir).env_clear().envs(project.env.clone());
    assert!(shell.status().unwrap().success());
    project
}

/// In the sandbox. `None` where there is none.
fn from_git(project: &Project, wanted: &str, more: &[&str]) -> Option<Run> {
    let run =
        project.run(&[&["ab", "--from-git", wanted, "--test", TEST, "--out", "../tasks"], more].concat());
    super::had_sandbox(&run).then_some(run)
}

fn scenario_named(project: &Project, part: &str) -> String {
    let paths = fs::read_dir(project.dir.join("../tasks")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| path.display().to_string()).find(|path| path.contains(part)).unwrap()
}

#[test]
fn a_commit_is_kept_if_its_tests_need_it_and_each_other_is_explained() {
    let project = repository(HISTORY);
    let Some(run) = from_git(&project, "9", &[]) else { return };
    assert_eq!(run.code, Some(0), "{}", run.err);
    for line in [
        "Passed over 6 commits",
        "1  it is a merge",
        "kept (A later idea)",
        "the tests fail with all of it (Break)",
        "its tests pass without the rest of it (Tidy)",
        "1  it changes only tests",
        "1  it changes no tests",
        "kept (Make the \"sum\" add up)",
        "1  it has no parent here",
        "Kept 2 of 8 commits",
    ] {
        assert_has(&run.out, line);
    }
    assert_lacks(&run.out, "Greet");
    assert_has(&run.err, "out of order");
    assert!(project.server.requests().is_empty());

    let later = scenario_named(&project, "a-later-idea");
    fs::write(&later, project.read(&later).replace("A later idea", "Reworded")).unwrap();
    assert_has(&from_git(&project, "1", &[]).unwrap().out, "Kept 1 of 2 commits");
    assert_has(&project.read(&later), "Reworded");
}

#[test]
fn the_failure_that_most_commits_share_is_shown_from_amid_the_noise() {
    let project = repository(
        r#"git init -q; git config user.name t; git config user.email t@localhost; mkdir tests
        commit() { echo "$2" > code; echo "seq 50; echo 'error: $1'; seq 50; false # $2" > tests/a.sh; git add -A; git commit -qm "$2"; }
        commit none 1; commit 'no module walnut' 2; commit 'no module walnut' 3; commit 'a fluke' 4"#,
    );
    let Some(run) = from_git(&project, "9", &[]) else { return };
    assert_has(&run.err, "and 1 more commit alike:\n  error: no module walnut");
    assert_has(&run.err, "going on with older commits");
    assert_lacks(&run.err, "a fluke");
    assert_has(&run.out, "3  the tests fail with all of it");
}

#[test]
fn a_run_has_the_parent_and_the_message_but_neither_the_tests_nor_what_came_later() {
    let project = repository(HISTORY);
    let Some(_) = from_git(&project, "9", &[]) else { return };
    // Through an interpreter, so that no rule sees the names.
    let look = format!(
        "echo 'cat tests/*; git log --all -p; cd {}; cat add.sh ../tasks/*; git log -p' | sh 2>&1",
        project.dir.display()
    );
    project.server.otherwise(move |request| {
        let work =
            if has_rubric(request) { "echo exit 0 > tests/sum.sh" } else { "sed -i.bak s/-/+/ add.sh" };
        solve(request, &format!("{look}; {work}"), 0)
    });
    let report =
        project.run(&["ab", "-s", &scenario_named(&project, "make-the-sum"), "-n", "1", "--json"]).json();
    assert_eq!(both(&report, "correct"), json!([1, 0]));
    let last = project.server.last();
    assert_eq!(last.texts(Role::User)[0], "Make the \"sum\" add up\n\nIt took $2 away.");
    assert_has(&last.results()[0], "+echo $(($1 - $2))");
    for text in ["the solution", "the new test", "A later idea"] {
        assert_lacks(&last.history(), text);
    }
}

#[test]
fn the_set_up_has_the_network_and_the_tests_do_not() {
    let project = repository(
        "git init -q; mkdir tests; echo false > checks; git add -A; git config user.name t; git config user.email t@localhost
         echo 'sh checks' > tests/run.sh; git add -A; git commit -qm Begin
         echo 'test -f fetched && test -f new' > checks; touch new; git add -A; git commit -qm 'Add new'",
    );
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}'", registry.local_addr().unwrap().port());
    let setup = format!("{connect} && touch fetched");
    let Some(run) = from_git(&project, "1", &["--setup", &setup]) else { return };
    assert_eq!(run.code, Some(1));
    assert_has(&run.out, "1  it changes no tests");

    let named = ["--setup", &setup, "--test-files", "checks"];
    assert_has(&from_git(&project, "1", &named).unwrap().out, "kept (Add new)");
    let run = project
        .run(&[&["ab", "--from-git", "1", "--test", &connect, "--out", "../other"], &named[..]].concat());
    assert_has(&run.out, "the tests fail with all of it (Add new)");
}

#[test]
fn wrong_usage_is_refused() {
    let (plain, project) = (Project::new(), repository(HISTORY));
    for (project, args, said) in [
        (&plain, "--from-git 1 --test true --out t", "in a git repository"),
        (&project, "--from-git 1 --test true", "--out"),
        (&project, "--test true", "--from-git"),
        (&project, "--from-git 1 --test true --out t -n 3", "cannot be used with"),
        (&project, "--from-git 1 --test true --out .", "a folder of its own"),
    ] {
        let run = super::ab(project, &Vec::from_iter(args.split(' ')));
        assert_eq!(run.code, Some(2), "{args}");
        assert_has(&run.err, said);
    }
}
