//! What a session's sandboxes share: a `/tmp`, a loopback, and a writable layer over the user's package caches.
//!
//! A *keeper* process holds the namespaces for these, and each supervisor joins them. A socket belongs to the network
//! that it was made in, so with sockets from the keeper the server can listen and connect on the private loopback.

pub mod ports;
mod process;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpSocket, TcpStream};
use toolcrib_core::{Error, ErrorCode, Result, Session, blocking};

use ports::Purpose;
pub use process::main;

use crate::helper::{self, KEEPER_MARKER};
use crate::sandbox::Scratch;
use crate::supervisor::descriptors;

const PATIENCE: Duration = Duration::from_secs(60);

/// The kinds of sandboxed code, which each have their own grant and their own keeper.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Snippets,
    Authored,
    Commands,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Snippets => "snippets",
            Self::Authored => "authored",
            Self::Commands => "commands",
        }
    }

    pub fn grant(self, config: &toolcrib_core::Config) -> &toolcrib_core::config::Grant {
        match self {
            Self::Snippets => &config.grants.snippets,
            Self::Authored => &config.grants.authored,
            Self::Commands => &config.grants.commands,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub scratch: PathBuf,
    pub wants_namespaces: bool,
    pub caches: Vec<PathBuf>,
    /// Where what is added to the caches is kept.
    pub layers: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Ready {
    /// Why there are no namespaces.
    failure: Option<String>,
    /// For each cache.
    mounted: Vec<bool>,
}

fn cache_mount(scratch: &Path, number: usize) -> PathBuf {
    scratch.join(format!("cache-{number}"))
}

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
    line: Mutex<UnixStream>,
}

impl Keeper {
    pub async fn start(program: &Path, scratch: Scratch, setup: Setup) -> Result<Arc<Self>> {
        let failed = |error: io::Error| -> Error {
            ErrorCode::SandboxUnavailable
                .with(format!("the session's sandbox did not start ({error}); check `worker_program`"))
        };
        let (line, theirs) = UnixStream::pair().map_err(failed)?;
        let process = helper::command(program, KEEPER_MARKER, theirs).spawn().map_err(failed)?;
        blocking(move || {
            let greet = || -> io::Result<Ready> {
                line.set_read_timeout(Some(PATIENCE))?;
                writeln!(&line, "{}", serde_json::to_string(&setup)?)?;
                let mut answer = String::new();
                BufReader::new(&line).read_line(&mut answer)?;
                // An answer that came after its asker had given up would go to the next.
                line.set_read_timeout(None)?;
                Ok(serde_json::from_str(&answer)?)
            };
            let Ready { failure, mounted } = greet().map_err(failed)?;
            scratch.hand_over();
            let layered = setup.caches.into_iter().enumerate().zip(mounted).filter(|(_, is_mounted)| *is_mounted);
            Ok(Arc::new(Self {
                pid: process.id().unwrap_or_default(),
                overlays: layered.map(|((number, cache), _)| (cache, cache_mount(&setup.scratch, number))).collect(),
                scratch: setup.scratch,
                failure,
                ports: ports::Ports::default(),
                process: Mutex::new(process),
                line: Mutex::new(line),
            }))
        })
        .await
    }

    fn is_alive(&self) -> bool {
        matches!(self.process.lock().try_wait(), Ok(None))
    }

    /// A socket of the private network, for an address like this one.
    async fn socket(self: &Arc<Self>, address: SocketAddr) -> io::Result<TcpSocket> {
        let keeper = self.clone();
        let fetch = move || -> io::Result<[OwnedFd; 1]> {
            let mut line = keeper.line.lock();
            line.write_all(&[if address.is_ipv6() { 6 } else { 4 }])?;
            descriptors::receive(&line)
        };
        let [socket] = tokio::task::spawn_blocking(fetch).await??;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }

    /// Connects to what sandboxed code serves on `port`. A port that leads out of the sandbox is not one.
    pub async fn connect(self: &Arc<Self>, port: u16) -> io::Result<TcpStream> {
        for address in loopback(port).into_iter().filter(|_| !self.ports.leads_out(port)) {
            if let Ok(stream) = async { self.socket(address).await?.connect(address).await }.await {
                return Ok(stream);
            }
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// A session's keepers, by their kind and by whether they were asked for namespaces.
#[derive(Default)]
pub struct Keepers {
    running: Mutex<HashMap<(Kind, bool), Arc<Keeper>>>,
    /// The lasting doors that the newest settings allow.
    allowed: Mutex<HashMap<Kind, HashSet<Purpose>>>,
    starting: tokio::sync::Mutex<()>,
    closes_with_session: std::sync::OnceLock<()>,
}

impl Keepers {
    pub fn of(session: &Session) -> Arc<Self> {
        let keepers = session.state::<Self>();
        keepers.closes_with_session.get_or_init(|| {
            let keepers = keepers.clone();
            session.on_close(async move { keepers.close().await });
        });
        keepers
    }

    /// The one with namespaces, if it has been started.
    pub fn running(&self, kind: Kind) -> Option<Arc<Keeper>> {
        self.running.lock().get(&(kind, true)).filter(|keeper| keeper.failure.is_none()).cloned()
    }

    pub fn allow_only(&self, kind: Kind, doors: HashSet<Purpose>) {
        self.allowed.lock().insert(kind, doors);
        self.close_forbidden(kind);
    }

    /// A call that began before a reload may have opened one again.
    pub fn close_forbidden(&self, kind: Kind) {
        if let Some((keeper, allowed)) = self.running(kind).zip(self.allowed.lock().get(&kind)) {
            keeper.ports.close_unless(|purpose| matches!(purpose, Purpose::Fetch(_)) || allowed.contains(&purpose));
        }
    }

    pub async fn get_or_start(
        &self,
        key: (Kind, bool),
        start: impl Future<Output = Result<Arc<Keeper>>>,
    ) -> Result<Arc<Keeper>> {
        let _turn = self.starting.lock().await;
        if let Some(keeper) = self.running.lock().get(&key).filter(|keeper| keeper.is_alive()) {
            return Ok(keeper.clone());
        }
        let keeper = start.await?;
        self.running.lock().insert(key, keeper.clone());
        Ok(keeper)
    }

    async fn close(&self) {
        let keepers = std::mem::take(&mut *self.running.lock());
        for keeper in keepers.into_values() {
            keeper.ports.close_all();
            let _ = keeper.line.lock().shutdown(std::net::Shutdown::Both);
            let ended = async {
                while keeper.is_alive() {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            };
            let _ = tokio::time::timeout(super::supervisor::GRACE * 2, ended).await;
        }
    }
}
