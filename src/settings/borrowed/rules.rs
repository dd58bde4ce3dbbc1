//! Claude Code's permission rules, as the rules of tiller's that mean the same.

use std::env;
use std::path::Path;

use crate::message::MCP_PREFIX;
use crate::settings::rights::Rule;
use crate::settings::tool_name::agent_type_name;

/// What the paths in one file's rules start from.
#[derive(Clone, Copy)]
pub(super) struct Anchors<'a> {
    /// For `/path`.
    pub root: &'a Path,
    /// For `path` and `./path`.
    pub working: &'a Path,
    pub project: &'a Path,
}

/// A rule that the user has typed, in tiller's form or in Claude Code's.
pub fn typed_rule(written: &str, restricts: bool, project: &Path) -> Result<Rule, String> {
    let anchors = Anchors { root: project, working: project, project };
    written.parse().or_else(|why| translate(written, restricts, anchors).ok_or(why))
}

/// `None` where tiller has nothing like it. A rule that `restricts` is a deny or an ask rule.
pub(super) fn translate(written: &str, restricts: bool, anchors: Anchors) -> Option<Rule> {
    let (tool, pattern) = match written.trim().split_once('(') {
        None => (written.trim(), None),
        Some((tool, rest)) => (tool.trim(), Some(rest.strip_suffix(')')?.trim())),
    };
    let pattern = pattern.filter(|pattern| !["", "*", ":*"].contains(pattern));
    let path = |pattern| path_pattern(pattern, restricts, anchors);
    let own = match (tool, pattern) {
        ("Bash" | "Read" | "Edit" | "Grep" | "Glob", None) => tool.to_lowercase(),
        ("Write" | "MultiEdit", None) => Rule::EDIT.to_owned(),
        ("WebFetch", None) => "fetch".to_owned(),
        ("Agent" | "Task", None) => "agent".to_owned(),
        ("Bash", Some(command)) => {
            let command = command.replace("\\(", "(").replace("\\)", ")");
            format!(
                "bash({})",
                command.strip_suffix(":*").map_or(command.clone(), |start| format!("{start} *"))
            )
        }
        ("Read" | "Edit" | "Grep" | "Glob", Some(pattern)) => {
            format!("{}({})", tool.to_lowercase(), path(pattern)?)
        }
        // Claude Code does not consult these. Whoever wrote one to protect a file still means it.
        ("Write" | "MultiEdit", Some(pattern)) if restricts => format!("edit({})", path(pattern)?),
        ("WebFetch", Some(pattern)) => format!("net({})", pattern.strip_prefix("domain:")?),
        ("Agent" | "Task", Some(kind)) if !kind.contains(':') => {
            format!("agent({})", agent_type_name(kind))
        }
        (_, None) => match tool.strip_prefix(MCP_PREFIX)? {
            server if server.contains("__") || server.ends_with('*') => tool.to_owned(),
            _ => format!("{tool}__*"),
        },
        _ => return None,
    };
    own.parse().ok()
}

/// The syntax is that of `.gitignore`, in which braces are plain characters.
fn path_pattern(written: &str, restricts: bool, anchors: Anchors) -> Option<String> {
    let written = written.replace('{', "\\{").replace('}', "\\}");
    let below = |folder: &Path, rest: &str| {
        let in_home =
            env::home_dir().and_then(|home| Some(Path::new("~").join(folder.strip_prefix(home).ok()?)));
        let in_project = folder.strip_prefix(anchors.project).ok().map(|inside| Path::new(".").join(inside));
        let folder = in_project.or(in_home).unwrap_or(folder.to_owned());
        format!("{}/{rest}", globset::escape(folder.to_string_lossy().trim_end_matches('/')))
    };
    let is_one_name = !written.trim_end_matches("/**").trim_end_matches('/').contains('/');
    Some(match written.as_bytes() {
        [b'!', ..] => return None,
        [b'/', b'/', ..] => written[1..].to_owned(),
        [b'~', b'/', ..] => written,
        [b'/', ..] => below(anchors.root, &written[1..]),
        [b'.', b'/', ..] => below(anchors.working, &written[2..]),
        [b'.', b'.', b'/', ..] => below(anchors.working, &written),
        _ if written.starts_with("**/") || !written.trim_end_matches('/').contains('/') => written,
        _ if is_one_name && restricts => format!("**/{written}"),
        _ => below(anchors.working, &written),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_mean_what_they_mean_in_claude_code() {
        let project = Path::new("/p");
        let anchors = Anchors { root: project, working: Path::new("/p/web"), project };
        let both = |rule| {
            [true, false]
                .map(|restricts| translate(rule, restricts, anchors).map_or(String::new(), String::from))
        };
        for (written, restricting, allowing) in [
            ("Bash(ls:*)", "bash(ls *)", "bash(ls *)"),
            ("Bash(*)", "bash", "bash"),
            ("Read(//etc/**)", "read(/etc/**)", "read(/etc/**)"),
            ("Read(~/.ssh/**)", "read(~/.ssh/**)", "read(~/.ssh/**)"),
            ("Edit(/src/**)", "edit(./src/**)", "edit(./src/**)"),
            ("Read(./.env)", "read(./web/.env)", "read(./web/.env)"),
            ("Read(.env)", "read(.env)", "read(.env)"),
            ("Edit(src/**)", "edit(**/src/**)", "edit(./web/src/**)"),
            ("Edit(src/a/*.rs)", "edit(./web/src/a/*.rs)", "edit(./web/src/a/*.rs)"),
            ("Write(*.lock)", "edit(*.lock)", ""),
            ("WebFetch(domain:*.example.com)", "net(*.example.com)", "net(*.example.com)"),
            ("mcp__notes", "mcp__notes__*", "mcp__notes__*"),
            ("mcp__notes__add", "mcp__notes__add", "mcp__notes__add"),
            ("Agent(Explore)", "agent(explore)", "agent(explore)"),
            ("Agent(model:opus)", "", ""),
            ("WebSearch", "", ""),
            ("Read(!keep)", "", ""),
            ("Bash(ls", "", ""),
        ] {
            assert_eq!(both(written), [restricting, allowing], "{written}");
        }
    }
}
