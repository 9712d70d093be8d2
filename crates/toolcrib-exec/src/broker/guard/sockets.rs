//! Decides what a command may connect to, where it can see the host's sockets.
//!
//! The address of a `connect` is in the caller's memory, so the guard connects in the caller's place. For that it needs
//! the socket. Containers forbid taking one from another process, so the guard makes each socket itself, and keeps a copy
//! until that has been connected or bound.
//!
//! A datagram can be sent anywhere with no `connect`, so sockets for those are refused unless all they reach is allowed.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolcrib_sys::sandbox::abi::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, IPPROTO_TCP, MSG_FASTOPEN, NETLINK_ROUTE, SOCK_CLOEXEC, SOCK_SEQPACKET,
    SOCK_STREAM, SOCK_TYPE_MASK,
};
use toolcrib_sys::sandbox::{Action, Answer, Argument, Call, Filter, Follow, Notification, inspect, on_behalf};
use toolcrib_sys::{Errno, fs, process};

use super::Reply;
use super::areas::Areas;
use crate::broker::caller::Caller;
use crate::broker::calls::Target;
use crate::broker::queue::Queue;
use crate::broker::resolve;
use crate::loopback::{Loopback, Registration, as_loopback};
use crate::policy::GuardedNetwork;

/// The length of a `sockaddr_storage`, which holds an address of any family.
const MAX_ADDRESS_BYTES: usize = 128;

/// How many sockets may be waiting for their `connect`. Most that wait longer have been closed.
const KEPT_SOCKETS: usize = 128;

pub struct Sockets {
    network: GuardedNetwork,
    loopback: Loopback,
    /// With their inodes, newest first.
    kept: VecDeque<(u64, OwnedFd)>,
    listeners: Vec<Registration>,
    /// The abstract addresses that the command has bound. Any other may be the host's.
    abstract_addresses: HashSet<Vec<u8>>,
}

/// The `sockaddr` of a call.
struct Address(Vec<u8>);

impl Address {
    fn of(call: &Notification, caller: &Caller) -> io::Result<Self> {
        let [_, pointer, length, ..] = call.arguments;
        let mut bytes = vec![0; MAX_ADDRESS_BYTES.min(length as u32 as usize)];
        caller.read(pointer, &mut bytes)?;
        Ok(Self(bytes))
    }

    fn family(&self) -> Option<u32> {
        Some(u16::from_ne_bytes(*self.0.first_chunk()?).into())
    }

    fn is_abstract(&self) -> bool {
        self.family() == Some(AF_UNIX) && self.0.get(2) == Some(&0)
    }

    fn path(&self) -> Option<&Path> {
        let path = self.0.get(2..).filter(|_| self.family() == Some(AF_UNIX))?.split(|byte| *byte == 0).next()?;
        (!path.is_empty()).then(|| OsStr::from_bytes(path).as_ref())
    }

    fn internet(&self) -> Option<SocketAddr> {
        let address = match self.family()? {
            AF_INET => IpAddr::from(*self.0.get(4..)?.first_chunk::<4>()?),
            family if family == AF_INET6 => IpAddr::from(*self.0.get(8..)?.first_chunk::<16>()?),
            _ => return None,
        };
        Some(SocketAddr::new(address, u16::from_be_bytes(*self.0.get(2..)?.first_chunk()?)))
    }
}

impl Sockets {
    pub fn new(network: GuardedNetwork, session: &Path) -> Self {
        let loopback = Loopback::of(session);
        Self { network, loopback, kept: VecDeque::new(), listeners: Vec::new(), abstract_addresses: HashSet::new() }
    }

    pub fn add_rules(&self, filter: &mut Filter) {
        let family = |families: &[u32]| Argument::at(0).is_one_of(families);
        let kind_is_none_of = |kinds: &[u32]| Argument::at(1).masked(SOCK_TYPE_MASK).is_none_of(kinds);
        let unreachable = Action::Fail(Errno::NETUNREACH);

        let is_for_datagrams = [family(&[AF_UNIX]), kind_is_none_of(&[SOCK_STREAM, SOCK_SEQPACKET])];
        filter.add_if_all(Call::Socket, &is_for_datagrams, Action::Fail(Errno::PERM));
        filter.add(&[Call::Connect], Action::Notify);

        if self.network == GuardedNetwork::Loopback {
            let internet = family(&[AF_INET, AF_INET6]);
            filter.add_if_all(Call::Socket, &[internet.clone(), kind_is_none_of(&[SOCK_STREAM])], unreachable);
            filter.add_if_all(Call::Socket, &[internet, Argument::at(2).is_none_of(&[0, IPPROTO_TCP])], unreachable);
            // Programs list the interfaces through this one.
            filter.add_if_all(
                Call::Socket,
                &[family(&[AF_NETLINK]), Argument::at(2).is_none_of(&[NETLINK_ROUTE])],
                unreachable,
            );
            filter.add(&[Call::Listen], Action::Notify);

            // With this flag, sending connects.
            for (call, flags) in [(Call::Sendto, 3), (Call::Sendmsg, 2), (Call::Sendmmsg, 3)] {
                filter.add_if(call, Argument::at(flags).has_any(MSG_FASTOPEN), Action::Fail(Errno::OPNOTSUPP));
            }
        }
        // A socket belongs to the network that it is made in, and the broker is outside a private one.
        if self.network != GuardedNetwork::Private {
            filter.add_if(Call::Socket, family(&[AF_UNIX, AF_INET, AF_INET6]), Action::Notify);
        }
    }

    pub fn create(&mut self, call: &Notification) -> io::Result<Answer> {
        let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as u32);
        let socket = on_behalf::socket(family, kind, protocol)?;
        if self.network == GuardedNetwork::Loopback && family != AF_UNIX {
            // So a server that binds to every address still cannot be reached from another machine.
            on_behalf::keep_to_loopback(&socket)?;
        }

        self.kept.truncate(KEPT_SOCKETS);
        self.kept.push_front((fs::stat_open(&socket)?.inode(), socket.try_clone()?));
        Ok(Answer::Give { file: socket, closes_on_exec: kind & SOCK_CLOEXEC != 0, number: None })
    }

    /// Gives up the copy of the call's socket. Kept, it would hold a port or a connection open.
    fn take(&mut self, call: &Notification, caller: &Caller) -> io::Result<(u64, Option<OwnedFd>)> {
        let inode = fs::stat_open(caller.open(call.arguments[0] as i32)?)?.inode();
        let position = self.kept.iter().position(|(kept, _)| *kept == inode);
        Ok((inode, position.and_then(|position| self.kept.remove(position)).map(|(_, socket)| socket)))
    }

    pub fn listen(&mut self, call: &Notification, caller: &Caller) -> io::Result<Answer> {
        let (inode, _) = self.take(call, caller)?;
        caller.confirm()?;
        self.listeners.push(self.loopback.add_listener(inode)?);
        Ok(Answer::Continue)
    }

    /// Binds an abstract address, so as to know that it is the command's. It returns false for any other.
    pub fn binds_itself(&mut self, call: &Notification, caller: &Caller) -> io::Result<bool> {
        let address = Address::of(call, caller)?;
        let (_, Some(socket)) = self.take(call, caller)? else { return Ok(false) };
        if !address.is_abstract() {
            return Ok(false);
        }
        on_behalf::bind(socket, &address.0)?;
        self.abstract_addresses.insert(address.0);
        Ok(true)
    }

    pub fn connect(&mut self, call: &Notification, caller: &Caller, areas: &Areas, queue: &Queue) -> io::Result<Reply> {
        let mut address = Address::of(call, caller)?;
        let file = match address.path() {
            Some(path) => Some(socket_file(caller, path, areas)?),
            None => self.check_address(&mut address).map(|()| None)?,
        };

        let socket = match self.take(call, caller)? {
            (_, Some(socket)) => socket,
            // Without the right to take it, it is most likely one that has been connected already.
            (_, None) => process::ids_of(caller.thread_id())
                .and_then(|ids| inspect::copy_descriptor(ids.process, call.arguments[0] as i32).ok())
                .ok_or(Errno::ISCONN)?,
        };
        caller.confirm()?;

        // It may have to wait for a server, which may itself be waiting for the broker.
        queue.answer_later(call, move || {
            match file {
                Some(file) => on_behalf::connect_to_file(socket, file)?,
                None => on_behalf::connect(socket, &address.0)?,
            }
            Ok(Answer::Done)
        })?;
        Ok(None)
    }

    /// It changes the port of an address that the server forwards.
    fn check_address(&self, address: &mut Address) -> io::Result<()> {
        if self.network == GuardedNetwork::Private {
            return Ok(());
        }
        if address.family() == Some(AF_UNIX) {
            return if self.abstract_addresses.contains(&address.0) { Ok(()) } else { Err(Errno::CONNREFUSED.into()) };
        }
        if self.network == GuardedNetwork::Host {
            return Ok(());
        }

        let wanted = address.internet().filter(|wanted| as_loopback(wanted.ip()).is_some()).ok_or(Errno::NETUNREACH)?;
        let port = self.loopback.port_for(wanted).ok_or(Errno::CONNREFUSED)?;
        address.0[2..4].copy_from_slice(&port.to_be_bytes());
        Ok(())
    }
}

/// A Unix socket may be used if it lies where the command could have made it.
fn socket_file(caller: &Caller, path: &Path, areas: &Areas) -> io::Result<OwnedFd> {
    let file = resolve::for_guard(caller, &Target::from_working_directory(path, Follow::Yes))?;
    let handle = file.handle()?;
    areas.for_writing(&file.path).map_err(|_| Errno::ACCESS)?;
    Ok(handle)
}
