//! Listening and connecting on the machine's loopback, or on the private one of a sandbox.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use crate::workspace::descriptors::{Slot, connection_slot};
use crate::workspace::process::Supervisor;

const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const BACKLOG: u32 = 1024;

#[derive(Clone)]
pub enum Loopback {
    Machine,
    Private(Arc<Supervisor>),
}

/// Accepts connections until it is dropped. Those that are open then go on.
pub struct Listening(AbortOnDropHandle<()>);

impl Listening {
    pub fn start<F>(listener: TcpListener, serve: impl Fn(TcpStream, Slot) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = stream.set_nodelay(true);
                        // Meanwhile, further ones wait in the kernel.
                        let Some(slot) = connection_slot().await else { return };
                        tokio::spawn(serve(stream, slot));
                    }
                    // Out of descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        })))
    }

    /// Returns when the port is free again.
    pub async fn close(self) {
        self.0.abort();
        _ = self.0.await;
    }
}

impl Loopback {
    /// Makes `port` here lead to the same port on `target`. Fails if it is taken.
    pub async fn relay(&self, port: u16, target: &Self) -> io::Result<Vec<Listening>> {
        let [v4, v6] = LOCALHOST.map(|address| SocketAddr::new(address, port));
        let mut listeners = vec![self.listen(v4).await?];
        // A machine may have no IPv6.
        listeners.extend(self.listen(v6).await.ok());
        let start = |listener| {
            let target = target.clone();
            Listening::start(listener, move |mut near, slot| {
                let target = target.clone();
                async move {
                    if let Ok(mut far) = target.connect_to_either(v4, v6).await {
                        _ = far.set_nodelay(true);
                        _ = copy_bidirectional(&mut near, &mut far).await;
                    }
                    drop(slot);
                }
            })
        };
        Ok(listeners.into_iter().map(start).collect())
    }

    async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address).await?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    async fn connect_to_either(&self, first: SocketAddr, second: SocketAddr) -> io::Result<TcpStream> {
        match self.socket(first).await?.connect(first).await {
            Ok(stream) => Ok(stream),
            Err(_) => self.socket(second).await?.connect(second).await,
        }
    }

    async fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        match self {
            Self::Machine if address.is_ipv6() => TcpSocket::new_v6(),
            Self::Machine => TcpSocket::new_v4(),
            Self::Private(supervisor) => {
                let supervisor = supervisor.clone();
                let socket = spawn_blocking(move || supervisor.socket(address.is_ipv6())).await??;
                let socket = std::net::TcpStream::from(socket);
                socket.set_nonblocking(true)?;
                Ok(TcpSocket::from_std_stream(socket))
            }
        }
    }
}
