//! The files of a git revision, taken without touching the repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Files;
use crate::workspace::git;

pub struct GitRevision {
    pub(super) root: PathBuf,
    /// Not the name that was given, which may move during an experiment.
    pub(super) id: String,
}

impl GitRevision {
    /// In the repository around `folder`.
    pub fn find(folder: &Path, name: &str) -> Result<Self> {
        let find = || {
            let root = PathBuf::from(git::text(folder, &["rev-parse", "--show-toplevel"])?);
            let id = git::text(&root, &["rev-parse", "--verify", "--end-of-options", name])?;
            anyhow::Ok(Self { root, id })
        };
        find().with_context(|| format!("git cannot give {name:?} of {}", folder.display()))
    }

    /// The whole tree.
    pub fn files(&self) -> Result<Files> {
        let scratch = tempfile::tempdir()?;
        let (index, tree) = (scratch.path().join("index"), scratch.path().join("tree"));
        std::fs::create_dir(&tree)?;
        let prefix = format!("--prefix={}/", tree.display());
        for args in [&["read-tree", &self.id][..], &["checkout-index", "--all", &prefix]] {
            run(&self.root, args, &[("GIT_INDEX_FILE", index.as_os_str())])
                .with_context(|| format!("git cannot give {}", self.id))?;
        }
        Files::of_folder(&tree)
    }

    /// Where later revisions could be read: git's own folder, and what it tracks in each checkout.
    /// The rest, such as a virtual environment, may be needed to run the tests.
    pub(super) fn history_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = vec![self.root.join(git::text(&self.root, &["rev-parse", "--git-common-dir"])?)];
        let tracked = git::output(&self.root, &["ls-files", "-z"])?;
        let mut names: Vec<_> = git::records(&tracked)
            .filter_map(|path| Path::new(OsStr::from_bytes(path)).iter().next())
            .collect();
        names.dedup();
        let checkouts = git::text(&self.root, &["worktree", "list", "--porcelain"])?;
        for checkout in checkouts.lines().filter_map(|line| line.strip_prefix("worktree ")) {
            let entries = names.iter().map(|name| Path::new(checkout).join(name));
            // A link may lead anywhere.
            paths.extend(entries.filter(|path| !path.is_symlink()));
        }
        Ok(paths)
    }
}

/// Makes `folder` a repository whose one commit holds all of its files.
pub(super) fn commit_all(folder: &Path) -> Result<()> {
    let identity = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
        .map(|variable| (variable, OsStr::new("tiller")));
    for args in [
        &["init", "--initial-branch=main", "--template="][..],
        &["add", "--all", "--force"],
        &["commit", "--allow-empty", "--no-gpg-sign", "--message=Start"],
    ] {
        run(folder, args, &identity).context("cannot make the fixture a repository")?;
    }
    Ok(())
}

fn run(folder: &Path, args: &[&str], variables: &[(&str, &OsStr)]) -> Result<()> {
    let output =
        git::command(folder, args)?.envs(variables.iter().copied()).output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
