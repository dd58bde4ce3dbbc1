//! The layers of settings, kept apart so that each value knows where it came from.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use toml::{Table, Value};

use super::file::{assign, edit_file, read_file, slot};
use super::held_rules::{HeldRule, RuleList, RuleSource};
use super::merging::{holds, overlay, remove};
use super::own_measures::OwnMeasure;
use super::pins::Pin;
use super::rights::Rule;
use super::sources::Sources;
use super::survey::Survey;
use super::trust::{Trust, itemise};
use super::values::PermissionMode;
use super::{Assignment, Claim, HandOver, HoldsFor, Places, Settings, StandIn};
use crate::disk::absolute;
use crate::programs;

/// What a new session takes over from the one before, since the user would not expect them to change.
pub const KEPT_BY_NEW: [&str; 4] = ["model", "reasoning_effort", "permission_mode", "theme"];

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Default,
    User,
    Project,
    CommandLine,
    /// Changed on the screen, kept by a resumed session, or chosen for it.
    Session,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::User => "user",
            Self::Project => "project",
            Self::CommandLine => "--set",
            Self::Session => "session",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveTo {
    User,
    Project,
}

#[derive(Clone, Debug)]
pub struct Layers {
    places: Places,
    user: Table,
    project: Table,
    command_line: Table,
    session: Table,
    trust: Arc<Trust>,
    survey: Arc<Survey>,
    /// Those of the files.
    rules: Arc<[HeldRule]>,
    pins: BTreeMap<String, Vec<Pin>>,
    own_measures: Arc<[OwnMeasure]>,
    /// It lies over all the layers.
    stand_in: Option<StandIn>,
    merged: Arc<Settings>,
}

impl Layers {
    pub fn load(places: Places, command_line: &[Assignment]) -> Result<Self> {
        let mut layers = Self {
            places,
            user: Table::new(),
            project: Table::new(),
            command_line: Table::new(),
            session: Table::new(),
            trust: Arc::default(),
            survey: Arc::default(),
            rules: Arc::default(),
            pins: BTreeMap::new(),
            own_measures: Arc::default(),
            stand_in: None,
            merged: Arc::default(),
        };
        for assignment in command_line {
            overlay(&mut layers.command_line, assignment.table());
        }
        layers.reload()?;
        Ok(layers)
    }

    /// Reads the files again. After an error nothing has changed.
    pub fn reload(&mut self) -> Result<()> {
        let trust = Trust::load(&self.places);
        let borrow = self.session.get("borrow").or(self.command_line.get("borrow"));
        let Sources { user, project, survey, rules } = Sources::read(&self.places, &trust, borrow)?;
        let (trust, survey, rules) = (trust.into(), survey.into(), rules.into());
        *self =
            Self { user, project, trust, survey, rules, pins: BTreeMap::new(), ..self.clone() }.merge()?;
        Ok(())
    }

    fn merge(mut self) -> Result<Self> {
        let mut all = Table::new();
        for (_, table) in self.tables() {
            overlay(&mut all, table.clone());
        }
        // To switch it on is not to forget the model that a weaker layer names.
        if all.get(HandOver::KEY) == Some(&Value::Boolean(true)) {
            for (_, table) in self.tables() {
                let named = table.get_key_value(HandOver::KEY).filter(|(_, value)| value.is_table());
                overlay(
                    &mut all,
                    named.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
                );
            }
        }
        let mut settings: Settings =
            all.try_into().map_err(|error: toml::de::Error| anyhow!("{}", error.to_string().trim()))?;
        if let Some(stand_in) = &self.stand_in {
            settings.let_stand_in(stand_in);
        }
        settings.permissions.add_plain_spellings();
        for hook in settings.hooks.values().flatten() {
            let pins = self
                .pins
                .entry(hook.command.clone())
                .or_insert_with(|| Pin::all_in(&hook.command, &self.places));
            // The model must not rewrite its own guard.
            for rule in pins.iter().map(|pin| Rule::for_path(Rule::EDIT, &pin.path)) {
                if !settings.permissions.deny.contains(&rule) {
                    settings.permissions.deny.push(rule);
                }
            }
        }
        // Here, since settings are loaded before any program is run, and again when a folder is added.
        let opened = settings.sandbox.writable.iter().chain(&settings.permissions.folders);
        let project = &self.places.project;
        programs::distrust(opened.map(|folder| absolute(project, folder)).chain([project.clone()]));
        self.merged = Arc::new(Settings {
            own_measures: self.own_measures.clone(),
            pins: self.pins.clone(),
            ..settings
        });
        Ok(self)
    }

    fn tables(&self) -> [(Layer, &Table); 4] {
        [
            (Layer::User, &self.user),
            (Layer::Project, &self.project),
            (Layer::CommandLine, &self.command_line),
            (Layer::Session, &self.session),
        ]
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.merged
    }

    pub fn with_measures(&self, own_measures: Arc<[OwnMeasure]>) -> Result<Self> {
        Self { own_measures, ..self.clone() }.merge()
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    /// The strongest layer that sets a key of the table.
    pub fn layer_of(&self, key: &str) -> Layer {
        self.layer_of_path(&[key.to_owned()])
    }

    /// The same for a value inside a table.
    pub fn layer_of_path(&self, path: &[String]) -> Layer {
        let strongest = self.tables().into_iter().rfind(|(_, table)| holds(table, path));
        strongest.map_or(Layer::Default, |(layer, _)| layer)
    }

    pub fn with_stand_in(&self, stand_in: Option<StandIn>) -> Result<Self> {
        Self { stand_in, ..self.clone() }.merge()
    }

    /// Takes a value out of the strongest layer that sets it, and returns that layer's file if it has one.
    pub fn unset(&mut self, path: &[String]) -> Result<Option<PathBuf>> {
        let mut next = self.clone();
        let file = match self.layer_of_path(path) {
            Layer::Default => bail!("{} is not set", path.join(".")),
            layer @ (Layer::Session | Layer::CommandLine) => {
                remove(
                    if layer == Layer::Session { &mut next.session } else { &mut next.command_line },
                    path,
                );
                *self = next.merge()?;
                return Ok(None);
            }
            Layer::User => self.file(SaveTo::User)?,
            Layer::Project => self.file(SaveTo::Project)?,
        };
        edit_file(&file, |document| slot(document, path).map(|item| *item = toml_edit::Item::None))?;
        self.reload()?;
        Ok(Some(file))
    }

    /// For a resumed session, in which this value was unset.
    pub fn forget(&mut self, path: &[String]) -> Result<()> {
        let mut next = self.clone();
        remove(&mut next.session, path);
        *self = next.merge()?;
        Ok(())
    }

    /// These layers with one value changed for the session.
    pub fn with(&self, assignment: &Assignment) -> Result<Self> {
        let mut next = self.clone();
        overlay(&mut next.session, assignment.table());
        if assignment.key() == "borrow" {
            next.reload()?;
        }
        next.merge()
    }

    /// The mode that follows plan mode: the one that the files and the command line choose, apart from that.
    pub fn working_mode(&self) -> Assignment {
        const KEY: &str = "permission_mode";
        if self.places.broad_folder().is_some() {
            return Assignment::of(&[KEY], "ask");
        }
        let mut chosen =
            [&self.command_line, &self.project, &self.user].into_iter().filter_map(|table| table.get(KEY));
        let working = chosen.find(|mode| (*mode).clone().try_into() != Ok(PermissionMode::Plan));
        Assignment::of(&[KEY], working.cloned().unwrap_or("auto".into()))
    }

    /// These layers as a new session starts with them.
    pub fn without_session(&self) -> Result<Self> {
        Self { session: Table::new(), stand_in: None, ..self.clone() }.merge()
    }

    /// Brings back a value that a resumed session had, unless the command line names it. Rules add up.
    pub fn restore(&mut self, assignment: &Assignment) -> Result<()> {
        if assignment.row_key() == "permissions" || !holds(&self.command_line, &assignment.path) {
            *self = self.with(assignment)?;
        }
        Ok(())
    }

    /// Writes one value to a file, and returns that file.
    pub fn save(&mut self, assignment: &Assignment, to: SaveTo) -> Result<PathBuf> {
        let file = self.file(to)?;
        edit_file(&file, |document| assign(document, assignment))?;
        if to == SaveTo::Project {
            // What the user saves, the user trusts.
            let items = itemise(assignment.table(), &self.merged)
                .into_iter()
                .map(|(item, _)| Claim::new(item, &file).pinned(&self.places));
            Trust::load(&self.places).accept(&items.collect::<Vec<_>>())?;
        }
        self.reload()?;
        Ok(file)
    }

    /// Saves a rule, and returns its file. No other file is read again, since a command that waits for the rule
    /// may have written one.
    pub fn save_rule(&mut self, list: RuleList, rule: &str, holds: HoldsFor) -> Result<PathBuf> {
        let (item, file) = (list.adding(vec![rule.to_owned()]), self.places.saved_rules_file(holds));
        let mut next = self.clone();
        overlay(&mut next.user, item.table());
        let held = HeldRule { list, text: rule.to_owned(), source: RuleSource::File(file.clone()) };
        next.rules = self.rules.iter().filter(|known| **known != held).chain([&held]).cloned().collect();
        let next = next.merge()?;
        edit_list(&file, list, |rules| {
            if !rules.iter().any(|known| known.as_str() == Some(rule)) {
                rules.push(rule);
            }
        })?;
        *self = next;
        Ok(file)
    }

    /// Takes a rule out of one of tiller's files.
    pub fn remove_rule(&mut self, rule: &HeldRule, file: &Path) -> Result<()> {
        edit_list(file, rule.list, |rules| rules.retain(|known| known.as_str() != Some(&rule.text)))?;
        self.reload()
    }

    /// All that are in force, the strongest list first.
    pub fn rules(&self) -> Vec<HeldRule> {
        let mut rules = self.rules.to_vec();
        rules.extend(HeldRule::all_in(&self.command_line, &RuleSource::CommandLine));
        rules.extend(HeldRule::all_in(&self.session, &RuleSource::Session));
        rules.sort_by_key(|rule| rule.list);
        rules.dedup();
        rules
    }

    /// Those that were added for this session.
    pub fn session_folders(&self) -> Vec<String> {
        let rules = HeldRule::all_in(&self.session, &RuleSource::Session).into_iter();
        rules.filter(|rule| rule.list == RuleList::Folders).map(|folder| folder.text).collect()
    }

    /// Removes one entry of a table from a file, and returns that file if it had the entry.
    pub fn remove(&self, table: &str, name: &str, from: SaveTo) -> Result<Option<PathBuf>> {
        let file = self.file(from)?;
        if read_file(&file)?.get(table).and_then(|entries| entries.get(name)).is_none() {
            return Ok(None);
        }
        edit_file(&file, |document| {
            document.get_mut(table).and_then(|item| item.as_table_like_mut()?.remove(name));
            Ok(())
        })?;
        Ok(Some(file))
    }

    fn file(&self, which: SaveTo) -> Result<PathBuf> {
        if which == SaveTo::User {
            return Ok(self.places.user_file());
        }
        let file = self.places.project_file();
        if !self.trust.may_open(&file, &self.places, &mut Vec::new()) {
            bail!("{} leads out of the project; accept that with `tiller trust` or /trust", file.display());
        }
        Ok(file)
    }

    /// What became of the settings files, tiller's and borrowed ones.
    pub fn survey(&self) -> Survey {
        Survey::clone(&self.survey)
    }

    /// What to tell the user of the settings that were left out.
    pub fn remarks(&self) -> Vec<String> {
        self.survey().remarks(&self.places)
    }

    pub fn trusts(&self, claim: &Claim) -> bool {
        self.trust.covers(claim)
    }

    /// Accepts the claims as they were shown, even if a file has changed since.
    pub fn trust(&mut self, claims: &[Claim]) -> Result<()> {
        self.trust.accept(claims)?;
        self.reload()
    }
}

fn edit_list(file: &Path, list: RuleList, change: impl FnOnce(&mut toml_edit::Array)) -> Result<()> {
    edit_file(file, |document| {
        let place = list.adding(Vec::new());
        let entries = slot(document, &place.path)?.or_insert(toml_edit::value(toml_edit::Array::new()));
        change(entries.as_array_mut().with_context(|| format!("`{}` is not a list", place.key()))?);
        Ok(())
    })
}
