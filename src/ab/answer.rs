//! Grading the closing lines of an answer, such as `COUNT=7`.

use std::collections::BTreeMap;

/// By key, in lower case.
pub type ClosingLines = BTreeMap<String, String>;

/// The `KEY=VALUE` lines with which a text ends. Of two with one key, the later counts.
pub fn closing_lines(text: &str) -> ClosingLines {
    let is_content =
        |line: &&str| line.chars().any(char::is_alphanumeric) && !line.trim_start().starts_with("```");
    let closing: Vec<_> = text.lines().rev().filter(is_content).map_while(pairs).collect();
    closing.into_iter().rev().flatten().collect()
}

pub fn agrees(answer: &str, truth: &ClosingLines) -> bool {
    let given = closing_lines(answer);
    truth.iter().all(|(key, value)| given.get(key) == Some(value))
}

fn pairs(line: &str) -> Option<Vec<(String, String)>> {
    let line = line.to_lowercase().replace(['*', '`', '\\', '$'], "");
    let (start, _) = line.split_once('=')?;
    // A label such as "Answer:", or the marker of a list, a quote or a heading.
    let label = start.rfind(':').map_or(0, |at| at + 1);
    let line = line[label..].trim_start_matches(|c: char| !c.is_alphabetic());
    match line.matches('=').count() {
        1 => Some(vec![pair(line)?]),
        _ => line.split([' ', ',', ';', '|']).filter(|word| !word.is_empty()).map(pair).collect(),
    }
}

fn pair(text: &str) -> Option<(String, String)> {
    let bare =
        |text: &str| text.trim_matches(|c: char| c.is_whitespace() || "_.|#\"'<>".contains(c)).to_owned();
    let (key, value) = text.split_once('=')?;
    let (key, value) = (bare(key), bare(value));
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_key && !value.is_empty()).then_some((key, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_and_case_do_not_matter() {
        let truth = closing_lines("TOP_CODE=E7\nFILES_WITH_ERRORS=12\n");
        for answer in [
            "I looked.\n\nTOP_CODE=E7\r\nFILES_WITH_ERRORS=12\r\n",
            "```text\ntop_code = e7\nFiles_With_Errors = 12\n```",
            "- **TOP\\_CODE**=`E7`\n\n- _FILES_WITH_ERRORS=12_.\n---",
            "> 1. FILES_WITH_ERRORS=12\n> 2. TOP_CODE=E7",
            "TOP_CODE=E1 was my guess.\n## Answer: TOP_CODE=E7, FILES_WITH_ERRORS=12",
        ] {
            assert!(agrees(answer, &truth), "{answer}");
        }
    }

    #[test]
    fn a_number_that_merely_appears_does_not_count() {
        let truth = closing_lines("COUNT=7");
        for answer in [
            "",
            "There are 7.",
            "7 of them.\nCOUNT=17",
            "COUNT=70",
            "COUNT=7.5",
            "COUNT=-7",
            "DISCOUNT=7",
            "COUNT=7 or 8",
            "It is not COUNT=7",
            "COUNT=7\nCOUNT=8",
            "COUNT=7\nNo, wait, there are more.",
        ] {
            assert!(!agrees(answer, &truth), "{answer}");
        }
    }
}
