//! The rights that the settings give, and what all kinds of rule have in common.

use crate::settings::{PermissionMode, Places, Rule, Settings};
use crate::text::one_line;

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
    /// What a deny or an ask rule says, if one applies.
    pub(super) fn objection(&self, applies: impl Fn(&Rule) -> bool) -> Option<Verdict> {
        let rules = &self.settings.permissions;
        let denied = rules.deny.iter().find(|rule| applies(rule));
        denied.map(|rule| Verdict::Deny(self.denial(rule))).or_else(|| {
            let rule = rules.ask.iter().find(|rule| !self.yolo && applies(rule))?;
            Some(self.ask(format!("The rule `{rule}` says to ask."), Vec::new()))
        })
    }

    /// The rule for a hook's script is tiller's own, so the hook is named in its place.
    fn denial(&self, rule: &Rule) -> String {
        for (hook, scripts) in &self.settings.pins {
            if let Some(script) =
                scripts.iter().find(|script| Rule::for_path(Rule::EDIT, &script.path) == *rule)
            {
                let (hook, script) = (one_line(hook, 60), self.places.label(&script.path));
                return format!(
                    "the user's hook `{hook}` runs {script}, so only the user may change that file"
                );
            }
        }
        format!("the user's rule `{rule}` denies this")
    }

    pub(super) fn ask(&self, reason: impl Into<String>, rules: Vec<String>) -> Verdict {
        if self.yolo { Verdict::Allow } else { Verdict::Ask { reason: reason.into(), rules } }
    }

    pub(super) fn planning(&self) -> bool {
        self.settings.permission_mode == PermissionMode::Plan
    }
}

pub(super) fn plan_refusal() -> Verdict {
    Verdict::Deny("plan mode changes nothing. Go on reading, and describe the changes instead".to_owned())
}
