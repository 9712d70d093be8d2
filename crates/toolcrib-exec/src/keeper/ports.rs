//! The ways between a session's private loopback and the host. Each is a [`Listener`] in the server.
//!
//! | Way | It listens on | It connects to |
//! | --- | --- | --- |
//! | Out: the proxy, or a forwarded port | the private loopback | an allowed host |
//! | In: a published port | the host's loopback | the same port of the private one |
//! | In: for the web tools | a Unix socket | a port of the private loopback |

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::task::{AbortHandle, JoinSet};

use super::{Keeper, loopback};

/// Past this many connections at one listener, the next waits. They are the server's descriptors.
const MAX_CONNECTIONS: usize = 128;

/// A task that accepts connections and serves them. Dropping it closes its socket and its connections.
pub struct Listener(AbortHandle);

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Listener {
    /// Has `serve` see to each connection that `accept` gives.
    fn open<S, F: Future<Output = ()> + Send + 'static>(
        mut accept: impl FnMut(&mut Context) -> Poll<io::Result<S>> + Send + 'static,
        serve: impl Fn(S) -> F + Send + 'static,
    ) -> Self
    where
        S: Send,
    {
        let run = async move {
            let mut connections = JoinSet::new();
            loop {
                while connections.try_join_next().is_some() {}
                if connections.len() >= MAX_CONNECTIONS {
                    connections.join_next().await;
                }
                match std::future::poll_fn(&mut accept).await {
                    Ok(stream) => drop(connections.spawn(serve(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        };
        Self(tokio::spawn(run).abort_handle())
    }
}

/// Copies in both directions until both have ended.
pub async fn splice(mut one: impl AsyncRead + AsyncWrite + Unpin, mut other: impl AsyncRead + AsyncWrite + Unpin) {
    let _ = tokio::io::copy_bidirectional(&mut one, &mut other).await;
}

/// What a lasting listener is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// From this port of the private loopback to the same of the host's: to one address of it, or to any.
    Forward(Option<IpAddr>, u16),
    /// The other way.
    Publish(u16),
    /// For the web tools, from a Unix socket to this port.
    Fetch(u16),
}

/// One keeper's listeners.
#[derive(Default)]
pub struct Ports {
    listeners: Mutex<HashMap<Purpose, Vec<Listener>>>,
    /// The ports of the private loopback on which the server listens.
    outward: Arc<Mutex<HashSet<SocketAddr>>>,
}

/// Keeps an address among the outward ones for as long as its listener lives.
struct Outward {
    all: Arc<Mutex<HashSet<SocketAddr>>>,
    address: SocketAddr,
}

impl Drop for Outward {
    fn drop(&mut self) {
        self.all.lock().remove(&self.address);
    }
}

impl Ports {
    pub fn leads_out(&self, port: u16) -> bool {
        self.outward.lock().iter().any(|address| address.port() == port)
    }

    pub fn is_open(&self, purpose: Purpose) -> bool {
        self.listeners.lock().contains_key(&purpose)
    }

    pub fn keep(&self, purpose: Purpose, listeners: Vec<Listener>) {
        self.listeners.lock().insert(purpose, listeners);
    }

    pub fn close_unless(&self, is_wanted: impl Fn(Purpose) -> bool) {
        self.listeners.lock().retain(|purpose, _| is_wanted(*purpose));
    }

    pub fn close_all(&self) {
        self.close_unless(|_| false);
    }
}

/// Joins `stream` to what sandboxed code serves on `port`. The connection does not keep the keeper alive.
async fn relay_inward(keeper: Weak<Keeper>, port: u16, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let Some(keeper) = keeper.upgrade() else { return };
    let Ok(inside) = keeper.connect(port).await else { return };
    drop(keeper);
    splice(stream, inside).await;
}

impl Keeper {
    /// Listens on the private loopback, and returns the port.
    pub async fn open_outward<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        wanted: SocketAddr,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> io::Result<(Listener, u16)> {
        let socket = self.socket(wanted).await?;
        socket.set_reuseaddr(true)?;
        let shared = self.shared_loopback();
        // On the machine's own loopback the wanted port is taken, by the very service that it is to lead to.
        socket.bind(if shared.is_some() { SocketAddr::new(wanted.ip(), 0) } else { wanted })?;
        let address = socket.local_addr()?;

        let mut registrations = Vec::new();
        if let Some(shared) = shared {
            registrations.push(shared.add_listener(toolcrib_sys::fs::stat_open(&socket)?.inode())?);
            if wanted.port() != 0 {
                registrations.push(shared.add_forward(wanted, address.port())?);
            }
        }
        self.ports.outward.lock().insert(address);
        let outward = Outward { all: self.ports.outward.clone(), address };

        let socket = socket.listen(1024)?;
        let accept = move |context: &mut Context| {
            let _lives_as_long_as_the_socket = (&outward, &registrations);
            socket.poll_accept(context).map_ok(|(stream, _)| stream)
        };
        Ok((Listener::open(accept, serve), address.port()))
    }

    /// Lets the host's programs reach `port` of the private loopback, under the same number. On a shared
    /// loopback they can already.
    pub async fn publish(self: &Arc<Self>, port: u16) -> io::Result<()> {
        if self.failure.is_none() && !self.ports.is_open(Purpose::Publish(port)) {
            let socket = TcpListener::bind(loopback(port)[0]).await?;
            let keeper = Arc::downgrade(self);
            let listener = Listener::open(
                move |context| socket.poll_accept(context),
                move |(stream, _)| relay_inward(keeper.clone(), port, stream),
            );
            self.ports.keep(Purpose::Publish(port), vec![listener]);
        }
        Ok(())
    }

    /// A Unix socket that leads to `port`, if sandboxed code listens there.
    pub async fn socket_path(self: &Arc<Self>, port: u16) -> Option<PathBuf> {
        self.connect(port).await.ok()?;
        let path = self.scratch.join(format!("port-{port}"));
        if !self.ports.is_open(Purpose::Fetch(port)) {
            let _ = std::fs::remove_file(&path);
            let socket = UnixListener::bind(&path).ok()?;
            let keeper = Arc::downgrade(self);
            let listener = Listener::open(
                move |context| socket.poll_accept(context),
                move |(stream, _)| relay_inward(keeper.clone(), port, stream),
            );
            self.ports.keep(Purpose::Fetch(port), vec![listener]);
        }
        Some(path)
    }
}
