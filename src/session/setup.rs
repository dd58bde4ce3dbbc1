//! The tools and the system prompt of a request, as the log holds them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::guidance::{Amendment, Guidance};
use super::tag::{Origin, Tag};
use crate::message::{Effort, ModelRef, ToolKind, ToolSpec};

/// What precedes the history. It is logged whole, so that a request depends on the log alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredSetup", into = "StoredSetup")]
pub struct Setup {
    pub model: ModelRef,
    /// That with which the history opens. A [`super::Body::Effort`] changes it from there on.
    pub effort: Effort,
    pub tools: Vec<ToolSpec>,
    /// Joined by blank lines, these are the system prompt.
    pub system: Vec<Section>,
    /// Instruction files and skills that a setting leaves out. A resumed session can still switch them on.
    pub switched_off: Vec<Section>,
    /// The folder that the system prompt names.
    pub folder: Option<String>,
}

/// A setup as the log holds it. The earliest logs record neither the tools' kinds nor the folder.
#[derive(Serialize, Deserialize)]
struct StoredSetup {
    model: ModelRef,
    effort: Effort,
    tools: Vec<StoredTool>,
    system: Vec<Section>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    switched_off: Vec<Section>,
    folder: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredTool {
    #[serde(flatten)]
    spec: ToolSpec,
    kind: Option<ToolKind>,
}

impl From<Setup> for StoredSetup {
    fn from(Setup { model, effort, tools, system, switched_off, folder }: Setup) -> Self {
        let tools = tools.into_iter().map(|spec| StoredTool { kind: Some(spec.kind), spec }).collect();
        Self { model, effort, tools, system, switched_off, folder }
    }
}

impl From<StoredSetup> for Setup {
    fn from(StoredSetup { model, effort, tools, system, switched_off, folder }: StoredSetup) -> Self {
        let with_kind = |StoredTool { spec, kind }| ToolSpec {
            kind: kind.unwrap_or_else(|| ToolKind::unrecorded(&spec.name)),
            ..spec
        };
        let tools = tools.into_iter().map(with_kind).collect();
        let folder = folder.or_else(|| folder_in_prompt(&system));
        Self { model, effort, tools, system, switched_off, folder }
    }
}

/// The earliest logs have it only there.
fn folder_in_prompt(system: &[Section]) -> Option<String> {
    let named = |section: &Section| {
        Some(section.text.strip_prefix("Folder: ")?.rsplit_once("\nDate: ")?.0.to_owned())
    };
    system.iter().find_map(named)
}

impl Setup {
    /// How many blocks it puts before the history.
    pub fn block_count(&self) -> usize {
        self.tools.len() + self.system.len()
    }

    /// Makes the change that this guidance stands in for, if it does.
    pub fn amend(&mut self, guidance: &Guidance) {
        let Some(amendment) = &guidance.amends else { return };
        let is_it = |section: &Section| guidance.is_about(&section.origin, &section.name);
        let place = self.system.iter().position(is_it);
        let old = place.map(|place| self.system.remove(place));
        let was_off = self.switched_off.extract_if(.., |section| is_it(section)).last();
        match amendment {
            Amendment::Text(text) => {
                let section = Section {
                    origin: guidance.origin.clone(),
                    name: guidance.topic.clone(),
                    text: text.clone(),
                };
                self.system.insert(place.unwrap_or(self.system.len()), section);
            }
            Amendment::SwitchedOff => self.switched_off.extend(old.or(was_off)),
            Amendment::Removed => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub origin: Origin,
    /// An instruction file's path, or what else to call the section.
    pub name: String,
    pub text: Arc<str>,
}

impl Section {
    /// Whether the two are versions of one section.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.origin == other.origin && self.name == other.name
    }

    pub fn tag(&self) -> Tag {
        Tag::of_text(self.origin.clone(), &self.name, self.text.clone())
    }
}
