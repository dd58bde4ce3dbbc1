//! The built-in tools' schemas, and reading a call's arguments against them. Each error tells the
//! model what to correct.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::message::{ToolCall, ToolSpec};

pub static SPECS: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../assets/tools.json")).expect("the embedded tool list is valid")
});

pub fn object(call: &ToolCall) -> Result<Map<String, Value>> {
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    serde_json::from_str(text).map_err(|error| {
        anyhow!("Nothing was run: the arguments are not a valid JSON object ({error}). Send the call again.")
    })
}

pub fn parse<T: DeserializeOwned>(call: &ToolCall) -> Result<T> {
    let schema = &SPECS.iter().find(|spec| spec.name == call.name).context("Unknown tool.")?.parameters;
    let mut given = object(call)?;
    given.retain(|_, value| !value.is_null());
    // Many models were trained on this name.
    if let Some(path) = given.remove("file_path") {
        given.entry("path").or_insert(path);
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        ensure!(given.contains_key(name), "Nothing was run: {} needs the parameter `{name}`.", call.name);
    }
    for (name, value) in &mut given {
        if let Some(kind) = schema["properties"][name]["type"].as_str() {
            *value = fit(value.take(), kind)
                .map_err(|wanted| anyhow!("Nothing was run: `{name}` must be {wanted}."))?;
        }
    }
    Ok(serde_json::from_value(given.into())?)
}

/// Small models put numbers and flags in quotes, which is clear enough.
fn fit(value: Value, kind: &str) -> Result<Value, &'static str> {
    let unquoted =
        || value.as_str().and_then(|text| text.to_lowercase().parse().ok()).unwrap_or(value.clone());
    match kind {
        "integer" => (unquoted().as_f64().filter(|number| *number >= 0.0))
            .map(|number| (number.ceil() as u64).into())
            .ok_or("a whole number that is not negative"),
        "boolean" => Some(unquoted()).filter(Value::is_boolean).ok_or("true or false"),
        _ => Some(value).filter(Value::is_string).ok_or("a string"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::BuiltinTool;

    #[test]
    fn every_tool_has_a_lean_schema() {
        assert!(SPECS.iter().map(|spec| &spec.name).eq(BuiltinTool::ALL.map(BuiltinTool::name)));
        assert!(serde_json::to_string(&*SPECS).unwrap().len() < 3000);
    }
}
