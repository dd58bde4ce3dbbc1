//! tiller's side of a supervisor.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::sweeper::Sweeper;
use super::wire::{Ending, Launch, News, Order, SUPERVISE, Setup, receive, send};
use crate::programs;
use crate::workspace::descriptors::users_limit;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::system::{Host, Scratch, System};

/// How bubblewrap says that a file, or its folder, is not there.
const MISSING: [&str; 3] = ["Can't create file", "Can't mkdir parents", "No such file"];

/// What takes the place of a command's usual standard input, which is empty, and output.
#[derive(Default)]
pub struct Streams {
    pub input: Option<OwnedFd>,
    pub output: Option<OwnedFd>,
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
    pub supervisor: Arc<Supervisor>,
}

impl Handle {
    /// Ends the command and all that it started. Does not wait.
    pub fn end(&self) {
        _ = send(&self.supervisor.channel.lock(), &Order::End { pid: self.pid }, &[]);
    }

    /// Tells its supervisor that no call waits for it any more.
    pub fn release(&self) {
        _ = send(&self.supervisor.channel.lock(), &Order::Release { pid: self.pid }, &[]);
    }

    /// The TCP addresses that it and its children listen on. Blocks.
    pub fn listening(&self) -> Vec<SocketAddr> {
        match self.supervisor.request(&Order::ListListeners { pid: self.pid }, &[]) {
            Ok(Answer::Listeners(addresses)) => addresses,
            _ => Vec::new(),
        }
    }
}

enum Answer {
    Started(u32, oneshot::Receiver<Ending>),
    Socket(OwnedFd),
    Listeners(Vec<SocketAddr>),
}

pub struct Supervisor {
    pub sandbox: Option<Sandbox>,
    child: Mutex<Child>,
    channel: Mutex<UnixStream>,
    /// Held from an order to its answer.
    answers: Mutex<mpsc::Receiver<io::Result<Answer>>>,
    proxy_listener: Option<TcpListener>,
    scratch: Mutex<Scratch>,
    sweeper: Option<Mutex<Sweeper>>,
    has_processes: Arc<AtomicBool>,
}

impl Supervisor {
    /// Fails if the sandbox cannot be set up, or does not hold.
    pub(super) fn spawn(sandbox: Option<Sandbox>, seeds_caches: bool) -> Result<Self> {
        // Again, if a socket that was to be covered has closed meanwhile.
        let mut tries_left = 3;
        loop {
            match Self::try_spawn(sandbox.clone(), seeds_caches) {
                Err(error)
                    if tries_left > 0 && MISSING.iter().any(|sign| error.to_string().contains(sign)) =>
                {
                    tries_left -= 1
                }
                outcome => return outcome,
            }
        }
    }

    fn try_spawn(sandbox: Option<Sandbox>, seeds_caches: bool) -> Result<Self> {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let mut confined = sandbox.clone();
        let mut proxy_listener = None;
        if let Some(sandbox) = &mut confined
            && sandbox.has_proxy()
            && !sandbox.has_private_loopback()
        {
            sandbox.ports.push(proxy_listener.insert(TcpListener::bind(any_port)?).local_addr()?.port());
        }
        let mut scratch = Scratch::default();
        let bash = programs::find("bash").ok().map(Into::into);
        let setup = Setup { sandbox: confined, seeds_caches, open_files: users_limit(), bash };
        let (child, channel) = launch(&setup, &mut scratch)?;
        let (sender, answers) = mpsc::channel();
        let news = channel.try_clone()?;
        let has_processes = Arc::new(AtomicBool::new(false));
        let flag = has_processes.clone();
        thread::spawn(move || listen(&news, &sender, &flag));
        let mut supervisor = Self {
            sandbox,
            child: child.into(),
            channel: channel.into(),
            answers: answers.into(),
            proxy_listener,
            scratch: scratch.into(),
            sweeper: Host::LOSES_ORPHANS.then(Sweeper::start).transpose()?.map(Mutex::new),
            has_processes,
        };
        if supervisor.has_private_loopback() && supervisor.sandbox.as_ref().is_some_and(Sandbox::has_proxy) {
            let socket = supervisor.socket(false)?;
            rustix::net::bind(&socket, &any_port)?;
            rustix::net::listen(&socket, 1024)?;
            supervisor.proxy_listener = Some(socket.into());
        }
        Ok(supervisor)
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.child.lock().try_wait(), Ok(None))
    }

    /// Whether a command still runs, or something that one has left behind.
    pub(super) fn has_processes(&self) -> bool {
        self.has_processes.load(Ordering::SeqCst)
    }

    pub fn has_private_loopback(&self) -> bool {
        self.sandbox.as_ref().is_some_and(Sandbox::has_private_loopback)
    }

    /// Where its commands can reach a proxy, if they need one.
    pub fn proxy_listener(&self) -> Option<&TcpListener> {
        self.proxy_listener.as_ref()
    }

    /// Has it end all of its processes, and waits for that.
    pub(super) fn dismiss(&self) {
        _ = self.channel.lock().shutdown(Shutdown::Write);
        _ = self.child.lock().wait();
        self.sweeper.iter().for_each(|sweeper| sweeper.lock().sweep());
        self.scratch.lock().remove();
    }

    /// Blocks.
    pub fn start(self: Arc<Self>, mut launch: Launch, streams: Streams) -> Result<Process> {
        launch.env.extend(self.sweeper.iter().map(|sweeper| sweeper.lock().mark()));
        let (output, pipe) = io::pipe()?;
        let mut pipes = vec![pipe.as_fd(), streams.output.as_ref().map_or(pipe.as_fd(), AsFd::as_fd)];
        pipes.extend(streams.input.as_ref().map(AsFd::as_fd));
        let Answer::Started(pid, ending) = self.request(&Order::Start(launch), &pipes)? else {
            bail!("its supervisor gave a wrong answer");
        };
        Ok(Process { handle: Handle { pid, supervisor: self }, output, ending })
    }

    /// A new TCP socket, which stays in the sandbox's network whoever uses it. Blocks.
    pub fn socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        match self.request(&Order::OpenSocket { ipv6 }, &[])? {
            Answer::Socket(socket) => Ok(socket),
            Answer::Started(..) | Answer::Listeners(_) => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn request(&self, order: &Order, pipes: &[BorrowedFd]) -> io::Result<Answer> {
        let answers = self.answers.lock();
        send(&self.channel.lock(), order, pipes)?;
        answers.recv().map_err(|_| io::Error::other("its supervisor was killed; try again"))?
    }
}

/// Starts the process, and waits until its sandbox stands.
fn launch(setup: &Setup, scratch: &mut Scratch) -> Result<(Child, UnixStream)> {
    let (channel, theirs) = UnixStream::pair()?;
    let launcher = match &setup.sandbox {
        Some(sandbox) => Host::launcher(sandbox, &Host::installed_program()?, scratch)?,
        None => None,
    };
    let mut command = launcher.unwrap_or(Command::new(Host::running_program()?));
    command.arg(SUPERVISE).env_clear().current_dir("/");
    let mut child =
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // It holds their end of the socket, which has to close when they fail.
    drop(command);
    let greeting = send(&channel, setup, &[]).and_then(|()| receive(&channel));
    if matches!(greeting, Ok((News::Ready, _))) {
        return Ok((child, channel));
    }
    _ = channel.shutdown(Shutdown::Both);
    let mut complaint = String::new();
    if let Some(mut stderr) = child.stderr.take() {
        _ = stderr.read_to_string(&mut complaint);
    }
    let status = child.wait()?;
    ensure!(!complaint.trim().is_empty(), "it ended without a word ({status})");
    bail!("{}", complaint.trim())
}

fn listen(channel: &UnixStream, answers: &mpsc::Sender<io::Result<Answer>>, has_processes: &AtomicBool) {
    let mut running: HashMap<u32, oneshot::Sender<Ending>> = HashMap::new();
    while let Ok((news, mut descriptors)) = receive(channel) {
        let answer = match news {
            News::Ready => continue,
            News::Idle => {
                has_processes.store(false, Ordering::SeqCst);
                continue;
            }
            News::Ended { pid, ending } => {
                if let Some(ended) = running.remove(&pid) {
                    _ = ended.send(ending);
                }
                continue;
            }
            News::Started { pid } => {
                has_processes.store(true, Ordering::SeqCst);
                let (ended, ending) = oneshot::channel();
                running.insert(pid, ended);
                Ok(Answer::Started(pid, ending))
            }
            News::Socket => {
                descriptors.pop().map(Answer::Socket).ok_or(io::Error::other("too many open files"))
            }
            News::Listeners(addresses) => Ok(Answer::Listeners(addresses)),
            News::Failed(error) => Err(io::Error::other(error)),
        };
        _ = answers.send(answer);
    }
}
