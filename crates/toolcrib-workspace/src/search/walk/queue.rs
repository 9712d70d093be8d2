//! The tasks of a walk, shared among its threads.

use parking_lot::{Condvar, Mutex};
use toolcrib_core::Result;

/// Tasks that make more tasks, shared among threads. The newest goes first, which keeps the backlog small.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    waiting: Vec<T>,
    /// How many threads are performing a task, and so may yet push more.
    running: usize,
    /// How many threads are waiting for one.
    idle: usize,
    stopped: bool,
}

impl<T> Queue<T> {
    pub fn new(first: T) -> Self {
        Self {
            state: Mutex::new(State { waiting: vec![first], running: 0, idle: 0, stopped: false }),
            changed: Condvar::new(),
        }
    }

    pub fn push(&self, tasks: Vec<T>) {
        let mut state = self.state.lock();
        state.waiting.extend(tasks);
        if state.idle > 0 && !state.waiting.is_empty() {
            self.changed.notify_all();
        }
    }

    /// Performs tasks until none is left anywhere. An error or a panic stops the other threads too.
    pub fn drain(&self, mut perform: impl FnMut(T) -> Result<()>) -> Result<()> {
        let _stop_on_exit = Stop(self);
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some(task) = state.waiting.pop() {
                state.running += 1;
                drop(state);
                perform(task)?;
                state = self.state.lock();
                state.running -= 1;
            } else if state.running == 0 {
                break;
            } else {
                state.idle += 1;
                self.changed.wait(&mut state);
                state.idle -= 1;
            }
        }
        Ok(())
    }
}

/// Ends the walk for all threads, however the one that holds it leaves.
struct Stop<'a, T>(&'a Queue<T>);

impl<T> Drop for Stop<'_, T> {
    fn drop(&mut self) {
        self.0.state.lock().stopped = true;
        self.0.changed.notify_all();
    }
}
