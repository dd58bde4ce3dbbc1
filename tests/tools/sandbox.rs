//! The sandboxes. Each socket that is tried here is one that the test opened.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{available, background, together};
use crate::support::{Project, Reply, assert_has, assert_lacks, bash, call, program, say, say_skipped};

pub const KINDS: [&str; 2] = ["bubblewrap", "landlock"];

/// `peer serve PORT`, `peer tcp PORT` or `peer unix PATH`.
const PEER: &str = r#"
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_in port = {.sin_family = AF_INET, .sin_port = htons(atoi(words[2])), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    strncpy(path.sun_path, words[2], sizeof path.sun_path - 1);
    int local = !strcmp(words[1], "unix"), end = socket(local ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    if (end < 0) return perror("socket"), 1;
    if (!strcmp(words[1], "serve")) {
        if (bind(end, (void *)&port, sizeof port) || listen(end, 9)) return perror("bind"), 1;
        for (int guest; (guest = accept(end, 0, 0)) >= 0; close(guest)) {
            send(guest, "hello", 5, MSG_NOSIGNAL);
            shutdown(guest, SHUT_WR);
            for (char byte; read(guest, &byte, 1) > 0;) {}
        }
    }
    if (local ? connect(end, (void *)&path, sizeof path) : connect(end, (void *)&port, sizeof port)) return perror("connect"), 1;
    return puts("reached") < 0;
}"#;

/// Whether the machine has this kind, judged without tiller, so that a bug cannot pass for its absence.
pub fn works(kind: &str) -> bool {
    if (kind == "seatbelt") == cfg!(target_os = "linux") {
        say_skipped(kind);
        return false;
    }
    let present = match kind {
        "seatbelt" => succeeds(Path::new("/"), "sandbox-exec -p '(version 1) (allow default)' true"),
        "bubblewrap" => {
            succeeds(Path::new("/"), "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true")
        }
        #[cfg(target_os = "linux")]
        "landlock" => {
            use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
            Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::Truncate)
                .is_ok()
        }
        _ => false,
    };
    available(kind, present)
}

pub fn succeeds(folder: &Path, command: &str) -> bool {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    shell.output().unwrap().status.success()
}

pub fn in_each(kinds: &[&str], test: impl Fn(&mut Project, &[&str])) {
    for kind in kinds.iter().filter(|kind| works(kind)) {
        eprintln!("in {kind}:");
        test(&mut Project::new(), &["--set", &format!("sandbox.kind={kind}")]);
    }
}

pub fn build_peer(project: &Project) {
    project.write("peer.c", PEER);
    assert!(succeeds(&project.dir, "cc -o peer peer.c"));
}

fn unsandboxed(command: &str) -> Reply {
    call("bash", json!({ "command": command, "unsandboxed": true }))
}

#[test]
fn a_command_writes_only_where_it_may() {
    in_each(&KINDS, |project, flags| {
        project.configure("sandbox.writable = ['~/cache']");
        fs::create_dir(project.home.join("cache")).unwrap();
        let kept = project.write("../home/kept", "kept");
        let work = "for n in 1 2; do t=$(mktemp); echo $n > $t; mv $t in$n; done; touch ~/cache/a; echo ok > /dev/stderr";
        let script = [
            bash(work),
            bash("touch ~/out"),
            bash("rm ~/kept; ln -s ~/kept link; : > link"),
            bash("echo >> ../config/config.toml"),
            unsandboxed("touch early && touch ~/out"),
        ];
        let run = project.turn(&[flags, &["go"]].concat(), [together(script), say("Done.")]);
        let told = project.server.last().results();
        assert_eq!(told[0], "ok\n[exit status 0]");
        for told in &told[1..4] {
            assert_has(told, "The sandbox may have blocked this: it writes only to");
            assert_has(told, "unsandboxed: true");
        }
        assert_has(&told[4], "call bash again with the command alone");
        assert_has(&run.err, r#"["unsandboxed(touch ~/out)"]"#);
        assert!(!project.has("early"), "it ran before the question");
        assert!(project.has("in2") && project.has("../home/cache/a") && !project.has("../home/out"));
        assert_eq!(project.read(kept), "kept");

        project.configure("permissions.allow = ['unsandboxed(touch ~/out)']");
        project.told(flags, [bash("touch ~/out")]);
        assert!(project.has("../home/out"));
    });
}

#[test]
fn a_tracked_file_does_not_expose_the_rest_of_a_denied_folder() {
    in_each(&["bubblewrap"], |project, flags| {
        project.configure("permissions.deny = ['read(./private)']");
        project.write("private/kept", "walnut tracked\n");
        project.write(".gitignore", "*.log\n");
        assert!(succeeds(&project.dir, "git init -q && git add ."));
        for name in ["private/note", "private/old.log", "private/deep/note"] {
            project.write(name, "walnut untracked\n");
        }
        let told = project.told(flags, [bash("grep -rh walnut ."), bash("git diff --name-status")]);
        assert_has(&told[0], "walnut tracked");
        assert_lacks(&told[0], "walnut untracked");
        assert_lacks(&told[1], "kept");
    });
}

#[test]
fn hundreds_of_untracked_files_in_a_denied_folder_are_hidden_or_asked_about() {
    in_each(&["bubblewrap"], |project, flags| {
        project.configure("permissions.deny = ['read(./private)']");
        project.write("private/deep/kept", "walnut tracked\n");
        assert!(succeeds(&project.dir, "git init -q && git add ."));
        (0..250).for_each(|number| _ = project.write(format!("private/{number}"), "walnut untracked\n"));
        let told = project.told(flags, [bash("grep -rh walnut ."), bash("git diff --name-status")]);
        assert_eq!(told, ["walnut tracked\n[exit status 0]", "[exit status 0]"]);

        (0..250).for_each(|number| _ = project.write(format!("private/deep/{number}"), ""));
        assert!(succeeds(&project.dir, "git add private/deep"));
        let run = project.turn(&[flags, &["go"]].concat(), [bash("grep -rh walnut ."), say("Done.")]);
        assert_has(&project.server.last().results()[0], "too many files for the sandbox to protect");
        assert_has(&run.err, "hides only 200 of the untracked entries in private");
    });
}

#[test]
fn stored_keys_and_denied_folders_cannot_be_read() {
    in_each(&KINDS, |project, flags| {
        project.configure("permissions.deny = ['read(~/private)']");
        project.write("../config/keys.toml", "other = 'a-stored-key'\n");
        project.write("../home/private/note", "private\n");
        project.write("../home/public", "public\n");
        let told = project.told(
            flags,
            [bash("for f in ../config/keys.toml ~/private/note ~/public; do tr a-z A-Z < $f; done")],
        );
        assert!(
            !told[0].contains("STORED") && !told[0].contains("PRIVATE") && told[0].contains("PUBLIC"),
            "{}",
            told[0]
        );
    });
}

#[test]
fn a_key_that_is_stored_while_a_job_runs_is_hidden_from_it() {
    for had_keys in [false, true] {
        in_each(&KINDS, |project, flags| {
            if had_keys {
                project.write("../config/keys.toml", "other = 'an-earlier-key'\n");
            }
            project.write("../config/skills/note", "walnut\n");
            std::os::unix::fs::symlink("skills/note", project.config.join("link")).unwrap();
            let look = "cat ../config/keys.toml ../config/skills/note ../config/link > seen; touch looked";
            project.server.script([background(&format!("until [ -e stored ]; do sleep 0.05; done; {look}"))]);
            let (config, stored) = (project.config.clone(), project.dir.join("stored"));
            project.server.then(move |_| {
                // As tiller and most editors save a file.
                fs::write(config.join("draft"), "other = 'a-new-key'\n").unwrap();
                fs::rename(config.join("draft"), config.join("keys.toml")).unwrap();
                fs::write(config.join("later"), "pecan\n").unwrap();
                fs::write(&stored, "").unwrap();
                bash("until [ -e looked ]; do sleep 0.05; done; cat ../config/keys.toml ../config/later >> seen")
            });
            project.told(flags, []);
            assert_eq!(project.read("seen"), "walnut\nwalnut\npecan\n");
        });
    }
}

#[test]
fn the_hosts_ports_and_sockets_are_out_of_reach() {
    in_each(&KINDS, |project, flags| {
        build_peer(project);
        let _listener = UnixListener::bind(project.home.join("agent")).unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let tcp = format!("./peer tcp {}", port.local_addr().unwrap().port());
        let tries = || [bash(&tcp), bash("./peer unix ~/agent")];
        project.told(&["--yolo"], tries()).iter().for_each(|told| assert_has(told, "reached"));
        let told = project.told(flags, tries());
        assert_lacks(&told.concat(), "reached");
        assert_has(&told[0], "The sandbox may have blocked this");
        project.configure("sandbox.network = true");
        assert_has(&project.told(flags, [bash(&tcp)])[0], "reached");
    });
}

#[test]
fn another_users_socket_neither_stops_the_sandbox_nor_is_reached() {
    if !rustix::process::geteuid().is_root() {
        return say_skipped("superuser");
    }
    in_each(&["bubblewrap"], |project, flags| {
        build_peer(project);
        for (name, mode) in [("private", 0o700), ("team", 0o750), ("open", 0o755)] {
            let folder = project.home.join(name);
            fs::create_dir(&folder).unwrap();
            let _listener = UnixListener::bind(folder.join("agent")).unwrap();
            fs::set_permissions(&folder, PermissionsExt::from_mode(mode)).unwrap();
            chown(&folder, Some(4321), Some(4321)).unwrap();
            let told = project.told(flags, [bash(&format!("./peer unix ~/{name}/agent"))]);
            assert_has(&told[0], "connect: ");
        }
    });
}

#[test]
fn commands_share_a_loopback_and_a_job_can_be_killed() {
    in_each(&["bubblewrap"], |project, flags| {
        build_peer(project);
        project
            .server
            .script([background("./peer serve 8000"), bash("until ./peer tcp 8000; do sleep 0.01; done")]);
        project.server.then(|request| bash(request.results()[0].split('`').nth(1).unwrap()));
        let told = project.told(flags, [bash("while ./peer tcp 8000; do sleep 0.01; done 2>/dev/null")]);
        assert_has(&told[1], "reached");
        assert_has(&told[2], "Ended job");
        assert!(told[3].ends_with("[exit status 0]"), "{}", told[3]);
    });
}

#[test]
fn git_works_in_a_linked_worktree() {
    in_each(&KINDS, |project, flags| {
        if !available("git", succeeds(&project.home, "git --version")) {
            return;
        }
        let commit = "git -c user.name=a -c user.email=a@example.invalid commit -qm message";
        assert!(succeeds(
            &project.home,
            &format!("git init -q . && {commit} --allow-empty && git worktree add -q ../project")
        ));
        let told = project.told(flags, [
            bash(&format!("echo a > f && git add f && git diff --cached --name-only && {commit} && git status --short")),
            bash("touch ~/beside"),
        ]);
        assert_eq!(told[0], "f\n[exit status 0]");
        assert!(!project.has("../home/beside"));
    });
}

#[test]
fn a_git_file_cannot_make_another_folder_writable() {
    in_each(&KINDS, |project, flags| {
        ["HEAD", "config", "objects/a"]
            .iter()
            .for_each(|name| drop(project.write(project.home.join(name), "")));
        project.write(".git", format!("gitdir: {}\n", project.home.display()));
        assert_has(&project.told(flags, [bash("touch ~/m")])[0], "sandbox");
        assert!(!project.has("../home/m"));
    });
}

#[test]
fn hooks_and_settings_stay_as_they_are() {
    in_each(&KINDS, |project, flags| {
        project.write(".git/HEAD", "");
        project.write(".git/config", "kept");
        project.write(".tiller/config.toml", "");
        project.write(".claude/settings.json", "{}");
        let tries = "touch .git/index .claude/new; mkdir -p .git/hooks .tiller; touch .git/hooks/pre-commit .tiller/new; \
                     echo x > .git/config";
        project.told(flags, [bash(tries), bash("cp .git/index index; name=.git; mv $name moved")]);
        assert_eq!(project.read(".git/config"), "kept");
        assert_eq!(
            ["index", ".git/hooks/pre-commit", ".tiller/new", ".claude/new"].map(|name| project.has(name)),
            [true, false, false, false]
        );
    });
}

#[test]
fn git_says_little_of_its_read_only_config_so_the_result_does() {
    in_each(&["bubblewrap"], |project, flags| {
        if available("git", succeeds(&project.dir, "git init -q .")) {
            let told = project.told(flags, [bash("git config core.pager less; true")]);
            assert_has(&told[0], "keeps git's config read-only");
        }
    });
}

#[test]
fn a_hint_needs_a_sign() {
    in_each(&["bubblewrap"], |project, flags| {
        let fail = |words: &str| bash(&format!("sh -c 'echo {words}; exit 1'"));
        let told = project.told(
            flags,
            [
                fail("no /run/a.sock: gone"),
                fail("self.socket.close"),
                call("bash", json!({ "command": "sleep 600", "timeout": 1 })),
            ],
        );
        assert_has(&told[0], "Unix sockets");
        assert_lacks(&told[1], "sandbox");
        assert_has(&told[2], "The sandbox may have blocked this");
    });
}

#[test]
fn files_that_a_rule_denies_are_hidden_or_protected() {
    in_each(&["bubblewrap"], |project, flags| {
        project.configure("permissions.deny = ['read(.env)', 'read(*.pem)', 'edit(schema/**)']");
        project.write(".gitignore", ".env\n");
        for name in ["app/.env", "new.pem", "tracked.pem", "schema/a.sql"] {
            project.write(name, "walnut\n");
        }
        if !available("git", succeeds(&project.dir, "git init -q . && git add tracked.pem")) {
            return;
        }
        std::os::unix::fs::symlink(program(), project.dir.join("app/planted.pem")).unwrap();
        project.write("look.sh", "cat app/.env new.pem");
        project.write("spoil.sh", "for f in app/.env *.pem schema/*; do echo >> $f; rm $f; done");
        let told = project.told(
            flags,
            ["sh look.sh", "sh spoil.sh", "echo new.pem >> .gitignore; git add -A && git ls-files"].map(bash),
        );
        assert_lacks(&told[0], "walnut");
        assert_has(&told[0], "hides the files that the user's rules deny");
        assert_eq!(
            told[2],
            ".gitignore\napp/planted.pem\nlook.sh\nschema/a.sql\nspoil.sh\ntracked.pem\n[exit status 0]"
        );
        for name in ["app/.env", "new.pem", "tracked.pem", "schema/a.sql"] {
            assert_eq!(project.read(name), "walnut\n");
        }
    });
}

#[test]
fn commands_go_on_when_the_working_folder_is_renamed_or_removed() {
    in_each(&KINDS, |project, flags| {
        project.write(".git/HEAD", "");
        project.write("old/file", "");
        project.dir = project.dir.join("old");
        let told = project.told(flags, ["mv ../old ../new", "ls", "rm -r ../new", "touch made"].map(bash));
        assert!(told[1].starts_with("file\n[exit status 0]"), "{}", told[1]);
        assert_has(&told[1], "project/new");
        assert!(project.dir.with_file_name("made").exists(), "{}", told[3]);
    });
}

#[test]
fn a_command_runs_in_its_cwd_and_rules_look_there() {
    let project = Project::new();
    project.configure("permissions.deny = ['read(app/note)']");
    project.write("app/note", "private");
    let run = |command: &str, cwd: &str| call("bash", json!({ "command": command, "cwd": cwd }));
    let told = project.told(&["--yolo"], [run("ls", "app"), run("cat note", "app"), run("touch m", "none")]);
    assert_eq!(told[0], "note\n[exit status 0]");
    assert_has(&told[1], "denies");
    assert_has(&told[2], "is not a folder");
}

#[test]
fn a_job_can_be_ended_and_awaited_from_another_sandbox_by_a_command_that_runs_as_written() {
    in_each(&KINDS, |project, flags| {
        let job = "trap 'echo heard > hup' HUP; until [ -e go ]; do sleep 0.01; done; exit 7";
        project.server.script([background(job), background("sleep 600"), bash("mkdir .agents")]);
        project.server.then(|request| {
            let [a, b] = [0, 1].map(|index| request.results()[index].split(['`', ' ']).nth(2).unwrap().replace(';', ""));
            bash(&format!(
                "echo job {a} > note; kill -HUP {a}; until [ -s hup ]; do sleep 0.01; done; touch go; wait {a}; echo $?; \
                 sleep 600 & kill -0 {b} && kill {b} $!; wait; wait {b}; kill -0 {b} || echo gone"
            ))
        });
        let told = project.told(flags, []);
        assert!(told[3].ends_with("gone\n[exit status 0]") && told[3].starts_with("7\n"), "{}", told[3]);
        assert_has(&told[0], project.read("note").trim());
    });
}

#[test]
fn the_sandbox_of_another_system_is_not_used() {
    let project = Project::new();
    let kind = if cfg!(target_os = "linux") { "sandbox.kind=seatbelt" } else { "sandbox.kind=landlock" };
    assert_has(&project.told(&["--set", kind], [bash("touch m")])[0], "no sandbox");
    assert_has(&project.run(&["doctor", "--set", kind]).out, "for another operating system");
    assert!(!project.has("m"));
}

#[test]
fn seatbelt_holds_the_policy_and_allows_servers_and_terminals() {
    in_each(&["seatbelt"], |project, flags| {
        project.write("peer.c", PEER);
        assert!(succeeds(&project.dir, "git init -q . && cc peer.c -o peer"));
        let machine = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let calls = [
            bash("touch made && script -q /dev/null tty && mkdir -p \"$GOCACHE\""),
            bash("echo 'touch ~/stray .git/hooks/stray; mv .git moved' | sh"),
            background(&format!("./peer serve {free}")),
            bash(&format!("for try in $(seq 50); do ./peer tcp {free} && break; sleep 0.1; done")),
            bash(&format!("./peer tcp {}", machine.local_addr().unwrap().port())),
        ];
        let told = project.told(flags, calls);
        assert!(told[0].contains("/dev/ttys") && told[0].ends_with("[exit status 0]"), "{}", told[0]);
        assert!(
            !project.home.join("stray").exists() && !project.has(".git/hooks/stray") && !project.has("moved")
        );
        assert_has(&told[3], "reached");
        assert_has(&told[4], "not permitted");
    });
}

#[test]
fn a_sandbox_that_does_not_hold_is_not_used() {
    use std::os::unix::fs::PermissionsExt;
    let mut project = Project::new();
    let fake = project
        .write("../home/bwrap", "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n");
    fs::set_permissions(fake, fs::Permissions::from_mode(0o755)).unwrap();
    project.env.push(("PATH".to_owned(), format!("{}:/usr/bin:/bin", project.home.display()).into()));
    assert_has(&project.told(&["--set", "sandbox.kind=bubblewrap"], [bash("touch m")])[0], "no sandbox");
    assert!(!project.has("m"));
}

#[test]
fn the_user_can_edit_the_rule_that_lets_a_command_out() {
    in_each(&["bubblewrap"], |project, flags| {
        let append = |file: &str| unsandboxed(&format!("echo ran | tee -a ~/{file}"));
        project.server.script([append("one"), append("two"), say("Finished.")]);
        let screen = project.screen(&[flags, &["go"]].concat());
        screen.expect("unsandboxed(tee -a ~/one)");
        screen.expect("e edit");
        assert!(!project.has("../home/one"));
        screen.press("e");
        screen.send(&"\x7f".repeat(4));
        screen.enter("*");
        screen.expect("has to end with");
        screen.enter(")");
        screen.expect("Finished.");
        assert_eq!(["one", "two"].map(|file| project.read(project.home.join(file))), ["ran\n"; 2]);
    });
}

#[test]
fn in_plan_mode_any_command_runs_unasked_but_changes_and_reaches_nothing() {
    in_each(&KINDS, |project, flags| {
        build_peer(project);
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        project.configure(&format!(
            "permission_mode = 'plan'\nsandbox = {{ network = true, writable = ['~'] }}\n\
             permissions = {{ allow = ['net(localhost:{port})', 'unsandboxed(touch *)'], deny = ['bash(make *)'] }}"
        ));
        let commands = [
            "t=$(mktemp); awk 'BEGIN { print 6 * 7 }' > $t; cat $t; rm $t; echo ${HTTPS_PROXY-none} $RUFF_NO_CACHE",
            "touch made ~/made",
            &format!("./peer tcp {port}"),
            "make",
        ];
        let told = project.told(flags, commands.map(bash).into_iter().chain([unsandboxed("touch made")]));
        assert_eq!(told[0], "42\nnone true\n[exit status 0]");
        told[1..3].iter().for_each(|told| assert_has(told, "[exit status 1]\n[In plan mode"));
        assert_has(&told[3], "denies");
        assert_has(&told[4], "needs permission");
        assert!(!project.has("made") && !project.has("../home/made"));
    });
}

#[test]
fn plan_mode_asks_where_the_project_cannot_be_kept_read_only() {
    in_each(&["landlock"], |project, flags| {
        project.configure("permission_mode = 'plan'");
        project.env.push(("TMPDIR".to_owned(), project.dir.clone().into()));
        for flags in [flags, &["--set", "sandbox.kind=none"]] {
            assert_has(&project.told(flags, [bash("touch made")])[0], "needs permission");
        }
    });
}

#[test]
fn the_name_of_an_exception_is_no_sign_of_the_sandbox() {
    in_each(&KINDS, |project, flags| {
        let fail = |said: &str| bash(&format!("touch made; echo {said}; false"));
        let told =
            project.told(flags, ["FileNotFoundError FileAccessError", "getaddrinfo ENOTFOUND"].map(fail));
        assert_lacks(&told[0], "sandbox");
        assert_has(&told[1], "The sandbox may have blocked this");
    });
}
