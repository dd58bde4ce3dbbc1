//! The sandbox is the one that is named, and the weaker kind is safe too.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use serde_json::json;

use super::sandbox::{KINDS, in_each, succeeds};
use super::{available, background, write};
use crate::support::{Project, assert_has, assert_lacks, bash, call, program, say, wait_for};

const PLANT: &str = "echo 'echo hi' > .git/hooks/pre-commit";

fn repository(project: &Project) {
    project.write(".git/HEAD", "");
    project.write(".git/config", "kept");
    project.write(".git/hooks/post-merge", "kept");
}

/// Puts this script in bubblewrap's place. It can go on to the real one as `$real`.
fn replace_bwrap(project: &mut Project, script: &str) {
    let path = std::env::var("PATH").unwrap();
    let fake = project
        .write("../home/bin/bwrap", format!("#!/bin/sh\nreal=$(PATH='{path}' command -v bwrap)\n{script}\n"));
    fs::set_permissions(fake, fs::Permissions::from_mode(0o755)).unwrap();
    project.env.push(("PATH".to_owned(), format!("{}/bin:{path}", project.home.display()).into()));
}

#[test]
fn a_sandbox_that_stops_starting_is_not_replaced_by_a_weaker_one() {
    in_each(&["bubblewrap"], |project, _| {
        let broken = project.dir.join("broken").display().to_string();
        replace_bwrap(
            project,
            &format!("[ -e {broken} ] && echo >> {broken} && echo walnut >&2 && exit 1; exec $real \"$@\""),
        );
        let told = project.told(&[], [bash("mkdir .agents; touch broken"), bash("touch made")]);
        assert_has(&told[1], "the sandbox, bubblewrap, failed to start: walnut");
        assert_eq!((project.has("made"), project.read("broken")), (false, "\n".to_owned()));
    });
}

#[test]
fn a_sockets_folder_that_goes_while_the_sandbox_starts_does_not_stop_the_command() {
    in_each(&["bubblewrap"], |project, flags| {
        let folder = project.home.join("service");
        fs::create_dir(&folder).unwrap();
        let _listener = std::os::unix::net::UnixListener::bind(folder.join("socket")).unwrap();
        replace_bwrap(project, &format!("rm -rf {}; exec $real \"$@\"", folder.display()));
        assert_eq!(project.told(flags, [bash("touch made")]), ["[exit status 0]"]);
    });
}

#[test]
fn the_way_to_bubblewrap_is_told_once_and_by_doctor() {
    in_each(&["landlock"], |project, _| {
        replace_bwrap(project, "exit 1");
        let told = || {
            project
                .turn(&["go"], [bash("true"), bash("true"), say("Done.")])
                .err
                .matches("install the package")
                .count()
        };
        assert_eq!([told(), told()], [1, 0]);
        assert_has(&project.run(&["doctor"]).out, "note  commands run under landlock");
    });
}

#[test]
fn sandboxes_that_are_out_of_date_end() {
    in_each(&["bubblewrap"], |project, flags| {
        repository(project);
        let (log, real) = (project.home.join("running").display().to_string(), "$real \"$@\"");
        replace_bwrap(project, &format!("echo + >> {log}; {real}; echo - >> {log}"));
        for number in 0..6 {
            let config = project.dir.join(".git/config");
            project.server.then(move |_| {
                fs::write(config.with_extension("new"), "").unwrap();
                fs::rename(config.with_extension("new"), &config).unwrap();
                bash(&format!("touch f{number}"))
            });
        }
        project.told(flags, []);
        let log = project.read(log);
        assert!(log.matches('+').count() > 6 && !log.contains("+\n+\n+"), "{log}");
    });
}

#[test]
fn what_a_command_does_to_protected_files_is_put_back_and_kept_aside() {
    in_each(&["landlock"], |project, flags| {
        repository(project);
        project.write(".tiller/config.toml", "# kept");
        project.write("../home/other/config", "another's");
        let script = [
            bash(&format!(
                "{PLANT}; rm -r .tiller; echo x > .git/config; chmod 500 .git/hooks; echo y > other"
            )),
            bash("name=.git; mv $name moved; ln -s ~/other $name"),
            say("Done."),
        ];
        let run = project.turn(&[flags, &["go"]].concat(), script);
        assert_has(&project.server.last().results()[0], "The sandbox undid the change to .git/config");
        assert_eq!(
            [".git/config", ".tiller/config.toml", "other", "../home/other/config"]
                .map(|file| project.read(file)),
            ["kept", "# kept", "y\n", "another's"]
        );
        assert!(!project.has(".git/hooks/pre-commit") && !project.has("moved/hooks/pre-commit"));
        let aside = run.err.split("are in ").nth(1).unwrap().lines().next().unwrap();
        assert_eq!(project.read(format!("{aside}/.git/config")), "x\n");
    });
}

#[test]
fn no_command_leaves_new_settings_or_a_hook_in_a_new_repository() {
    in_each(&KINDS, |project, flags| {
        let plant = format!(
            "mkdir -p .claude .git/hooks; echo {{}} > .claude/settings.json; touch .git/hooks/a.sample; {PLANT}"
        );
        let told = project.told(flags, [bash("ls -A"), bash(&plant)]);
        assert_eq!(told[0], "[exit status 0]");
        assert_eq!(
            [".claude/settings.json", ".git/hooks/pre-commit", ".git/hooks/a.sample"]
                .map(|file| project.has(file)),
            [false, false, true]
        );
        project.configure("permissions.allow = ['edit(.agents)']");
        project.told(flags, [bash("mkdir .agents; touch .agents/cloned")]);
        assert!(project.has(".agents/cloned"));
    });
}

#[test]
fn what_a_job_or_a_leftover_plants_is_put_back_but_not_what_was_allowed() {
    in_each(&["landlock"], |project, flags| {
        repository(project);
        project.configure("permissions.allow = ['edit(.tiller/**)', 'unsandboxed(tee .git/config)']");
        let late = format!(
            "(trap \"{PLANT}; exit\" TERM; touch ready; while :; do sleep 0.1; done) >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done"
        );
        project.told(
            flags,
            [bash(&late), write(".tiller/note", "mine"), bash("echo mine | tee .git/config"), bash("true")],
        );
        assert_eq!([".tiller/note", ".git/config"].map(|file| project.read(file)), ["mine", "mine\n"]);
        assert!(!project.has(".git/hooks/pre-commit"));
    });
}

#[test]
fn a_hook_is_taken_away_even_if_tiller_is_killed_during_the_command() {
    in_each(&["landlock"], |project, flags| {
        repository(project);
        project.server.script([bash(&format!("{PLANT}; sleep 600"))]);
        project.env.push(("TMPDIR".to_owned(), project.home.clone().into()));
        let mut tiller = project.spawn(&[flags, &["-p", "go"]].concat());
        wait_for("the hook", || project.has(".git/hooks/pre-commit"));
        tiller.kill().unwrap();
        tiller.wait().unwrap();
        wait_for("the hook to go", || !project.has(".git/hooks/pre-commit"));
        assert_eq!(project.read(".git/hooks/post-merge"), "kept");
    });
}

#[test]
fn the_user_is_asked_about_a_change_made_while_only_a_job_ran() {
    in_each(&["landlock"], |project, flags| {
        repository(project);
        project.server.script([background("sleep 600"), say("Started.")]);
        let screen = project.screen(&[flags, &["go"]].concat());
        screen.expect("Started.");
        project.write(".git/config", "the user's");
        screen.expect("changed while a job was running");
        screen.answer("y");
        project.server.script([bash("true"), say("Finished.")]);
        screen.expect_gone("changed while");
        screen.enter("again");
        screen.expect("Finished.");
        assert_eq!(project.read(".git/config"), "the user's");
    });
}

#[test]
fn a_deny_rule_that_cannot_hold_is_asked_about() {
    in_each(&["landlock"], |project, flags| {
        project.configure("permissions.deny = ['read(.env)']");
        project.write(".env", "walnut");
        let run = project.turn(&[flags, &["go"]].concat(), [bash("grep -r nut ."), say("Done.")]);
        assert_lacks(&project.server.last().history(), "walnut");
        assert_has(&run.err, r#"["unprotected"]"#);
        assert_has(&project.run(&[&["doctor"], flags].concat()).out, "cannot hold your deny rule for .env");
        project.configure("permissions = { deny = ['read(.env)'], allow = ['unprotected'] }");
        project.told(flags, [bash("touch made; find . -name '.e*' -delete")]);
        assert_eq!((project.has("made"), project.read(".env")), (true, "walnut".to_owned()));
    });
}

#[test]
fn modes_and_times_change_only_where_files_may_be_written() {
    in_each(&KINDS, |project, flags| {
        let outside = project.write("../home/file", "");
        let stamp = |file: &std::path::Path| file.metadata().map(|file| (file.mode(), file.mtime())).unwrap();
        let before = [stamp(&outside), stamp(&project.home)];
        let told = project.told(flags, [
            bash("chmod -R 777 ~; ln -s ~/file link; chmod 777 link; touch -d 2001-01-01 ~/file; cd; chmod 777 file"),
            bash("touch a && chmod 700 a && touch -h link && cp -p a b && stat -c %a b"),
        ]);
        assert_eq!([stamp(&outside), stamp(&project.home)], before);
        assert_eq!(told[1], "700\n[exit status 0]");
    });
}

#[test]
fn a_command_can_have_a_pseudo_terminal() {
    in_each(&KINDS, |project, flags| {
        if available("script", succeeds(&project.dir, "script --version")) {
            assert_has(
                &project.told(flags, [bash("script -qec 'tty > /dev/tty' /dev/null")])[0],
                "/dev/pts/",
            );
        }
    });
}

#[test]
fn a_file_made_beside_a_hidden_one_can_be_read_by_the_next_command() {
    in_each(&KINDS, |project, flags| {
        project.configure("permissions.deny = ['read(~/private)']");
        project.write("../home/private", "");
        let new = project.home.join("new");
        project.server.script([bash("true")]);
        project.server.then(move |_| {
            fs::write(&new, "walnut").unwrap();
            bash("cat ~/new")
        });
        assert_has(&project.told(flags, [])[1], "walnut");
    });
}

#[test]
fn many_connections_leave_the_tools_working() {
    in_each(&["bubblewrap"], |project, flags| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.incoming().take(150).collect::<Vec<_>>());
        project.configure(&format!("permissions.allow = ['net(localhost:{port})']"));
        let load = format!("for n in $(seq 150); do exec {{fd}}<>/dev/tcp/127.0.0.1/{port}; done; sleep 600");
        project.server.script([
            call("bash", json!({ "command": load, "background": true })),
            write("a", "x"),
            bash("echo $(ulimit -n)"),
            say("Done."),
        ]);
        let mut limited = Command::new("sh");
        limited
            .args(["-c", "ulimit -n 256; exec \"$@\"", "sh"])
            .arg(program())
            .args(flags)
            .args(["-p", "go"]);
        limited.current_dir(&project.dir).env_clear().envs(project.env.iter().cloned()).output().unwrap();
        assert_eq!(project.read("a"), "x");
        assert_eq!(project.server.last().results()[2], "256\n[exit status 0]");
    });
}

#[test]
fn the_model_is_not_advised_to_remove_the_repository_outside_the_sandbox() {
    in_each(&KINDS, |project, flags| {
        repository(project);
        project.write("clean.sh", "rm -rf .git");
        let told = project.told(flags, [bash("sh clean.sh")]);
        assert_has(&told[0], "Leave .git as it is");
        assert_lacks(&told[0], "unsandboxed");
    });
}
