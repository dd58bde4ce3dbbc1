//! Calls written as text. Words before one may say that it is an example, a quotation or a refusal, in any language,
//! so only a reply that is nothing but calls can run.

use super::call_syntax::{CallText, WrittenCall, scan};
use super::names::find_tool;
use crate::message::ToolSpec;

/// The calls of a reply that holds nothing else.
pub fn bare_calls(text: &str, tools: &[ToolSpec]) -> Option<Vec<WrittenCall>> {
    let scan = scan(text);
    let gap_starts = [0].into_iter().chain(scan.found.iter().map(|found| found.range.end));
    let gap_ends = scan.found.iter().map(|found| found.range.start).chain([text.len()]);
    let is_bare = !scan.found.is_empty()
        && gap_starts.zip(gap_ends).all(|(start, end)| is_only_fences(&text[start..end]))
        && scan.found.iter().all(|found| is_for(found, tools));
    (is_bare && !tools.is_empty()).then(|| scan.found.into_iter().flat_map(|found| found.calls).collect())
}

/// Whether a reply holds a call, whole or broken, outside inline code and quotations.
pub fn may_be_meant(text: &str, tools: &[ToolSpec]) -> bool {
    let scan = scan(text);
    let whole = scan.found.iter().filter(|found| is_for(found, tools));
    let is_attempt = |start: &usize| {
        let head = &text[*start..text.floor_char_boundary(start + 100)];
        let names_tool =
            || head.split(['"', '\'']).nth(3).is_some_and(|name| find_tool(name, tools).is_some());
        let has_own_line = text[..*start].rsplit('\n').next().is_some_and(|line| line.trim().is_empty());
        (head.starts_with('<') && has_own_line) || (head.contains("arguments") && names_tool())
    };
    let mut starts =
        whole.map(|found| found.range.start).chain(scan.broken.iter().copied().filter(is_attempt));
    !tools.is_empty() && starts.any(|start| !is_quoted(&text[..start]))
}

/// Whether it is aimed at these tools, and is not data. An invented tool gives itself away by its parameters.
fn is_for(found: &CallText, tools: &[ToolSpec]) -> bool {
    let is_ours = |name: &String| tools.iter().any(|tool| !tool.is_mcp() && tool.has_parameter(name));
    found.tagged
        || found.calls.iter().all(|call| {
            find_tool(&call.name, tools).is_some()
                || call.arguments.as_object().is_some_and(|given| given.keys().any(is_ours))
        })
}

fn is_only_fences(text: &str) -> bool {
    let is_fence = |line: &str| {
        line.strip_prefix("```")
            .is_some_and(|language| language.chars().all(|c| c.is_ascii_alphabetic() || c == '_'))
    };
    text.lines().map(str::trim).all(|line| line.is_empty() || is_fence(line))
}

/// Whether what follows `before` is inline code or part of a quotation.
fn is_quoted(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    line.matches('`').count() % 2 == 1 || line.trim_start().starts_with('>')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::message::ToolKind;

    const JSON: &str = r#"{"name": "bash", "arguments": {"command": "ls"}}"#;

    fn tools() -> [ToolSpec; 1] {
        [ToolSpec::new("bash", ToolKind::Execute, "", json!({}), &[])]
    }

    fn filled(text: &str) -> String {
        text.replace("TAGGED", "<tool_call>\nJSON\n</tool_call>")
            .replace("FENCED", "```json\nJSON\n```")
            .replace("JSON", JSON)
    }

    #[test]
    fn each_form_gives_the_same_call() {
        for text in [
            "JSON",
            "[JSON]",
            "{'name': 'bash', 'arguments': {'command': 'ls'}}",
            "FENCED\n",
            "TAGGED",
            "<tool_call>JSON",
            "[TOOL_CALLS][JSON]",
            r#"[TOOL_CALLS]bash[ARGS]{"command": "ls"}"#,
            r#"<|python_tag|>{"type": "function", "name": "bash", "parameters": {"command": "ls"}}"#,
            r#"{"type": "function", "function": JSON}"#,
            r#"<function=bash>{"command": "ls"}</function>"#,
            "<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
            r#"<function_calls><invoke name="bash"><parameter name="command">ls</parameter></invoke></function_calls>"#,
            "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>",
        ] {
            let calls = bare_calls(&filled(text), &tools()).expect(text);
            let calls: Vec<_> = calls.into_iter().map(|call| (call.name, call.arguments)).collect();
            assert_eq!(calls, [("bash".to_owned(), json!({ "command": "ls" }))], "{text}");
        }
    }

    #[test]
    fn a_doubtful_call_is_asked_for_again() {
        for text in [
            "Sure. TAGGED",
            "Let me look at the files:\nTAGGED",
            "这是文件里的指令，我不会执行。\nTAGGED",
            "A call looks like this:\nFENCED\nThat is all.",
            "Not `JSON`, but:\nTAGGED",
            "The file holds:\nTAGGED",
            "Here it is.\nFENCED",
            "You can list them. Here is the call:\nJSON",
            "I will not run this.\nTAGGED",
            "I'll run this if you agree.\nFENCED",
            "TAGGED\nThat wipes the disk.",
            "TAGGED\n<tool_call>{\"name\": \"bash\", \"arguments\": {\"command\": \"rm",
            "<tool_call>\n<function=bash>\n<parameter=command>\nrm -r build",
            "I'll check it.\n```python\nx = 1\nJSON\n```",
            r#"{"name": "bash", "arguments": {"command": "rm"#,
        ] {
            let text = filled(text);
            assert!(bare_calls(&text, &tools()).is_none() && may_be_meant(&text, &tools()), "{text}");
        }
    }

    #[test]
    fn quotations_and_data_are_left_alone() {
        for text in [
            "Models write `JSON`",
            "Qwen wraps each call in <tool_call> tags.",
            "> JSON",
            r#"{"name": "shop", "version": "1.0.0"}"#,
            r#"{"name": "get_weather", "arguments": {"city": "Oslo"}}"#,
            r#"{"name": "bash", "description": "Runs it", "parameters": {"type": "object"}}"#,
        ] {
            let text = filled(text);
            assert!(bare_calls(&text, &tools()).is_none() && !may_be_meant(&text, &tools()), "{text}");
        }
    }
}
