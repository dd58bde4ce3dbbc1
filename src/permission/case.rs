//! Disks that ignore case. Any system can have one, even for a single folder, so the disk itself is asked.

use std::ffi::OsStr;
use std::path::Path;

pub fn strip_in_any_case<'a>(path: &'a Path, base: &Path) -> Option<&'a Path> {
    let mut rest = path.components();
    let starts_so = base.iter().all(|part| rest.next().is_some_and(|own| is_alike(own.as_os_str(), part)));
    starts_so.then_some(rest.as_path())
}

fn is_alike(a: &OsStr, b: &OsStr) -> bool {
    let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && lower(a) == lower(b))
}

/// Whether some part of the path is also found in another case, though its folder does not list both.
pub fn disk_ignores_case(path: &Path) -> bool {
    path.ancestors().any(|part| {
        let (Some(folder), Some(name)) = (part.parent(), part.file_name().and_then(OsStr::to_str)) else {
            return false;
        };
        let other = if name.to_uppercase() == name { name.to_lowercase() } else { name.to_uppercase() };
        let listed = || folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        other != name
            && part.exists()
            && folder.join(&other).exists()
            && listed().filter(|listed| listed == name || *listed == *other).count() < 2
    })
}
