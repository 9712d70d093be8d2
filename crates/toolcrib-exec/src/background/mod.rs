//! The session's long-lived children, which all end when the session does.
//!
//! A *background process* is the model's: it has an id such as `proc_1`, is listed, and counts towards `max_processes`.
//! A *service* is toolcrib's own, such as a mounted server. It has a [`ServiceId`], which no tool takes.

mod process;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use toolcrib_core::process::{Polled, ProcessInfo, ServiceId};
use toolcrib_core::report::{CommandCause, CommandNote};
use toolcrib_core::text::shorten;
use toolcrib_core::{Result, Session};

use crate::command::Command;
use crate::runner::{Runner, Running};
pub use process::Label;
use process::{Process, Role};

/// The oldest processes that have ended are forgotten past this.
const MAX_ENDED: usize = 32;

#[derive(Default)]
pub struct Table {
    /// Oldest first.
    background: Mutex<Vec<Arc<Process>>>,
    services: Mutex<HashMap<ServiceId, Arc<Process>>>,
    /// Held from counting the background processes until the new one is among them.
    admitting: tokio::sync::Mutex<()>,
    started: AtomicU64,
    closes_with_session: OnceLock<()>,
}

impl Table {
    /// The session's table.
    pub fn of(session: &Session) -> Arc<Self> {
        let table = session.state::<Self>();
        table.closes_with_session.get_or_init(|| {
            let table = table.clone();
            session.on_close(async move {
                let all = table.take_all();
                futures::future::join_all(all.iter().map(|process| process.end())).await;
            });
        });
        table
    }

    /// Starts a background process, if fewer than `limit` are running.
    pub async fn start(&self, runner: &Runner, command: Command, label: Label, limit: usize) -> Result<ProcessInfo> {
        let _admitting = self.admitting.lock().await;
        let running = self.running_ids();
        if running.len() >= limit {
            return Err(CommandCause::TooManyProcesses { limit, running }.into());
        }
        Ok(self.add(runner.start(command).await?, label))
    }

    /// Makes a background process of a command, or of what it left running, and returns the id. If `limit` are running
    /// already, it ends that and says so.
    pub async fn adopt(&self, adopted: Running, label: Label, limit: usize) -> Result<String, CommandNote> {
        let _admitting = self.admitting.lock().await;
        let running = self.running_ids();
        if running.len() >= limit {
            adopted.end().await;
            return Err(CommandNote::NoRoomForLeftovers { limit, running });
        }
        Ok(self.add(adopted, label).id)
    }

    pub fn list(&self) -> Vec<ProcessInfo> {
        self.background.lock().iter().map(|process| process.info()).collect()
    }

    /// A background process, by its id or its name. A name that was used again means the one that is running, or else
    /// the newest.
    pub fn find(&self, id: &str) -> Result<Arc<Process>> {
        let all = self.background.lock().clone();
        if let Some(process) = all.iter().find(|process| process.info().id == id) {
            return Ok(process.clone());
        }

        let named: Vec<_> = all.iter().filter(|process| process.info().name.as_deref() == Some(id)).collect();
        let running: Vec<_> = named.iter().copied().filter(|process| process.info().exit.is_none()).collect();
        if running.len() > 1 {
            let ids = running.iter().map(|process| process.info().id).collect();
            return Err(CommandCause::AmbiguousName { ids }.into());
        }
        match running.first().or(named.last()) {
            Some(process) => Ok(Arc::clone(process)),
            None => {
                let known = all.iter().map(|process| process.info().id).collect();
                Err(CommandCause::UnknownProcess { id: shorten(id, 60).into_owned(), known }.into())
            }
        }
    }

    /// Ends a background process and forgets it.
    pub async fn kill(&self, id: &str) -> Result<Polled> {
        let process = self.find(id)?;
        let last = process.end().await;
        self.background.lock().retain(|other| !Arc::ptr_eq(other, &process));
        Ok(last)
    }

    pub fn add_service(&self, id: ServiceId, running: Running) {
        self.services.lock().insert(id, Process::watch(running, Role::Service));
    }

    pub fn service(&self, id: ServiceId) -> Result<Arc<Process>> {
        self.services.lock().get(&id).cloned().ok_or_else(|| CommandCause::ServiceGone.into())
    }

    /// Forgets a service and has it ended.
    pub fn release_service(&self, id: ServiceId) {
        if let Some(service) = self.services.lock().remove(&id) {
            service.stop();
        }
    }

    fn add(&self, running: Running, label: Label) -> ProcessInfo {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        let process = Process::watch(running, Role::Background { id: format!("proc_{number}"), label });

        let mut all = self.background.lock();
        let has_ended = |process: &Arc<Process>| process.info().exit.is_some();
        let excess = all.iter().filter(|process| has_ended(process)).count().saturating_sub(MAX_ENDED);
        for _ in all.extract_if(.., |process| has_ended(process)).take(excess) {}
        all.push(process.clone());

        // Even if it has ended by now, its exit is for the first poll to report.
        process.info().exit(None)
    }

    fn running_ids(&self) -> Vec<String> {
        self.list().into_iter().filter(|process| process.exit.is_none()).map(|process| process.id).collect()
    }

    fn take_all(&self) -> Vec<Arc<Process>> {
        let mut all = std::mem::take(&mut *self.background.lock());
        all.extend(std::mem::take(&mut *self.services.lock()).into_values());
        all
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        for process in self.take_all() {
            process.stop();
        }
    }
}
