//! A JSON file's content that the model gave as a value, and not as text.

use std::collections::HashMap;
use std::path::Path;

use regex::{Captures, Regex};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// How the names of JSON files end, in lower case.
const ENDINGS: &str = "json .jsonc .json5 .jsonld .ipynb .webmanifest .code-workspace .code-snippets .avsc .arb \
    .gltf .har .tfstate .js.map .css.map .babelrc .bowerrc .c8rc .eslintrc .firebaserc .hintrc .jshintrc \
    .lintstagedrc .nycrc .parcelrc .postcssrc .prettierrc .releaserc .stylelintrc .swcrc .watchmanconfig \
    bun.lock composer.lock deno.lock flake.lock pipfile.lock package.resolved";

/// Turns an object or an array under `content` into the file's text. Returns whether it did.
/// `written` is the text of the arguments, if it is the model's own.
pub fn write_out_content(arguments: &mut Map<String, Value>, written: Option<&str>) -> bool {
    let path = arguments.get("path").or(arguments.get("file_path")).and_then(Value::as_str);
    let name = path.and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default().to_lowercase();
    let is_json = ENDINGS.split(' ').any(|ending| name.ends_with(ending));
    if let Some(content @ (Value::Object(_) | Value::Array(_))) = arguments.get_mut("content")
        && is_json
    {
        let laid_out = format!("{content:#}\n");
        let text = if has_float(content) { spelled_as(written, content, &laid_out) } else { Some(laid_out) };
        return text.map(|text| *content = text.into()).is_some();
    }
    false
}

/// Reading one may have rounded it.
fn has_float(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64(),
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        _ => false,
    }
}

/// `laid_out` with each number and string as the model wrote it.
fn spelled_as(written: Option<&str>, content: &Value, laid_out: &str) -> Option<String> {
    let fields: HashMap<String, &RawValue> = serde_json::from_str(written?).ok()?;
    let is_content = |text: &&str| serde_json::from_str::<Value>(text).is_ok_and(|it| it == *content);
    let source = fields.into_values().map(RawValue::get).find(is_content)?;
    let literal = Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).ok()?;
    let mut spellings = literal.find_iter(source).map(|found| found.as_str());
    let text =
        literal.replace_all(laid_out, |_: &Captures| spellings.next().unwrap_or_default()).into_owned();
    // Some are left over if a key stands twice.
    spellings.next().is_none().then_some(text)
}
