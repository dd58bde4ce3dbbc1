//! Any reply can be repaired, and any patch applied, without a panic or a change that was not asked for.

use serde_json::Value;
use tiller::internals::{
    FilePatch, Part, Secrets, Stop, TextCalls, TextFile, ToolCall, apply_hunks, builtin_tools, may_be_meant,
    parse_patch, repair_reply,
};

use super::Target;

const REPLIES: [&str; 6] = [
    "<tool_call>\n{\"name\": \"Read\", \"arguments\": {\"file_path\": \"a\", \"limit\": \"2\"}}\n</tool_call>",
    "<function=bash>\n<parameter=cmd>\nls\n</parameter>\n<parameter=timeout>\n5\n</parameter>\n</function>",
    "```json\n[{'name': 'grep', 'parameters': {'regex': 'a\\'b', 'files_only': True}}]\n```",
    "<tool_call>write\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
    r#"[TOOL_CALLS]shell[ARGS]{"arguments": "{\"command\": [\"sh\", \"-c\", \"ls\"]}"}"#,
    "{\"workdir\": \"a\", \"command\": \"printf 'a\nb'\", \"background\": \"false\"}",
];
const REPLY_WORDS: &[&str] =
    &["{", "}", "[", "]", "'", "<", ">", "```", "<tool_call>", "</parameter>", "<invoke name=", "None"];

#[test]
fn calls_written_as_text_and_their_arguments() {
    let tools: Vec<_> = builtin_tools().into_iter().map(|tool| tool.spec).collect();
    Target { name: "calls", samples: REPLIES.map(String::from).into(), words: REPLY_WORDS, findings: &[] }
        .fuzz(|input| {
            let text = String::from_utf8_lossy(input).into_owned();
            may_be_meant(&text, &tools);
            let call =
                ToolCall { id: String::new(), name: "bash".into(), arguments: text.clone(), echo: None };
            for part in [Part::Text { text, echo: None }, Part::Call(call)] {
                let mut parts = vec![part.clone()];
                let repairs = repair_reply(&mut parts, &Stop::Finished, &tools, TextCalls::MayRun);
                assert_eq!(repairs.is_empty(), parts == [part], "a change and its record go together");
                for part in parts.iter().filter(|_| !repairs.is_empty()) {
                    if let Part::Call(call) = part {
                        serde_json::from_str::<Value>(&call.arguments).unwrap();
                    }
                }
            }
        });
}

const FILE: &str = "first\r\nfn f() {\r\n\tone\r\n\r\n\t\ttwo \u{2013}\r\n}\r\nlast";
const PATCHES: [&str; 3] = [
    "*** Update File: a\n@@ fn f\n     one\n\n-        two -\n+        2\n@@\n-last\n+end\n*** End of File",
    "*** Add File: b\n+x\n*** Delete File: c\n*** Update File: a\n*** Move to: d\n@@ -1,2 +1,2 @@\n+more",
    "*** Update File: a\n@@ first\n+second\n@@\n }\n-last",
];
const PATCH_WORDS: &[&str] =
    &["\n@@\n", "\n@@ }\n", "\n+", "\n-", "\n ", "*** ", "\n*** End of File\n", "last"];

#[test]
fn patches() {
    let samples = PATCHES.map(|body| format!("*** Begin Patch\n{body}\n*** End Patch")).into();
    let file = TextFile::new(FILE.as_bytes());
    Target { name: "patches", samples, words: PATCH_WORDS, findings: &[] }.fuzz(|input| {
        let patch = String::from_utf8_lossy(input);
        for section in parse_patch(&patch).unwrap_or_default() {
            if let FilePatch::Update { hunks, .. } = section
                && let Ok(patched) = apply_hunks(&file, &hunks, &Secrets::default())
            {
                let patched = String::from_utf8(patched.bytes).unwrap();
                let removes_it = patch.lines().any(|line| line.starts_with('-') && line.contains("first"));
                assert!(patched.contains("first") || removes_it, "{patched:?}");
            }
        }
    });
}
