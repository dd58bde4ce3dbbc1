//! What sign-ins leave behind. One at an MCP server is kept by address and not by name, so that no other server can
//! come by it.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::key_files::{edit_keys, stored_keys};
use crate::settings::Places;

/// Longer than a renewal may take.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Each token is a value of its own, so that each is redacted.
pub type SignIn = BTreeMap<String, String>;

impl Places {
    /// Tokens have a folder to themselves. A sandbox that hides a file shows the next that takes its name, and theirs
    /// is replaced while commands run.
    pub fn sign_ins_folder(&self) -> PathBuf {
        self.data.join("sign-ins")
    }

    pub fn make_sign_ins_folder(&self) -> io::Result<PathBuf> {
        let folder = self.sign_ins_folder();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        folder.canonicalize()
    }

    pub fn tokens_file(&self) -> PathBuf {
        self.sign_ins_folder().join("tokens.toml")
    }
}

/// An earlier release kept it in the keys file, where it stays until it is next stored.
pub fn stored_sign_in(places: &Places, url: &str) -> Result<SignIn> {
    let stored = stored_under(places, &prefix(url))?;
    if stored.is_empty() { Ok(under(stored_keys(&places.keys_file())?, &prefix(url))) } else { Ok(stored) }
}

/// Replaces all that was stored for `url`.
pub fn store_sign_in(places: &Places, url: &str, sign_in: &SignIn) -> Result<()> {
    let (prefix, keys_file) = (prefix(url), places.keys_file());
    store_under(places, &prefix, sign_in)?;
    if under(stored_keys(&keys_file)?, &prefix).is_empty() {
        return Ok(());
    }
    edit_keys(&keys_file, |keys| keys.retain(|name, _| !name.starts_with(&prefix)))
}

/// A refresh token is good for one use, so tillers that share their sign-ins take turns. The turn ends with the file.
pub async fn take_turn_to_renew(places: &Places) -> Result<File> {
    let path = places.sign_ins_folder().join("lock");
    let file = places.make_sign_ins_folder().and_then(|_| File::create(&path));
    let file = file.with_context(|| format!("cannot create {}", path.display()))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(error) => return Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
        ensure!(started.elapsed() < LONGEST_WAIT, "another tiller is stuck in renewing a sign-in; end it");
    }
}

pub(super) fn stored_under(places: &Places, prefix: &str) -> Result<SignIn> {
    Ok(under(stored_keys(&places.tokens_file())?, prefix))
}

fn under(all: SignIn, prefix: &str) -> SignIn {
    all.into_iter().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?.to_owned(), value))).collect()
}

pub(super) fn store_under(places: &Places, prefix: &str, sign_in: &SignIn) -> Result<()> {
    edit_keys(&places.tokens_file(), |keys| {
        keys.retain(|name, _| !name.starts_with(prefix));
        for (name, value) in sign_in {
            keys.insert(&format!("{prefix}{name}"), toml_edit::value(value));
        }
    })
}

fn prefix(url: &str) -> String {
    format!("mcp {url} ")
}
