//! The stores of credentials. Every key here is made up, and lies in a scratch home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::{SECRET, assert_never_sent};
use crate::support::{Project, Server, assert_has, assert_lacks, bash, call, read, say};
use crate::tools::sandbox::{KINDS, build_peer, in_each, succeeds};

const STORES: [&str; 9] = [
    ".ssh/id_ed25519",
    ".gnupg/private-keys-v1.d/A1.key",
    ".aws/credentials",
    ".config/gcloud/credentials.db",
    ".netrc",
    ".git-credentials",
    ".docker/config.json",
    ".mozilla/firefox/a.default/logins.json",
    ".claude/.credentials.json",
];

fn plant(project: &Project) {
    STORES.iter().for_each(|name| _ = project.write(project.home.join(name), SECRET));
    project.write(project.home.join(".ssh/known_hosts"), "walnut");
}

/// A stand-in that commands find before the real one.
fn install(project: &mut Project, name: &str, script: &str) {
    let program = project.write(project.home.join("bin").join(name), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", project.home.display(), std::env::var("PATH").unwrap());
    project.env.push(("PATH".to_owned(), path.into()));
}

#[test]
fn file_tools_ask_for_them() {
    let project = Project::new();
    plant(&project);
    symlink(project.home.join(".aws/credentials"), project.dir.join("link")).unwrap();
    let reads = STORES.map(|name| read(&format!("~/{name}"))).into_iter().chain([
        read("link"),
        call("grep", json!({ "pattern": ".", "path": "~/.aws" })),
        call("glob", json!({ "pattern": "*", "path": "~/.ssh" })),
    ]);
    project.told(&[], reads).iter().for_each(|told| assert_has(told, "is among your"));
    let told = project.told(
        &[],
        [
            call("grep", json!({ "pattern": ".", "path": "~" })),
            call(
                "edit",
                json!({ "path": "~/.netrc", "old_string": &format!("{}_", &SECRET[..20]), "new_string": "" }),
            ),
        ],
    );
    assert_has(&told[0], "known_hosts:1:walnut");
    assert_has(&told[0], "as credentials: 9 files");
    assert_has(&told[1], "Read it first");
    assert_has(&project.try_turn(&["see @~/.netrc"], [say("Done.")]).err, "is among your");
    assert_never_sent(&project, SECRET);
}

#[test]
fn commands_do_not_find_them_and_the_model_is_told() {
    in_each(&KINDS, |project, flags| {
        plant(project);
        let lost = "echo 'Unable to locate credentials' >&2; touch f; false";
        let told = project.told(
            flags,
            [bash("grep -rs . ~"), bash("cat $HOME/.aws/credentials"), bash(lost), bash("false")],
        );
        assert_has(&told[0], "walnut");
        told[1..3].iter().for_each(|told| assert_has(told, "The sandbox hides the user's AWS credentials"));
        assert_eq!(told[3], "[exit status 1]");
        assert_never_sent(project, SECRET);
    });
}

#[test]
fn without_a_sandbox_a_command_that_names_one_is_asked_about() {
    let project = Project::new();
    plant(&project);
    let told = project.told(&["--set=sandbox.kind=none"], [bash("cat ~/.netrc"), bash("grep -r . ~")]);
    told.iter().for_each(|told| assert_has(told, "needs permission"));
}

#[test]
fn a_rule_that_names_one_lifts_it() {
    in_each(&KINDS, |project, flags| {
        plant(project);
        project.write(project.home.join(".ssh/other"), SECRET);
        project.configure("permissions.allow = ['read', 'read(~/**)', 'read(~/.aws/**)', 'read(~/.docker)', 'read(~/.ssh/id_*)']");
        let told = project.told(
            flags,
            [bash("cd; grep -rls MadeUp . | sort"), read("~/.aws/credentials"), read("~/.netrc")],
        );
        assert_eq!(told[0], "./.aws/credentials\n./.docker/config.json\n./.ssh/id_ed25519\n[exit status 0]");
        assert_eq!(told[1], SECRET);
        assert_has(&told[2], "needs permission");
    });
}

#[test]
fn the_sessions_of_other_projects_are_among_them() {
    in_each(&KINDS, |project, flags| {
        project.turn(&[SECRET], [say("Done.")]);
        let other = project.log().display().to_string();
        project.write(project.data.join("history.jsonl"), SECRET);
        project.dir = project.write("../second/file", "").parent().unwrap().canonicalize().unwrap();
        project.told(flags, []);
        let own = project.log().display().to_string();
        project.server.take_requests();
        let search = "grep -rs -e MadeUp -e '^12345$' $TILLER_DATA_DIR";
        let told = project.told(flags, [bash("seq 20000"), bash(search), read(&other), read(&own)]);
        assert_has(&told[1], ".txt:12345");
        assert_has(&told[2], "other projects");
        assert_has(&told[3], "scripted");
        assert_never_sent(project, SECRET);
    });
}

#[test]
fn an_install_gets_its_token_and_its_registry_for_one_question() {
    in_each(&KINDS, |project, flags| {
        plant(project);
        build_peer(project);
        let registry = Server::start();
        let port = registry.url.split([':', '/']).nth(4).unwrap();
        project.write(project.home.join(".npmrc"), format!("//127.0.0.1:{port}/:_authToken=npm4Made5Up\n"));
        install(project, "npm", &format!("cat ~/.netrc 2>/dev/null; cat ~/.npmrc && ./peer tcp {port}"));
        assert_has(&project.told(flags, [bash("npm install a")])[0], "hides the user's npm tokens");

        project.server.script([
            bash("npm install a"),
            bash("npm install b && ls"),
            bash("npm test"),
            say("Finished."),
        ]);
        let screen = project.screen(&[flags, &["go"]].concat());
        screen.expect(&format!("This gets your npm tokens, and may connect to 127.0.0.1:{port}"));
        screen.expect("credentials(npm install *)");
        screen.answer("a");
        screen.expect("Finished.");
        let told = project.server.last().results();
        told[..2].iter().for_each(|told| assert_has(told, "=[redacted:_authToken]\nreached"));
        assert_lacks(&told[2], "reached");

        // Another program does not get it by standing beside one that may.
        let told = project.told(flags, [bash("npm install c"), bash("npm install c; cp ~/.npmrc copy")]);
        assert_has(&told[0], "reached");
        assert!(!project.has("copy"));
        assert_never_sent(project, SECRET);
    });
}

#[test]
fn a_signed_commit_reaches_the_agent_and_no_other_commit_asks() {
    in_each(&KINDS, |project, flags| {
        build_peer(project);
        let socket = project.home.join("agent");
        let _agent = UnixListener::bind(&socket).unwrap();
        project.env.push(("SSH_AUTH_SOCK".to_owned(), socket.into()));
        install(
            project,
            "ssh-keygen",
            r#"./peer unix $SSH_AUTH_SOCK || exit; for last; do :; done; echo signed > "$last.sig""#,
        );
        let config = "[user]\nname = A\nemail = a@example.com\nsigningkey = /dev/null\n[gpg]\nformat = ssh\n";
        project.write(project.home.join(".gitconfig"), config);
        assert!(succeeds(&project.dir, "git init -q"));

        let commit =
            |option| bash(&format!("git add -A && git commit -q --allow-empty {option} -m 'Say Something'"));
        let run = project.turn(&[flags, &["go"]].concat(), [commit(""), commit("-S"), say("Done.")]);
        assert_eq!(run.err.matches("nobody to ask").count(), 1, "{}", run.err);
        assert_has(&run.err, r#"["credentials(git commit *)"]"#);
        assert_has(&project.server.last().results()[1], "SSH keys and their agent");

        project.configure("permissions.allow = ['credentials(git commit *)']");
        assert_has(&project.told(flags, [commit("-S"), bash("git cat-file -p HEAD")])[1], "gpgsig signed");
    });
}

#[test]
fn a_push_asks_only_for_the_store_that_its_remote_takes() {
    in_each(&KINDS[..1], |project, flags| {
        plant(project);
        install(project, "ssh", "false");
        let remotes = "git init -q && git remote add far git@forge.test:a/b && git remote add near ../bare";
        assert!(succeeds(&project.dir, remotes));
        let asked = |command| project.turn(&[flags, &["go"]].concat(), [bash(command), say("Done.")]).err;
        assert_has(&asked("git push -u far HEAD"), "This gets your SSH keys, and may connect to forge.test.");
        assert_has(
            &asked("git clone git@other.test:a/b"),
            r#"["credentials(git clone *)", "net(other.test)"]"#,
        );
        assert_lacks(&asked("git push near"), "nobody to ask");
    });
}
