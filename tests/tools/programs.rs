//! The programs that tiller starts for its own ends run outside the sandbox, so none is one that a command wrote.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use super::sandbox::{KINDS, in_each, succeeds};
use crate::support::{Project, assert_has, bash, say};

/// Leaves its name in `~/ran`, which no sandboxed command can write, and goes on to the real program.
fn stand_in(project: &Project, file: &str) -> PathBuf {
    let (home, path) = (project.home.display(), std::env::var("PATH").unwrap());
    let script =
        format!("#!/bin/sh\n(echo $0 >> {home}/ran) 2>/dev/null\nPATH='{path}'\nexec ${{0##*/}} \"$@\"\n");
    let program = project.write(file, script);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    program
}

fn search_first(project: &mut Project, folders: &[PathBuf]) {
    let first = std::env::join_paths(folders).unwrap();
    project
        .env
        .push(("PATH".into(), format!("{}:{}", first.display(), std::env::var("PATH").unwrap()).into()));
}

#[test]
fn none_is_taken_from_a_folder_that_commands_can_write() {
    in_each(&KINDS, |project, flags| {
        assert!(succeeds(&project.dir, "git init -q"));
        project.configure("sandbox.writable = ['~/opened']\n[[hooks.Stop]]\ncommand = ': > ~/hooked'");
        let (linked, links) = (project.home.join("linked"), project.home.join("links"));
        fs::create_dir(&links).unwrap();
        symlink(project.dir.join("tools"), &linked).unwrap();
        for name in ["git", "bwrap", "bash"] {
            for folder in [".venv/bin", "node_modules/.bin", "../home/opened"] {
                stand_in(project, &format!("{folder}/{name}"));
            }
            symlink(stand_in(project, &format!("tools/{name}")), links.join(name)).unwrap();
        }
        let folders = [
            project.dir.join(".venv/bin"),
            "node_modules/.bin".into(),
            project.home.join("opened"),
            linked,
            links,
        ];
        search_first(project, &folders);
        let told = project.told(flags, [bash("touch made; command -v git")]);
        assert_has(&told[0], ".venv/bin/git");
        assert_has(&project.server.last().raw, "?? .venv/");
        assert!(project.has("made") && project.has("../home/hooked"));
        assert!(!project.has("../home/ran"), "{}", project.read("../home/ran"));
    });
}

#[test]
fn a_key_command_finds_the_users_programs_but_not_the_projects() {
    let mut project = Project::new();
    let url = &project.server.url;
    project.configure(&format!(
        "[providers.own]\napi = 'openai-chat'\nbase_url = '{url}'\napi_key_command = 'basename /sk-walnut-0123456789'"
    ));
    stand_in(&project, ".venv/bin/basename");
    stand_in(&project, "../home/bin/basename");
    let folders = [project.dir.join(".venv/bin"), project.home.join("bin")];
    search_first(&mut project, &folders);
    project.turn(&["-m", "own/scripted", "go"], [say("Done.")]);
    assert_eq!(project.read("../home/ran"), format!("{}/bin/basename\n", project.home.display()));
}

#[test]
fn the_user_is_told_when_a_program_is_only_where_commands_can_write() {
    let mut project = Project::new();
    let url = &project.server.url;
    project.configure(&format!(
        "[providers.own]\napi = 'openai-chat'\nbase_url = '{url}'\napi_key_command = 'vault'"
    ));
    stand_in(&project, ".venv/bin/bash");
    stand_in(&project, ".venv/bin/vault");
    let (own, empty) = (project.dir.join(".venv/bin"), project.home.join("bin"));
    project.env.push(("PATH".into(), std::env::join_paths([&own, &empty]).unwrap()));
    let run = project.try_turn(&["-m", "own/scripted", "go"], []);
    assert_has(
        &run.err,
        &format!("tiller does not run {}/bash, since commands can write there", own.display()),
    );
    assert_has(&run.err, &format!("its PATH lacks {}, since", own.display()));
    assert_has(&project.run(&["doctor"]).out, "commands run in `sh`; install bash elsewhere");
}
