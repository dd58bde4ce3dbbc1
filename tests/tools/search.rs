//! `grep` and `glob`.

use serde_json::json;

use super::together;
use crate::support::{Project, Reply, assert_has, call};

fn grep(pattern: &str) -> Reply {
    call("grep", json!({ "pattern": pattern }))
}

fn glob(pattern: &str) -> Reply {
    call("glob", json!({ "pattern": pattern }))
}

#[test]
fn searches_are_sorted_and_follow_ignore_files() {
    let project = Project::new();
    project.write(".gitignore", "built/\r\n");
    for name in ["b.rs", "a/z.rs", "a/b/c.rs", ".hidden.rs", "built/x.rs", ".git/y.rs"] {
        project.write(name, "first\r\nneedle\r\n");
    }
    project.write("binary", "\0needle\n");
    project.write(
        "wide.txt",
        "\u{feff}needle\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let narrowed = call("grep", json!({ "pattern": "(?i)FIRST", "path": "a", "glob": "c.*" }));
    let absolute = glob(&format!("{}/a/*.rs", project.dir.display()));
    let told = project.told(
        &[],
        [together([
            grep("^needle$"),
            glob("*.rs"),
            glob("a/*.rs"),
            absolute,
            narrowed,
            grep("("),
            grep("hay"),
        ])],
    );
    assert_eq!(
        told[..5],
        [
            ".hidden.rs:2:needle\na/b/c.rs:2:needle\na/z.rs:2:needle\nb.rs:2:needle\nwide.txt:1:needle",
            ".hidden.rs\na/b/c.rs\na/z.rs\nb.rs",
            "a/z.rs",
            "a/z.rs",
            "a/b/c.rs:1:first",
        ]
    );
    assert_has(&told[5], "not a valid regex");
    assert_eq!(told[6], "No matches.");
}

#[test]
fn searches_state_what_they_cut() {
    let project = Project::new();
    (100..350).for_each(|n| drop(project.write(format!("{n}.log"), "x\nx\n")));
    let told = project.told(&[], [together([grep("x"), glob("*.log")])]);
    assert_has(&told[0], "199.log:2:x\n[The first 200 of 500 matches");
    assert_has(&told[1], "299.log\n[The first 200 of 250 files");
}
