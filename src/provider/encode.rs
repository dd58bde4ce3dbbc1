//! The body of a request, on any of the three protocols, with the user's `body` and `omit`.

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Map, Value};

use super::request::RequestSpec;
use super::{chat, messages, responses};
use crate::catalog::OUTPUT_CAP_FIELDS;
use crate::settings::Api;

const HISTORY_FIELDS: [&str; 2] = ["messages", "input"];

/// The `omit` and `body` of a provider or of a model.
pub(super) struct BodyEdit {
    omit: Vec<String>,
    body: Map<String, Value>,
}

impl BodyEdit {
    /// `None` if it changes nothing.
    pub fn new(omit: &[String], body: &Map<String, Value>) -> Result<Option<Self>> {
        for field in omit.iter().chain(body.keys()) {
            if field == "stream" || HISTORY_FIELDS.contains(&field.as_str()) {
                bail!("tiller depends on the field `{field}`; take it out of `body` and `omit`");
            }
        }
        Ok((!omit.is_empty() || !body.is_empty()).then(|| Self { omit: omit.to_vec(), body: body.clone() }))
    }
}

/// Every body ends with its history, so that it extends the one before.
pub(super) fn encode(request: &RequestSpec<'_>, api: Api, edits: &[BodyEdit]) -> String {
    let cap = request.hard_cap;
    let body = match api {
        Api::OpenaiChat => to_json(&chat::Body::new(request), edits, cap),
        Api::OpenaiResponses => to_json(&responses::Body::new(request), edits, cap),
        Api::Anthropic => to_json(&messages::Body::new(request), edits, cap),
    };
    body.expect("a body has only strings for keys")
}

/// Whether this body changes the effort in mid-history. No text can pass for that, since its quotes are escaped.
pub(super) fn changes_effort(body: &str, api: Api) -> bool {
    match api {
        Api::OpenaiChat => false,
        Api::OpenaiResponses => body.contains(r#"{"type":"configuration_update","reasoning":"#),
        Api::Anthropic => body.contains(r#"{"role":"system","content":[],"output_config":"#),
    }
}

fn to_json(body: &impl Serialize, edits: &[BodyEdit], hard_cap: Option<u64>) -> serde_json::Result<String> {
    if edits.is_empty() {
        return serde_json::to_string(body);
    }
    let mut body = serde_json::to_value(body)?;
    for edit in edits {
        for path in &edit.omit {
            remove(&mut body, path);
        }
        if let Value::Object(fields) = &mut body {
            merge(fields, &edit.body);
            let history = HISTORY_FIELDS.iter().find_map(|name| fields.shift_remove_entry(*name));
            fields.extend(history);
        }
    }
    for field in OUTPUT_CAP_FIELDS {
        if let Some((value, cap)) = body.get_mut(field).zip(hard_cap) {
            *value = value.as_u64().map_or(cap, |own| own.min(cap)).into();
        }
    }
    serde_json::to_string(&body)
}

/// In a list, the path applies to each item.
fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => {
            for item in items {
                remove(item, path);
            }
        }
        (Value::Object(fields), Some((name, rest))) => {
            if let Some(inner) = fields.get_mut(name) {
                remove(inner, rest);
            }
        }
        (Value::Object(fields), None) => {
            fields.shift_remove(path);
        }
        _ => {}
    }
}

/// Tables merge field by field. Anything else is replaced.
fn merge(fields: &mut Map<String, Value>, added: &Map<String, Value>) {
    for (name, value) in added {
        if let (Some(Value::Object(old)), Value::Object(new)) = (fields.get_mut(name), value) {
            merge(old, new);
        } else {
            fields.insert(name.clone(), value.clone());
        }
    }
}
