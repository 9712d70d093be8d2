//! Takes stopped calls from the kernel promptly, even while the broker is busy with a slow one.
//!
//! Until a call has been received, a signal can make it fail with `EINTR`. Saving a large file takes seconds, and other
//! threads' calls would be exposed for all that time. So a second thread looks every millisecond while the broker is
//! busy, and receives what waits. An ordinary call goes straight to the broker, with no hand-over between threads.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_sys::descriptor::{Readiness, poll, poll_all};
use toolcrib_sys::sandbox::{Answer, Listener, Notification};

const STANDBY_INTERVAL: Duration = Duration::from_millis(1);

/// The threads that are making a call which may wait for ever, such as `connect`.
static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Whether a thread of some broker is still waiting. Only the end of the process can end it.
pub fn has_waiting_threads() -> bool {
    WAITING_THREADS.load(Ordering::SeqCst) > 0
}

pub struct Queue {
    shared: Arc<Shared>,
    standby: Thread,
}

struct Shared {
    listener: Listener,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Only one thread may receive at a time, or the other could block on a call that has just been taken. This says
    /// that it is the standby's turn.
    broker_is_busy: bool,
    received: VecDeque<Notification>,
    is_dropped: bool,
}

/// What [`Queue::wait`] found.
pub struct Events {
    pub call: Option<Notification>,
    /// Every process that had the filter has ended.
    pub is_finished: bool,
    pub others: Vec<Readiness>,
}

impl Queue {
    pub fn new(listener: Listener) -> io::Result<Self> {
        let shared = Arc::new(Shared { listener, state: Mutex::default() });
        let for_standby = shared.clone();
        let standby = thread::Builder::new().spawn(move || for_standby.stand_by())?.thread().clone();
        Ok(Self { shared, standby })
    }

    pub fn listener(&self) -> &Listener {
        &self.shared.listener
    }

    /// Waits for a call, for one of the `others`, or for `timeout`. The broker is busy until it waits again.
    pub fn wait(&self, others: &[BorrowedFd], timeout: Option<Duration>) -> Events {
        let mut state = self.shared.state.lock();
        if let Some(call) = state.received.pop_front() {
            drop(state);
            return Events { call: Some(call), is_finished: false, others: poll_all(others, Some(Duration::ZERO)) };
        }
        state.broker_is_busy = false;
        drop(state);

        let mut others = poll_all(&[&[self.listener().as_fd()], others].concat(), timeout);
        let calls = others.remove(0);
        let call = if calls == Readiness::Readable { self.listener().receive() } else { None };

        self.shared.state.lock().broker_is_busy = true;
        self.standby.unpark();
        Events { call, is_finished: calls == Readiness::Closed, others }
    }

    /// Has a thread of its own work out the answer to `call`, so that the broker can go on with other calls.
    pub fn answer_later(
        &self,
        call: &Notification,
        work: impl FnOnce() -> io::Result<Answer> + Send + 'static,
    ) -> io::Result<()> {
        let shared = self.shared.clone();
        let call = *call;
        WAITING_THREADS.fetch_add(1, Ordering::SeqCst);
        thread::Builder::new().spawn(move || {
            let answer = work().unwrap_or_else(Answer::from);
            WAITING_THREADS.fetch_sub(1, Ordering::SeqCst);
            shared.listener.answer(&call, answer);
        })?;
        Ok(())
    }

    /// Whether this thread has made a call that the broker has not come to yet.
    pub fn holds_call_of(&self, thread_id: u32) -> bool {
        self.shared.state.lock().received.iter().any(|call| call.thread_id == thread_id)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.state.lock().is_dropped = true;
        self.standby.unpark();
    }
}

impl Shared {
    fn stand_by(&self) {
        let has_call = || poll([Some(self.listener.as_fd())], Some(Duration::ZERO)) == [Readiness::Readable];
        loop {
            let mut state = self.state.lock();
            if state.is_dropped {
                return;
            }
            let broker_is_busy = state.broker_is_busy;
            while broker_is_busy && has_call() {
                state.received.extend(self.listener.receive());
            }
            drop(state);

            if !broker_is_busy {
                thread::park();
            }
            thread::sleep(STANDBY_INTERVAL);
        }
    }
}
