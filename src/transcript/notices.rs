//! What a measure told the model for the rest of a turn. A turn's budget warnings are one item.

use super::{Item, Transcript};
use crate::session::{EntryId, Notice};
use crate::steering::{BUDGET_WARNINGS, CLOSING_KEY};
use crate::text::{counted, one_line};

const COLUMNS: usize = 200;

pub struct Notices {
    measure: String,
    /// As the model got them.
    pub texts: Vec<String>,
    /// They have been taken out of the history.
    pub are_stripped: bool,
}

impl Notices {
    /// On one line.
    pub fn summary(&self) -> String {
        if self.measure == CLOSING_KEY {
            return "the steps are spent; asked where things stand".to_owned();
        }
        if self.measure == BUDGET_WARNINGS.key {
            return format!("{} sent near the step limit", counted(self.texts.len(), "budget warning"));
        }
        let text = self.texts.last().map_or("", |text| text.trim_matches(['[', ']']));
        let tagged = text.split_once(": ").filter(|(tag, _)| !tag.contains(char::is_lowercase));
        let untagged = tagged.map_or(text, |(_, rest)| rest);
        one_line(&format!("{}: {untagged}", self.measure.replace('_', " ")), COLUMNS)
    }
}

impl Transcript {
    /// Returns the earlier item that it joined, if any.
    pub(super) fn push_notice(&mut self, id: EntryId, notice: &Notice) -> Option<usize> {
        let end = self.items.len();
        let at =
            if notice.measure == BUDGET_WARNINGS.key { *self.turn.warnings.get_or_insert(end) } else { end };
        self.notices.insert(id, at);
        if let Some(Item::Notices(earlier)) = self.items.get_mut(at) {
            earlier.texts.push(notice.text.clone());
            return Some(at);
        }
        let (measure, texts) = (notice.measure.clone(), vec![notice.text.clone()]);
        self.items.push(Item::Notices(Notices { measure, texts, are_stripped: false }));
        None
    }

    /// Returns the items of these notices.
    pub(super) fn strip(&mut self, notices: &[EntryId]) -> Vec<usize> {
        let items = Vec::from_iter(notices.iter().filter_map(|id| self.notices.remove(id)));
        for at in &items {
            if let Item::Notices(notices) = &mut self.items[*at] {
                notices.are_stripped = true;
            }
        }
        items
    }
}
