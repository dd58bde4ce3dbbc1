//! Keeps the reference in `docs/settings.md` equal to the table.

use std::{env, fs};

use super::table::InProject;
use super::{Settings, TABLE};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
const MARKER: &str = "<!-- The rest is generated from src/settings/table.rs. -->\n";

fn reference() -> String {
    let defaults = Settings::default();
    let rows = TABLE.iter().map(|row| {
        let default = defaults.get(row.key).filter(|value| !value.is_table());
        let default = default.map(|value| format!("`{value}`")).unwrap_or_default();
        let choices = match row.choices {
            [] | ["false", "true"] => String::new(),
            choices if choices.iter().all(|choice| row.doc().contains(choice)) => String::new(),
            choices => format!(" Values: `{}`.", choices.join("`, `")),
        };
        let trust = match row.in_project {
            InProject::Free => "",
            InProject::Tightening(_) => "to widen",
            InProject::Trusted => "yes",
        };
        format!("| `{}` | {default} | {}{choices} | {trust} |\n", row.key, row.doc())
    });
    "\n| Key | Default | Meaning | Needs trust |\n|---|---|---|---|\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn the_reference_page_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let current = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, reference());
    match env::var_os("UPDATE_DOCS") {
        Some(_) => fs::write(PAGE, current).unwrap(),
        None => assert!(page == current, "run `UPDATE_DOCS=1 cargo test reference_page`"),
    }
}
