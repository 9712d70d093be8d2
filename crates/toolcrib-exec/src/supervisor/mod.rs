//! The supervisor: a small process between the server and each child, outside any sandbox.
//!
//! It exists so that no process outlives its owner. It adopts the child's orphans, enforces the caps, and ends every
//! descendant when the child exits or the server says so. Its stdin is a socket to the server, which closes however the
//! server dies, and that too ends them.
//!
//! ```text
//! server                                        supervisor
//! stdin, stdout, stderr and directory   ──▶
//! the `Command`, as a line of JSON      ──▶     `launch` starts the child, with `filter` and the broker
//!                                       ◀──     `Report::Started` or `Report::Failed`
//! any byte, or closing, to stop it      ──▶     `monitor` waits, and ends what is left
//!                                       ◀──     `Report::Ended`
//! ```
//!
//! The server's end is [`crate::child`].

mod filter;
mod launch;
mod monitor;
mod report;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use toolcrib_sys::descriptor;
use toolcrib_sys::fs::remove_tree;

pub use launch::MAX_FILE_BYTES;
pub use monitor::GRACE;
pub use report::{Cap, Ending, Report};

use crate::command::Command;
use crate::helper;
use monitor::Monitor;

/// The supervisor's `main`. It returns the exit code.
pub fn main() -> i32 {
    let Ok(server) = helper::socket_to_server() else { return 2 };
    let Ok((command, descriptors)) = receive_command(&server) else { return 2 };
    let supervision = &command.supervision;

    // The keeper waits for this lock before it removes the session's directory.
    let _lock = supervision.shared.iter().flat_map(File::open).find(|shared| shared.lock_shared().is_ok());

    let report = match Monitor::start(&server, &command, descriptors) {
        Ok(monitor) => Report::Ended(monitor.run_to_end()),
        Err(error) => Report::Failed { errno: error.raw_os_error(), reason: error.to_string() },
    };

    if supervision.keeps_scratch {
        report.send(&server);
        let _ = (&server).read(&mut [0]);
    }
    if let Some(scratch) = &supervision.scratch {
        remove_tree(scratch);
    }
    report.send(&server);
    0
}

fn receive_command(server: &UnixStream) -> io::Result<(Command, [OwnedFd; 4])> {
    let descriptors = descriptor::receive(server)?;
    let mut line = String::new();
    BufReader::new(server).read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, descriptors))
}
