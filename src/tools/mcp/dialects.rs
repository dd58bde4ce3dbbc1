//! From older drafts of JSON Schema to 2020-12, under which Claude wants every schema to be valid.

use serde_json::{Map, Value, json};

/// The keywords that hold a schema or a list of them, and those that hold schemas by name. All else is data.
const HOLD_SCHEMAS: [&str; 12] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "propertyNames",
    "contains",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];
const NAME_SCHEMAS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

pub(super) fn modernize(schema: &mut Map<String, Value>) {
    lift_required(schema);
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) {
            schema.shift_remove(exclusive);
            let bound = is_exclusive.then(|| schema.shift_remove(inclusive)).flatten();
            schema.extend(bound.map(|bound| (exclusive.to_owned(), bound)));
        }
    }
    // A tuple. Not every provider takes `prefixItems`, and the server still checks the order.
    if let Some(items) =
        schema.get_mut("items").filter(|items| items.as_array().is_some_and(|list| !list.is_empty()))
    {
        *items = json!({"anyOf": items.take()});
        schema.shift_remove("additionalItems");
    }
    schema.retain(|keyword, value| keyword != "$schema" && !(keyword == "type" && value == "any"));
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match value {
            Value::Object(named) if NAME_SCHEMAS.contains(&keyword.as_str()) => named.values_mut().collect(),
            _ if !HOLD_SCHEMAS.contains(&keyword.as_str()) => continue,
            Value::Array(list) => list.iter_mut().collect(),
            one => vec![one],
        };
        inner.into_iter().filter_map(Value::as_object_mut).for_each(modernize);
    }
}

/// Draft 3 marks a property itself as required.
fn lift_required(schema: &mut Map<String, Value>) {
    let mut required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        if property["required"] == true && !required.contains(&json!(name)) {
            required.push(json!(name));
        }
    }
    if required.is_empty() {
        schema.shift_remove("required");
    } else {
        schema.insert("required".to_owned(), required.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_keywords_keep_their_meaning_and_data_is_left_alone() {
        let mut schema = json!({"properties": {
            "n": {"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false, "required": true},
            "pair": {"items": [{"type": "any"}, {"properties": {"a": {"required": true}}}], "required": false},
            "required": {"default": {"required": true}},
        }});
        modernize(schema.as_object_mut().unwrap());
        let expected = json!({"required": ["n"], "properties": {
            "n": {"exclusiveMinimum": 0, "maximum": 9},
            "pair": {"items": {"anyOf": [{}, {"properties": {"a": {}}, "required": ["a"]}]}},
            "required": {"default": {"required": true}},
        }});
        assert_eq!(schema, expected);
    }
}
