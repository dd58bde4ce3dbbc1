//! The rows of the settings list: those of the open tab, or those of all tabs that pass the filter.

use super::info::SettingInfo;
use crate::settings::Group;
use crate::tui::widgets::List;

/// The last has every setting, by its key.
pub const TABS: [(&str, Option<Group>); 5] = [
    ("Steering", Some(Group::Steering)),
    ("Saving", Some(Group::Cost)),
    ("Model", Some(Group::Model)),
    ("Permissions", Some(Group::Rights)),
    ("All", None),
];

#[derive(Default)]
pub struct Rows {
    pub tab: usize,
    pub filter: String,
    /// Places among all settings.
    pub shown: Vec<usize>,
    pub list: List,
}

impl Rows {
    pub fn new(settings: &[SettingInfo], tab: usize, filter: &str) -> Self {
        let mut rows = Self { tab, filter: filter.to_owned(), ..Self::default() };
        rows.refresh(settings, "");
        rows
    }

    /// `None` where all groups show.
    pub fn group(&self) -> Option<Group> {
        TABS[self.tab].1.filter(|_| self.filter.is_empty())
    }

    /// For settings that may have changed in number. It stays on the one with this key.
    pub fn refresh(&mut self, settings: &[SettingInfo], chosen: &str) {
        let group = self.group();
        let is_shown = |info: &SettingInfo| {
            group.map_or_else(|| info.matches(&self.filter), |group| info.row.group == group)
        };
        self.shown = (0..settings.len()).filter(|at| is_shown(&settings[*at])).collect();
        self.list.selected = self.shown.iter().position(|at| settings[*at].key == chosen).unwrap_or_default();
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// A place among all settings.
    pub fn chosen(&self) -> usize {
        self.shown.get(self.list.selected).copied().unwrap_or_default()
    }
}
