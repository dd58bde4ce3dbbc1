//! Telling what a user wrote from the logs and the output that came with it. It goes by the shape of the lines,
//! in any language, and a wrong guess loses nothing, since the archive has the whole.

use std::borrow::Cow;
use std::collections::HashSet;

use super::archive::HISTORY_FILE;
use crate::session::UserMessage;
use crate::text::{counted, one_line};

/// Less output than this is not worth a second look at the archive.
const LARGE_BYTES: usize = 1000;
/// At each end of the output. They show what it was, and often how it ended.
const KEPT_LINES: usize = 2;
const KEPT_LINE_WIDTH: usize = 160;
/// So many plain words on a line are a paragraph, whatever it starts with.
const PARAGRAPH_WORDS: usize = 40;

/// The message's text, with a pointer in place of each large piece of output.
pub(super) fn without_output(message: &UserMessage) -> String {
    let (mut text, mut from) = (String::new(), 0);
    for place in &message.outputs {
        if let (Some(typed), Some(output)) =
            (message.text.get(from..place.start), message.text.get(place.clone()))
        {
            text += &without_pastes(typed);
            text += &shortened(output);
            from = place.end;
        }
    }
    text + &without_pastes(&message.text[from..])
}

fn without_pastes(text: &str) -> String {
    let (mut kept, mut pasted, mut before) = (String::new(), String::new(), "");
    let mut shapes = HashSet::new();
    for line in text.split_inclusive('\n') {
        let is_blank = line.trim().is_empty();
        let is_new = shapes.insert(line.replace(|c: char| c.is_numeric() || c.is_whitespace(), ""));
        if (is_blank && pasted.is_empty()) || (!is_blank && is_prose(line.trim(), before, is_new)) {
            kept.extend([&*shortened(&pasted), line]);
            pasted.clear();
        } else {
            pasted += line;
        }
        before = line.trim();
    }
    kept + &shortened(&pasted)
}

/// Prose is mostly plain words. A log has times, paths and numbers, or starts line after line alike.
/// `is_new` is false if an earlier line differs only in its numbers.
fn is_prose(line: &str, before: &str, is_new: bool) -> bool {
    let words =
        line.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '`'));
    // A name in backticks and a number are as common in prose as in logs.
    let words = words.filter(|word| !word.contains('`') && !word.chars().all(char::is_numeric));
    // Some scripts put no spaces between words, so there a word may be a whole sentence.
    let is_plain =
        |word: &str| !word.is_ascii() || word.chars().all(|c| c.is_alphabetic() || "'-".contains(c));
    let (plain, all) =
        words.fold((0, 0), |(plain, all), word| (plain + usize::from(is_plain(word)), all + 1));
    let first = line.split_whitespace().next().unwrap_or_default();
    let ends_sentence = line.ends_with(['.', '?', '!', '。']);
    let is_item = matches!(first, "-" | "*" | "•")
        || first.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u16>().is_ok());
    let is_stamped = first.starts_with(|c: char| c.is_ascii_digit() || c == '[')
        && first.len() > 4
        && plain < PARAGRAPH_WORDS;
    let is_shouted = first.len() > 2 && first.is_ascii() && !first.contains(char::is_lowercase);
    let is_label = is_shouted || first.ends_with(':');
    let is_alike = !is_new || (is_label && before.split_whitespace().next() == Some(first));
    let repeats = is_alike && (is_shouted || !ends_sentence);
    line != before && (is_item || (all > 0 && plain * 4 >= all * 3 && !is_stamped && !repeats))
}

fn shortened(output: &str) -> Cow<'_, str> {
    if output.len() < LARGE_BYTES {
        return output.into();
    }
    let lines: Vec<_> = output.trim().lines().collect();
    let (head, rest) = lines.split_at(KEPT_LINES.min(lines.len()));
    let tail = &rest[rest.len().saturating_sub(KEPT_LINES)..];
    let shown = |lines: &[&str]| -> String {
        lines.iter().map(|line| one_line(line, KEPT_LINE_WIDTH) + "\n").collect()
    };
    let size = counted(lines.len(), "line");
    format!("{}[{size} of output, shortened. The whole is in {HISTORY_FILE}]\n{}", shown(head), shown(tail))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(form: &str) -> String {
        (0..200).map(|n| form.replace('#', &n.to_string()) + "\n").collect()
    }

    #[test]
    fn output_goes_and_the_words_around_it_stay() {
        for form in [
            "2026-03-10 12:00:00 INFO the worker finished its batch number #.",
            "[worker] could not reach the database on attempt #",
            "ERROR the worker could not reach the database on attempt #.",
            "    at com.example.Nuts.crack(Nuts.java:#)",
            "   Compiling walnut# v1.0.# (/srv/nuts)",
            "test nuts::cracks_# ... ok",
            r#"{"level":"warn","attempt":#}"#,
            "Connection refused by the server.",
            "source:\nCounting objects: #% (#/426)",
        ] {
            let log = lines(form);
            let text = format!("Why does this fail?\n{log}never touch the schema\n\n{log}\nC'est urgent.");
            let kept = without_pastes(&text);
            assert!(kept.len() < 1300 && kept.matches(HISTORY_FILE).count() == 2, "{kept}");
            for words in ["Why does this fail?\n", "\nnever touch the schema\n", "\nC'est urgent."] {
                assert!(kept.contains(words), "{kept}");
            }
        }
    }

    #[test]
    fn prose_stays_however_long() {
        for form in [
            "Requirement #: the walnut is cracked before it is sorted.",
            "- rename `Nut#::crack` in src/nut#.rs",
            "#. keep order",
            "第#条：核桃必须先敲开，然后再分类。",
        ] {
            assert_eq!(without_pastes(&lines(form)), lines(form));
        }
        let ticket = format!("[PAY-123] {}", "The refund has to go back to the card that paid. ".repeat(30));
        let rules =
            ('a'..='z').map(|name| format!("Never rename anything in the {name} module without asking\n"));
        for text in [ticket, rules.collect()] {
            assert_eq!(without_pastes(&text), text);
        }
        let wrapped = include_str!("../../LICENSE-APACHE");
        assert_eq!(without_pastes(wrapped), wrapped);
    }
}
