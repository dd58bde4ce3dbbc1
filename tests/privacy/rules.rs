//! A deny rule holds as it reads.

use super::{SECRET, assert_never_sent};
use crate::support::{Project, assert_has, bash, read, say};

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
