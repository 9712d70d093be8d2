//! What a supervisor tells the server: one line of JSON for each [`Report`].

use std::io::Write;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};
use toolcrib_core::report::CommandNote;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        pid: u32,
        /// With this the server can find the child's descendants, should the supervisor itself be killed.
        mark: Option<u64>,
    },
    /// The child could not be started.
    Failed { errno: Option<i32>, reason: String },
    /// What the guard has masked or refused. It may come at any time.
    Guarded(CommandNote),
    /// The child has ended, and so have all of its descendants unless they are kept.
    Ended(Ending),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ending {
    /// As `wait` gives it.
    pub status: i32,
    /// The cap for which it was killed.
    pub cap: Option<Cap>,
    /// Descendants were still running when it exited by itself, and have been ended.
    pub left_others: bool,
    /// Descendants are still running, and a second report follows when they have ended.
    pub kept_others: bool,
    /// This is the last report, and the supervisor can take another command.
    pub is_free: bool,
    /// The server had asked for its end. The server fills this in.
    #[serde(skip)]
    pub was_stopped: bool,
}

impl Ending {
    /// An ending with nothing to add to its status.
    pub fn with_status(status: i32) -> Self {
        Self { status, cap: None, left_others: false, kept_others: false, is_free: false, was_stopped: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cap {
    Memory,
    Tasks,
}

impl Report {
    /// A failure is passed over: it means that the server is gone, which the supervisor learns by reading.
    pub(super) fn send(&self, mut server: &UnixStream) {
        let _ = server.write_all((serde_json::to_string(self).unwrap_or_default() + "\n").as_bytes());
    }
}
