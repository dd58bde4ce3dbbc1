//! `read`, `write` and `edit`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::{YOLO, edit, read, together, write};
use crate::support::{KEY, Project, assert_has, assert_lacks, bash, call, say};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn an_edit_and_a_write_keep_the_conventions_of_a_file() {
    let cases: [(&[u8], &[u8]); 7] = [
        (b"a\r\nb\r\nc\r\n", b"x\r\ny\r\nc\r\n"),
        (b"a\nb\r\nc\n", b"x\ny\r\nc\n"),
        (b"\xef\xbb\xbfa\nb", b"\xef\xbb\xbfx\ny"),
        (b"a\nb\ncaf\xe9\n\n", b"x\ny\ncaf\xe9\n\n"),
        (&utf16("a\r\nb\r\né😀"), &utf16("x\r\ny\r\né😀")),
        (b"a\nb\rc", b"x\ny\rc"),
        (b"a\rb\rc\r", b"x\ry\rc\r"),
    ];
    let project = Project::new();
    let names = cases.iter().enumerate().map(|(n, (before, _))| {
        ["edited", "written"].map(|how| project.write(format!("{how}{n}"), before).display().to_string())
    });
    let names: Vec<_> = names.collect();
    let shown = project.told(&[], [together(names.iter().flatten().map(|name| read(name)))]);
    let changes = names.iter().zip(shown.iter().step_by(2)).flat_map(|([edited, written], shown)| {
        [edit(edited, "a\nb", "x\ny"), write(written, &shown.replacen("a\nb", "x\ny", 1))]
    });
    project.told(&["-c"], [together(changes)]);
    for (files, (_, after)) in names.iter().zip(cases) {
        files.iter().for_each(|file| assert_eq!(fs::read(file).unwrap(), after, "{file}"));
    }
}

#[test]
fn a_change_that_would_lose_data_is_refused() {
    let project = Project::new();
    let (legacy, secret) = (project.write("legacy", b"caf\xe9\n"), format!("KEY={KEY}\nA=1\n"));
    project.write(".env", &secret);
    let told = project.told(
        &[],
        [
            together([read("legacy"), read(".env")]),
            write("legacy", "café\n"),
            write(".env", "KEY=[redacted]\nA=2\n"),
        ],
    );
    assert_has(&told[2], "not UTF-8");
    assert_has(&told[3], "would be lost");
    assert_eq!((fs::read(legacy).unwrap(), project.read(".env")), (b"caf\xe9\n".to_vec(), secret));
}

#[test]
fn a_failed_match_says_enough_for_one_more_try() {
    let project = Project::new();
    let text = "one\ntwo\nfn total() {\n\treturn a + b;\n}\nsame\nother\nsame\n";
    project.write("f", text);
    let told = project.told(
        &[],
        [
            read("f"),
            edit("f", "fn total() {\n    return a + b;", "      x"),
            edit("f", "return a+b", "x"),
            edit("f", "same", "x"),
        ],
    );
    assert_has(&told[1], "differs from it in indentation. The file has tabs");
    assert_has(&told[1], "fn total() {\n\treturn a + b;");
    assert_has(&told[2], "\treturn a + b;");
    assert_has(&told[3], "line 6: same\nline 8: same");
    assert_eq!(project.read("f"), text);

    let all = json!({ "path": "f", "old_string": "same", "new_string": "x", "replace_all": true });
    project.told(&["-c"], [call("edit", all)]);
    assert_eq!(project.read("f"), text.replace("same", "x"));
}

#[test]
fn a_file_keeps_its_mode_owner_and_links() {
    let project = Project::new();
    let script = project.write("script", "a\n");
    fs::set_permissions(&script, Permissions::from_mode(0o751)).unwrap();
    // Only the superuser can give a file away.
    _ = std::os::unix::fs::chown(&script, Some(4321), Some(4321));
    let owner = script.metadata().unwrap().uid();
    symlink("script", project.dir.join("link")).unwrap();
    fs::hard_link(project.write("first", "a long line\n"), project.dir.join("second")).unwrap();
    fs::set_permissions(project.write("locked", "a\n"), Permissions::from_mode(0o444)).unwrap();

    let names = ["link", "first", "locked"];
    let told = project.told(&[], [together(names.map(read)), together(names.map(|name| write(name, "b\n")))]);
    let now = script.metadata().unwrap();
    assert_eq!((now.mode() & 0o777, now.uid(), project.dir.join("link").is_symlink()), (0o751, owner, true));
    assert_eq!(["script", "second", "locked"].map(|name| project.read(name)), ["b\n", "b\n", "a\n"]);
    assert_has(&told[5], "read-only");
    assert_eq!(project.dir.read_dir().unwrap().count(), 5, "no draft is left");
}

#[test]
fn only_what_the_model_has_seen_is_overwritten() {
    let project = Project::new();
    let path = project.write("f", "old\n");
    project.server.script([write("f", "unread\n"), read("f")]);
    project.server.then(move |_| {
        fs::write(&path, "old, and the user's\n").unwrap();
        together([write("f", "stale\n"), edit("f", "old", "new"), write("f", "stale\n")])
    });
    project.turn(&["go"], [say("Done.")]);
    let told = project.server.last().results();
    assert_has(&told[0], "not read it");
    assert_has(&told[2], "changed since");
    // The edit in between has not shown the model the rest of the file.
    assert_has(&told[4], "changed since");
    assert_eq!(project.read("f"), "new, and the user's\n");
}

#[test]
fn only_a_unique_edit_needs_no_read() {
    let project = Project::new();
    project.write("f", "a b b\n");
    let all = json!({ "path": "f", "old_string": "b", "new_string": "x", "replace_all": true });
    let told = project.told(&[], [together([edit("f", "a", "c"), call("edit", all), write("f", "")])]);
    told[1..].iter().for_each(|told| assert_has(told, "not read it"));
    assert_eq!(project.read("f"), "c b b\n");
}

#[test]
fn an_edit_lands_in_the_indentation_of_the_file() {
    let project = Project::new();
    project.write("f", "f {\r\n\tif a {\r\n\t\tb\r\n\t}\r\n}\r\n");
    project.told(&[], [edit("f", "    if a {\n        b", "    if a {\n        c(\n            d)")]);
    assert_eq!(project.read("f"), "f {\r\n\tif a {\r\n\t\tc(\r\n\t\t\td)\r\n\t}\r\n}\r\n");
}

#[test]
fn calls_on_one_file_land_in_order() {
    let project = Project::new();
    let calls = [write("a/f", "one\n"), edit("a/f", "one", "two"), read("a/f"), edit("a/f", "two", "three")];
    assert_eq!(project.told(&[], [together(calls)])[2], "two\n");
    assert_eq!(project.read("a/f"), "three\n");
}

#[test]
fn read_pages_and_says_how_to_go_on() {
    let project = Project::new();
    project.write("long", (1..=5000).map(|n| format!("{n}\n")).collect::<String>());
    project.write("wide", "é".repeat(50_000) + "\nnext\n");
    let page = |offset: u64, limit| call("read", json!({ "path": "long", "offset": offset, "limit": limit }));
    let told = project.told(&[], [together([read("long"), page(4999, 9), page(u64::MAX, 1), read("wide")])]);
    assert!(told[0].ends_with("2000\n[Lines 1-2000 of 5000. Go on with offset=2001.]"));
    assert_eq!(told[1], "4999\n5000\n");
    assert_has(&told[2], "5,000 lines");
    assert!(told[3].len() < 2200 && told[3].contains("[line cut") && told[3].ends_with("next\n"));
}

#[test]
fn read_names_what_is_not_text() {
    let project = Project::new();
    project.write("data.bin", b"\x7fELF\0\0");
    project.write("utf32", b"\xff\xfe\0\0a\0\0\0");
    project.write("notes.txt", "");
    let names = ["data.bin", "utf32", ".", "/dev/zero", "pipe", "note.txt", "notes.txt"];
    let told = project.told(YOLO, [bash("mkfifo pipe"), together(names.map(read))]);
    let expected = ["binary", "binary", "folder", "device", "named pipe", "beside it is notes.txt", "empty"];
    told[1..].iter().zip(expected).for_each(|(told, expected)| assert_has(told, expected));
}

#[test]
fn an_image_goes_only_to_a_model_that_takes_it() {
    let project = Project::new();
    project.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0");
    project.told(&[], [read("shot.png")]);
    assert_has(&project.server.last().raw, "iVBORw0KGgo");
    project.configure("models.'openai-chat/scripted'.images = false");
    assert_has(&project.told(&[], [read("shot.png")])[0], "takes none");
    assert_lacks(&project.server.last().raw, "iVBORw0KGgo");
}

#[test]
fn a_bad_call_says_what_to_correct() {
    let project = Project::new();
    let told = project.told(
        &["--set", "tools=['read', 'write']"],
        [
            bash("touch m"),
            call("read", json!({})),
            call("read", json!({ "path": "f", "limit": -1 })),
            call("write", json!(r#"{"path": "m", "content": "ha"#)),
        ],
    );
    let expected = ["The tools are: read, write.", "`path`", "`limit` must be a whole number", "JSON"];
    told.iter().zip(expected).for_each(|(told, expected)| assert_has(told, expected));
    assert!(!project.has("m"));
}

#[test]
fn an_edit_does_not_reach_other_projects_through_a_hard_link() {
    let project = Project::new();
    project.write(".gitignore", "node_modules\n");
    let stored = project.write("../home/store/ab12", "n = 1\n");
    fs::set_permissions(&stored, Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(project.dir.join("node_modules")).unwrap();
    for name in ["node_modules/x.js", "vendored.js"] {
        fs::hard_link(&stored, project.dir.join(name)).unwrap();
    }
    let told =
        project.told(&["--yolo"], [edit("node_modules/x.js", "1", "2"), edit("vendored.js", "1", "3")]);
    let now = ["../home/store/ab12", "node_modules/x.js", "vendored.js"].map(|name| project.read(name));
    assert_eq!(now, ["n = 1\n", "n = 2\n", "n = 3\n"]);
    assert_eq!(project.dir.join("vendored.js").metadata().unwrap().mode() & 0o777, 0o755);
    assert_has(&told[0], "hard links elsewhere");
}
