//! The warm workers of one version, or of the working copy.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Semaphore;
use toolcrib_core::Result;
use toolcrib_core::authoring::AuthoredTool;
use toolcrib_core::process::ScratchFile;

use super::layout::same_files;
use super::worker::{Home, Means, Worker};

const MAX_WORKERS: usize = 4;
const MAX_IDLE_WORKERS: usize = 2;
/// Calls take turns, so that quick ones which share a file lose no update. A slower one then lets the next begin.
const TURN: Duration = Duration::from_secs(2);
/// Measuring the home directory can cost more than a quick call, so it is not done for each.
const HOME_CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Version(u64),
    WorkingCopy,
}

pub(super) struct Pool {
    origin: Origin,
    turn: Semaphore,
    places: Semaphore,
    warm: Mutex<Warm>,
}

#[derive(Default)]
struct Warm {
    /// What the idle workers were started on.
    files: Option<Arc<[ScratchFile]>>,
    idle: Vec<Worker>,
    home_checked: Option<Instant>,
}

impl Pool {
    pub fn new(origin: Origin) -> Arc<Self> {
        Arc::new(Self { origin, turn: Semaphore::new(1), places: Semaphore::new(MAX_WORKERS), warm: Mutex::default() })
    }

    pub async fn call(&self, tool: &AuthoredTool, arguments: &Value, means: &Means) -> Result<String> {
        let mut turn = self.turn.acquire().await.ok();
        let _place = self.places.acquire().await;
        let files = self.files(means).await?;
        if self.warm().home_checked.is_none_or(|at| at.elapsed() >= HOME_CHECK_INTERVAL) {
            means.1.prepare_data().await?;
            self.warm().home_checked = Some(Instant::now());
        }
        loop {
            let idle = self.warm().idle.pop();
            let was_idle = idle.is_some();
            let mut worker = match idle {
                Some(worker) => worker,
                None => Worker::start(means, &files, Home::Lasting).await?,
            };
            worker.serve(means)?;
            let result = {
                let mut calling =
                    std::pin::pin!(worker.call(&tool.file, &tool.function, arguments, means.2.command_timeout));
                match tokio::time::timeout(TURN, &mut calling).await {
                    Ok(result) => result,
                    Err(_) => {
                        turn.take();
                        calling.await
                    }
                }
            };
            // What an earlier call left running may have ended the worker while it was idle.
            if !(was_idle && worker.missed_request()) {
                // A worker's masks are those of its start, and would miss a denied file that came later.
                if means.2.grants.authored.workspace.is_none() {
                    self.put_back(worker, &files);
                }
                return result;
            }
        }
    }

    /// The files to run. If the working copy has changed, the workers that hold the old one are ended.
    async fn files(&self, (_, workshop, _): &Means) -> Result<Arc<[ScratchFile]>> {
        let known = self.warm().files.clone();
        let current = match (self.origin, &known) {
            (Origin::Version(_), Some(known)) => return Ok(known.clone()),
            (Origin::Version(number), None) => workshop.files(number).await?,
            (Origin::WorkingCopy, _) => workshop.working_copy().await?.files,
        };
        Ok(known.filter(|known| same_files(known, &current)).unwrap_or_else(|| {
            let files: Arc<[ScratchFile]> = current.into();
            *self.warm() = Warm { files: Some(files.clone()), ..Warm::default() };
            files
        }))
    }

    fn put_back(&self, worker: Worker, files: &Arc<[ScratchFile]>) {
        let mut warm = self.warm();
        let is_current = warm.files.as_ref().is_some_and(|current| Arc::ptr_eq(current, files));
        if worker.is_usable() && is_current && warm.idle.len() < MAX_IDLE_WORKERS {
            warm.idle.push(worker);
        }
    }

    fn warm(&self) -> MutexGuard<'_, Warm> {
        self.warm.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
