//! The forms in which models write a call as text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::json::leading_value;

/// Each failed start may read to the end of the text, so only so many are tried.
const MAX_FAILED_STARTS: usize = 32;

/// What may stand before and after a call, and is part of it.
const OPENERS: &[&str] =
    &["<tool_call>", "<tool_calls>", "<function_call>", "<function_calls>", "[TOOL_CALLS]", "<|python_tag|>"];
const CLOSERS: &[&str] = &["</tool_call>", "</tool_calls>", "</function_call>", "</function_calls>"];

static START: LazyLock<Regex> = LazyLock::new(|| {
    let openers: Vec<_> = OPENERS.iter().map(|opener| regex::escape(opener)).collect();
    let others = r#"<function=|<invoke name=|(\[\s*)?\{\s*["'](name|tool|type|function|arguments)["']\s*:"#;
    Regex::new(&format!("{}|{others}", openers.join("|"))).expect("the pattern is valid")
});

pub struct WrittenCall {
    pub name: String,
    /// In the XML forms every value is a string.
    pub arguments: Value,
}

/// A stretch of a reply that has the form of one call or more.
pub struct CallText {
    pub range: Range<usize>,
    /// Marked as a call by tags, and not just JSON of the right shape.
    pub tagged: bool,
    pub calls: Vec<WrittenCall>,
}

#[derive(Default)]
pub struct Scan {
    pub found: Vec<CallText>,
    /// Where something starts like a call and cannot be read as one.
    pub broken: Vec<usize>,
}

pub fn scan(text: &str) -> Scan {
    let (mut scan, mut from) = (Scan::default(), 0);
    // Spares building the pattern, which takes longer than all else that is done with a short reply.
    if !text.contains(['<', '[', '{']) {
        return scan;
    }
    while let Some(start) = START.find_at(text, from)
        && scan.broken.len() < MAX_FAILED_STARTS
    {
        let Some((calls, rest)) = parse(&text[start.start()..]) else {
            scan.broken.push(start.start());
            from = start.end();
            continue;
        };
        from = text.len() - rest.len();
        scan.found.push(CallText {
            range: start.start()..from,
            tagged: !start.as_str().contains('{'),
            calls,
        });
    }
    scan
}

fn parse(text: &str) -> Option<(Vec<WrittenCall>, &str)> {
    let text = skip(text, OPENERS).trim_start();
    let (calls, rest) = if let Some(rest) = text.strip_prefix("<function=") {
        xml_call(rest, "<parameter=", "</function>")?
    } else if let Some(rest) = text.strip_prefix("<invoke name=") {
        xml_call(rest, "<parameter name=", "</invoke>")?
    } else if text.starts_with(['{', '[']) {
        match leading_value(text)? {
            (Value::Array(items), rest) => (items.iter().map(json_call).collect::<Option<_>>()?, rest),
            (single, rest) => (vec![json_call(&single)?], rest),
        }
    } else {
        named_call(text)?
    };
    (!calls.is_empty()).then(|| (calls, skip(rest, CLOSERS)))
}

fn skip<'a>(mut text: &'a str, tags: &[&str]) -> &'a str {
    while let Some(rest) = tags.iter().find_map(|tag| text.trim_start().strip_prefix(tag)) {
        text = rest;
    }
    text
}

/// `{"name": NAME, "arguments": {...}}`. A tool's definition has more fields, and is no call.
fn json_call(value: &Value) -> Option<WrittenCall> {
    let call = value.get("function").unwrap_or(value).as_object()?;
    let name = call.get("name").or(call.get("tool"))?.as_str()?.to_owned();
    let mut others = call.iter().filter(|(key, _)| !["name", "tool", "type", "id"].contains(&key.as_str()));
    let (key, arguments) = others.next()?;
    let is_call =
        ["arguments", "parameters", "args", "input"].contains(&key.as_str()) && others.next().is_none();
    is_call.then(|| WrittenCall { name, arguments: arguments.clone() })
}

/// From the name on: `NAME>`, then JSON or `<parameter=KEY>VALUE</parameter>` for each argument, then `end`.
fn xml_call<'a>(text: &'a str, parameter: &str, end: &str) -> Option<(Vec<WrittenCall>, &'a str)> {
    let unquoted = |name: &str| name.trim().trim_matches(['"', '\'']).to_owned();
    let (name, mut rest) = text.split_once('>')?;
    let mut arguments = Map::new();
    if let Some((Value::Object(given), after)) = leading_value(rest) {
        (arguments, rest) = (given, after);
    }
    while let Some(tag) = rest.trim_start().strip_prefix(parameter) {
        let (key, content) = tag.split_once('>')?;
        let (value, after) = content.split_once("</parameter>")?;
        // A closing tag was left out, and this value has swallowed the next.
        if value.contains(parameter) {
            return None;
        }
        // Where the tags have lines of their own, those line ends are no part of the value.
        let value = value.strip_prefix('\n').map_or(value, |lines| lines.strip_suffix('\n').unwrap_or(lines));
        arguments.insert(unquoted(key), value.into());
        rest = after;
    }
    let call = WrittenCall { name: unquoted(name), arguments: arguments.into() };
    Some((vec![call], rest.trim_start().strip_prefix(end)?))
}

/// After an opener: `NAME[ARGS]{...}`, or `NAME` and then `<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>`.
fn named_call(text: &str) -> Option<(Vec<WrittenCall>, &str)> {
    let (name, mut rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
    let name = (!name.is_empty()).then(|| name.to_owned())?;
    if let Some((arguments @ Value::Object(_), rest)) = leading_value(skip(rest, &["[ARGS]"])) {
        return Some((vec![WrittenCall { name, arguments }], rest));
    }
    let mut arguments = Map::new();
    while let Some(pair) = rest.trim_start().strip_prefix("<arg_key>") {
        let (key, content) = pair.split_once("</arg_key>")?;
        let (value, after) = content.trim_start().strip_prefix("<arg_value>")?.split_once("</arg_value>")?;
        arguments.insert(key.trim().to_owned(), value.into());
        rest = after;
    }
    let rest = rest.trim_start().strip_prefix("</tool_call>")?;
    Some((vec![WrittenCall { name, arguments: arguments.into() }], rest))
}
