//! The value of a shell word, as far as it can be known before the command runs.

use tree_sitter::Node;

/// Stands for what only running the command would tell: a variable, a substitution, a glob. No
/// command can hold this character.
pub const UNKNOWN: char = '\0';

pub fn is_known(word: &str) -> bool {
    !word.contains(UNKNOWN)
}

/// Without quotes and escapes.
pub fn value(node: Node, source: &str) -> String {
    let text = source.get(node.byte_range()).unwrap_or_default();
    let parts = || node.children(&mut node.walk()).map(|part| value(part, source)).collect::<String>();
    match node.kind() {
        "word" | "number" | "variable_name" | "test_operator" | "=" | "+=" | "==" | "=~" | "$" => {
            unquoted(text)
        }
        "raw_string" => text.trim_matches('\'').to_owned(),
        "ansi_c_string" if !text.contains('\\') => text.trim_start_matches('$').trim_matches('\'').to_owned(),
        "string" => quoted(node, source),
        "concatenation" => {
            let joined = parts();
            let bare = |part: Node| {
                part.kind() == "word" && source.get(part.byte_range()).is_some_and(|t| t.contains('{'))
            };
            let braces =
                node.children(&mut node.walk()).any(bare) && (joined.contains(',') || joined.contains(".."));
            match joined.split_once('{') {
                Some((before, _)) if braces => format!("{before}{UNKNOWN}"),
                _ => joined,
            }
        }
        "command_name" | "variable_assignment" => parts(),
        _ => UNKNOWN.to_string(),
    }
}

fn unquoted(text: &str) -> String {
    let (mut word, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next().filter(|c| *c != '\n')),
            '*' | '?' => word.push(UNKNOWN),
            // The rest of the class may lie in the next node.
            '[' => word.push(UNKNOWN),
            _ => word.push(c),
        }
    }
    if word.contains(UNKNOWN) && text.contains('[') {
        word.truncate(word.find(UNKNOWN).map_or(0, |at| at + 1));
    }
    word
}

fn quoted(node: Node, source: &str) -> String {
    let literal = |from: usize, to: usize| {
        let (mut text, mut chars) =
            (String::new(), source.get(from..to).unwrap_or_default().chars().peekable());
        while let Some(c) = chars.next() {
            let escaped = chars.next_if(|next| c == '\\' && "$`\"\\\n".contains(*next));
            text.extend(escaped.map_or(Some(c), |escaped| (escaped != '\n').then_some(escaped)));
        }
        text
    };
    let (mut word, mut from) = (String::new(), node.start_byte() + 1);
    for part in node.named_children(&mut node.walk()).filter(|part| part.kind() != "string_content") {
        word += &literal(from, part.start_byte());
        word.push(UNKNOWN);
        from = part.end_byte();
    }
    word + &literal(from, node.end_byte().saturating_sub(1))
}
