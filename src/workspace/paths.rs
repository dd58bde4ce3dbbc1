//! From a path as the model wrote it to the file that it means.

use std::path::{Component, Path, PathBuf};

use crate::disk::absolute;
use crate::programs::MAX_LINKS;
use crate::settings::{Places, Settings};

#[derive(Clone, Debug)]
pub struct Located {
    /// Absolute, with its symbolic links still in it.
    pub named: PathBuf,
    /// With every link followed, whether or not the file exists.
    pub real: PathBuf,
    /// For messages: relative, where the file is below the working folder.
    pub shown: String,
}

impl Located {
    pub fn new(cwd: &Path, written: &str) -> Self {
        let absolute = absolute(cwd, written);
        let real = resolve(&absolute);
        let shown = match real.strip_prefix(cwd) {
            Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
            Ok(rest) => rest,
            Err(_) => &real,
        };
        Self { named: follow(&absolute, &mut 0), shown: shown.display().to_string(), real }
    }
}

/// The folders to work in beside the project, with their links resolved. A link that a command could have planted
/// adds none.
pub fn added_folders(settings: &Settings, places: &Places) -> Vec<PathBuf> {
    let all = Vec::from_iter(
        settings.permissions.folders.iter().map(|folder| Located::new(&places.project, folder)),
    );
    let lies_in_another = |folder: &Located| {
        folder.named.starts_with(&places.project)
            || all.iter().any(|other| folder.named != other.named && folder.named.starts_with(&other.named))
    };
    let mut folders =
        Vec::from_iter(all.iter().filter(|one| !lies_in_another(one)).map(|one| one.real.clone()));
    folders.sort();
    folders.dedup();
    folders
}

/// Like `canonicalize`, but for a file that may not exist yet, behind a dangling link too.
pub fn resolve(path: &Path) -> PathBuf {
    super::spelling::as_stored(&follow(path, &mut { MAX_LINKS }))
}

fn follow(path: &Path, links_left: &mut usize) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(component),
        }
        if *links_left > 0
            && let Ok(target) = real.read_link()
        {
            *links_left -= 1;
            real.pop();
            real = follow(&real.join(target), links_left);
        }
    }
    real
}
