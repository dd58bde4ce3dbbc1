//! Merging the TOML tables of the layers, and finding values in them.

use toml::{Table, Value};

/// Tables merge key by key. Permission rules and hooks add up, so that no layer can lift another's guard.
pub fn overlay(below: &mut Table, above: Table) {
    overlay_values(below, above, false);
}

fn overlay_values(below: &mut Table, above: Table, lists_add_up: bool) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => {
                overlay_values(old, new, key == "permissions" || key == "hooks")
            }
            (Some(Value::Array(old)), Value::Array(new)) if lists_add_up => old.extend(new),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

pub fn holds(table: &Table, path: &[String]) -> bool {
    let Some((first, rest)) = path.split_first() else { return false };
    table.get(first).and_then(|value| rest.iter().try_fold(value, |value, name| value.get(name))).is_some()
}

/// A table that is left empty goes too, or it would hide a weaker layer's switch.
pub fn remove(table: &mut Table, path: &[String]) {
    let Some((first, rest)) = path.split_first() else { return };
    if let Some(Value::Table(inner)) = table.get_mut(first).filter(|_| !rest.is_empty()) {
        remove(inner, rest);
        if !inner.is_empty() {
            return;
        }
    } else if !rest.is_empty() {
        return;
    }
    table.remove(first);
}
