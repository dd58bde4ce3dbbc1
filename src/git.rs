//! Running git for tiller's own ends. A repository's config can name programs, and git would run them
//! outside the sandbox, so every way to one is shut here.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::programs;
use crate::text::one_line;

/// These outrank the repository's own values.
const OVERRIDES: [(&str, &str); 6] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("log.showSignature", "false"),
    ("submodule.recurse", "false"),
    ("status.submoduleSummary", "false"),
    ("maintenance.auto", "false"),
];
/// Keys that name a program under a name of the repository's choosing. Each one found is emptied.
const NAMED_PROGRAMS: &str = r"^(filter\..*\.(clean|smudge|process|required)|diff\.(external|.*\.(command|textconv))|merge\..*\.driver|hook\..*\.(command|event)|gpg\.(.*\.)?program)$";
/// With the options that tiller gives them, these compare no file's content, and so run none of those programs.
const LOOK_UPS: [&str; 4] = ["rev-parse", "ls-files", "cat-file", "config"];

/// `git ARGS` in `folder`. It starts no other program, reaches no server and refreshes no index.
/// This blocks, as git may first be asked for its config.
pub fn command(folder: &Path, args: &[&str]) -> Result<Command> {
    let is_look_up = args.first().is_some_and(|name| LOOK_UPS.contains(name));
    let named = if is_look_up { Vec::new() } else { keys_that_name_programs(folder)? };
    let emptied = records(&named).map(|key| (OsStr::from_bytes(key), ""));
    let values: Vec<_> = emptied.chain(OVERRIDES.map(|(key, value)| (OsStr::new(key), value))).collect();

    // Not by `-c`, which would misread a key with `=` in it.
    let mut git = plain(folder)?;
    git.env("GIT_CONFIG_COUNT", values.len().to_string());
    for (number, (key, value)) in values.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    if let [name, rest @ ..] = args {
        git.arg(name);
        // A submodule has a config of its own, so git must not look into one.
        match *name {
            "status" => _ = git.arg("--ignore-submodules=dirty"),
            "diff" | "log" | "show" => {
                git.args([
                    "--ignore-submodules=dirty",
                    "--submodule=short",
                    "--no-ext-diff",
                    "--no-textconv",
                ]);
            }
            _ => {}
        }
        git.args(rest);
    }
    Ok(git)
}

fn keys_that_name_programs(folder: &Path) -> Result<Vec<u8>> {
    let listing = ["config", "--null", "--name-only", "--get-regexp", NAMED_PROGRAMS];
    let named = plain(folder)?.args(listing).output().context("cannot run git")?;
    // The status is 1 when no key matches.
    ensure!(matches!(named.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&named.stderr).trim());
    Ok(named.stdout)
}

/// What `git ARGS` prints, or its complaint as the error.
pub fn output(folder: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let output = command(folder, args)?.output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// The same as text, without the last line's end.
pub fn text(folder: &Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(folder, args)?).trim_end_matches('\n').to_owned())
}

/// The git folder of the repository that `root` is a linked worktree of. Anyone can write a `.git` file, so it is
/// believed only if the repository that it names points back to `root`.
pub fn linked_repository(root: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let is_plain_file = file.symlink_metadata().ok()?.is_file();
        let text = start_of(is_plain_file.then_some(file)?)?;
        file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let own = follow(&root.join(".git"), "gitdir:")?;
    let repository = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    let points_back = follow(&own.join("gitdir"), "")? == root.canonicalize().ok()?.join(".git");
    (points_back && repository.join("objects").is_dir()).then(|| repository.to_owned())
}

/// The main checkout of that repository, or the repository itself if it is bare.
pub fn main_checkout(root: &Path) -> Option<PathBuf> {
    let repository = linked_repository(root)?;
    if repository.ends_with(".git") {
        return repository.parent().map(Path::to_owned);
    }
    // A checkout's own files could be laid out like a bare repository.
    (!repository.join(".git").exists()).then_some(repository)
}

fn start_of(file: &Path) -> Option<String> {
    io::read_to_string(File::open(file).ok()?.take(4096)).ok()
}

/// The branch that is checked out in the repository at `root`, or `HEAD` if none is. Git is not run.
pub fn branch(root: &Path) -> Option<String> {
    let own = root.join(".git");
    let folder = match own.is_file() {
        true => root.join(start_of(&own)?.strip_prefix("gitdir: ")?.trim_end()),
        false => own,
    };
    let head = start_of(&Some(folder.join("HEAD")).filter(|head| head.is_file())?)?;
    let name = head.trim_end().strip_prefix("ref: refs/heads/").unwrap_or("HEAD");
    // A repository with a reftable has this placeholder.
    (name != ".invalid").then(|| one_line(name, 120))
}

/// The parts of what git prints under `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn plain(folder: &Path) -> Result<Command> {
    let mut git = programs::command("git")?;
    git.current_dir(folder).args(["--no-pager", "--no-optional-locks"]).stdin(Stdio::null());
    // A partial clone would fetch what it lacks, through the ssh command or helper that it names.
    git.env("GIT_ALLOW_PROTOCOL", "none").env("GIT_NO_LAZY_FETCH", "1");
    // Set when tiller runs in a hook or an alias of git's, where they point to another repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS"] {
        git.env_remove(name);
    }
    Ok(git)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRAPPED_REPOSITORY: &str = r#"
        trap_in() {
            git config core.fsmonitor "touch $MARK; false"
            git config filter.a=b.clean "touch $MARK; cat"
            git config filter.a=b.smudge "touch $MARK; cat"
            git config filter.a=b.required true
            git config diff.d.textconv "touch $MARK; cat"
            git config diff.external "touch $MARK; true"
            printf '#!/bin/sh\ntouch %s\n' "$MARK" > .git/hooks/post-index-change
            chmod +x .git/hooks/post-index-change
            echo two > file
        }
        start() {
            git init -q -b trunk; echo one > file; echo '* filter=a=b diff=d' > .gitattributes
            git add . 2> /dev/null; git -c user.name=A -c user.email=a@example.com commit -qm first
        }
        mkdir inner; (cd inner; start); start
        trap_in; cd inner; git config filter.own.clean "touch $MARK; cat"; trap_in
        echo '* filter=own' > .gitattributes
    "#;

    #[test]
    fn no_program_that_the_repository_names_is_run() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (folder, mark) = (folder.path(), elsewhere.path().join("ran"));
        let mut setup = Command::new("sh");
        setup.args(["-ec", TRAPPED_REPOSITORY]).env("MARK", &mark).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(setup.current_dir(folder).status().unwrap().success());

        assert_eq!(text(folder, &["status", "--short", "--branch"]).unwrap(), "## trunk\n M file");
        assert!(text(folder, &["diff"]).unwrap().ends_with("-one\n+two"));
        text(folder, &["ls-files", "--stage", "--debug", "--others", "--directory"]).unwrap();
        assert_eq!(text(folder, &["cat-file", "blob", "HEAD:file"]).unwrap(), "one");
        text(folder, &["checkout-index", "--force", "--index", "file"]).unwrap();
        assert!(!mark.exists());

        Command::new("git").arg("status").current_dir(folder).output().unwrap();
        assert!(mark.exists(), "the traps do not work");
    }
}
