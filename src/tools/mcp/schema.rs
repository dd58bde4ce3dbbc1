//! Making a server's tools acceptable to every provider. One bad schema would fail every request.

use std::collections::{HashMap, HashSet};

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::dialects::modernize;
use super::names::valid_name;
use crate::message::{ToolKind, ToolSpec};

const MAX_DESCRIPTION: usize = 4096;

/// What the server itself calls a tool, and those of its parameters that had to be renamed.
pub struct OwnNames {
    pub tool: String,
    pub parameters: HashMap<String, String>,
}

pub fn describe_tool(tool: &Tool, name: String) -> (OwnNames, ToolSpec) {
    let description = tool.description.as_deref().unwrap_or_default().trim();
    let mut schema = valid_schema((*tool.input_schema).clone());
    let own = OwnNames { tool: tool.name.to_string(), parameters: rename_parameters(&mut schema) };
    let spec = ToolSpec {
        name,
        kind: ToolKind::Other,
        description: description[..description.floor_char_boundary(MAX_DESCRIPTION)].to_owned(),
        parameters: schema.into(),
    };
    (own, spec)
}

/// Anthropic refuses parameters such as `$filter`. Returns the old names by the new.
fn rename_parameters(schema: &mut Value) -> HashMap<String, String> {
    let mut renamed = HashMap::new();
    let Some(properties) = schema["properties"].as_object_mut() else { return renamed };
    let mut taken: HashSet<String> = properties.keys().cloned().collect();
    for (name, property) in std::mem::take(properties) {
        let valid = valid_name(&name, &mut taken);
        properties.insert(valid.clone(), property);
        renamed.extend((valid != name).then_some((valid, name)));
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some((valid, _)) = renamed.iter().find(|(_, old)| name == old.as_str()) {
            *name = json!(valid);
        }
    }
    renamed
}

/// Providers want a plain object at the root. The server still checks the arguments against its own schema.
fn valid_schema(mut root: Map<String, Value>) -> Value {
    modernize(&mut root);
    let whole = Value::Object(root.clone());
    let resolve = |schema: &Value| {
        let target = schema["$ref"].as_str().and_then(|path| whole.pointer(path.strip_prefix('#')?));
        target.unwrap_or(schema).clone()
    };
    let listed = |key: &str| whole[key].as_array().into_iter().flatten().map(resolve);
    let binding: Vec<Value> = [whole.clone(), resolve(&whole)].into_iter().chain(listed("allOf")).collect();
    let mut properties = Map::new();
    for schema in binding.iter().cloned().chain(listed("anyOf")).chain(listed("oneOf")) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    let is_required = |name: &&String| {
        binding
            .iter()
            .any(|schema| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))))
    };
    let required: Vec<String> = properties.keys().filter(is_required).cloned().collect();
    root.retain(|key, _| ["$defs", "definitions", "additionalProperties"].contains(&key.as_str()));
    let mut schema =
        Map::from_iter([("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
    schema.extend(root);
    let mut schema = Value::Object(schema);
    give_arrays_items(&mut schema);
    schema
}

/// OpenAI refuses an array that does not say what it holds.
fn give_arrays_items(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            let is_array = |kind: &Value| {
                kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")))
            };
            if fields.get("type").is_some_and(is_array) && !fields.get("items").is_some_and(Value::is_object)
            {
                fields.insert("items".to_owned(), json!({}));
            }
            fields.values_mut().for_each(give_arrays_items);
        }
        Value::Array(schemas) => schemas.iter_mut().for_each(give_arrays_items),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_of_alternatives_becomes_one_object() {
        let schema = json!({
            "$schema": "draft-07",
            "allOf": [{ "$ref": "#/$defs/base" }],
            "oneOf": [{ "properties": { "tags": { "type": "array" } }, "required": ["tags"] }],
            "$defs": { "base": { "properties": { "id": { "type": "integer" } }, "required": ["id", "ghost"] } },
        });
        let expected = json!({
            "type": "object",
            "properties": { "id": { "type": "integer" }, "tags": { "type": "array", "items": {} } },
            "required": ["id"],
            "$defs": schema["$defs"],
        });
        assert_eq!(valid_schema(schema.as_object().unwrap().clone()), expected);
    }
}
