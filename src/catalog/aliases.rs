//! The names that clouds, gateways and other agents give to a maker's model.

use jiff::civil::Date;

/// What the maker may call the model, the closest guess first.
pub(super) fn makers_names(name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    // A gateway's route, and Claude Code's mark for the long window.
    let mut name = name.rsplit('/').next().unwrap_or_default().trim_end_matches("[1m]");
    // OpenRouter's ways of routing, which leave the model as it is. `:free` is none of them.
    name = [":nitro", ":floor", ":exacto"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    // Bedrock puts a region and the maker in front, and a version behind.
    while let Some((_, rest)) = name.split_once('.').filter(|(head, _)| !head.contains(char::is_numeric)) {
        name = rest;
    }
    let name =
        ["-v1:0", "-v2:0", "-v1", "@default"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    // Vertex writes the date after an `@`.
    let dated = name.replace('@', "-");
    let undated = without_date(&dated).to_owned();
    let with_hyphens = undated.replace('.', "-");
    let claude = claudes_names(&with_hyphens);
    let first_of_its_number = format!("{with_hyphens}-0");
    let mut names = vec![dated, undated, with_hyphens, first_of_its_number];
    names.extend(claude.into_iter().flatten());
    names.dedup();
    names
}

/// Resellers put their own name in front, the version before or after the family, and the mode behind.
fn claudes_names(name: &str) -> Option<[String; 3]> {
    // A version in front is another model's, which was trained on Claude's answers.
    let (_, rest) = name.split_once("claude-").filter(|(front, _)| !front.contains(char::is_numeric))?;
    let words = rest.split(['-', ':']).filter(|word| !["thinking", "latest"].contains(word));
    let (version, family): (Vec<_>, Vec<_>) = words.partition(|word| word.parse::<u8>().is_ok());
    let (version, family) = (version.join("-"), family.join("-"));
    let name = format!("claude-{family}-{version}");
    let first_of_its_number = format!("{name}-0");
    Some([name, first_of_its_number, format!("claude-{version}-{family}-latest")])
}

fn without_date(name: &str) -> &str {
    let undated = |length: usize| {
        let (start, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        start.strip_suffix('-').filter(|_| date.parse::<Date>().is_ok())
    };
    undated("20250929".len()).or_else(|| undated("2025-09-29".len())).unwrap_or(name)
}

/// Of one family's names. A name without a date beats the same with one.
pub fn newest<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.max_by_key(|name| version(name))
}

/// The numbers in a name, and whether it has no date, which does not fit a byte.
fn version(name: &str) -> (Vec<u8>, bool) {
    let numbers =
        name.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).map(str::parse);
    (numbers.clone().flatten().collect(), numbers.clone().all(|number| number.is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_and_a_date_is_none() {
        assert_eq!(newest(["opus-4-20250514", "opus-4-1"].into_iter()), Some("opus-4-1"));
        assert_eq!(newest(["opus-4-10", "opus-4-10-20260101", "opus-4-9"].into_iter()), Some("opus-4-10"));
    }
}
