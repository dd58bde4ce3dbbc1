//! The commands that are known to change nothing.

use super::script::{Command, Script};
use super::word::is_known;

/// These print what is in the files that they are given.
const READERS: &str = "cat head tail grep egrep fgrep cut nl tac rev diff cmp comm paste od strings jq wc \
    md5sum sha1sum sha256sum";
/// These are harmless with any arguments too.
const OTHERS: &str = "ls pwd cd echo true false : tr stat du df which type basename dirname realpath readlink \
    whoami id uname nproc seq sleep expr";
const GIT_QUERIES: &str = "status diff log show blame ls-files ls-tree rev-parse rev-list describe shortlog \
    merge-base";

fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

impl Script {
    pub fn is_read_only(&self) -> bool {
        !self.unparsed && !self.intricate && self.writes.is_empty() && self.commands.iter().all(is_read_only)
    }

    /// Whether it only looks and sleeps, as when it waits for a server to come up.
    pub fn only_waits(&self) -> bool {
        let polls = |command: &Command| {
            is_read_only(command)
                || ["curl", "ps", "pgrep", "nc", "ss", "break", "wait"].contains(&command.program())
                || command.text().starts_with("kill -0 ")
        };
        !self.unparsed && self.writes.is_empty() && self.commands.iter().all(polls)
    }
}

pub fn is_read_only(command: &Command) -> bool {
    let Some((program, arguments)) = command.words.split_first().filter(|_| command.assignments.is_empty())
    else {
        return false;
    };
    if listed(READERS, program) || listed(OTHERS, program) {
        return true;
    }
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    // By prefix, since long options may be abbreviated and may carry their value.
    let lacks = |options: &[&str]| {
        !arguments.iter().any(|word| options.iter().any(|option| word.starts_with(option)))
    };
    let lacks_letter = |letters: &[char]| {
        !arguments
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letters))
    };
    // A variable or a glob could expand to any option.
    arguments.iter().all(|word| is_known(word))
        && match program.as_str() {
            "printf" | "test" => lacks(&["-v"]),
            "rg" => lacks(&["--pre", "--hostname-bin"]),
            "find" => lacks(&["-exec", "-ok", "-delete", "-fprint", "-fls"]),
            "sort" => lacks_letter(&['o']) && lacks(&["--o", "--co"]),
            "tree" => lacks_letter(&['o', 'R']),
            "file" => lacks_letter(&['C']) && lacks(&["--co"]),
            "uniq" => {
                arguments.iter().filter(|word| word.len() < 2 || !word.starts_with('-')).count() < 2
                    && !arguments.contains(&"--")
            }
            "date" => arguments.iter().all(|word| word.starts_with('+') || *word == "-u"),
            "sed" => prints_lines(&arguments),
            "git" => queries_git(&arguments) && lacks(&["--ou", "--ext", "--textconv"]),
            _ => false,
        }
}

/// `sed -n 10,20p FILE`
fn prints_lines(arguments: &[&str]) -> bool {
    let ["-n", script, files @ ..] = arguments else { return false };
    let is_range = |range: &str| range.chars().all(|c| c.is_ascii_digit() || c == ',' || c == '$');
    script.strip_suffix('p').is_some_and(is_range) && !files.iter().any(|file| file.starts_with('-'))
}

fn queries_git(arguments: &[&str]) -> bool {
    match arguments {
        ["--no-pager", rest @ ..] => rest.first().is_some_and(|query| listed(GIT_QUERIES, query)),
        ["branch" | "tag" | "remote", options @ ..] => {
            options.iter().all(|option| listed("-a -r -v -vv -l --list --show-current", option))
        }
        ["stash" | "worktree", "list"] => true,
        [query, ..] => listed(GIT_QUERIES, query),
        [] => false,
    }
}
