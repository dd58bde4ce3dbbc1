//! The imports and the comments in an instruction file. Neither counts inside code.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// What follows each `@` that starts a word, without the punctuation of the sentence around it.
pub(super) fn imports(text: &str) -> Vec<&str> {
    if !text.contains('@') {
        return Vec::new();
    }
    let code = spans(text, |event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    let is_in_code = |at: usize| {
        code.get(code.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at)
    };
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || "(*".contains(c));
    let marks = text.match_indices('@').map(|(at, _)| at).filter(|at| starts_word(*at) && !is_in_code(*at));
    let words = marks.filter_map(|at| text[at + 1..].split([' ', '\t', '\n', '(', '*']).next());
    words
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']))
        .filter(|word| !word.is_empty())
        .collect()
}

pub(super) fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.to_owned();
    }
    let (mut kept, mut from) = (String::new(), 0);
    for block in spans(text, |event| matches!(event, Event::Start(Tag::HtmlBlock))) {
        if let Some(end) = text[block.clone()].find("-->").filter(|_| text[block.start..].starts_with("<!--"))
        {
            kept += &text[from..block.start];
            from = block.start + end + "-->".len();
        }
    }
    kept + &text[from..]
}

fn spans(text: &str, is_wanted: fn(&Event) -> bool) -> Vec<Range<usize>> {
    Parser::new(text).into_offset_iter().filter(|(event, _)| is_wanted(event)).map(|(_, span)| span).collect()
}
