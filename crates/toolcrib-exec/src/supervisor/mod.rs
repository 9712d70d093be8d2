//! The supervisor: a small process between the server and each child, outside any sandbox.
//!
//! It exists so that no process outlives its owner. It adopts the child's orphans, enforces the caps, and ends every
//! descendant when the child exits or the server says so. Each command has a socket to the server, which closes
//! however the server dies, and that too ends them.
//!
//! ```text
//! server                                        supervisor
//! that socket, the three streams and
//! the directory, on its stdin           ──▶
//! the `Command`, as a line of JSON      ──▶     `launch` starts the child, with `filter` and the broker
//!                                       ◀──     `Report::Started` or `Report::Failed`
//! any byte, or closing, to stop it      ──▶     `monitor` waits, and ends what is left
//!                                       ◀──     `Report::Ended`
//! ```
//!
//! It then waits on its stdin for the next command. The server's ends are [`crate::supervisors`] and [`crate::child`].

mod filter;
mod launch;
mod monitor;
mod report;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::fs::remove_tree;
use toolcrib_sys::memory;
use toolcrib_sys::process::{self, Reaped};
use toolcrib_sys::signal::Signals;

pub use launch::MAX_FILE_BYTES;
pub use monitor::GRACE;
pub use report::{Cap, Ending, Report};

use crate::command::Command;
use crate::{broker, helper};
use monitor::Monitor;

/// The supervisor's `main`. It returns the exit code.
pub fn main() -> i32 {
    // A signal to the server's whole group must leave us to clean up.
    process::leave_session();
    let Ok((control, mut signals)) = helper::socket_to_server().and_then(|it| Ok((it, Signals::catch()?))) else {
        return 2;
    };
    // The program that embeds us may have left descriptors inheritable, and no sandbox would take those back.
    descriptor::make_all_uninheritable();

    loop {
        while descriptor::poll([Some(control.as_fd()), Some(signals.as_fd())], None)[0] == Readiness::Idle {
            if signals.take_stop_request() {
                return 0;
            }
        }
        let Ok([socket, descriptors @ ..]) = descriptor::receive::<5>(&control) else { return 0 };
        if !supervise(&socket.into(), descriptors, &mut signals) {
            return 0;
        }
        memory::return_free_memory();
    }
}

/// Sees one command through, and says whether nothing of it is left in this process.
fn supervise(mut server: &UnixStream, descriptors: [OwnedFd; 4], signals: &mut Signals) -> bool {
    let Ok(command) = receive_command(server) else { return false };
    let supervision = &command.supervision;

    // The keeper waits for this lock before it removes the session's directory.
    let _lock = supervision.shared.iter().flat_map(File::open).find(|shared| shared.lock_shared().is_ok());

    let mut report = match Monitor::start(server, &command, descriptors, signals) {
        Ok(monitor) => Report::Ended(monitor.run_to_end()),
        Err(error) => Report::Failed { errno: error.raw_os_error(), reason: error.to_string() },
    };
    let mut is_free = false;
    if let Report::Ended(ending) = &mut report {
        is_free = std::mem::take(&mut ending.is_free) && matches!(process::reap(), Reaped::NoChildren);
        is_free &= !broker::has_waiting_threads();
    }

    if supervision.keeps_scratch {
        report.send(server);
        let _ = server.read(&mut [0]);
    }
    if let Some(scratch) = &supervision.scratch {
        remove_tree(scratch);
    }

    if let Report::Ended(ending) = &mut report {
        ending.is_free = is_free;
    }
    report.send(server);
    is_free
}

fn receive_command(server: &UnixStream) -> io::Result<Command> {
    let mut line = String::new();
    BufReader::new(server).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
