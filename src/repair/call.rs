//! Repairing the calls of a reply, and one call.

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::json::whole_value;
use super::json_file::write_out_content;
use super::names::{find_parameter, find_tool};
use super::text_calls::bare_calls;
use super::values::{refuses_null, repair_value};
use crate::message::{Part, ToolCall, ToolKind, ToolSpec};
use crate::session::{Repair, Stop};

/// Parameters with which other agents let the model label a call. They change nothing about what runs.
const LABELS: &[&str] = &["description", "explanation", "justification"];

/// Whether the last call of a reply may lack its end.
pub fn is_cut_off(last: &ToolCall, stop: &Stop) -> bool {
    *stop == Stop::OutputLimit && serde_json::from_str::<IgnoredAny>(&last.arguments).is_err()
}

/// What a call written as text means, which depends on the model that wrote it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextCalls {
    /// It may have no other way to make one.
    MayRun,
    /// It has made a real call, and would do so again if it meant to.
    AreText,
}

/// Leaves `parts` as the model should have written them, so that the history shows it the right form.
/// A call that was made from text has no id yet.
pub fn repair_reply(
    parts: &mut Vec<Part>,
    stop: &Stop,
    tools: &[ToolSpec],
    text_calls: TextCalls,
) -> Vec<Repair> {
    let may_run = *stop == Stop::Finished && text_calls == TextCalls::MayRun;
    let written = if may_run { take_text_calls(parts, tools) } else { None };
    let mut calls: Vec<_> = (parts.iter_mut())
        .filter_map(|part| match part {
            Part::Call(call) => Some(call),
            Part::Text { .. } | Part::Reasoning { .. } => None,
        })
        .collect();
    calls.pop_if(|last| is_cut_off(last, stop));
    let mut repairs: Vec<_> =
        calls.into_iter().filter_map(|call| repair(call, tools, written.is_none())).collect();
    if let Some(written) = written {
        let mut slips = vec![Repair::TEXT_CALL.to_owned()];
        slips.extend(repairs.drain(..).flat_map(|repair| repair.slips));
        repairs.push(Repair { slips, written, in_script: false });
    }
    repairs
}

/// Turns a reply's text into calls, and returns the text as it was.
fn take_text_calls(parts: &mut Vec<Part>, tools: &[ToolSpec]) -> Option<String> {
    if parts.iter().any(|part| matches!(part, Part::Call(_))) {
        return None;
    }
    let text = Part::prose(parts);
    let calls = bare_calls(&text, tools)?;
    // The Responses protocol ties reasoning to the id of the text after it, and refuses one without the other.
    if parts.iter().any(|part| matches!(part, Part::Text { echo: Some(_), .. })) {
        for part in parts.iter_mut() {
            if let Part::Reasoning { echo, .. } = part {
                *echo = None;
            }
        }
    }
    parts.retain(|part| !matches!(part, Part::Text { .. }));
    for call in calls {
        let arguments = call.arguments.to_string();
        parts.push(Part::Call(ToolCall { id: String::new(), name: call.name, arguments, echo: None }));
    }
    Some(text)
}

/// `None` if the call stays as it is.
pub fn repair_call(call: &mut ToolCall, tools: &[ToolSpec]) -> Option<Repair> {
    repair(call, tools, true)
}

/// `is_verbatim` says that the arguments are the model's own text.
fn repair(call: &mut ToolCall, tools: &[ToolSpec], is_verbatim: bool) -> Option<Repair> {
    let tool = find_tool(&call.name, tools)?;
    let mut slips = Vec::new();
    let mut arguments = decode(&call.arguments, tool, &mut slips).map(|given| fit(given, tool, &mut slips));
    if let Some(arguments) = &mut arguments
        && tool.kind == ToolKind::Edit
        && tool.has_parameter("content")
        && write_out_content(arguments, is_verbatim.then_some(call.arguments.as_str()))
    {
        slips.push("`content` given as a JSON value".to_owned());
    }
    let arguments = arguments.filter(|_| !slips.is_empty());
    if call.name != tool.name {
        slips.insert(0, format!("`{}` for `{}`", call.name, tool.name));
    }
    if slips.is_empty() {
        return None;
    }
    let written = format!("{} {}", call.name, call.arguments);
    call.name.clone_from(&tool.name);
    if let Some(arguments) = arguments {
        call.arguments = Value::Object(arguments).to_string();
    }
    Some(Repair { slips, written, in_script: false })
}

/// The object that `text` stands for. Slips are noted only if there is one.
fn decode(text: &str, tool: &ToolSpec, slips: &mut Vec<String>) -> Option<Map<String, Value>> {
    let mut noted = Vec::new();
    let mut value = match serde_json::from_str(text) {
        Ok(value) => value,
        Err(_) if text.trim_start().starts_with("*** Begin Patch") && tool.has_parameter("patch") => {
            noted.push("a patch outside JSON");
            json!({ "patch": text })
        }
        Err(_) => {
            noted.push("arguments that are not strict JSON");
            whole_value(text)?
        }
    };
    loop {
        value = match value {
            Value::String(inner) => whole_value(&inner)?,
            Value::Object(mut fields) if is_wrapper(&fields, tool) => fields.remove("arguments")?,
            Value::Object(fields) => {
                noted.dedup();
                slips.extend(noted.into_iter().map(str::to_owned));
                return Some(fields);
            }
            _ => return None,
        };
        noted.push("arguments encoded twice");
    }
}

fn is_wrapper(fields: &Map<String, Value>, tool: &ToolSpec) -> bool {
    fields.len() == 1 && fields.contains_key("arguments") && !tool.takes_parameter("arguments")
}

/// Gives each argument the name and the type that the tool knows.
fn fit(given: Map<String, Value>, tool: &ToolSpec, slips: &mut Vec<String>) -> Map<String, Value> {
    let schema = &tool.parameters;
    let mut fitted = Map::new();
    for (written, value) in &given {
        let (mut name, mut value) = (written.as_str(), value.clone());
        if !tool.takes_parameter(name) {
            if !tool.is_mcp() && LABELS.contains(&name) {
                slips.push(format!("a label in `{name}`"));
                continue;
            }
            // Two different values for one parameter have no single meaning.
            let is_free =
                |meant: &&str| given.get(*meant).or(fitted.get(*meant)).is_none_or(|other| *other == value);
            if let Some(meant) = find_parameter(name, tool).filter(is_free) {
                slips.push(format!("`{name}` for `{meant}`"));
                name = meant;
            }
        }
        let property = &schema["properties"][name];
        // A built-in tool takes null for "not given" anyway.
        if value.is_null() && tool.is_mcp() && refuses_null(property, schema) && !tool.requires(name) {
            slips.push(format!("null for the optional `{name}`"));
            continue;
        }
        if tool.kind == ToolKind::Execute
            && let Some(script) = script_in_argv(&value)
        {
            slips.push(format!("`{name}` given as array"));
            value = script;
        }
        repair_value(name, &mut value, property, schema, slips);
        fitted.insert(name.to_owned(), value);
    }
    fitted
}

/// The script in `["bash", "-lc", SCRIPT]`. Any other list might be words or might be commands.
fn script_in_argv(value: &Value) -> Option<Value> {
    let [shell, flag, script] = value.as_array()?.as_slice() else { return None };
    ((shell == "bash" || shell == "sh") && (flag == "-c" || flag == "-lc")).then(|| script.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The arguments after repair, for a server's tool with one parameter `x`.
    fn repaired(x: Value, given: Value) -> Value {
        let mut tool = ToolSpec::new("mcp__s__t", ToolKind::Other, "", json!({ "x": x }), &[]);
        std::sync::Arc::make_mut(&mut tool.parameters)["$defs"] =
            json!({ "id": { "type": "integer" }, "loop": { "$ref": "#/$defs/loop" } });
        let arguments = json!({ "x": given }).to_string();
        let mut call = ToolCall { id: String::new(), name: tool.name.clone(), arguments, echo: None };
        repair_call(&mut call, &[tool]);
        call.input().get("x").cloned().unwrap_or(json!("absent"))
    }

    fn of(name: &str) -> Value {
        json!({ "type": name })
    }

    #[test]
    fn a_value_takes_the_type_of_its_schema() {
        let ids = json!({ "type": "array", "items": { "$ref": "#/$defs/id" } });
        for (schema, given, expected) in [
            (of("integer"), json!("-42"), json!(-42)),
            (of("number"), json!("1.5"), json!(1.5)),
            (of("boolean"), json!("False"), json!(false)),
            (of("string"), json!(8080), json!("8080")),
            (of("string"), json!(null), json!("absent")),
            (json!({ "anyOf": [of("integer"), of("null")] }), json!("7"), json!(7)),
            (ids.clone(), json!(r#"[1, "2"]"#), json!([1, 2])),
            (ids, json!(1), json!([1])),
            (
                json!({ "type": "object", "properties": { "n": of("integer") } }),
                json!({ "n": "1" }),
                json!({ "n": 1 }),
            ),
            (json!({ "type": "string", "enum": ["open"] }), json!("Open"), json!("open")),
        ] {
            assert_eq!(repaired(schema, given), expected);
        }
    }

    #[test]
    fn a_value_that_fits_or_is_in_doubt_stays() {
        for (schema, given) in [
            (json!({ "type": ["string", "integer"] }), json!("7")),
            (json!({ "type": ["string", "null"] }), json!(null)),
            (json!({}), json!("7")),
            (json!({ "$ref": "#/$defs/loop" }), json!("7")),
            (of("integer"), json!("007")),
            (of("integer"), json!("1.5")),
            (of("integer"), json!("123456789012345678901234567890")),
            (of("boolean"), json!("yes")),
            (of("string"), json!(1.1)),
            (json!({ "type": "array", "items": of("string") }), json!("a,b")),
        ] {
            assert_eq!(repaired(schema, given.clone()), given);
        }
    }
}
