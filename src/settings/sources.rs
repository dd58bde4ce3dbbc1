//! Reading the settings files, tiller's and borrowed ones, and holding back what is not trusted.

use anyhow::Result;
use toml::{Table, Value};

use super::borrowed::Borrowed;
use super::file::read_file;
use super::held_rules::{HeldRule, RuleSource};
use super::merging::{holds, overlay};
use super::parse::Assignment;
use super::places::Places;
use super::survey::Survey;
use super::trust::{Claim, Trust, itemise};
use super::values::Borrow;

#[derive(Default)]
pub(super) struct Sources {
    pub user: Table,
    pub project: Table,
    pub survey: Survey,
    pub rules: Vec<HeldRule>,
}

impl Sources {
    /// `chosen` is the value of `borrow` in a layer that is stronger than the files.
    pub fn read(places: &Places, trust: &Trust, chosen: Option<&Value>) -> Result<Self> {
        let mut own = Self::default();
        for file in [places.user_file()].into_iter().chain(places.saved_rules_files()) {
            let settings = read_file(&file)?;
            own.rules.extend(HeldRule::all_in(&settings, &RuleSource::File(file)));
            overlay(&mut own.user, settings);
        }
        let file = places.project_file();
        let written = if trust.may_open(&file, places, &mut own.survey.claims) {
            read_file(&file)?
        } else {
            Table::new()
        };
        for (item, needs_trust) in itemise(written, &own.user.clone().try_into()?) {
            let claim = Claim::new(item, &file).pinned(places);
            if needs_trust && !trust.covers(&claim) {
                own.survey.claims.push(claim);
            } else {
                let settings = claim.assignment.table();
                own.rules.extend(HeldRule::all_in(&settings, &RuleSource::File(claim.file)));
                overlay(&mut own.project, settings);
            }
        }
        let borrow = chosen.or(own.project.get("borrow")).or(own.user.get("borrow"));
        let borrow = borrow.cloned().map(Value::try_into).transpose()?.unwrap_or(Borrow::All);
        own.add(Borrowed::read(places, borrow, trust), places, trust);
        Ok(own)
    }

    fn add(&mut self, borrowed: Borrowed, places: &Places, trust: &Trust) {
        self.survey.extend(borrowed.survey);
        // The strongest first, since a server is taken whole from one file.
        let mut items = borrowed.items;
        items.sort_by_key(|item| item.is_users);
        for claim in items.into_iter().map(|item| item.pinned(places)) {
            let Assignment { path, .. } = &claim.assignment;
            let is_server = path.first().is_some_and(|table| table == "mcp");
            let restricts = matches!(claim.assignment.key().as_str(), "permissions.deny" | "permissions.ask");
            if is_server && (holds(&self.user, path) || holds(&self.project, path)) {
                continue;
            }
            if restricts || trust.covers(&claim) {
                let shown = if is_server { claim.assignment.key() } else { claim.assignment.to_string() };
                self.survey.used(&claim.file, shown);
                let settings = claim.assignment.table();
                self.rules.extend(HeldRule::all_in(&settings, &RuleSource::Borrowed(claim.file)));
                overlay(if claim.is_users { &mut self.user } else { &mut self.project }, settings);
            } else {
                self.survey.claims.push(claim);
            }
        }
    }
}
