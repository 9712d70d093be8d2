//! The authoring backend: the working copy, and the store of published versions.

mod home;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use toolcrib_core::authoring::{AuthoringBackend, History, Publish, Version, WorkingCopy};
use toolcrib_core::process::ScratchFile;
use toolcrib_core::text::human_size;
use toolcrib_core::{ErrorCode, Ports, Result, blocking};

use crate::skills::Grounds;
use store::Store;
use toolcrib_exec::LASTING_HOME;
use toolcrib_workspace::Site;

const DEFAULT_DIRECTORY: &str = ".toolcrib/tools";
const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 8 << 20;

/// The newest version that a session has taken up. 0 is none.
#[derive(Default)]
struct TakenUp(AtomicU64);

pub(crate) fn install(site: &Site, ports: &mut Ports) -> Vec<String> {
    let config = &site.config;
    if !config.authored_tools {
        let is_idle = config.tools_live || config.tools_version.is_some();
        let warning = "`tools_live` and `tools_version` do nothing without authored_tools = true";
        return is_idle.then(|| warning.to_owned()).into_iter().collect();
    }
    let store = Store(site.state.clone());
    let mut warnings = Vec::new();
    if config.tools_live && config.tools_version.is_some() {
        warnings.push("`tools_version` is not used, since `tools_live` offers the working copy".to_owned());
    }
    // Noted now and not at first use, so that what others publish after the start is not picked up.
    let taken_up = site.session.state::<TakenUp>();
    match store.numbers() {
        Ok(numbers) => taken_up.0.store(numbers.last().copied().unwrap_or(0), Ordering::Relaxed),
        Err(error) => warnings.push(error.message().to_owned()),
    }
    let default = || site.jail.root_path().map(|root| root.join(DEFAULT_DIRECTORY));
    let directory = config.tools_dir.clone().map_or_else(default, Ok);
    let pinned = config.tools_version;
    let backend = LocalAuthoring { grounds: Grounds::new(site), directory, store, pinned, taken_up };
    ports.set::<dyn AuthoringBackend>(Arc::new(backend));
    warnings
}

struct LocalAuthoring {
    grounds: Grounds,
    directory: Result<PathBuf>,
    store: Store,
    pinned: Option<u64>,
    taken_up: Arc<TakenUp>,
}

impl LocalAuthoring {
    async fn stored<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        let store = self.store.clone();
        blocking(move || work(&store)).await
    }
}

#[async_trait]
impl AuthoringBackend for LocalAuthoring {
    async fn working_copy(&self) -> Result<WorkingCopy> {
        let directory = self.directory.clone()?;
        let mut copy = WorkingCopy::default().directory(self.grounds.shown(&directory));
        let enclosure = match self.grounds.enclose(&directory).await {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(copy),
            enclosure => enclosure?,
        };
        let too_large = |limit: String| {
            let advice = "Keep only the tools' source there; their data belongs in their home directory";
            ErrorCode::TooLarge.with(format!("{} holds over {limit}. {advice}", enclosure.shown))
        };
        let (paths, total) = enclosure.list(MAX_FILES).await?;
        if total > MAX_FILES {
            return Err(too_large(format!("{MAX_FILES} files")));
        }
        let mut room = MAX_BYTES;
        for path in paths {
            match enclosure.read(&path, room).await {
                Ok(file) => {
                    room -= file.bytes.len() as u64;
                    copy.files.push(ScratchFile::default().path(path).content(file.bytes));
                }
                Err(error) => match error.code() {
                    ErrorCode::TooLarge => return Err(too_large(human_size(MAX_BYTES))),
                    ErrorCode::PathDenied | ErrorCode::BadPath | ErrorCode::NotFound => {
                        copy.notes.push(format!("left out: {}", error.message()));
                    }
                    _ => return Err(error),
                },
            }
        }
        Ok(copy)
    }

    async fn history(&self) -> Result<History> {
        let taken_up = Some(self.taken_up.0.load(Ordering::Relaxed)).filter(|number| *number > 0);
        Ok(History::default().numbers(self.stored(Store::numbers).await?).offered(self.pinned.or(taken_up)))
    }

    async fn version(&self, number: u64) -> Result<Version> {
        self.stored(move |store| store.version(number)).await
    }

    async fn files(&self, number: u64) -> Result<Vec<ScratchFile>> {
        self.stored(move |store| store.files(number)).await
    }

    async fn publish(&self, request: Publish) -> Result<u64> {
        let number = self.stored(move |store| store.add(request)).await?;
        self.taken_up.0.fetch_max(number, Ordering::Relaxed);
        Ok(number)
    }

    async fn prepare_data(&self) -> Result<()> {
        self.stored(|store| store.prepare_data().and_then(|()| home::check_room(&store.0.path(LASTING_HOME)?))).await
    }
}
