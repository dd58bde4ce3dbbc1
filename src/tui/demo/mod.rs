//! `tiller demo`: a scripted model in a scratch folder, and a tour that says what to look at.

mod script;
mod server;
mod tour;

use std::fs;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::settings::{Assignment, Layer, Layers, Places};
use crate::workspace::Scratch;
use script::Script;
pub use tour::Tour;

/// The settings that are about the user's terminal rather than the agent.
const KEPT: [&str; 4] = ["theme", "keys", "mouse", "notifications"];

/// Everything that the demo writes goes when this is dropped.
pub struct DemoProject {
    pub layers: Layers,
    pub script: Arc<Script>,
    _folder: Scratch,
}

impl DemoProject {
    pub async fn create(own: &Layers) -> Result<Self> {
        let script = Arc::new(Script::load()?);
        let folder = Scratch::new().context("cannot make a scratch folder")?;
        let [config, data, cwd] = ["config", "data", "shop"].map(|name| folder.path().join(name));
        let places = Places { config, data, project: cwd.clone(), cwd, others: None };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        let provider = format!(
            "[providers.demo]\napi = 'openai-chat'\nbase_url = 'http://{}/v1'\n",
            listener.local_addr()?
        );

        let mut files: Vec<_> =
            script.files().into_iter().map(|(path, text)| (places.cwd.join(path), text)).collect();
        files.push((places.user_file(), format!("{}\n{provider}", script.settings)));
        let theme = format!("themes/{}.toml", own.settings().theme);
        files.extend(
            fs::read_to_string(own.places().config.join(&theme))
                .map(|text| (places.config.join(&theme), text)),
        );
        for (path, text) in files.iter().filter(|(path, _)| !path.exists()) {
            let cannot_write = || format!("cannot write {}", path.display());
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder).with_context(cannot_write)?;
            }
            fs::write(path, text).with_context(cannot_write)?;
        }

        // Only what the user set, since a theme that is set wins over NO_COLOR.
        let kept = KEPT
            .iter()
            .filter(|key| own.layer_of(key) == Layer::User)
            .filter_map(|key| Some(Assignment::of(&[key], own.settings().get(key)?)));
        let layers = Layers::load(places, &kept.collect::<Vec<_>>())?;
        let played = script.clone();
        tokio::spawn(async move { server::serve(listener, &played).await });
        Ok(Self { layers, script, _folder: folder })
    }
}
