//! Slash commands that are Markdown files: those in a `commands` folder, and skills.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::loader::{Found, Loader};
use super::search::Kind;
use super::skills::Skill;
use crate::session::UserMessage;
use crate::text::{front_matter, one_line};

/// The fields that ask for something which tiller does not do.
const UNSUPPORTED_FIELDS: [&str; 6] = ["allowed-tools", "model", "effort", "context", "agent", "hooks"];

pub struct CustomCommand {
    pub arguments: String,
    pub doc: String,
    /// The prompt with its placeholders, or why the file cannot be used.
    pub template: Result<String, String>,
}

/// By name, where `git/commit.md` is `git:commit`. Of two with one name, the later in the search order counts.
pub(super) fn load(loader: &mut Loader, skills: &[Skill]) -> BTreeMap<String, CustomCommand> {
    let mut files = BTreeMap::new();
    let mut add = |name: &str, file: Found, skill| {
        files.insert(name.replace('/', ":").replace(char::is_whitespace, "-"), (file, skill))
    };
    for skill in skills.iter().filter(|skill| skill.is_for_user) {
        add(&skill.name, skill.file.clone(), Some(skill));
    }
    for file in loader.find(Kind::Commands) {
        let name = file.path.strip_prefix(&file.folder).unwrap_or(&file.path).with_extension("");
        add(&name.to_string_lossy(), file, None);
    }
    let commands = files.into_iter().map(|(name, (file, skill))| {
        let command = match parse(loader, &file, skill) {
            Ok(command) => {
                loader.survey.used(&file.path, format!("the command /{name}"));
                command
            }
            Err(why) => {
                let (doc, fault) = (why.to_string(), format!("cannot use {}: {why}", file.path.display()));
                loader.skip(&file, why);
                CustomCommand { arguments: String::new(), doc, template: Err(fault) }
            }
        };
        (name, command)
    });
    commands.collect()
}

fn parse(loader: &mut Loader, file: &Found, skill: Option<&Skill>) -> Result<CustomCommand> {
    // As written, since its commands have to run so. Secrets are taken out of the finished prompt.
    let text = loader.read(file)?;
    let (fields, body) = front_matter(&text);
    ensure!(!body.trim().is_empty(), "it holds no prompt");
    for name in UNSUPPORTED_FIELDS.into_iter().filter(|name| fields.contains_key(*name)) {
        loader.survey.unsupported(&file.path, name);
    }
    let template = match skill {
        Some(skill) => {
            let text = body.trim().replace("${CLAUDE_SKILL_DIR}", &skill.folder().to_string_lossy());
            format!("{}{}:\n\n{text}", UserMessage::SKILL_LEAD, skill.label)
        }
        None => body.trim().to_owned(),
    };
    let field = |name: &str| fields.get(name).map(|value| one_line(value, 200));
    Ok(CustomCommand {
        arguments: field("argument-hint").unwrap_or_default(),
        doc: field("description").unwrap_or_else(|| one_line(body.trim_start_matches(['#', '\n']), 80)),
        template: Ok(template),
    })
}
