//! Says which sockets listen on a TCP port of this machine. It finds none on macOS.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;

/// The state of a listening socket in the kernel's tables, which have those first.
const LISTENING: &str = "0A";

pub struct Listening {
    pub address: IpAddr,
    pub inode: u64,
}

pub fn on_port(port: u16) -> Vec<Listening> {
    let mut found = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open) {
        for line in BufReader::new(table).lines().map_while(Result::ok).skip(1) {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { break };
            let Some((address, own_port)) = local.split_once(':') else { continue };
            if u16::from_str_radix(own_port, 16) == Ok(port) {
                let listening = parse_address(address).zip(inode.parse().ok());
                found.extend(listening.map(|(address, inode)| Listening { address, inode }));
            }
        }
    }
    found
}

/// The kernel prints an address as 32-bit numbers in its own byte order.
fn parse_address(hex: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for start in (0..hex.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(hex.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let short = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    short.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()
}
