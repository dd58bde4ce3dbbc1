//! A JSON file's content that the model gave as a value, and not as text.

use std::path::Path;

use serde_json::{Map, Value};

/// The endings of JSON files whose names do not say so.
const OTHER_ENDINGS: [&str; 6] = ["jsonc", "json5", "ipynb", "webmanifest", ".eslintrc", ".prettierrc"];

/// Turns an object or an array under `content` into the file's text. Returns whether it did.
pub fn write_out_content(arguments: &mut Map<String, Value>) -> bool {
    let path = arguments.get("path").or(arguments.get("file_path")).and_then(Value::as_str);
    let name = path.and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default().to_lowercase();
    let is_json = name.ends_with("json") || OTHER_ENDINGS.iter().any(|ending| name.ends_with(ending));
    match arguments.get_mut("content") {
        Some(content @ (Value::Object(_) | Value::Array(_))) if is_json && is_exact(content) => {
            *content = format!("{content:#}\n").into();
            true
        }
        _ => false,
    }
}

/// A float would have rounded the digits of a long number.
fn is_exact(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_f64() => {
            number.to_string().bytes().filter(u8::is_ascii_digit).count() <= 15
        }
        Value::Array(items) => items.iter().all(is_exact),
        Value::Object(fields) => fields.values().all(is_exact),
        _ => true,
    }
}
