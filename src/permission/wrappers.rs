//! Seeing through the ways of running one command by another, for deny and ask rules.

use super::script::Script;
use super::word::{UNKNOWN, is_known};

const WRAPPERS: [&str; 24] = [
    "env",
    "xargs",
    "sudo",
    "doas",
    "command",
    "builtin",
    "exec",
    "nice",
    "ionice",
    "nohup",
    "setsid",
    "stdbuf",
    "time",
    "timeout",
    "flock",
    "chroot",
    "taskset",
    "busybox",
    "watch",
    "strace",
    "unbuffer",
    "caffeinate",
    "coproc",
    "parallel",
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "su"];
/// How many words of wrapped commands are followed in one script, so that nesting cannot exhaust tiller.
const MAX_FOLLOWED: usize = 50_000;

/// All that a script can be seen to do.
#[derive(Default)]
pub struct Reach {
    /// Each command as written, by its program's bare name, and without each wrapper.
    pub commands: Vec<Vec<String>>,
    pub writes: Vec<String>,
    pub reads: Vec<String>,
    /// It may also run what cannot be seen.
    pub hidden: bool,
    followed: usize,
}

impl Reach {
    pub fn of(script: &Script) -> Self {
        let mut reach = Self::default();
        reach.add_script(script, 0);
        reach
    }

    fn add_script(&mut self, script: &Script, depth: usize) {
        self.hidden |= script.unparsed;
        self.writes.extend_from_slice(&script.writes);
        self.reads.extend_from_slice(&script.reads);
        script.commands.iter().for_each(|command| self.add(&command.words, depth));
    }

    fn add_source(&mut self, source: &str, depth: usize) {
        // What is pasted into a script's text can be any script.
        self.hidden |= !is_known(source);
        self.add_script(&Script::parse(&source.replace(UNKNOWN, "${_}")), depth);
    }

    fn add(&mut self, words: &[String], depth: usize) {
        let Some((written, arguments)) = words.split_first() else { return };
        self.followed += if depth > 0 { words.len() } else { 0 };
        if depth > 16 || (depth > 0 && self.followed > MAX_FOLLOWED) {
            self.hidden = true;
            return;
        }
        self.commands.push(words.to_vec());
        let program = written.rsplit('/').next().unwrap_or_default();
        if program != written {
            self.commands.push([&[program.to_owned()], arguments].concat());
        }
        let depth = depth + 1;
        match program {
            "eval" | "trap" => self.add_source(&arguments.join(" "), depth),
            "git" => self.commands.push([&["git".to_owned()], after_git_options(arguments)].concat()),
            "find" => self.add_actions(arguments, depth),
            "command" if arguments.first().is_some_and(|option| option.eq_ignore_ascii_case("-v")) => {}
            _ if SHELLS.contains(&program) => self.add_shell(arguments, depth),
            _ if WRAPPERS.contains(&program) => self.add_wrapped(program, arguments, depth),
            _ => {}
        }
    }

    fn add_actions(&mut self, arguments: &[String], depth: usize) {
        for action in arguments.split(|word| word.starts_with("-exec") || word.starts_with("-ok")).skip(1) {
            let words = action.iter().take_while(|word| *word != ";" && *word != "+");
            self.add(&words.map(|word| word.replace("{}", "\0")).collect::<Vec<_>>(), depth);
        }
    }

    fn add_shell(&mut self, arguments: &[String], depth: usize) {
        let takes_script =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let operands = |from: usize| arguments[from..].iter().filter(|word| !word.starts_with(['-', '+']));
        match arguments.iter().position(takes_script) {
            // The first may be an option's value, as in `-c -o pipefail SCRIPT`.
            Some(at) => operands(at)
                .take(if arguments[at..].contains(&"-o".to_owned()) { 2 } else { 1 })
                .for_each(|source| self.add_source(source, depth)),
            // It reads its script from a pipe or a here-document.
            None => {
                self.hidden |= operands(0).next().is_none_or(|file| !is_known(file))
                    || arguments.contains(&"-s".to_owned())
            }
        }
    }

    /// Which options take a value differs by wrapper, so each word that could start the command counts.
    fn add_wrapped(&mut self, wrapper: &str, arguments: &[String], depth: usize) {
        let mut operands_first = usize::from(["timeout", "flock", "chroot", "taskset"].contains(&wrapper));
        let mut after_option = false;
        for (at, word) in arguments.iter().enumerate() {
            if self.followed > MAX_FOLLOWED {
                self.hidden = true;
                return;
            }
            let is_option = word.starts_with('-');
            if word.contains(' ') && !word.contains('=') {
                self.add_source(word, depth);
            } else if !is_option && !word.contains('=') {
                let mut words = arguments[at..].to_vec();
                words.extend(["xargs", "parallel"].contains(&wrapper).then(|| UNKNOWN.to_string()));
                self.add(&words, depth);
                match (after_option, operands_first) {
                    (true, _) => {}
                    (false, 0) => return,
                    (false, _) => operands_first -= 1,
                }
            }
            after_option = is_option;
        }
    }
}

/// `git -C folder push` is `git push`.
fn after_git_options(mut arguments: &[String]) -> &[String] {
    while let Some((option, rest)) = arguments.split_first().filter(|(first, _)| first.starts_with('-')) {
        let takes_value = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"].contains(&option.as_str());
        arguments = rest.get(usize::from(takes_value)..).unwrap_or_default();
    }
    arguments
}
