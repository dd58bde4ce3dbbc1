//! `apply_patch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::{edit, read, together, write};
use crate::support::Terminal;
use crate::support::{Project, Reply, assert_has, call};

const PATCH: &[&str] = &["-m", "openai-chat/gpt"];

fn patch(body: &str) -> Reply {
    call("apply_patch", json!({ "patch": format!("*** Begin Patch\n{body}\n*** End Patch\n") }))
}

#[test]
fn the_format_decides_which_tool_is_offered() {
    let project = Project::new();
    for (model, setting, expected) in [
        ("scripted", "tools=['edit']", Some("edit")),
        ("codex", "tools=['edit']", Some("apply_patch")),
        ("codex", "tools=['read', 'write']", None),
        ("codex", "edit_format=replace", Some("edit")),
        ("scripted", "edit_format=patch", Some("apply_patch")),
    ] {
        project.told(&["-m", &format!("openai-chat/{model}"), "--set", setting], []);
        let mut tools = project.server.last().tools.clone();
        tools.retain(|tool| tool == "edit" || tool == "apply_patch");
        assert_eq!(tools, Vec::from_iter(expected), "{model} {setting}");
    }
}

#[test]
fn hunks_find_their_place_and_keep_the_bytes_around_them() {
    let cases: [(&[u8], &str, &[u8]); 10] = [
        (b"\xef\xbb\xbfa\r\nb\r\n", "@@\n a\n-b\n+c", b"\xef\xbb\xbfa\r\nc\r\n"),
        (b"caf\xe9\nb", "-b\n+c\n+d", b"caf\xe9\nc\nd"),
        (b"a", "@@\n+b", b"a\nb"),
        (b"f():\n x\ng():\n x\n", "@@ g():\n- x\n+ y", b"f():\n x\ng():\n y\n"),
        (b"f():\n x\n z\n", "@@ f(\n- x\n+ y\n\n@@ f(\n- z", b"f():\n y\n"),
        (b"x\na\nx\n", "@@\n-x\n+y\n*** End of File", b"x\na\ny\n"),
        (b"a  \n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", b"a  \n\nc\n"),
        (b"\ta\n\t\tb\n", "@@\n     a\n-        b\n+        c", b"\ta\n\t\tc\n"),
        ("a \u{2013} b\nc\n".as_bytes(), "@@\n a - b\n-c", "a \u{2013} b\n".as_bytes()),
        (b"a\nb\n", "@@\r\n-a\r\n+c\r", b"c\nb\n"),
    ];
    let project = Project::new();
    let calls = cases.iter().enumerate().map(|(name, (before, hunks, _))| {
        project.write(name.to_string(), before);
        patch(&format!("*** Update File: {name}\n{hunks}"))
    });
    let told = project.told(PATCH, [together(calls)]);
    for (name, (_, _, after)) in cases.iter().enumerate() {
        assert_eq!(fs::read(project.dir.join(name.to_string())).unwrap(), *after, "{}", told[name]);
    }
}

#[test]
fn a_patch_adds_moves_and_deletes_and_is_undone() {
    let project = Project::new();
    fs::set_permissions(project.write("run", "a\n"), Permissions::from_mode(0o750)).unwrap();
    project.write("gone", "bye\n");
    let all = "*** Add File: new/one\n+1\n*** Add File: two\n+2\n*** Delete File: gone\n\
               *** Update File: run\n*** Move to: bin/run\n@@\n-a\n+b";
    project.told(PATCH, [patch(all), write("two", "3\n"), edit("new/one", "1", "4")]);
    assert_eq!(["new/one", "two", "bin/run"].map(|name| project.read(name)), ["4\n", "3\n", "b\n"]);
    assert_eq!(project.dir.join("bin/run").metadata().unwrap().mode() & 0o777, 0o750);
    assert!(!project.has("gone") && !project.has("run"));

    let screen = Terminal::start(&project, &["-c"], (140, 45));
    screen.expect("apply_patch new/one, two, gone, run");
    screen.expect("two (new)");
    screen.enter("/undo");
    screen.expect("/undo took back");
    assert_eq!(["run", "gone"].map(|name| project.read(name)), ["a\n", "bye\n"]);
    assert!(!project.has("two") && !project.has("bin/run"));
}

#[test]
fn one_refused_part_stops_the_whole_patch() {
    let project = Project::new();
    project.configure("permissions = { deny = ['write(locked)'], ask = ['edit(asked)'] }");
    project.write("f", "x\nx\nu\n");
    project.write("g", "g\n");
    symlink("f", project.dir.join("link")).unwrap();
    let cases = [
        ("*** Update File: f\n-absent\n+y", "are not in it"),
        ("*** Update File: f\n-x\n+y", "not read it"),
        ("*** Add File: f\n+y", "not read it"),
        ("*** Delete File: f\n*** Add File: f\n+y", "not read it"),
        ("*** Update File: g\n*** Move to: f", "not read it"),
        ("*** Update File: g\n*** Move to: locked", "denies"),
        ("*** Add File: asked\n+y", "needs permission"),
        ("*** Add File: ../outside\n+y", "needs permission"),
        ("*** Add File: made/below\n+y", "was changed"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Delete File: absent", "no such file"),
        ("*** Update File: f\nu", "must start with a space"),
        ("*** Rename File: f", "is none of"),
    ];
    let calls = cases.map(|(part, _)| patch(&format!("*** Add File: made\n+x\n{part}")));
    for (told, (_, expected)) in project.told(PATCH, [together(calls)]).iter().zip(cases) {
        assert_has(told, expected);
    }
    assert_eq!(["f", "g"].map(|name| project.read(name)), ["x\nx\nu\n", "g\n"]);
    assert_eq!(project.dir.read_dir().unwrap().count(), 3);
}

#[test]
fn a_patch_can_do_no_more_than_the_tools_that_are_switched_on() {
    let project = Project::new();
    project.write("f", "a\n");
    let calls = ["*** Add File: made\n+x", "*** Delete File: f", "*** Update File: f\n-a\n+b"].map(patch);
    let told = project.told(&["--set", "tools=['read', 'edit']"], [read("f"), together(calls)]);
    told[1..3].iter().for_each(|told| assert_has(told, "switched off"));
    let told = project.told(&["--set", "tools=['write']"], [patch("*** Update File: f\n-b\n+c")]);
    assert_has(&told[0], "no tool");
    assert_eq!((project.read("f").as_str(), project.has("made")), ("b\n", false));
}

#[test]
fn a_hunk_lands_in_the_right_place_or_nowhere() {
    let loads = "def load_all():\n    pass\ndef load(x):\n    pass\n";
    let twice = "class A:\n  def f(a):\n    pass\nclass B:\n  def f(b):\n    pass\n";
    let cases = [
        (loads, "@@ def load\n-    pass\n+    x", Some("def load_all():\n    pass\ndef load(x):\n    x\n")),
        (loads, "@@ def lo\n-    pass\n+    x", None),
        (twice, "@@ def f\n-    pass\n+    x", None),
        (twice, "@@ def f\n+    x", None),
        (
            twice,
            "@@ class A\n@@ def f\n-    pass",
            Some("class A:\n  def f(a):\nclass B:\n  def f(b):\n    pass\n"),
        ),
        ("a\nb\nc\n", "@@ -1,0 +2,1 @@\n+new", Some("a\nnew\nb\nc\n")),
        ("a\n", "@@ -0,0 +1 @@\n+new", Some("new\na\n")),
        ("a\nb\n", "@@ -7,0 +8,1 @@\n+new", None),
        ("a\nb\n", "@@ -1,1 +1,2 @@\n+new", None),
        ("x\na\nx\n", "@@ -3 +3 @@\n-x\n+y", Some("x\na\ny\n")),
        ("x\na\nx\n", "@@ -2 +2 @@\n-x\n+y", None),
        ("x\na\n", "@@ -9 +9 @@\n-a\n+b", Some("x\nb\n")),
    ];
    assert_lands(&cases);
}

#[test]
fn a_hunk_stays_under_its_anchor() {
    let three = "def a():\n  x\n\ndef b():\n  y\n\ndef c():\n  x\n";
    let close = "class S:\n  def f(s):\n    x\ndef f(s):\n    x\n";
    let method = Some("class S:\n  def f(s):\ndef f(s):\n    x\n");
    let classes =
        "class A:\n  def f():\n    x\n  def g():\n    y\nclass B:\n  def f():\n    x\n  def h():\n    z\n";
    assert_lands(&[
        (three, "@@ def b():\n-  y\n@@ def a():\n-  x", None),
        (three, "@@ def b():\n-  x", None),
        (three, "@@   y\n-  x", None),
        (three, "@@ -2,1 +2,0 @@ def c():\n-  x", None),
        (three, "@@ -8,1 +8,0 @@ def a():\n-  x", None),
        (three, "@@ -1,0 +2,1 @@ def c():\n+  new", None),
        ("def a():\n  x \ndef c():\n  x\n", "@@ def a():\n-  x", Some("def a():\ndef c():\n  x\n")),
        ("def a():\n\tx\ndef c():\n  x\n", "@@ def a():\n-  x", Some("def a():\ndef c():\n  x\n")),
        ("x \na\nx\n", "@@ -1 +0,0 @@\n-x", Some("a\nx\n")),
        ("[a]\nx \n[c]\nx\n", "@@ [a]\n-x", None),
        ("[a]\nx\n[b]\ny\n[c]\nx\n", "@@ [b]\n-y\n@@ [a]\n-x", None),
        (close, "@@   def f(s):\n-    x", method),
        (close, "@@   def f\n-    x", method),
        (close, "@@ def f(s):\n-    x", Some("class S:\n  def f(s):\n    x\ndef f(s):\n")),
        ("class A:\n  def f(a):\n    x\n  def f(b):\n    x\n", "@@ class A:\n@@ def f\n-    x", None),
        (classes, "@@ class A:\n@@ def g\n-    y\n@@ class A:\n@@ def f\n-    x", None),
        (classes, "@@ class A:\n@@ def h\n-    z", None),
        (classes, "@@ class\n@@ def f():\n-    x", None),
    ]);
}

#[test]
fn an_anchor_may_be_a_line_nearby_or_the_name_in_a_git_header() {
    let two = "def a():\n  if p:\n    q\n  x\ndef c():\n  x\n";
    let first = Some("def a():\n  if p:\n    q\ndef c():\n  x\n");
    let second = Some("def a():\n  if p:\n    q\n  x\ndef c():\n");
    assert_lands(&[
        (two, "@@   if p:\n-  x", first),
        (two, "@@     q\n     q\n-  x", first),
        (two, "@@ def a():\n def c():\n-  x", second),
        (two, "@@ def c():\n   x\n def c():\n-  x", second),
        (two, "@@ def a():\n@@ def c():\n-  x", second),
        (two, "@@ -4 +3,0 @@ def a():\n-  x", first),
        (two, "@@ -6 +5,0 @@ def c():\n-  x", second),
        (two, "@@ -6 +5,0 @@ def renamed():\n-  x", second),
        (two, "@@ -5,2 +5 @@ def a():\n def c():\n-  x", second),
        ("def a():\n  x\ndef b():\n  y\n", "@@ def a():\n-  y", Some("def a():\n  x\ndef b():\n")),
        ("f(\n  a,\n) {\n  x\n}\ng() {\n  x\n}\n", "@@ f(\n-  x", Some("f(\n  a,\n) {\n}\ng() {\n  x\n}\n")),
        ("f:\n  x\n  x\ng:\n  x\n", "@@ f:\n-  x\n@@ f:\n-  x", Some("f:\ng:\n  x\n")),
        ("# A\nx\n# B\nx\n# C\nx\n", "@@ # B\n-x", Some("# A\nx\n# B\n# C\nx\n")),
    ]);
}

/// Each case has a file, its hunks, and what becomes of it unless they are refused.
fn assert_lands(cases: &[(&str, &str, Option<&str>)]) {
    let project = Project::new();
    let calls = cases.iter().enumerate().flat_map(|(name, (before, hunk, _))| {
        project.write(name.to_string(), before);
        [read(&name.to_string()), patch(&format!("*** Update File: {name}\n{hunk}"))]
    });
    let told = project.told(PATCH, [together(calls)]);
    for (name, (before, hunk, after)) in cases.iter().enumerate() {
        assert_eq!(project.read(name.to_string()), after.unwrap_or(before), "{hunk}");
        assert_eq!(told[2 * name + 1].contains("was not changed"), after.is_none(), "{hunk}");
    }
}

#[test]
fn a_long_hunk_is_found_among_lines_that_are_all_alike() {
    let project = Project::new();
    let like = "x\n".repeat(100_000);
    project.write("f", format!("{like}end\n"));
    project.told(PATCH, [patch(&format!("*** Update File: f\n@@\n{}-end\n+new", " x\n".repeat(5000)))]);
    assert!(project.read("f") == format!("{like}new\n"));
    project.told(PATCH, [patch(&format!("*** Update File: f\n@@ x\n{}-new", " x\n".repeat(5000)))]);
    assert!(project.read("f") == like);
}
