//! A measure that the user or a project wrote, as the settings know it.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnMeasure {
    pub name: String,
    pub path: PathBuf,
    pub description: String,
    /// Fragments of the names of the models for which it is on unless set.
    pub models: Vec<String>,
    pub text: String,
}

impl OwnMeasure {
    pub const FOLDER: &str = "steering";
    pub const KEY_PREFIX: &str = "measures.";

    /// As a setting, an origin and an A/B flag.
    pub fn key(&self) -> String {
        format!("{}{}", Self::KEY_PREFIX, self.name)
    }
}
