//! A deny rule holds as it reads.

use super::{SECRET, assert_never_sent};
use crate::support::{Project, assert_has, bash, read, say};
use crate::tools::sandbox::{KINDS, in_each, succeeds};

#[test]
fn a_wildcard_holds_for_commands_outside_the_project() {
    in_each(&KINDS, |project, flags| {
        project.configure("permissions.deny = ['read(~/vault/*.pem)', 'read(~/deep/**/key)']");
        ["vault/site.pem", "deep/a/b/key"]
            .iter()
            .for_each(|name| _ = project.write(project.home.join(name), SECRET));
        project.write(project.home.join("vault/note"), "walnut");
        assert_has(&project.told(flags, [bash("grep -r . ~")])[0], "walnut");
        assert_never_sent(project, SECRET);
    });
}

#[test]
fn it_holds_in_an_ignored_folder_and_says_where_it_cannot() {
    in_each(&["bubblewrap"], |project, flags| {
        project.configure("permissions.deny = ['read(*.pem)']");
        project.write(".gitignore", "certs\n");
        project.write("certs/site.pem", SECRET);
        project.write("tracked.pem", "");
        assert!(succeeds(&project.dir, "git init -q && git add ."));
        let turn = || {
            project.turn(&[flags, &["go"]].concat(), [bash("grep -r . certs"), bash("ls"), say("Done.")]).err
        };
        assert_eq!(turn().matches("commands can read tracked.pem").count(), 1);
        assert_never_sent(project, SECRET);
        (0..200).for_each(|number| _ = project.write(format!("many/{number}.pem"), ""));
        assert_has(&turn(), "beyond 200 matches");
    });
}

#[test]
fn an_odd_space_does_not_void_it() {
    let project = Project::new();
    project.configure(
        "permissions.deny = ['bash(touch\u{a0}a)', 'bash(touch  b)', 'bash(touch\u{200b} c)', 'read(my\u{202f}notes)']",
    );
    project.write("my notes", SECRET);
    project.write("my\u{202f}notes", SECRET);
    let calls =
        [bash("touch a"), bash("touch b"), bash("touch c"), read("my notes"), read("my\u{202f}notes")];
    project.told(&["--yolo"], calls).iter().for_each(|told| assert_has(told, "denies this"));

    project.configure("permissions.deny = ['mcp__notes\u{a0}*']");
    assert_has(&project.run(&["-p", "go"]).err, "has a space in its tool's name");
}

#[test]
fn another_case_is_denied_only_where_it_names_the_same_file() {
    let project = Project::new();
    project.configure("permissions.deny = ['read(secrets/**)']");
    project.write("secrets/note", "denied");
    let is_same_file = project.has("Secrets/note");
    project.write("Secrets/note", "other");
    let told = project.told(&[], [read("Secrets/note")]);
    assert_has(&told[0], if is_same_file { "denies this" } else { "other" });
}

#[test]
fn it_holds_in_an_experiment() {
    let project = Project::new();
    project.configure("permissions.deny = ['read(private/**)', 'read(*.pem)']");
    project.write(
        project.home.join(".claude/settings.json"),
        r#"{"permissions": {"deny": ["Read(~/vault/**)"]}}"#,
    );
    let files = [project.home.join("vault/key"), "private/key".into(), "deep/site.pem".into()]
        .map(|name| project.write(name, SECRET).display().to_string());
    project
        .server
        .otherwise(move |request| files.get(request.results().len()).map_or(say("Done."), |file| read(file)));
    assert_eq!(project.run(&["ab", "--yolo", "-n", "1"]).code, Some(0));
    assert_eq!(project.server.last().results().len(), 3);
    assert_never_sent(&project, SECRET);
}
