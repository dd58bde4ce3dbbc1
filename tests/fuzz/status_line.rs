//! Whatever Claude Code hands the status line, it prints one line.

use tiller::internals::{StatusInput, status_line};

use super::Target;

const SAMPLE: &str = r#"{"transcript_path": "/a.jsonl", "cost": {"total_cost_usd": 0.41},
"context_window": {"context_window_size": 200000, "current_usage": {"input_tokens": 8, "cache_read_input_tokens": 48000}},
"prompt_cache": {"expires_at": 1800000200},
"rate_limits": {"five_hour": {"used_percentage": 91.5, "resets_at": 1800003600}, "seven_day": {"used_percentage": 99, "resets_at": 1800300000}}}"#;
const WORDS: &[&str] = &["-", "9999", "e300", "e-300", "253402207200", "-377705023201", "\u{feff}"];

#[test]
fn status_line_input() {
    let now = jiff::Timestamp::from_second(1_800_000_000).unwrap();
    let line = |input: &[u8]| Some(status_line(&StatusInput::parse(input)?, None, None, now));
    assert!(line(SAMPLE.as_bytes()).unwrap().contains("cache warm 3m20s"));
    Target { name: "status line", samples: vec![SAMPLE.to_owned()], words: WORDS, findings: &[] }.fuzz(
        |input| {
            let Some(line) = line(input) else { return };
            assert!(!line.is_empty() && !line.contains(char::is_control), "{line:?}");
            assert!(!line.contains("NaN") && !line.contains("inf"), "{line:?}");
        },
    );
}
