//! Opens a FIFO, which must wait until its other end is open too.
//!
//! The broker cannot wait in that call: the other end is opened by a later call, and the caller may be killed meanwhile.
//! So it opens without waiting, and tries each such call again before and after every other.

use std::io;
use std::os::fd::OwnedFd;

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::abi::{O_NONBLOCK, O_WRONLY};
use toolcrib_sys::sandbox::{Answer, Listener, Notification, on_behalf};

use super::opening::Request;
use crate::broker::resolve::Resolved;

pub struct WaitingOpen {
    call: Notification,
    request: Request,
    fifo: Resolved,
    /// A reader is open from the start, so that a writer finds it.
    reader: Option<OwnedFd>,
}

impl WaitingOpen {
    pub fn begin(call: &Notification, request: Request, fifo: Resolved) -> io::Result<Self> {
        let mut waiting = Self { call: *call, request, fifo, reader: None };
        if !request.has(O_WRONLY) {
            waiting.reader = Some(waiting.open_at_once()?);
        }
        Ok(waiting)
    }

    /// Answers the call if it can, and says whether it is still waiting.
    pub fn try_again(&mut self, listener: &Listener) -> bool {
        if !listener.is_waiting(&self.call) {
            return false;
        }

        let opened = match self.reader.take() {
            Some(reader) if on_behalf::has_had_writer(&reader) => Ok(reader),
            Some(reader) => {
                self.reader = Some(reader);
                return true;
            }
            None => match self.open_at_once() {
                Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => return true,
                opened => opened,
            },
        };
        let answer = opened.and_then(|end| on_behalf::make_blocking(&end).map(|()| self.request.answer_with(end)));
        listener.answer(&self.call, answer.unwrap_or_else(Answer::from));
        false
    }

    fn open_at_once(&self) -> io::Result<OwnedFd> {
        Request { flags: self.request.flags | O_NONBLOCK, ..self.request }.open(&self.fifo)
    }
}
