//! The user's own measures: Markdown files in a `steering` folder, whose text joins the system prompt.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::loader::{Found, Loader};
use super::search::Kind;
use crate::message::plain_name;
use crate::settings::OwnMeasure;
use crate::text::{front_matter, list_items, one_line};

/// By name. Of two with one name, the later in the search order counts.
pub(super) fn load(loader: &mut Loader) -> Arc<[OwnMeasure]> {
    let mut measures = BTreeMap::new();
    for file in loader.find(Kind::Measures) {
        let Some(text) = loader.text(&file) else { continue };
        match parse(&file, &text, &mut loader.survey.faults) {
            Ok(measure) => drop(measures.insert(measure.name.clone(), measure)),
            Err(why) => loader.skip(&file, why),
        }
    }
    for (name, _) in
        loader.layers.settings().measures.iter().filter(|(name, on)| **on && !measures.contains_key(*name))
    {
        loader
            .survey
            .faults
            .push(format!("measures.{name} is on, but there is no steering/{name}.md to use"));
    }
    measures.into_values().collect()
}

fn parse(file: &Found, text: &str, faults: &mut Vec<String>) -> Result<OwnMeasure> {
    let (mut fields, body) = front_matter(text);
    ensure!(!body.trim().is_empty(), "it holds no text");
    let description = one_line(&fields.remove("description").unwrap_or_default(), 300);
    let models = list_items(&fields.remove("models").unwrap_or_default()).map(str::to_owned).collect();
    for key in fields.keys() {
        let path = file.path.display();
        faults.push(format!("{path}: `{key}` is ignored; a measure has `description` and `models`"));
    }
    let name = plain_name(&file.stem()).into_owned();
    Ok(OwnMeasure { name, path: file.path.clone(), description, models, text: body.trim().to_owned() })
}
