//! The order in which modules may import each other, the absence of circles, and the one seam between operating systems.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module imports only from the rows above it.
const ROWS: &[&[&str]] = &[
    &["text", "signals", "programs"],
    &["message", "git", "disk"],
    &["settings"],
    &["catalog"],
    &["secrets"],
    &["session"],
    &["repair"],
    &["steering"],
    &["context"],
    &["readers"],
    &["accounting", "transcript"],
    &["report"],
    &["provider"],
    &["workspace"],
    &["permission"],
    &["supplied"],
    &["tools"],
    &["agent", "prompt"],
    &["tui", "headless", "acp", "ab"],
    &["cli"],
    &["lib", "main"],
];

fn row(module: &str) -> usize {
    ROWS.iter()
        .position(|row| row.contains(&module))
        .unwrap_or_else(|| panic!("`{module}` has no place in the order"))
}

/// Each file's path below `src`, and its text.
fn sources() -> Vec<(PathBuf, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&src).flatten().map(|file| file.into_path());
    let sources: Vec<_> = (files.filter(|path| path.extension().is_some_and(|end| end == "rs")))
        .map(|path| (path.strip_prefix(&src).unwrap().to_owned(), fs::read_to_string(&path).unwrap()))
        .collect();
    assert!(sources.len() > 100, "the sources were not found");
    sources
}

#[test]
fn modules_import_only_from_the_rows_above() {
    let import = regex::Regex::new(r"\bcrate::(\{[^;]*\}|\w+)").unwrap();
    let grouped = regex::Regex::new(r"::(\{[^}]*\}|[\w:]+)").unwrap();
    let mut checked = 0;
    for (path, text) in sources() {
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        for found in import.captures_iter(&text) {
            let names = grouped.replace_all(&found[1], "");
            for imported in names.split(['{', '}', ',', ' ', '\n']).filter(|name| !name.is_empty()) {
                assert!(imported == module || row(imported) < row(module), "{path:?} imports {imported}");
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "no imports were found");
}

#[test]
fn only_one_folder_knows_the_operating_system() {
    let mut knowing = sources();
    knowing.retain(|(_, text)| ["target_os", "\"/proc", "libc::"].iter().any(|sign| text.contains(sign)));
    assert!(!knowing.is_empty());
    for (path, _) in knowing {
        assert!(path.starts_with("workspace/system"), "{path:?}");
    }
}

/// A module's names from the crate's root down, such as `["tui", "app"]`.
type Module = Vec<String>;

/// The paths in a `use` tree, with the braces multiplied out.
fn use_paths(tree: &str) -> Vec<String> {
    let Some((prefix, group)) = tree.split_once('{') else {
        return Vec::from_iter(tree.split_whitespace().next().map(str::to_owned));
    };
    let mut depth = 0;
    let items = group.trim_end().strip_suffix('}').unwrap().split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    items.flat_map(use_paths).map(|path| format!("{}{path}", prefix.trim())).collect()
}

/// What each module imports or names by path, from the crate's root. Test code is left out.
fn imports(sources: &[(PathBuf, String)]) -> BTreeMap<Module, Vec<Module>> {
    let import = regex::Regex::new(r"(?m)^ *(?:pub\S* )?use ([^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let mut imports = BTreeMap::new();
    for (path, text) in sources.iter().filter(|(path, _)| !path.ends_with("tests.rs")) {
        let mut module: Module =
            path.with_extension("").iter().map(|name| name.display().to_string()).collect();
        module.pop_if(|name| name == "mod");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let written = import.captures_iter(code).flat_map(|found| use_paths(found.extract::<1>().1[0]));
        let from_root = |path: String| {
            let mut names = module.clone();
            for name in path.split("::") {
                match name {
                    "crate" => names.clear(),
                    "super" => drop(names.pop()),
                    "self" => {}
                    name => names.push(name.to_owned()),
                }
            }
            names
        };
        let paths = written.map(from_root).collect();
        imports.insert(module, paths);
    }
    imports
}

/// The module that defines what `path` names, following re-exports.
fn defining_module(path: &[String], imports: &BTreeMap<Module, Vec<Module>>) -> Module {
    let length = (0..=path.len()).rfind(|length| imports.contains_key(&path[..*length])).unwrap_or(0);
    let (module, item) = (&path[..length], path.get(length));
    let is_source = |import: &&Module| import.last() == item && !path.starts_with(import);
    match imports.get(module).into_iter().flatten().find(is_source) {
        Some(source) => defining_module(source, imports),
        None => module.to_vec(),
    }
}

/// The imports that lie on a circle, or between two, among the files and subfolders of any one folder.
/// A subfolder counts as one, and a file may use what its own `mod.rs` defines.
fn circular_imports(sources: &[(PathBuf, String)]) -> Vec<String> {
    let imports = imports(sources);
    let mut edges = BTreeSet::new();
    for (from, paths) in &imports {
        for to in paths.iter().map(|path| defining_module(path, &imports)) {
            if let Some(fork) = from.iter().zip(&to).position(|(from, to)| from != to) {
                edges.insert((from[..=fork].join("/"), to[..=fork].join("/")));
            }
        }
    }
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if edges.len() == before {
            return edges.into_iter().map(|(from, to)| format!("{from} imports {to}")).collect();
        }
    }
}

#[test]
fn files_do_not_import_each_other_in_a_circle() {
    let found = circular_imports(&sources());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_subfolder() {
    let sources = [
        ("a/mod.rs", "pub use one::{One, make};"),
        ("a/one.rs", "use super::{three, two::Two};"),
        ("a/two/mod.rs", "pub struct Two;"),
        ("a/two/inner.rs", "fn f() { crate::a::make() }"),
        ("a/three.rs", "use std::fs;"),
    ];
    let sources = sources.map(|(path, text)| (path.into(), text.to_owned()));
    assert_eq!(circular_imports(&sources), ["a/one imports a/two", "a/two imports a/one"]);
}
