//! The supervisor's side: it starts commands, reaps them, and leaves none behind.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getpid, getrlimit, setrlimit, setsid,
    test_kill_process_group, wait,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::family::Family;
use super::lending::Lending;
use super::wire::{Ending, Launch, News, Order, SUPERVISE, Setup, receive, send};
use crate::workspace::sandbox::{Kind, Sandbox, Saved};
use crate::workspace::system::{Host, System};

/// Between asking a process to end and killing it: enough for git to remove its lock files.
const GRACE: Duration = Duration::from_millis(150);

/// If this process was started as a supervisor, serves until tiller is gone and then exits. To be
/// called first in `main`, before there is a second thread.
pub fn serve_if_supervisor() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != SUPERVISE) {
        return;
    }
    if let Err(error) = serve() {
        eprintln!("{error:#}");
        process::exit(1);
    }
    process::exit(0);
}

fn serve() -> Result<()> {
    // Without a terminal, no command can prompt on one or be reached by its signals.
    _ = setsid();
    Host::adopt_orphans()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut caches = Vec::new();
    let (Setup { sandbox, seeds_caches, open_files, bash }, _) = receive(&socket)?;
    _ = setrlimit(Resource::Nofile, Rlimit { current: open_files, ..getrlimit(Resource::Nofile) });
    if let Some(sandbox) = &sandbox {
        ensure!(Host::confine(sandbox)?, "it is not enforced");
        for cache in sandbox.caches.iter().filter(|cache| !cache.overlaid) {
            if seeds_caches {
                cache.seed();
            }
            caches.push((cache.variable.clone(), cache.own.clone()));
            if cache.variable == "XDG_CACHE_HOME" {
                caches
                    .extend(Host::OTHER_CACHES.iter().map(|name| ((*name).to_owned(), cache.own.join(name))));
            }
        }
    }
    let mut supervisor = Supervisor {
        socket,
        bash: bash.map(PathBuf::from).filter(|bash| bash.exists()),
        caches,
        defaults: sandbox.as_ref().map(Sandbox::default_variables).unwrap_or_default(),
        pnpm: sandbox.as_ref().and_then(|sandbox| sandbox.pnpm_store.clone()).map(Lending::new),
        watched: sandbox.filter(|sandbox| sandbox.kind == Kind::Landlock || !sandbox.git_configs.is_empty()),
        awaited: HashMap::new(),
        leaders: Vec::new(),
        groups: Vec::new(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(supervisor.obey());
    // tiller puts protected files back after a command, unless it is killed before that.
    let unfinished = std::mem::take(&mut supervisor.awaited);
    supervisor.end_all();
    for Awaited { cwd, temporary, mut saved } in unfinished.into_values() {
        let changed = saved.changed(&cwd);
        saved.put_back(&changed, &cwd, &temporary.join(format!("tiller-put-back-{:08x}", fastrand::u32(..))));
    }
    outcome
}

/// A command that a call waits for.
struct Awaited {
    cwd: PathBuf,
    temporary: PathBuf,
    /// The watched files as they were at its start.
    saved: Saved,
}

struct Supervisor {
    socket: UnixStream,
    /// Unless there is none, or the sandbox hides it.
    bash: Option<PathBuf>,
    /// The variables that point tools to their caches.
    caches: Vec<(String, PathBuf)>,
    /// The sandbox, if it lets commands write to protected files that exist.
    watched: Option<Sandbox>,
    defaults: Vec<(&'static str, &'static str)>,
    pnpm: Option<Lending>,
    awaited: HashMap<u32, Awaited>,
    /// The shells that are still running.
    leaders: Vec<Pid>,
    /// The process groups that still have a member.
    groups: Vec<Pid>,
}

impl Supervisor {
    async fn obey(&mut self) -> Result<()> {
        let (mut child_ended, mut terminated) =
            (signal(SignalKind::child())?, signal(SignalKind::terminate())?);
        let (sender, mut orders) = mpsc::unbounded_channel();
        let socket = self.socket.try_clone()?;
        thread::spawn(move || while receive(&socket).is_ok_and(|order| sender.send(order).is_ok()) {});
        send(&self.socket, &News::Ready, &[])?;
        loop {
            let recall_at = self.pnpm.as_ref().and_then(Lending::due);
            tokio::select! {
                () = sleep_until(recall_at.unwrap_or(Instant::now().into())), if recall_at.is_some() => {
                    self.pnpm.iter_mut().for_each(Lending::recall);
                }
                _ = child_ended.recv() => {
                    self.reap();
                }
                _ = terminated.recv() => return Ok(()),
                order = orders.recv() => match order {
                    Some((Order::Start(launch), pipes)) if !pipes.is_empty() => {
                        let news = match self.start(launch, &pipes[0], pipes.get(1), pipes.get(2)) {
                            Ok(pid) => News::Started { pid },
                            Err(error) => News::Failed(error.to_string()),
                        };
                        send(&self.socket, &news, &[])?;
                    }
                    Some((Order::OpenSocket { ipv6 }, _)) => self.send_socket(ipv6)?,
                    Some((Order::ListListeners { pid }, _)) => {
                        send(&self.socket, &News::Listeners(self.listeners(pid)), &[])?;
                    }
                    Some((Order::Release { pid }, _)) => {
                        self.awaited.remove(&pid);
                        self.pnpm.iter_mut().for_each(|pnpm| pnpm.becomes_job(pid));
                    }
                    Some((Order::End { pid }, _)) => self.end(pid),
                    Some((Order::Start(_), _)) | None => return Ok(()),
                },
            }
        }
    }

    fn start(
        &mut self,
        launch: Launch,
        pipe: &OwnedFd,
        output: Option<&OwnedFd>,
        input: Option<&OwnedFd>,
    ) -> io::Result<u32> {
        let (cwd, mut caches) = (Path::new(&launch.cwd), self.caches.clone());
        let stores = self.pnpm.iter().flat_map(|pnpm| pnpm.store.variables(&launch.command, cwd));
        caches.extend(stores.map(|(name, store)| (name.to_owned(), store.to_owned())));
        let spawn = || {
            let mut command = Command::new(self.bash.as_deref().unwrap_or(Path::new("/bin/sh")));
            command.arg0(if self.bash.is_some() { "bash" } else { "sh" });
            command.args(["-c", "--", &launch.command]).current_dir(&launch.cwd).process_group(0);
            command
                .env_clear()
                .envs(self.defaults.iter().copied())
                .envs(launch.env.iter().cloned())
                .envs(caches.iter().cloned());
            command.stdin(input.map(OwnedFd::try_clone).transpose()?.map_or_else(Stdio::null, Stdio::from));
            command.stdout(output.unwrap_or(pipe).try_clone()?).stderr(pipe.try_clone()?).spawn()
        };
        let mut saved = Saved::default();
        self.watched.iter().for_each(|sandbox| saved.add(&sandbox.watched, &sandbox.git_configs));
        let start = || spawn().map(|child| child.id());
        let pid = match &mut self.pnpm {
            Some(pnpm) => pnpm.lend(&launch.command, cwd, start),
            None => start(),
        }?;
        let temporary = launch
            .env
            .iter()
            .find(|(name, _)| name == "TMPDIR")
            .map_or("/tmp".into(), |(_, folder)| folder.into());
        self.awaited.insert(pid, Awaited { cwd: launch.cwd.into(), temporary, saved });
        self.leaders.extend(Pid::from_raw(pid.cast_signed()));
        self.groups.extend(Pid::from_raw(pid.cast_signed()));
        Ok(pid)
    }

    fn send_socket(&self, ipv6: bool) -> io::Result<()> {
        let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
        match rustix::net::socket(family, SocketType::STREAM, None) {
            Ok(socket) => send(&self.socket, &News::Socket, &[socket.as_fd()]),
            Err(error) => send(&self.socket, &News::Failed(error.to_string()), &[]),
        }
    }

    fn listeners(&self, pid: u32) -> Vec<SocketAddr> {
        self.group(pid).map(|group| Host::listeners_of(&Family::members(group))).unwrap_or_default()
    }

    fn group(&self, pid: u32) -> Option<Pid> {
        self.groups.iter().copied().find(|group| number(*group) == pid)
    }

    fn end(&self, pid: u32) {
        let Some(group) = self.group(pid) else { return };
        let family = Family::of(group, vec![group]);
        family.signal(Signal::TERM);
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            family.signal(Signal::KILL);
        });
    }

    /// Collects the children that have ended, and tells whether any is left.
    fn reap(&mut self) -> bool {
        let mut news = Vec::new();
        let any_left = loop {
            let (pid, status) = match wait(WaitOptions::NOHANG) {
                Ok(Some(ended)) => ended,
                outcome => break outcome.is_ok(),
            };
            if self.leaders.extract_if(.., |leader| *leader == pid).count() > 0 {
                self.awaited.remove(&number(pid));
                self.pnpm.iter_mut().for_each(|pnpm| pnpm.ends(number(pid)));
                let signal = || Ending::Signal(status.terminating_signal().unwrap_or_default());
                let ending = status.exit_status().map_or_else(signal, Ending::Exit);
                news.push(News::Ended { pid: number(pid), ending });
            }
        };
        // The number of an empty group may come to mean another.
        self.groups.retain(|group| test_kill_process_group(*group).is_ok());
        let idle = (!any_left && self.groups.is_empty()).then_some(News::Idle);
        for news in idle.iter().chain(&news) {
            _ = send(&self.socket, news, &[]);
        }
        any_left
    }

    fn end_all(&mut self) {
        let started = Instant::now();
        let mut asked = false;
        while (self.reap() || !self.groups.is_empty()) && started.elapsed() < GRACE * 10 {
            let late = started.elapsed() > GRACE;
            if late || !asked {
                Family::of(getpid(), self.groups.clone()).signal(if late {
                    Signal::KILL
                } else {
                    Signal::TERM
                });
                asked = true;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn number(pid: Pid) -> u32 {
    pid.as_raw_nonzero().get().unsigned_abs()
}
