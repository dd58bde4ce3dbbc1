//! Both of Linux's sandboxes. Each socket that is tried here is one that the test opened.

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use super::{available, background, together};
use crate::support::{Project, assert_has, assert_lacks, bash, say};

const KINDS: [&str; 2] = ["bubblewrap", "landlock"];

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
    if (!strcmp(words[1], "serve")) return bind(end, (void *)&port, sizeof port) || listen(end, 9) || pause();
    if (local ? connect(end, (void *)&path, sizeof path) : connect(end, (void *)&port, sizeof port)) return perror("connect"), 1;
    return puts("reached") < 0;
}"#;

/// Whether the machine has this kind, judged without tiller, so that a bug cannot pass for its absence.
fn works(kind: &str) -> bool {
    let present = match kind {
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

fn succeeds(folder: &Path, command: &str) -> bool {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    shell.output().unwrap().status.success()
}

fn in_each(kinds: &[&str], test: impl Fn(&Project, &[&str])) {
    for kind in kinds.iter().filter(|kind| works(kind)) {
        eprintln!("in {kind}:");
        test(&Project::new(), &["--set", &format!("sandbox.kind={kind}")]);
    }
}

fn build_peer(project: &Project) {
    project.write("peer.c", PEER);
    assert!(succeeds(&project.dir, "cc -o peer peer.c"));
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
        ];
        let run = project.turn(&[flags, &["go"]].concat(), [together(script), say("Done.")]);
        let told = project.server.last().results();
        assert_eq!(told[0], "ok\n[exit status 0]");
        told[1..]
            .iter()
            .for_each(|told| assert_has(told, "The sandbox may have blocked this: it writes only to"));
        assert_has(&run.err, "unsandboxed(touch ~/out)");
        assert!(project.has("in2") && project.has("../home/cache/a") && !project.has("../home/out"));
        assert_eq!(project.read(kept), "kept");
        assert!(!project.has(".tiller"), "a placeholder is left");

        project.configure("permissions.allow = ['unsandboxed(touch ~/out)']");
        project.told(flags, [bash("touch ~/out")]);
        assert!(project.has("../home/out"));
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
        assert_has(&told[0], "has no network");
        project.configure("sandbox.network = true");
        assert_has(&project.told(flags, [bash(&tcp)])[0], "reached");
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
fn hooks_and_settings_are_read_only() {
    in_each(&["bubblewrap"], |project, flags| {
        project.write(".git/HEAD", "");
        project.write(".git/config", "kept");
        let tries = "touch .git/index; mkdir -p .git/hooks .tiller; touch .git/hooks/pre-commit .tiller/config.toml; \
                     echo x > .git/config; mv .git moved";
        project.told(flags, [bash(tries)]);
        assert_eq!(project.read(".git/config"), "kept");
        assert_eq!(
            [".git/index", ".git/hooks/pre-commit", ".tiller/config.toml"].map(|name| project.has(name)),
            [true, false, false]
        );
    });
}

#[test]
fn a_placeholder_is_not_in_gits_way() {
    in_each(&["bubblewrap"], |project, flags| {
        if available("git", succeeds(&project.dir, "git init -q .")) {
            let told = project.told(flags, [bash("touch new && git clean -fdq && git status --short")]);
            assert_eq!(told, ["[exit status 0]"]);
        }
    });
}

#[test]
fn a_placeholder_hides_no_settings_and_a_command_cannot_make_one_that_does() {
    if !works("bubblewrap") {
        return;
    }
    let mut project = Project::new();
    project.write(".git/HEAD", "");
    project.write(".tiller/config.toml", "permissions.deny = ['read(note)']");
    project.write("inner/note", "private");
    project.dir = project.dir.join("inner");
    let told = project.told(&[], [bash("mkdir -p .tiller; touch .tiller/config.toml; cp -r .tiller kept")]);
    assert_has(&told[0], "Read-only file system");
    assert!(!project.has(".tiller"));

    // As `kill -9` would leave it.
    fs::rename(project.dir.join("kept"), project.dir.join(".tiller")).unwrap();
    assert_has(&project.told(&[], [bash("cat note"), bash("touch m")])[0], "denies");
    assert!(!project.has(".tiller"), "the next run left it there");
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
fn the_user_can_let_a_blocked_command_out_for_good() {
    in_each(&KINDS, |project, flags| {
        project.server.script([
            bash("echo ran | tee -a ~/out"),
            bash("echo ran | tee -a ~/out"),
            say("Finished."),
        ]);
        let screen = project.screen(&[flags, &["go"]].concat());
        screen.expect("unsandboxed(tee -a ~/out)");
        screen.expect(flags[1].trim_start_matches("sandbox.kind="));
        screen.expect("a always");
        screen.press("a");
        screen.expect("Finished.");
        assert_eq!(project.read("../home/out"), "ran\nran\n");
    });
}
