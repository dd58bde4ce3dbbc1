//! Paths as a person or a model writes them.

use std::env;
use std::path::{Path, PathBuf};

/// From `cwd`, or from the home folder if it starts with `~`.
pub fn absolute(cwd: &Path, written: &str) -> PathBuf {
    match (Path::new(written).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => cwd.join(written),
    }
}
