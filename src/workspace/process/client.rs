//! tiller's side of a supervisor.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::{env, mem, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::oneshot;

use super::wire::{Ending, Launch, News, Order, SUPERVISE, receive, send};
use crate::workspace::Shared;

/// The supervisors of a session. Its methods block.
#[derive(Default)]
pub struct Processes {
    state: Shared<State>,
}

#[derive(Default)]
struct State {
    supervisors: Vec<Arc<Supervisor>>,
    shut_down: bool,
}

/// A command that was started.
pub struct Process {
    pub handle: Handle,
    /// Its standard output and error.
    pub output: io::PipeReader,
    /// Closed if the supervisor is lost.
    pub ending: oneshot::Receiver<Ending>,
}

#[derive(Clone)]
pub struct Handle {
    /// As the commands beside it see it.
    pub pid: u32,
    supervisor: Arc<Supervisor>,
}

impl Handle {
    /// Ends the command and all that it started. Does not wait.
    pub fn end(&self) {
        _ = send(&self.supervisor.socket.lock(), &Order::End { pid: self.pid }, None);
    }
}

impl Processes {
    pub fn start(&self, launch: Launch) -> Result<Process> {
        self.supervisor()?.start(launch)
    }

    fn supervisor(&self) -> Result<Arc<Supervisor>> {
        let mut state = self.state.lock();
        ensure!(!state.shut_down, "tiller is ending");
        state.supervisors.retain(|supervisor| matches!(supervisor.child.lock().try_wait(), Ok(None)));
        if let Some(known) = state.supervisors.first() {
            return Ok(known.clone());
        }
        let supervisor = Arc::new(Supervisor::spawn()?);
        state.supervisors.push(supervisor.clone());
        Ok(supervisor)
    }

    /// Returns when every process has ended.
    pub fn shut_down(&self) {
        let state = mem::replace(&mut *self.state.lock(), State { shut_down: true, ..State::default() });
        state
            .supervisors
            .iter()
            .for_each(|supervisor| _ = supervisor.socket.lock().shutdown(Shutdown::Write));
        state.supervisors.iter().for_each(|supervisor| _ = supervisor.child.lock().wait());
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.shut_down();
    }
}

type Started = Result<(u32, oneshot::Receiver<Ending>), String>;

struct Supervisor {
    child: Shared<Child>,
    socket: Shared<UnixStream>,
    /// The answers to `Order::Start`. Held from the order to its answer.
    started: Shared<std::sync::mpsc::Receiver<Started>>,
}

impl Supervisor {
    fn spawn() -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(SUPERVISE).env_clear().current_dir("/");
        let mut child =
            command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        // It holds their end of the socket, which has to close when they fail.
        drop(command);
        if !matches!(receive(&socket), Ok((News::Ready, _))) {
            let mut complaint = String::new();
            child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut complaint));
            child.wait()?;
            bail!("{}", complaint.trim());
        }
        let (starts, started) = std::sync::mpsc::channel();
        let news = socket.try_clone()?;
        thread::spawn(move || listen(&news, &starts));
        Ok(Self { child: child.into(), socket: socket.into(), started: started.into() })
    }

    fn start(self: Arc<Self>, launch: Launch) -> Result<Process> {
        let (output, pipe) = io::pipe()?;
        let answer = {
            let started = self.started.lock();
            send(&self.socket.lock(), &Order::Start(launch), Some(pipe.as_fd()))?;
            started.recv().context("its supervisor was killed; try again")?
        };
        let (pid, ending) = answer.map_err(|error| anyhow!(error))?;
        Ok(Process { handle: Handle { pid, supervisor: self }, output, ending })
    }
}

fn listen(socket: &UnixStream, starts: &std::sync::mpsc::Sender<Started>) {
    let mut running = HashMap::new();
    while let Ok((news, _)) = receive(socket) {
        match news {
            News::Ready => {}
            News::Started(pid) => {
                let (ended, ending) = oneshot::channel();
                running.extend(pid.as_ref().ok().map(|pid| (*pid, ended)));
                _ = starts.send(pid.map(|pid| (pid, ending)));
            }
            News::Ended { pid, ending } => _ = running.remove(&pid).map(|ended| ended.send(ending)),
        }
    }
}
