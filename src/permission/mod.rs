//! Deciding what a call may do, from the mode and the rules. Deny beats ask beats allow.

mod commands;
mod named;
mod paths;
mod read_only;
mod script;
mod wildcard;
mod word;
mod wrappers;

pub use script::Script;

use crate::settings::{PermissionMode, Places, Rule, Settings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask {
        /// One sentence.
        reason: String,
        /// The allow rules that would settle it, if any could.
        rules: Vec<String>,
    },
    /// With the reason, as a clause.
    Deny(String),
}

/// The rights that the settings give.
#[derive(Clone, Copy)]
pub struct Rights<'a> {
    pub settings: &'a Settings,
    pub places: &'a Places,
    pub yolo: bool,
}

impl Rights<'_> {
    /// For a tool whose effects tiller cannot know, such as an MCP tool.
    pub fn to_call(&self, tool: &str) -> Verdict {
        let names_it = |rule: &Rule| wildcard::matches(&rule.tool, tool);
        match self.objection(names_it) {
            Some(denied @ Verdict::Deny(_)) => denied,
            _ if self.planning() => plan_refusal(),
            Some(asked) => asked,
            None if self.settings.permissions.allow.iter().any(names_it) => Verdict::Allow,
            None => self.ask(format!("No rule allows {tool}."), vec![tool.to_owned()]),
        }
    }

    /// What a deny or an ask rule says, if one applies.
    fn objection(&self, applies: impl Fn(&Rule) -> bool) -> Option<Verdict> {
        let rules = &self.settings.permissions;
        let denied = rules.deny.iter().find(|rule| applies(rule));
        denied.map(|rule| Verdict::Deny(format!("the user's rule `{rule}` denies this"))).or_else(|| {
            let rule = rules.ask.iter().find(|rule| !self.yolo && applies(rule))?;
            Some(self.ask(format!("The rule `{rule}` says to ask."), Vec::new()))
        })
    }

    fn ask(&self, reason: impl Into<String>, rules: Vec<String>) -> Verdict {
        if self.yolo { Verdict::Allow } else { Verdict::Ask { reason: reason.into(), rules } }
    }

    fn planning(&self) -> bool {
        self.settings.permission_mode == PermissionMode::Plan
    }
}

fn plan_refusal() -> Verdict {
    Verdict::Deny("plan mode changes nothing. Go on reading, and describe the changes instead".to_owned())
}

#[cfg(test)]
mod tests;
