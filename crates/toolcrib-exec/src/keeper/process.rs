//! The keeper process itself. It makes the namespaces, hands out sockets in them, and cleans up when the server is gone.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use tokio::net::TcpSocket;
use toolcrib_sys::fs::remove_tree;
use toolcrib_sys::{descriptor, process, sandbox, signal};
use toolcrib_workspace::claims::Claims;

use super::layers::Slot;
use super::protocol::{IPV6, Ready, Setup};
use crate::helper;

/// The keeper's `main`. It returns the exit code.
pub fn main() -> i32 {
    let Ok(server) = helper::socket_to_server() else { return 2 };
    let mut line = String::new();
    let _ = BufReader::new(&server).read_line(&mut line);
    let Ok(setup) = serde_json::from_str::<Setup>(&line) else { return 2 };

    // A signal to the server's whole group must leave us to clean up. So must a TERM to all of its descendants, which
    // it gets when it serves a remote workspace.
    process::leave_session();
    signal::ignore_termination();

    let failure = if setup.wants_namespaces {
        sandbox::create_namespaces().err().map(|error| format!("it cannot make a user namespace ({error})"))
    } else {
        Some("this sandbox cannot join a namespace".to_owned())
    };
    let has_namespaces = failure.is_none();

    let slot = setup.layers.as_deref().filter(|_| has_namespaces).and_then(Slot::take);
    let mut mounted = Vec::new();
    for (cache, at) in setup.cache_mounts() {
        mounted.push(slot.as_ref().is_some_and(|slot| slot.mount_over(cache, &at).is_ok()));
    }
    let _ = writeln!(&server, "{}", serde_json::json!(Ready { failure, mounted }));

    hand_out_sockets(&server, has_namespaces);

    // Each supervisor holds a shared lock on the directory for as long as its child may use it.
    let _ = File::open(&setup.scratch).and_then(|scratch| scratch.lock());
    for (_, at) in setup.cache_mounts() {
        let _ = sandbox::unmount(&at);
    }
    if let Some(slot) = slot {
        slot.make_removable();
    }
    Claims::of(&setup.scratch).remove_entries();
    remove_tree(&setup.scratch);
    0
}

/// Answers each request with a socket of the private network, or with a bare byte, until the server is gone.
fn hand_out_sockets(mut server: &UnixStream, has_namespaces: bool) {
    let mut version = [0];
    while server.read_exact(&mut version).is_ok() {
        let socket = if version == [IPV6] { TcpSocket::new_v6() } else { TcpSocket::new_v4() };
        let _ = match socket {
            Ok(socket) if has_namespaces => descriptor::send(server, &[socket.as_fd()]),
            _ => server.write_all(&[0]),
        };
    }
}
