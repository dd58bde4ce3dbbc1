//! Filling in a command's template. Only the template's own ``!`command` `` can run, never an argument's.

use crate::session::{InlineCommand, UserMessage};
use crate::supplied::{Dialect, Template};

/// Arguments that have no place follow the text.
pub(super) fn fill(template: &Template, arguments: &str) -> UserMessage {
    let mut filler = Filler { template, arguments, words: words_of(arguments), has_placed: false };
    let (mut message, mut rest) = (UserMessage::new(&template.lead), template.text.as_str());
    while let Some((before, command, after)) = split_at_inline(rest) {
        message.text += &filler.fill(before, Syntax::Prose);
        let command = filler.fill(command, Syntax::Shell);
        let start = message.text.len();
        message.text += &format!("!`{command}`");
        message.inline.push(InlineCommand { place: start..message.text.len(), command });
        rest = after;
    }
    message.text += &filler.fill(rest, Syntax::Prose);
    if !filler.has_placed && !arguments.is_empty() {
        let label = if template.dialect == Dialect::Claude { "ARGUMENTS: " } else { "" };
        message.text.extend(["\n\n", label, arguments]);
    }
    message
}

/// As a shell splits them, except that `#12` is a word and starts no comment.
fn words_of(arguments: &str) -> Vec<String> {
    match shlex::split(&arguments.replace('#', "\0")) {
        Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
        None => arguments.split_whitespace().map(Into::into).collect(),
    }
}

/// Around the first ``!`command` ``, or fenced block that opens with `!`.
fn split_at_inline(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('!').find_map(|(at, _)| {
        let (before, rest) = (&text[..at], &text[at + 1..]);
        let (before, (command, after)) = match before.strip_suffix("```") {
            Some(before) if rest.starts_with(char::is_whitespace) => (before, rest.split_once("```")?),
            _ => (before, rest.strip_prefix('`')?.split_once('`').filter(|(one, _)| !one.contains('\n'))?),
        };
        let starts_word = before.chars().next_back().is_none_or(char::is_whitespace);
        (starts_word && !command.trim().is_empty()).then(|| (before, command.trim(), after))
    })
}

struct Filler<'a> {
    template: &'a Template,
    arguments: &'a str,
    words: Vec<String>,
    has_placed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Prose,
    Shell,
}

enum Placeholder<'a> {
    AllArguments,
    /// Counted from zero.
    Argument(usize),
    Folder(&'a str),
}

impl<'a> Filler<'a> {
    fn fill(&mut self, template: &str, syntax: Syntax) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let found = self.placeholder(piece);
            let is_argument = found.as_ref().is_some_and(|(one, _)| !matches!(one, Placeholder::Folder(_)));
            let is_escaped = self.template.dialect == Dialect::Claude
                && (is_argument || piece.starts_with(|c: char| c.is_ascii_digit()))
                && text.strip_suffix('\\').is_some_and(|before| !before.ends_with('\\'));
            let Some((placeholder, rest)) = found.filter(|_| !is_escaped) else {
                text.truncate(text.len() - usize::from(is_escaped));
                text.extend(["$", piece]);
                continue;
            };
            let (value, words): (&str, Vec<&str>) = match placeholder {
                Placeholder::AllArguments => {
                    (self.arguments, self.words.iter().map(String::as_str).collect())
                }
                Placeholder::Argument(at) => {
                    let word = self.words.get(at).map(String::as_str);
                    (word.unwrap_or_default(), Vec::from_iter(word))
                }
                Placeholder::Folder(folder) => (folder, vec![folder]),
            };
            text += &if syntax == Syntax::Shell { quoted(value, words, &text) } else { value.to_owned() };
            text += rest;
            self.has_placed |= is_argument;
        }
        text
    }

    /// What a text starts with that follows a `$`, and the rest of it.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Placeholder<'a>, &'t str)> {
        let template = self.template;
        let given = |at: usize, rest| (at < self.words.len()).then_some((Placeholder::Argument(at), rest));
        if let Some(rest) = text.strip_prefix("ARGUMENTS") {
            let index = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            return match index.and_then(|(index, rest)| Some((index.parse().ok()?, rest))) {
                Some((at, rest)) => given(at, rest),
                None => Some((Placeholder::AllArguments, rest)),
            };
        }
        if let Some((name, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
            let (_, folder) = template.folders.iter().find(|(known, _)| *known == name)?;
            return Some((Placeholder::Folder(folder), rest));
        }
        let named = template.argument_names.iter().enumerate().find_map(|(at, name)| {
            let rest = text.strip_prefix(name.as_str()).filter(|rest| !rest.starts_with(is_in_word))?;
            (!rest.starts_with('[')).then_some((Placeholder::Argument(at), rest))
        });
        named.or_else(|| {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            let number: usize = digits.parse().ok()?;
            let is_price = matches!(rest.as_bytes(), [b'.', b'0'..=b'9', ..]);
            match template.dialect {
                Dialect::Claude if is_price || rest.starts_with(is_in_word) => None,
                Dialect::Claude => given(number, rest),
                Dialect::Tiller if digits.len() > 1 => None,
                Dialect::Tiller => Some((Placeholder::Argument(number.checked_sub(1)?), rest)),
            }
        })
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The value as data for a shell that has read `before`.
fn quoted(value: &str, words: Vec<&str>, before: &str) -> String {
    let is_open = |quote: &str| shlex::split(&format!("{before}{quote}")).is_some();
    match ["'", "\""].into_iter().find(|quote| is_open(quote)) {
        Some(quote) => format!("{quote}{}{quote}", shlex::try_quote(value).unwrap_or_default()),
        None => shlex::try_join(words).unwrap_or_default(),
    }
}
