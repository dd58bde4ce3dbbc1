//! The order in which modules may import each other.

use std::fs;
use std::path::Path;

/// A module imports only from the rows above it.
const ROWS: &[&[&str]] = &[
    &["text"],
    &["message"],
    &["settings"],
    &["session"],
    &["steering"],
    &["context"],
    &["report"],
    &["provider"],
    &["workspace"],
    &["permission"],
    &["tools"],
    &["agent"],
    &["tui", "headless", "ab"],
    &["cli"],
    &["lib", "main"],
];

fn row(module: &str) -> usize {
    ROWS.iter()
        .position(|row| row.contains(&module))
        .unwrap_or_else(|| panic!("`{module}` has no place in the order"))
}

#[test]
fn modules_import_only_from_the_rows_above() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = regex::Regex::new(r"\bcrate::(\{[^;]*\}|\w+)").unwrap();
    let grouped = regex::Regex::new(r"::(\{[^}]*\}|[\w:]+)").unwrap();
    let mut checked = 0;
    for file in ignore::Walk::new(&src)
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|end| end == "rs"))
    {
        let path = file.path().strip_prefix(&src).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        for found in import.captures_iter(&fs::read_to_string(file.path()).unwrap()) {
            for imported in grouped
                .replace_all(&found[1], "")
                .split(['{', '}', ',', ' ', '\n'])
                .filter(|name| !name.is_empty())
            {
                assert!(
                    imported == module || row(imported) < row(module),
                    "{} imports {imported}",
                    path.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "the sources were not found");
}
