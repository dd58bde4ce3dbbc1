//! The values of `permissions` and `sandbox`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::hosts::HostPattern;
use super::tool_name::{BUILTIN_TOOLS, FETCH_TOOL};
use crate::message::MCP_PREFIX;
use crate::text::{check_glob, nearest, one_line};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// To work in as in the project. Absolute, below `~`, or relative to the project's root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
}

impl Permissions {
    /// A rule that was pasted with an odd space in it also holds as it looks. As written, it may name a real file.
    pub(super) fn add_plain_spellings(&mut self) {
        for rules in [&mut self.allow, &mut self.ask, &mut self.deny] {
            let plain: Vec<Rule> = rules.iter().filter_map(Rule::plainly_spaced).collect();
            for rule in plain {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
        }
    }
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// `TOOL` or `TOOL(PATTERN)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    /// That of an MCP tool may hold `*`.
    pub tool: String,
    pub pattern: Option<String>,
}

/// What a rule is about. Most names stand for a kind of access, whichever tool makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleScope<'a> {
    Reading,
    Changing,
    Commands,
    /// Running a command outside the sandbox.
    Unsandboxed,
    /// Giving a sandboxed command the stores of credentials that it uses.
    Credentials,
    /// Connecting to a host.
    Network,
    /// This tool alone.
    Tool(&'a str),
}

impl Rule {
    pub const READ: &str = "read";
    pub const EDIT: &str = "edit";
    const WRITE: &str = "write";
    const BASH: &str = "bash";
    const UNSANDBOXED: &str = "unsandboxed";
    const CREDENTIALS: &str = "credentials";
    const NET: &str = "net";
    /// Commands may run although the sandbox cannot hold a deny rule.
    pub const UNPROTECTED: &str = "unprotected";

    pub fn new(scope: RuleScope, pattern: String) -> Self {
        let tool = match scope {
            RuleScope::Reading => Self::READ,
            RuleScope::Changing => Self::EDIT,
            RuleScope::Commands => Self::BASH,
            RuleScope::Unsandboxed => Self::UNSANDBOXED,
            RuleScope::Credentials => Self::CREDENTIALS,
            RuleScope::Network => Self::NET,
            RuleScope::Tool(name) => name,
        };
        Self { tool: tool.to_owned(), pattern: Some(pattern) }
    }

    pub fn scope(&self) -> RuleScope<'_> {
        match self.tool.as_str() {
            Self::READ => RuleScope::Reading,
            Self::EDIT | Self::WRITE => RuleScope::Changing,
            Self::BASH => RuleScope::Commands,
            Self::UNSANDBOXED => RuleScope::Unsandboxed,
            Self::CREDENTIALS => RuleScope::Credentials,
            Self::NET => RuleScope::Network,
            name => RuleScope::Tool(name),
        }
    }

    fn plainly_spaced(&self) -> Option<Self> {
        let written = self.pattern.as_ref()?;
        let plain = Vec::from_iter(written.replace(is_invisible, "").split_whitespace()).join(" ");
        (plain != *written).then(|| format!("{}({plain})", self.tool).parse().ok())?
    }

    /// The rule for just this path, whatever characters it has.
    pub fn for_path(tool: &str, path: &Path) -> Self {
        let mut pattern = globset::escape(&path.to_string_lossy()).replace('\\', "\\\\");
        // A pattern is trimmed when it is read.
        if let Some(space) = pattern.chars().next_back().filter(|last| last.is_whitespace()) {
            pattern.pop();
            pattern.extend(['{', space, '}']);
        }
        Self { tool: tool.to_owned(), pattern: Some(pattern) }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = |why: &str| format!("the rule {:?} {why}", one_line(text, 200));
        let (tool, pattern) = match text.trim().split_once('(') {
            None => (text.trim(), None),
            Some((tool, rest)) => {
                let pattern = rest.strip_suffix(')').ok_or_else(|| wrong("has to end with `)`"))?;
                (tool.trim(), Some(pattern.trim()))
            }
        };
        let tools = || {
            BUILTIN_TOOLS.iter().copied().chain([
                Self::UNSANDBOXED,
                Self::CREDENTIALS,
                Self::UNPROTECTED,
                Self::NET,
            ])
        };
        let of_mcp = tool.starts_with(MCP_PREFIX);
        if !of_mcp && !tools().any(|name| name == tool) {
            let meant = nearest(tool, tools()).unwrap_or_default();
            return Err(wrong(&format!(
                "names no tool; write TOOL or TOOL(PATTERN). Did you mean `{meant}`?"
            )));
        }
        if tool.contains(|c: char| c.is_whitespace() || is_invisible(c)) {
            return Err(wrong("has a space in its tool's name"));
        }
        let of_command = [Self::BASH, Self::UNSANDBOXED, Self::CREDENTIALS].contains(&tool);
        match pattern {
            Some("") => Err(wrong(&format!("has an empty pattern; `{tool}` alone covers every call"))),
            Some(_) if of_mcp => Err(wrong("has a pattern, but an MCP tool is matched by its name alone")),
            Some(_) if tool == Self::UNPROTECTED => Err(wrong("has a pattern, but takes none")),
            Some(_) if tool == FETCH_TOOL => {
                Err(wrong("has a pattern; for a host, write `net(example.com)`"))
            }
            Some(pattern) if tool == Self::NET => match pattern.parse::<HostPattern>() {
                Ok(_) => Ok(Self::new(RuleScope::Network, pattern.to_owned())),
                Err(_) => Err(wrong(
                    "names no host; write `net(example.com)`, `net(*.example.com)` or `net(HOST:PORT)`",
                )),
            },
            // Another agent's form, which here would quietly match next to nothing.
            Some(pattern) if of_command && pattern.ends_with(":*") && !pattern.contains(" run ") => {
                Err(wrong(&format!("ends in `:*`; write `{tool}({} *)`", pattern.trim_end_matches(":*"))))
            }
            Some(pattern) if !of_command && let Err(why) = check_glob(pattern) => {
                Err(wrong(&format!("has a broken glob: {why}")))
            }
            _ => Ok(Self { tool: tool.to_owned(), pattern: pattern.map(str::to_owned) }),
        }
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub kind: SandboxChoice,
    pub network: bool,
    /// Absolute, below `~`, or relative to the project's root.
    pub writable: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxChoice {
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}
