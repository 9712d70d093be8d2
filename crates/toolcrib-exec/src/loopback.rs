//! A session's share of the machine's loopback, for a sandbox that cannot have a network of its own.
//!
//! Its commands may connect only to sockets that the session itself listens on. The brokers and the server are separate
//! processes, so they keep the list in the session's directory:
//!
//! ```text
//! loopback/80213            the inode of a listening socket: a command's server, or the proxy
//! loopback/127.0.0.1:5432   a link whose text is the port on which the server listens in that one's place
//! ```

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use toolcrib_sys::listeners::{self, Listening};

pub struct Loopback(PathBuf);

/// Keeps an entry in the list until it is dropped.
pub struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Loopback {
    pub fn of(session_directory: &Path) -> Self {
        Self(session_directory.join("loopback"))
    }

    pub fn add_listener(&self, inode: u64) -> io::Result<Registration> {
        self.add(&inode.to_string(), "listens")
    }

    /// Has connections to `wanted` go to `port` of the same address.
    pub fn add_forward(&self, wanted: SocketAddr, port: u16) -> io::Result<Registration> {
        self.add(&wanted.to_string(), &port.to_string())
    }

    fn add(&self, name: &str, text: &str) -> io::Result<Registration> {
        let path = self.0.join(name);
        std::fs::create_dir_all(&self.0)?;
        match std::os::unix::fs::symlink(text, &path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(Registration(path)),
        }
    }

    /// The port that a connection to `wanted` is to go to, if the session is what listens there.
    pub fn port_for(&self, wanted: SocketAddr) -> Option<u16> {
        let address = as_loopback(wanted.ip())?;
        let forward = self.0.join(SocketAddr::new(address, wanted.port()).to_string()).read_link();
        let port = forward.ok().and_then(|port| port.to_str()?.parse().ok()).unwrap_or(wanted.port());

        // A socket on IPv6's wildcard may take IPv4 too.
        let could_answer = |socket: &Listening| match socket.address.to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.is_ipv4(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => true,
            own => own == address,
        };
        let sockets: Vec<Listening> = listeners::on_port(port).into_iter().filter(could_answer).collect();
        let is_ours = |socket: &Listening| self.0.join(socket.inode.to_string()).is_symlink();
        (!sockets.is_empty() && sockets.iter().all(is_ours)).then_some(port)
    }
}

/// The address on the loopback that a connection to `address` would reach, if it would stay on this machine.
pub fn as_loopback(address: IpAddr) -> Option<IpAddr> {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Some(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Some(Ipv6Addr::LOCALHOST.into()),
        other => other.is_loopback().then_some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_this_machine_are_on_the_loopback() {
        let reached = |address: &str| as_loopback(address.parse().unwrap()).map(|address| address.to_string());
        for (address, expected) in [("0.0.0.0", "127.0.0.1"), ("::ffff:127.0.0.2", "127.0.0.2"), ("::", "::1")] {
            assert_eq!(reached(address).unwrap(), expected);
        }
        for address in ["192.0.2.1", "10.0.0.1", "::ffff:192.0.2.1", "2001:db8::1", "fe80::1"] {
            assert_eq!(reached(address), None);
        }
    }
}
