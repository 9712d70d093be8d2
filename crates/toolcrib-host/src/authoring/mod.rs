//! The backend for authored tools: Python functions that a model writes, tries and publishes as tools.
//!
//! It reads the *working copy* in `tools_dir`, and keeps published versions in the [`store`]. It runs none of their
//! code, which the tools do through the process port.

mod home;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use toolcrib_core::authoring::{AuthoringBackend, History, Publish, Version, WorkingCopy};
use toolcrib_core::process::ScratchFile;
use toolcrib_core::report::{AuthoringCause, HostNote, Quota};
use toolcrib_core::{ErrorCode, Ports, Result, blocking};
use toolcrib_exec::LASTING_HOME;
use toolcrib_workspace::Site;

use crate::jailed_directory::JailedDirectory;
use store::Store;

const DEFAULT_DIRECTORY: &str = ".toolcrib/tools";
const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 8 << 20;

/// The version that a session offers unless `tools_version` pins one: the newest at its start, or its own last publish.
/// 0 is none.
#[derive(Default)]
struct OfferedVersion(AtomicU64);

/// Installs the authoring port if it is switched on, and returns warnings for the operator.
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
    let offered = site.session.state::<OfferedVersion>();
    match store.numbers() {
        Ok(numbers) => offered.0.store(numbers.last().copied().unwrap_or(0), Ordering::Relaxed),
        Err(error) => warnings.push(error.message().to_owned()),
    }

    let default = || site.jail.root_path().map(|root| root.join(DEFAULT_DIRECTORY));
    let directory = config.tools_dir.clone().map_or_else(default, Ok);
    let pinned = config.tools_version;
    let backend = LocalAuthoring { site: site.clone(), directory, store, pinned, offered };
    ports.set::<dyn AuthoringBackend>(Arc::new(backend));
    warnings
}

struct LocalAuthoring {
    site: Site,
    directory: Result<PathBuf>,
    store: Store,
    pinned: Option<u64>,
    offered: Arc<OfferedVersion>,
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
        let path = self.directory.clone()?;
        let mut copy = WorkingCopy::default().directory(self.site.jail.display(&path));
        let directory = match JailedDirectory::open(&self.site, &path).await {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(copy),
            opened => opened?,
        };
        let too_large =
            |quota| Err(AuthoringCause::WorkingCopyTooLarge { directory: directory.shown.clone(), quota }.into());

        let files = directory.list(MAX_FILES).await?;
        if files.paths.len() + files.unlisted > MAX_FILES {
            return too_large(Quota::Files(MAX_FILES));
        }

        let mut room = MAX_BYTES;
        for path in files.paths {
            match directory.read(&path, room).await {
                Ok(file) => {
                    room -= file.bytes.len() as u64;
                    copy.files.push(ScratchFile::default().path(path).content(file.bytes));
                }
                Err(error) => match error.code() {
                    ErrorCode::TooLarge => return too_large(Quota::Bytes(MAX_BYTES)),
                    ErrorCode::PathDenied | ErrorCode::BadPath | ErrorCode::NotFound => {
                        copy.notes.push(HostNote::FileLeftOut(error).into());
                    }
                    _ => return Err(error),
                },
            }
        }
        Ok(copy)
    }

    async fn history(&self) -> Result<History> {
        let offered = Some(self.offered.0.load(Ordering::Relaxed)).filter(|number| *number > 0);
        Ok(History::default().numbers(self.stored(Store::numbers).await?).offered(self.pinned.or(offered)))
    }

    async fn version(&self, number: u64) -> Result<Version> {
        self.stored(move |store| store.version(number)).await
    }

    async fn files(&self, number: u64) -> Result<Vec<ScratchFile>> {
        self.stored(move |store| store.files(number)).await
    }

    async fn publish(&self, request: Publish) -> Result<u64> {
        let number = self.stored(move |store| store.add(request)).await?;
        self.offered.0.fetch_max(number, Ordering::Relaxed);
        Ok(number)
    }

    async fn prepare_data(&self) -> Result<()> {
        self.stored(|store| store.prepare_data().and_then(|()| home::check_room(&store.0.path(LASTING_HOME)?))).await
    }
}
