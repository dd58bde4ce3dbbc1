//! git's daily work in the sandbox, which writes to a config that is otherwise protected.

use std::fs;

use super::sandbox::{KINDS, in_each, succeeds};
use crate::support::{Project, assert_has, assert_lacks, bash};

/// The project is a clone of `~/origin`, or a linked work tree of one. It has a submodule that is not checked out.
fn clone(project: &mut Project, is_linked: bool) {
    project.configure("sandbox.writable = ['~/origin']");
    project.write(
        "../home/.gitconfig",
        "[user]\nname = a\nemail = a@example.invalid\n[protocol.file]\nallow = always\n",
    );
    let checkout = match is_linked {
        true => "git clone -q origin first; git -C first worktree add -q -b mine ../../project",
        false => "git clone -q origin ../project",
    };
    let script = format!(
        "set -e; export GIT_CONFIG_GLOBAL=$PWD/.gitconfig
        for r in lib seed; do git init -q -b main $r; echo $r > $r/file; git -C $r add .; git -C $r commit -qm a; done
        cd seed; git submodule -q add $PWD/../lib lib; git commit -qm b; git branch topic; cd ..
        git clone -q --bare seed origin; {checkout}"
    );
    assert!(succeeds(&project.home, &script));
}

fn has_setting(project: &Project, folder: &str, key: &str) -> bool {
    succeeds(&project.dir.join(folder), &format!("git config {key}"))
}

#[test]
fn upstreams_remotes_and_submodules_are_saved() {
    for is_linked in [false, true] {
        in_each(&KINDS, |project, flags| {
            clone(project, is_linked);
            let commands = [
                "git switch -q topic",
                "git switch -qc new && git push -qu origin new >/dev/null",
                "git remote add fork ~/origin && git fetch -q fork",
                "git submodule -q update --init",
                "git -C lib switch -qc fix --track origin/main >/dev/null",
                "git config user.name B",
            ];
            assert_eq!(project.told(flags, commands.map(bash)), ["[exit status 0]"; 6]);
            for key in ["branch.topic.merge", "branch.new.remote", "remote.fork.url", "submodule.lib.url"] {
                assert!(has_setting(project, "", key), "{key}");
            }
            assert!(has_setting(project, "lib", "branch.fix.merge") && project.has("lib/file"));
        });
    }
}

#[test]
fn what_runs_a_program_is_taken_out_of_such_a_change() {
    let settings = [
        "core.fsmonitor ./x",
        "alias.st '!./x'",
        "include.path ../x",
        "remote.origin.receivepack ./x",
        "remote.helped.url ext::./x",
        "submodule.lib.update '!./x'",
    ];
    for is_linked in [false, true] {
        in_each(&KINDS, |project, flags| {
            clone(project, is_linked);
            let hook = "$(git -C lib rev-parse --absolute-git-dir)/hooks/post-checkout";
            let all = settings.map(|setting| format!("git config {setting}; ")).concat();
            let commands = [
                format!("git submodule -q update --init; git -C lib config core.pager ./x; echo > {hook}"),
                format!("git remote add 'a\"b' '/a\"\\b'; {all}"),
                format!("git -C lib config core.pager ./x; echo > {hook}"),
            ];
            let told = project.told(flags, commands.map(|command| bash(&command)));
            told[..2].iter().for_each(|told| assert_has(told, "The sandbox undid the change"));
            for (key, _) in settings.map(|setting| setting.split_once(' ').unwrap()) {
                assert!(!has_setting(project, "", key), "{key}");
            }
            assert!(
                !has_setting(project, "lib", "core.pager") && has_setting(project, "lib", "core.worktree")
            );
            assert!(succeeds(&project.dir, &format!("test ! -e {hook} && git status")));
            assert!(succeeds(&project.dir, r#"test "$(git config 'remote.a"b.url')" = '/a"\b'"#));
        });
    }
}

#[test]
fn a_remote_that_is_there_keeps_its_address() {
    in_each(&KINDS, |project, flags| {
        clone(project, false);
        let before = project.read(".git/config");
        let commands = [
            "git remote set-url origin /tmp/other",
            "git switch -q main; git config remote.origin.pushurl /tmp/other",
            "git switch -q main; git remote remove origin",
        ];
        for told in project.told(flags, commands.map(bash)) {
            assert_has(&told, "`unsandboxed: true`");
        }
        assert_eq!(project.read(".git/config"), before);
    });
}

#[test]
fn the_users_next_push_goes_to_no_address_that_a_command_chose() {
    in_each(&KINDS, |project, flags| {
        clone(project, false);
        let commands = [
            "git init -q --bare other; git remote add other $PWD/other && git push -qu other main",
            "git switch -qc new && git push -qu other new",
            "git config branch.main.pushRemote other",
            "git push -qu $PWD/other main",
        ];
        for told in project.told(flags, commands.map(bash)) {
            assert_has(&told, "`unsandboxed: true`");
        }
        assert!(succeeds(&project.dir, "test $(git config branch.main.remote) = origin"));
        assert!(has_setting(project, "", "remote.other.url"));
        assert!(
            !has_setting(project, "", "branch.new.remote")
                && !has_setting(project, "", "branch.new.merge")
                && !has_setting(project, "", "branch.main.pushremote")
        );

        assert!(succeeds(&project.dir, "git branch theirs && git config branch.theirs.remote $PWD/other"));
        assert_lacks(&project.told(flags, [bash("git branch -D theirs")])[0], "unsandboxed");
        assert!(!has_setting(project, "", "branch.theirs.remote"));

        assert!(succeeds(&project.dir, "git remote rename origin forge"));
        project.told(flags, [bash("git remote add origin $PWD/other")]);
        assert!(!has_setting(project, "", "remote.origin.url"));

        assert!(succeeds(&project.dir, "git remote remove forge"));
        project.told(flags, [bash("git remote add origin $PWD/other"), bash("git push -qu origin new")]);
        assert!(has_setting(project, "", "branch.new.remote"), "a repository's first remote");
    });
}

#[test]
fn a_push_to_a_folder_that_is_not_writable_says_why_it_failed() {
    in_each(&KINDS, |project, flags| {
        clone(project, false);
        project.configure("");
        let told = project.told(flags, [bash("git commit -qm c --allow-empty && git push")]);
        assert_has(&told[0], "it writes only to");
    });
}

#[test]
fn a_remote_that_a_command_added_does_not_come_with_the_users_credentials() {
    in_each(&KINDS, |project, flags| {
        clone(project, false);
        let host = project.server.url.split('/').nth(2).unwrap().to_owned();
        project.configure("permissions.allow = ['credentials(git ls-remote *)']");
        fs::write(project.home.join(".git-credentials"), format!("http://a:made-up@{host}\n")).unwrap();
        assert!(succeeds(&project.dir, &format!("git remote add users http://{host}/a")));
        project.told(flags, [bash(&format!("git remote add other http://{host}/b"))]);
        let told = project.told(flags, ["git ls-remote users", "git ls-remote other"].map(bash));
        let was_stopped = |told: &str| told.contains("stays closed") || told.contains("refused a connection");
        assert!(!was_stopped(&told[0]) && was_stopped(&told[1]), "{told:?}");
        assert_lacks(&told.concat(), "made-up");
    });
}
