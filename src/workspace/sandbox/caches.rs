//! Package caches. Commands write to a project's own, and can read the user's but never change them.

use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::pnpm::STORE_VARIABLE;
use crate::disk::create_private_folder;
use crate::settings::Places;
use crate::workspace::paths::resolve;

/// Larger files are linked even where copies are wanted.
const COPY_LIMIT: u64 = 8 << 20;
/// A project's caches are removed when no command has run there for so long.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

struct Tool {
    /// Names the cache, for the tool and for us.
    variable: &'static str,
    /// Below the home folder, unless the variable is set. Empty if it is then part of another cache.
    usual: &'static str,
    /// The folders in it that hold nothing but downloads and builds. Only they get an overlay, which would
    /// swallow a change to the user's sources, programs or settings. With none, the tool always gets a folder.
    parts: &'static [&'static str],
    /// Without an overlay, what is taken over from the user's cache.
    seeds: &'static [(&'static str, Seed)],
}

#[derive(Clone, Copy)]
enum Seed {
    /// Links, below this many levels of real folders in which the tool can add more.
    Links(u8),
    /// For files that the tool changes in place.
    Copies,
}

/// A file, which cargo locks so that two builds do not unpack the same crate at once.
const CARGO_LOCK: &str = ".package-cache";
const ALL: &[&str] = &[""];
const WHOLE: Seed = Seed::Links(0);
const EACH_FILE: Seed = Seed::Links(u8::MAX);

const TOOLS: &[Tool] = &[
    Tool { variable: STORE_VARIABLE, usual: "pnpm-store", parts: ALL, seeds: &[] },
    Tool {
        variable: "XDG_CACHE_HOME",
        usual: ".cache",
        parts: ALL,
        seeds: &[
            ("ms-playwright", Seed::Links(1)),
            ("puppeteer", Seed::Links(2)),
            ("huggingface/hub", Seed::Links(1)),
            ("node/corepack", Seed::Links(3)),
        ],
    },
    Tool {
        variable: "CARGO_HOME",
        usual: ".cargo",
        parts: &["registry", "git", CARGO_LOCK],
        seeds: &[
            ("config", WHOLE),
            ("config.toml", WHOLE),
            ("credentials.toml", WHOLE),
            ("bin", Seed::Links(1)),
            ("registry/index", Seed::Copies),
            ("registry/cache", Seed::Links(2)),
            ("registry/src", Seed::Links(2)),
            ("git/db", Seed::Copies),
            ("git/checkouts", Seed::Links(2)),
        ],
    },
    Tool {
        variable: "npm_config_cache",
        usual: ".npm",
        parts: ALL,
        seeds: &[("_cacache/index-v5", Seed::Copies), ("_cacache/content-v2", EACH_FILE)],
    },
    Tool {
        variable: "GOPATH",
        usual: "go",
        parts: &["pkg"],
        seeds: &[("pkg/mod/cache/download", Seed::Copies)],
    },
    Tool {
        variable: "PNPM_HOME",
        usual: ".local/share/pnpm",
        parts: &[".tools", "package-manager-store"],
        seeds: &[],
    },
    Tool {
        variable: "YARN_GLOBAL_FOLDER",
        usual: ".yarn/berry",
        // A project runs its packages from this cache, so the user has to see them where a command put them.
        parts: &[],
        seeds: &[("cache", Seed::Links(1))],
    },
    Tool { variable: "BUN_INSTALL_CACHE_DIR", usual: ".bun/install/cache", parts: ALL, seeds: &[] },
    moved("UV_CACHE_DIR"),
    moved("PIP_CACHE_DIR"),
    moved("YARN_CACHE_FOLDER"),
    moved("GOCACHE"),
    moved("GOMODCACHE"),
];

/// A cache that the user may have moved out of another.
const fn moved(variable: &'static str) -> Tool {
    Tool { variable, usual: "", parts: ALL, seeds: &[] }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cache {
    pub variable: String,
    pub users: PathBuf,
    pub own: PathBuf,
    /// Whether `own` is laid over the user's folder. Paths then stay the same, so nothing is rebuilt.
    /// Otherwise the variable points to `own`.
    pub overlaid: bool,
}

impl Cache {
    /// Makes the project's caches, except where the user's own is `writable` anyway.
    pub fn prepare_all(
        places: &Places,
        writable: &[PathBuf],
        overlay: bool,
        pnpm_store: Option<&Path>,
    ) -> Vec<Self> {
        let root = all_caches(places).join(places.project_id());
        let prepare = |tool: &Tool| {
            let named = env::var_os(tool.variable).map(PathBuf::from).filter(|path| path.is_absolute());
            let usual =
                || env::home_dir().filter(|_| !tool.usual.is_empty()).map(|home| home.join(tool.usual));
            let is_pnpms = tool.variable == STORE_VARIABLE;
            let users = if is_pnpms { resolve(pnpm_store?) } else { resolve(&named.or_else(usual)?) };
            if writable.iter().any(|folder| users.starts_with(folder)) {
                return None;
            }
            // Whoever has set pnpm up will have this store soon, and it is best had under that path from the start.
            let is_due = is_pnpms && env::var_os("PNPM_HOME").is_some();
            let overlaid = overlay
                && !tool.parts.is_empty()
                && (users.is_dir() || (is_due && fs::create_dir_all(&users).is_ok()));
            // Apart, since links to the user's files would point to themselves in an overlay.
            let own = root.join(if overlaid { "overlays" } else { "folders" });
            let name = if tool.usual.is_empty() { tool.variable } else { tool.usual };
            let own = own.join(name.trim_start_matches('.').replace('/', "-"));
            let part = |part: &&str| {
                let (users, own) = (resolve(&users.join(part)), PathBuf::from_iter(own.join(part).iter()));
                // A command may once have left a link there, which must not be followed.
                if own.is_symlink() {
                    fs::remove_file(&own).ok()?;
                }
                if *part == CARGO_LOCK {
                    create_private_folder(own.parent().filter(|_| users.is_file())?).ok()?;
                    _ = File::create_new(&own);
                } else {
                    create_private_folder(&own).ok()?;
                    // An overlay needs a folder to lie on.
                    overlaid.then(|| fs::create_dir_all(&users)).transpose().ok()?;
                }
                Some(Self { variable: tool.variable.to_owned(), users, own, overlaid })
            };
            Some(Vec::from_iter(if overlaid { tool.parts } else { ALL }.iter().filter_map(part)))
        };
        let caches = TOOLS.iter().filter_map(prepare).flatten().collect();
        _ = File::open(&root).and_then(|root| root.set_modified(SystemTime::now()));
        caches
    }

    /// Removes the caches of other projects that have not been used for a long time.
    pub fn expire(places: &Places) {
        for entry in all_caches(places).read_dir().into_iter().flatten().flatten() {
            let age = entry.metadata().ok().and_then(|folder| folder.modified().ok()?.elapsed().ok());
            let is_old = age.is_some_and(|age| age > LIFETIME) && entry.file_name() != *places.project_id();
            // Renamed first, so that nobody takes up a cache that is half gone.
            let expired = entry.path().with_extension("expired");
            if entry.path() == expired || (is_old && fs::rename(entry.path(), &expired).is_ok()) {
                unlock(&expired);
                _ = fs::remove_dir_all(expired);
            }
        }
    }

    /// Drops the project's version of each file that the user has changed since. To be called before the
    /// overlay is laid.
    pub fn uncover_newer(&self) {
        if self.overlaid {
            uncover_newer(&self.users, &self.own);
        }
    }

    /// Lets offline builds find what the user has. To be called inside the sandbox, since a command may
    /// have left links in `own`. What cannot be taken over is downloaded again.
    pub fn seed(&self) {
        for tool in TOOLS.iter().filter(|tool| !self.overlaid && tool.variable == self.variable) {
            for (part, how) in tool.seeds {
                let (from, to) = (self.users.join(part), self.own.join(part));
                if from.exists() && to.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok()) {
                    seed(&from, &to, *how);
                }
            }
        }
    }
}

fn all_caches(places: &Places) -> PathBuf {
    resolve(&places.data).join("caches")
}

/// Go makes its folders read-only, and an overlay leaves one that nobody may open.
fn unlock(folder: &Path) {
    if folder.symlink_metadata().is_ok_and(|folder| folder.is_dir()) {
        _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.for_each(|entry| unlock(&entry.path()));
    }
}

fn uncover_newer(users: &Path, own: &Path) {
    let changed = |file: &fs::Metadata| (file.ctime(), file.ctime_nsec());
    for entry in own.read_dir().into_iter().flatten().flatten() {
        let below = users.join(entry.file_name());
        let Ok(theirs) = below.symlink_metadata() else { continue };
        match entry.metadata() {
            Ok(ours) if ours.is_dir() => uncover_newer(&below, &entry.path()),
            Ok(ours) if changed(&theirs) > changed(&ours) => _ = fs::remove_file(entry.path()),
            _ => {}
        }
    }
}

fn seed(from: &Path, to: &Path, how: Seed) {
    let Ok(source) = from.symlink_metadata() else { return };
    let below = match how {
        Seed::Links(levels) => levels.checked_sub(1).map(Seed::Links),
        Seed::Copies => Some(Seed::Copies),
    };
    if let Some(below) = below.filter(|_| source.is_dir()) {
        _ = fs::create_dir(to);
        for entry in from.read_dir().into_iter().flatten().flatten() {
            seed(&entry.path(), &to.join(entry.file_name()), below);
        }
    } else if matches!(how, Seed::Copies) && source.is_file() && source.len() <= COPY_LIMIT {
        if !to.metadata().is_ok_and(|copy| copy.modified().ok() >= source.modified().ok()) {
            _ = fs::copy(from, to);
        }
    } else {
        _ = symlink(from, to);
    }
}
