//! What a session's sandboxes share: a `/tmp`, a loopback, and a writable layer over the user's package caches.
//!
//! A *keeper* process holds the namespaces for these, and each command's child joins them. A socket belongs to the
//! network that it was made in, so with sockets from the keeper the server can listen and connect on the private
//! loopback. Where there can be no namespaces, the keeper holds only the session's directory, and the commands use their
//! [share of the machine's loopback](crate::loopback).
//!
//! In the server, [`Keeper`] is the handle on one such process, [`Keepers`] holds a session's, and [`ports`] leads in and
//! out of the private network. The keeper itself is `process`, with `layers` for the caches.

mod keepers;
mod layers;
pub mod ports;
mod process;
mod protocol;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};
use toolcrib_core::report::CommandCause;
use toolcrib_core::{Result, blocking};
use toolcrib_sys::descriptor;

pub use crate::policy::Kind;
pub use keepers::Keepers;
pub(crate) use process::main;
pub(crate) use protocol::Setup;

use crate::helper::{self, KEEPER_MARKER};
use crate::loopback::Loopback;
use protocol::{IPV4, IPV6, Ready};

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The server's end of a keeper. Dropping it ends the keeper.
pub struct Keeper {
    pub pid: u32,
    pub scratch: PathBuf,
    /// Why it has no namespaces.
    pub failure: Option<String>,
    /// Each of the user's caches that has a layer, and where the two are seen together.
    pub overlays: HashMap<PathBuf, PathBuf>,
    pub ports: ports::Ports,
    process: Mutex<tokio::process::Child>,
    control: Mutex<UnixStream>,
}

impl Keeper {
    /// Once this has succeeded, the keeper is the one to remove `setup.scratch`.
    pub(crate) async fn start(program: &Path, setup: Setup) -> Result<Arc<Self>> {
        let failed = |error: io::Error| CommandCause::KeeperFailed { reason: error.to_string() };
        let (control, theirs) = UnixStream::pair().map_err(failed)?;
        let process = helper::command(program, KEEPER_MARKER, theirs).spawn().map_err(failed)?;

        blocking(move || {
            let Ready { failure, mounted } = send_setup(&control, &setup).map_err(failed)?;
            let layered = setup.cache_mounts().zip(mounted).filter(|(_, is_mounted)| *is_mounted);
            Ok(Arc::new(Self {
                pid: process.id().unwrap_or_default(),
                overlays: layered.map(|((cache, at), _)| (cache.to_owned(), at)).collect(),
                scratch: setup.scratch,
                failure,
                ports: ports::Ports::default(),
                process: Mutex::new(process),
                control: Mutex::new(control),
            }))
        })
        .await
    }

    fn is_alive(&self) -> bool {
        matches!(self.process.lock().try_wait(), Ok(None))
    }

    /// The session's share of the machine's loopback, if it has none of its own.
    fn shared_loopback(&self) -> Option<Loopback> {
        self.failure.is_some().then(|| Loopback::of(&self.scratch))
    }

    /// A socket of the commands' network, for an address like this one.
    async fn socket(self: &Arc<Self>, address: SocketAddr) -> io::Result<TcpSocket> {
        if self.failure.is_some() {
            return if address.is_ipv6() { TcpSocket::new_v6() } else { TcpSocket::new_v4() };
        }

        let keeper = self.clone();
        let fetch = move || -> io::Result<[OwnedFd; 1]> {
            let mut control = keeper.control.lock();
            control.write_all(&[if address.is_ipv6() { IPV6 } else { IPV4 }])?;
            descriptor::receive(&control)
        };
        let [socket] = tokio::task::spawn_blocking(fetch).await??;

        // The keeper made it with tokio, so it does not block.
        Ok(TcpSocket::from_std_stream(socket.into()))
    }

    /// Connects to what sandboxed code serves on `port`. A port that leads out of the sandbox is not one.
    pub async fn connect(self: &Arc<Self>, port: u16) -> io::Result<TcpStream> {
        let is_sessions =
            |address: &SocketAddr| self.shared_loopback().is_none_or(|it| it.port_for(*address) == Some(port));
        for address in loopback(port).into_iter().filter(|address| !self.ports.leads_out(port) && is_sessions(address))
        {
            if let Ok(stream) = async { self.socket(address).await?.connect(address).await }.await {
                return Ok(stream);
            }
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

fn send_setup(mut control: &UnixStream, setup: &Setup) -> io::Result<Ready> {
    control.set_read_timeout(Some(START_TIMEOUT))?;
    writeln!(control, "{}", serde_json::to_string(setup)?)?;
    let mut answer = String::new();
    BufReader::new(control).read_line(&mut answer)?;

    // With a timeout, a socket that came after its asker had given up would go to the next.
    control.set_read_timeout(None)?;
    Ok(serde_json::from_str(&answer)?)
}

/// `port` on the loopback, for IPv4 and for IPv6.
pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}
