//! Which words of a hook's command name a file that it runs, and not one that it only reads or formats.

use std::path::Path;

pub const OPERATORS: [char; 7] = [';', '|', '&', '(', ')', '<', '>'];
const SCRIPT_ENDINGS: &str = "sh bash zsh py js mjs cjs ts rb pl php";
const SHELLS: &str = "sh bash dash zsh ksh fish";
/// Without a version at the end. `run` is that of `uv run`, `go run` and the like.
const INTERPRETERS: &str = "python pypy node nodejs deno bun tsx ts-node ruby perl php lua luajit Rscript pwsh \
    osascript elixir julia java swift tclsh run";
/// These run a file only after `-f`.
const FILTERS: &str = "awk gawk sed jq";
/// The program comes after these.
const WRAPPERS: &str = "env exec command nice nohup setsid stdbuf time timeout flock xargs sudo npx \
    if then else elif while until do ! {";
/// An interpreter may stand anywhere among the arguments of these.
const RUNNERS: &str = "uv uvx go deno bun bunx poetry pipenv pdm hatch pipx conda mamba micromamba pixi rye mise asdf \
    direnv nix nix-shell dotnet bundle npm pnpm yarn docker";
/// An interpreter's options that take a value, which may be more code.
const WITH_VALUE: &str =
    "-r -W -X -I --require --import --loader --with --env-file --config --project --python";

fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub fn is_script(word: &str) -> bool {
    Path::new(word).extension().and_then(|end| end.to_str()).is_some_and(|end| listed(SCRIPT_ENDINGS, end))
}

/// The files that `python -m` may run for this name.
pub fn module_files(name: &str) -> Vec<String> {
    let path = name.replace('.', "/");
    let packages = Path::new(&path).ancestors().filter(|package| !package.as_os_str().is_empty());
    let mut files = vec![format!("{path}.py"), format!("{path}/__main__.py")];
    files.extend(packages.map(|package| format!("{}/__init__.py", package.display())));
    files
}

fn whole_words(command: &str) -> Vec<String> {
    let mut spaced = command.replace('\n', ";");
    for operator in OPERATORS {
        spaced = spaced.replace(operator, &format!(" {operator} "));
    }
    shlex::split(&spaced).unwrap_or_else(|| vec![spaced.clone()])
}

/// Each word whole and, since it may be a script for `sh -c` or an option with a value, in its parts.
pub fn words(command: &str) -> Vec<String> {
    let with_parts = |word: String| {
        let parts = word.split([' ', '=', '"', '\'']).filter(|part| !part.is_empty() && *part != word);
        let parts: Vec<_> = parts.map(str::to_owned).collect();
        [word].into_iter().chain(parts)
    };
    whole_words(command).into_iter().flat_map(with_parts).collect()
}

pub fn scripts_in(command: &str) -> Vec<String> {
    let (whole, mut scripts) = (whole_words(command), Vec::new());
    for simple in whole.split(|word| listed("; | & ( ) -exec", word)) {
        let leads = |word: &&String| {
            listed(WRAPPERS, word)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.ends_with(".lock")
        };
        let Some(start) = simple.iter().position(|word| !leads(&word)) else { continue };
        scripts.extend(Some(simple[start].clone()).filter(|program| program.contains('/')));
        // After a wrapper's option, the word that seems to be the program may be that option's value.
        let may_come_later = listed(RUNNERS, simple[start].rsplit('/').next().unwrap_or_default())
            || simple[..start].last().is_some_and(|word| word.starts_with('-'));
        for (at, word) in simple.iter().enumerate() {
            let program = word
                .rsplit('/')
                .next()
                .unwrap_or(word)
                .trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
            let (rest, is_first) = (&simple[at + 1..], at == start);
            let program = if is_first || may_come_later { program } else { "" };
            let is_shell = listed(SHELLS, program) || (is_first && listed(". source", word));
            let run = if is_shell || listed(INTERPRETERS, program) {
                interpreted(rest, is_shell)
            } else if listed(FILTERS, program) {
                Some(rest.windows(2).filter(|pair| pair[0] == "-f").map(|pair| pair[1].clone()).collect())
            } else if word.contains("$ (") && word != command {
                Some(scripts_in(word))
            } else {
                (word != "eval").then(Vec::new)
            };
            match run {
                Some(run) => scripts.extend(run),
                // It runs what it is fed, which may be any of the files.
                None if is_first => return words(command),
                None => {}
            }
        }
    }
    scripts
}

/// What an interpreter with these arguments runs. `None` if that comes on its input.
fn interpreted(arguments: &[String], is_shell: bool) -> Option<Vec<String>> {
    let (mut arguments, mut scripts) = (arguments.iter().filter(|word| *word != "<"), Vec::new());
    loop {
        let word = arguments.next()?;
        let is_option =
            |letter| is_shell && word.starts_with('-') && !word.starts_with("--") && word.ends_with(letter);
        match word.as_str() {
            _ if is_option('c') => return Some(scripts_in(arguments.next()?)),
            _ if is_option('o') => _ = arguments.next(),
            "-m" if !is_shell => return Some(arguments.next().cloned().into_iter().collect()),
            "-c" | "-e" | "--eval" if !is_shell => {
                return Some(words(arguments.next()?).into_iter().filter(|word| is_script(word)).collect());
            }
            option if !is_shell && listed(WITH_VALUE, option) => scripts.extend(arguments.next().cloned()),
            option if option.starts_with('-') => {
                scripts.extend(option.split_once('=').map(|(_, value)| value.to_owned()))
            }
            _ => {
                scripts.push(word.clone());
                return Some(scripts);
            }
        }
    }
}
