//! What the user's interactive shell defines. It is asked once, beside all else, and never reads its files for a command.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::definitions::{Definitions, LIST_BASH, LIST_ZSH, quoted};
use super::environment::{environment, is_passed};
use crate::programs;
use crate::secrets::Secrets;
use crate::settings::{Places, Settings};
use crate::tools::hooks::run_process;
use crate::workspace::{Launch, Processes};

const TIME_LIMIT: Duration = Duration::from_secs(20);
/// After so long, only a command that cannot run without the definitions waits for them.
const PATIENCE: Duration = Duration::from_secs(1);

/// The error is a clause.
type Outcome = Result<Arc<Definitions>, String>;

pub struct RcFile {
    started: Instant,
    outcome: watch::Receiver<Option<Outcome>>,
}

impl RcFile {
    pub fn start_reading(settings: Arc<Settings>, places: Places) -> Self {
        let (sender, outcome) = watch::channel(None);
        tokio::spawn(async move {
            let processes = Arc::<Processes>::default();
            let read = read(settings, places, processes.clone()).await;
            sender.send_replace(Some(read.map(Arc::new).map_err(|error| format!("{error:#}"))));
            // With all that the file has started.
            spawn_blocking(move || processes.shut_down());
        });
        Self { started: Instant::now(), outcome }
    }

    /// `None` if the shell is slow.
    pub async fn soon(&self) -> Option<Outcome> {
        timeout_at(self.started + PATIENCE, self.whenever()).await.ok()?
    }

    pub async fn whenever(&self) -> Option<Outcome> {
        self.outcome.clone().wait_for(Option::is_some).await.ok()?.clone()
    }
}

struct Shell {
    program: String,
    is_zsh: bool,
    options: &'static str,
    home: PathBuf,
    file: PathBuf,
}

impl Shell {
    /// `None` for another shell, or one without a file of the user's.
    fn of_user() -> Option<Self> {
        let (program, home) = (env::var("SHELL").unwrap_or("bash".to_owned()), env::home_dir()?);
        let name = Path::new(&program).file_name()?.to_str()?;
        let (options, file) = match name.split('-').next()? {
            "zsh" => ("-ic", env::var_os("ZDOTDIR").map_or(home.clone(), PathBuf::from).join(".zshrc")),
            "bash" if home.join(".bashrc").exists() => ("-ic", home.join(".bashrc")),
            "bash" => ("-ilc", home.join(".bash_profile")),
            _ => return None,
        };
        let is_zsh = name.starts_with("zsh");
        file.exists().then_some(Self { program, is_zsh, options, home, file })
    }

    /// Both the program and its file run outside the sandbox.
    fn ensure_unplanted(self) -> Result<Self> {
        let is_planted = programs::could_be_planted(&self.home.join(&self.file));
        ensure!(!is_planted, "{} lies where commands can write", self.file.display());
        let program = programs::find(&self.program)?.to_string_lossy().into_owned();
        Ok(Self { program, ..self })
    }
}

async fn read(settings: Arc<Settings>, places: Places, processes: Arc<Processes>) -> Result<Definitions> {
    let own = places.clone();
    let find =
        move || Shell::of_user().map(|shell| (shell.ensure_unplanted(), Secrets::gather(&settings, &own)));
    let Some((shell, secrets)) = spawn_blocking(find).await? else { return Ok(Definitions::default()) };
    let Shell { program, is_zsh, options, home, file } = shell?;
    let list = quoted(if is_zsh { LIST_ZSH } else { LIST_BASH });
    let command = format!("exec {} {options} {list} 7>&1 >/dev/null 2>&1 </dev/null", quoted(&program));
    let mut env = environment(&secrets);
    env.push(("PATH".into(), programs::search_path()));
    env.push(("TILLER_READS_RC".into(), "1".into()));
    let launch = Launch { command, cwd: home.into(), env };
    let failed = || format!("{program} did not get through {}", file.display());
    let printed =
        run_process(move || processes.unsandboxed(), launch, "", TIME_LIMIT).await.with_context(failed)?;
    let zsh = is_zsh.then(|| program.clone());
    let digest = move || {
        let mut defined = Definitions::parse(&printed.stdout).pop()?;
        let (known, path) = (env::var("PATH").unwrap_or_default(), defined.variables.remove("PATH"));
        let is_more =
            |folder: &&str| folder.starts_with('/') && known.split(':').all(|known| known != *folder);
        defined.more_path =
            path.iter().flat_map(|path| path.value.split(':')).filter(is_more).map(str::to_owned).collect();
        defined.drop_unused_variables();
        defined
            .variables
            .retain(|name, variable| is_passed(name.as_ref(), variable.value.as_ref(), &secrets));
        for (name, variable) in &defined.variables {
            Secrets::remember_variable(name, &variable.value, &places);
        }
        defined.zsh = zsh;
        Some(defined)
    };
    spawn_blocking(digest).await?.with_context(failed)
}
