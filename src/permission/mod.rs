//! Deciding what a call may do.

use crate::settings::{PermissionMode, Places, Settings};
use crate::workspace::Located;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// With the reason, and the allow rules that would settle it.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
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
    pub fn to_change(&self, file: &Located) -> Verdict {
        self.by_mode(file.real.starts_with(&self.places.project))
    }

    pub fn to_run(&self) -> Verdict {
        self.by_mode(false)
    }

    fn by_mode(&self, inside: bool) -> Verdict {
        match self.settings.permission_mode {
            PermissionMode::Plan => Verdict::Deny("plan mode changes nothing".to_owned()),
            _ if self.yolo => Verdict::Allow,
            PermissionMode::Auto if inside => Verdict::Allow,
            _ => Verdict::Ask { reason: "This may change something.".to_owned(), rules: Vec::new() },
        }
    }
}
