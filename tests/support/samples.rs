//! Logs of other agents, one or more for each reader.

pub const AGENTS_LOGS: [&str; 9] = [
    include_str!("../data/fuzz/claude_code.jsonl"),
    include_str!("../data/fuzz/claude_code_requests.jsonl"),
    include_str!("../data/fuzz/claude_code_subagents.jsonl"),
    include_str!("../data/fuzz/codex.jsonl"),
    include_str!("../data/fuzz/codex_fork.jsonl"),
    include_str!("../data/fuzz/codex_scripts.jsonl"),
    include_str!("../data/fuzz/gemini.jsonl"),
    include_str!("../data/fuzz/opencode.json"),
    include_str!("../data/fuzz/pi.jsonl"),
];
