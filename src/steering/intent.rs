//! Whether English prose says that its writer is about to act.

const INTENTS: &str = "i will|i'll|i am going to|i'm going to|i'm now going to|i'm about to|i am about to|let me|let's|\
    i need to|i now need to|i should|my next step is to|we'll|we need to|time to";
const FILLERS: &str =
    "now|first|next|then|also|just|quickly|go|ahead|and|proceed|to|by|start|begin|try|need|have|a|quick";
const ACTIONS: &str = "run|rerun|re-run|read|re-read|open|check|double-check|look|take|see|search|grep|find|list|inspect|\
    examine|review|scan|explore|investigate|dig|trace|locate|verify|confirm|test|build|rebuild|compile|execute|install|\
    edit|fix|update|change|modify|patch|apply|add|create|write|rewrite|implement|remove|delete|rename|move|replace|\
    refactor|revert|make|do|use|call|fetch|pull|get|print|set|wire|generate|reproduce|debug|correct|adjust|view|count|\
    analyze|analyse|identify|determine|figure|compare|query|load|import|export|insert|extract|split|merge|convert|clean|\
    format|lint|bump|upgrade|regenerate|restart|launch|kick|spin|retry|address|resolve|handle|tackle|work|continue|\
    finish|put|swap|switch|restore|rework|migrate|scaffold|draft|configure|commit|stage|tail|peek|gather|validate";
/// Sentences that may trail an announcement.
const AFTERTHOUGHTS: &str = "this will|that will|this should|that should|one moment|just a moment|give me a|hold on|\
    hang on|stand by|i'll report|i will report";
/// The reply hands over to the user, or speaks of some later time.
const HANDOVERS: &str = "let me know|if you|if needed|if that|if it|unless|once you|when you|whenever|after you|\
    as soon as|would you|want me|you want|you can|you'd|you'll|your go-ahead|your approval|your confirmation|wait|\
    waiting|please|tell me|send me|say the word|just say|feel free|next time|in future|in the future|from now on|\
    going forward|later|follow-up|make sure|make a note|take that|take it";

/// Whether a reply ends on an announcement.
pub(super) fn announces(reply: &str) -> bool {
    let lines = prose(&plain(reply));
    // A closing list belongs to the line that leads into it.
    let is_item = |line: &str| line.starts_with("- ") || line.starts_with(|c: char| c.is_ascii_digit());
    let Some(at) = lines.iter().rposition(|line| !is_item(line)) else { return false };
    let hands_over = has_phrase(&lines[at..].join(" "), HANDOVERS);
    let asks = lines[at.saturating_sub(1)..].iter().any(|line| line.contains('?'));
    let is_afterthought = |sentence: &str| AFTERTHOUGHTS.split('|').any(|start| sentence.starts_with(start));
    let sentence = lines[at].rsplit(". ").find(|sentence| !is_afterthought(sentence)).unwrap_or_default();
    !hands_over && !asks && (states_intent(sentence) || is_under_way(sentence))
}

/// Whether `text` has one of the phrases, which `|` sets apart, as whole words.
fn has_phrase(text: &str, phrases: &str) -> bool {
    let text = format!(" {} ", words(&plain(text)).join(" "));
    phrases.split('|').any(|phrase| text.contains(&format!(" {phrase} ")))
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('’', "'").replace(['*', '_'], "")
}

/// The lines outside code blocks and quotations, without their inline code.
fn prose(reply: &str) -> Vec<String> {
    let outside = reply.split("```").step_by(2).flat_map(str::lines).map(str::trim);
    let without_code = |line: &str| line.split('`').step_by(2).collect::<Vec<_>>().join("x");
    outside.filter(|line| !line.is_empty() && !line.starts_with('>')).map(without_code).collect()
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !(c.is_alphanumeric() || "'-".contains(c))).filter(|word| !word.is_empty()).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split('|').any(|known| known == word)
}

/// "Next, I'll quickly run the tests."
fn states_intent(sentence: &str) -> bool {
    let unquoted = sentence.split(['"', '“', '”']).step_by(2).collect::<Vec<_>>().join(" ");
    let sentence = format!(" {} ", words(&unquoted).join(" "));
    INTENTS.split('|').filter_map(|intent| sentence.split_once(&format!(" {intent} "))).any(|(_, rest)| {
        let verb = rest.split(' ').find(|word| !is_among(FILLERS, word));
        verb.is_some_and(|verb| is_among(ACTIONS, verb) || is_action_in_progress(verb))
    })
}

/// "Running the tests now."
fn is_under_way(sentence: &str) -> bool {
    let words = words(sentence);
    let verb = words.iter().find(|word| !is_among("now|i'm|i|am", word));
    let is_pending = words.first() == Some(&"now")
        || words.last() == Some(&"now")
        || sentence.ends_with("...")
        || sentence.ends_with('…');
    is_pending && words.len() < 14 && verb.is_some_and(|verb| is_action_in_progress(verb))
}

fn is_action_in_progress(word: &str) -> bool {
    word.strip_suffix("ing").is_some_and(|stem| {
        let undoubled = stem.strip_suffix(['n', 'p', 't', 'g']).unwrap_or(stem);
        [stem, undoubled, &format!("{stem}e")].iter().any(|verb| is_among(ACTIONS, verb))
    })
}
