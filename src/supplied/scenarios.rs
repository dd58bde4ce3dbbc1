//! The files of A/B scenarios, and the folders that they name. A scenario may come from anyone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::loader::{Found, Loader, Skipped};
use super::search::Owner;
use crate::disk::{absolute, read_text};
use crate::settings::{Assignment, Claim, Layers, Places};
use crate::workspace::{Located, resolve};

pub struct ScenarioFile<'a> {
    /// With its links followed. The file need not exist yet.
    pub path: PathBuf,
    pub text: String,
    /// The scenario's own folder, or the repository that holds it. It may name anything in there.
    home: PathBuf,
    /// The places that it names beyond those and the project.
    outside: Vec<PathBuf>,
    loader: Loader<'a>,
}

impl<'a> ScenarioFile<'a> {
    /// The scenarios that `written` stands for: itself, or those in it if it is a folder.
    pub fn all_in(written: &str, layers: &Layers) -> Result<Vec<String>> {
        let folder = absolute(&layers.places().cwd, written);
        if !folder.is_dir() {
            return Ok(vec![written.to_owned()]);
        }
        let entries = folder.read_dir().with_context(|| format!("cannot read the folder {written}"))?;
        // macOS leaves a `._NAME` beside each file that it copies to another file system.
        let names = entries.flatten().map(|entry| entry.file_name());
        let paths = names
            .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
            .map(|name| Path::new(written).join(name));
        let paths = paths.filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")));
        let mut files = Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned()));
        ensure!(
            !files.is_empty(),
            "the folder {written} holds no scenario; those are files that end in .toml"
        );
        files.sort();
        Ok(files)
    }

    pub fn read(written: &str, layers: &'a Layers) -> Result<Self> {
        let mut file =
            Self::unsaved(&Located::new(&layers.places().cwd, written).named, String::new(), layers);
        file.path = file.locate(&file.path.clone())?;
        file.text = read_text(&file.path)?;
        Ok(file)
    }

    pub fn unsaved(path: &Path, text: String, layers: &'a Layers) -> Self {
        let folder = path.parent().unwrap_or(path);
        let home = resolve(&Places::project_around(folder));
        Self { path: path.to_owned(), text, home, outside: Vec::new(), loader: Loader::new(layers) }
    }

    /// Where a path that the scenario names really is. One that needs trust joins its [`Self::claims`].
    pub fn locate(&mut self, written: &Path) -> Result<PathBuf> {
        let path = absolute(self.path.parent().unwrap_or(&self.home), &written.to_string_lossy());
        let owner = if resolve(&path).starts_with(&self.home) { Owner::User } else { Owner::Project };
        let found =
            Found { folder: self.home.clone(), named_in: self.path.clone(), ..Found::at(path, owner) };
        match self.loader.admit(&found) {
            Ok(real) => Ok(real),
            Err(Skipped::Untrusted(real)) => {
                self.outside.push(real.clone());
                Ok(real)
            }
            Err(why) => Err(why).with_context(|| format!("cannot use {}", written.display())),
        }
    }

    pub fn claims(self) -> Vec<Claim> {
        Vec::from_iter(self.outside.iter().map(|place| Self::claim(&self.path, place)))
    }

    /// It holds in whichever project the scenario is run.
    pub fn claim(scenario: &Path, place: &Path) -> Claim {
        Claim::in_scenario(Assignment::of(&["reads"], place.to_string_lossy().as_ref()), scenario)
    }
}
