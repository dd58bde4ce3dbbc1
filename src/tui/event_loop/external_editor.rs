//! Handing a draft or a file to the user's own editor.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::EventLoop;
use crate::programs;
use crate::tui::app::App;
use crate::workspace::Scratch;

impl EventLoop {
    pub(super) async fn edit_draft(&mut self) -> Result<()> {
        let folder = Scratch::new()?;
        let file = folder.path().join("prompt.md");
        fs::write(&file, self.stack.main.as_ref().map(App::draft).unwrap_or_default())?;
        self.run_editor(&file).await.context("the draft is as it was")?;
        let text = encoding_rs::UTF_8.decode(&fs::read(&file)?).0.replace("\r\n", "\n");
        self.set_draft(text.trim_end_matches('\n'));
        Ok(())
    }

    pub(super) async fn edit_file(&mut self, file: &Path) -> Result<()> {
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.run_editor(file).await?;
        self.send(crate::agent::IdleCommand::Reload.into());
        Ok(())
    }

    async fn run_editor(&mut self, file: &Path) -> Result<()> {
        let named = |variable| env::var(variable).ok().filter(|editor| !editor.trim().is_empty());
        let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".to_owned());
        // The variable may hold arguments, as in `code --wait`.
        let mut command = Command::from(programs::shell(&format!("exec {editor} \"$0\"")));
        command.arg(file);
        let status = self.console.run_in_foreground(&mut command).await?;
        ensure!(
            status.success(),
            "`{editor}` failed{}; $VISUAL or $EDITOR names the editor",
            programs::why_not_found(status)
        );
        Ok(())
    }
}
