//! Forks, as the command line, the packages and the tools use them.
//!
//! `toolcrib_workspace::fork` keeps forks and plans their merges. [`Forks`] adds what that crate cannot do: it starts
//! the processes that work inside a fork, commits a merge or an update through a file backend, and has git bring
//! commits across. [`report`] says what happened, [`process`] puts a toolbox in a fork, and [`pod`] runs one in
//! Kubernetes.

mod pod;
pub(crate) mod process;
mod report;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::call::Event;
use toolcrib_core::config::Settings;
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::files::{FileBackend, Operation, ReadBytes};
use toolcrib_core::text::{counted, first_few};
use toolcrib_core::{Bytes, Call, ErrorCode, Ports, Result, Session, blocking};
use toolcrib_exec::{CommitImporter, helper};
use toolcrib_pod::{Plan, Pod};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::{Commits, Comparison, Content, Created, Direction, Exchange, Form, Store};

use crate::remote::wire::VERSION;

pub use pod::WrappedInPod;
pub use process::{enter, is_elsewhere, run_if_helper};
pub use report::Report;

const SPOOL_CHUNK_BYTES: u64 = 8 << 20;

/// The forks of one workspace.
pub struct Forks {
    settings: Settings,
    site: Site,
    ports: Arc<Ports>,
    store: Store,
}

impl Forks {
    /// `runtime` is the parent's, and was built from `settings` in `session`.
    pub fn new(settings: Settings, runtime: Runtime, session: &Session) -> Result<Self> {
        if runtime.config.fork.is_some() {
            return Err(ErrorCode::Unavailable.with("this is a fork, which has no forks of its own; ask its parent"));
        }
        if !runtime.config.backend_command.is_empty() {
            return Err(
                ErrorCode::Unavailable.with("forks are made where the files are, not through `backend_command`")
            );
        }
        let site = Site::new((*runtime.config).clone(), session)?;
        Ok(Self { settings, store: Store::open(&site)?, site, ports: runtime.ports })
    }

    /// The settings of a toolbox that works in a fork.
    pub fn settings_for(&self, name: &str) -> Settings {
        self.settings.clone().root(self.site.jail.root_path().unwrap_or("".as_ref())).set("fork", name)
    }

    pub fn names(&self) -> Vec<String> {
        self.store.names()
    }

    async fn in_store<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Store, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        let name = name.to_owned();
        blocking(move || work(&store, &name)).await
    }

    /// With an image, here or in the settings, the fork runs in a pod.
    pub async fn create(&self, name: &str, image: Option<&str>) -> Result<Report> {
        self.store.check_free(name)?;
        if let Some(image) = image.or(self.site.config.pod.image.as_deref()) {
            return self.create_in_pod(name, image).await;
        }
        let program = helper::program_for_forks(&self.site)?;
        Ok(report::created(&self.freeze(name, move |trial| process::local_form(&program, trial)).await?))
    }

    async fn freeze(&self, name: &str, choose_form: impl FnOnce(&Path) -> Form + Send + 'static) -> Result<Created> {
        let _no_changes = self.site.journal().exclude_changes(self.ports.call()).await?;
        self.in_store(name, move |store, name| store.create(name, choose_form)).await
    }

    async fn create_in_pod(&self, name: &str, image: &str) -> Result<Report> {
        let plan = Plan::new(&self.site, name, image).await?;
        // From here on, a cancellation has something to clear away.
        let call = self.ports.call();
        let _hold = call.hold()?;
        let created = self.freeze(name, |_| Form::Pod).await?;

        let mut pod = Pod::planned(&self.site, &created.fork, plan, VERSION);
        let started = async {
            let _lock = self.in_store(name, |store, name| store.get(name)?.lock_pod()).await?;
            pod.start(call).await
        };
        match started.await {
            Ok(blanked) => report::created_in_pod(&created, &pod, &blanked),
            Err(error) => {
                let _ = self.in_store(name, |store, name| store.remove(name, store.shut(name)?)).await;
                Err(error)
            }
        }
    }

    /// One line about a fork: its age, whether it is in use, and what it has changed.
    pub async fn describe(&self, name: &str) -> Result<Report> {
        let pod = self.pod_of(name)?;
        self.in_store(name, move |store, name| report::listed(&store.get(name)?, pod.as_ref())).await
    }

    fn pod_of(&self, name: &str) -> Result<Option<Pod>> {
        Pod::of(&self.site, &self.store.get(name)?, VERSION)
    }

    pub async fn diff(&self, name: &str) -> Result<Report> {
        self.in_store(name, |store, name| report::diff(name, &store.get(name)?.compare()?)).await
    }

    /// Merges a fork into its parent as one change. On a conflict it changes nothing.
    pub async fn merge(&self, name: &str) -> Result<Report> {
        let _lock = self.in_store(name, |store, name| store.lock_fork(name)).await?;
        if self.store.get(name)?.is_half_changed() {
            self.inside(name, |_| async { Ok(()) }).await?;
        }
        let parent = self.ports.get::<dyn FileBackend>()?;
        recover(&*parent).await;

        let mut exchange = self.in_store(name, |store, name| store.get(name)?.plan(Direction::Merge)).await?;
        if !exchange.conflicts.is_empty() {
            return Err(report::refusal(name, &exchange));
        }
        let change = commit(&mut exchange, &*parent).await?;
        if let Some(id) = &change {
            self.ports.call().report(Event::Changed(id.clone()));
        }

        let mut report = report::exchanged(name, Direction::Merge, &exchange, change);
        // The files are merged by now, so a failure here is only a note. The fork still has the commits.
        let comparison = self.in_store(name, |store, name| store.get(name)?.compare()).await;
        if let Err(error) = async { self.import_commits(name, comparison?, &mut report).await }.await {
            report.add(format!("Its commits are still only in the fork: {}", error.message()));
        }
        Ok(report)
    }

    /// Brings the parent's work into a fork as one change in the fork's history, and marks the conflicts there.
    pub async fn update(&self, name: &str) -> Result<Report> {
        let _lock = self.in_store(name, |store, name| store.lock_fork(name)).await?;
        recover(&*self.ports.get::<dyn FileBackend>()?).await;
        self.inside(name, |fork| async move {
            let mut exchange = self.in_store(name, |store, name| store.get(name)?.plan(Direction::Update)).await?;
            let change = commit(&mut exchange, &*fork).await?;
            Ok(report::exchanged(name, Direction::Update, &exchange, change))
        })
        .await
    }

    /// Runs `work` on the fork's files, once the fork has recovered from any interrupted change.
    async fn inside<T, F: Future<Output = Result<T>>>(
        &self,
        name: &str,
        work: impl FnOnce(Arc<dyn FileBackend>) -> F,
    ) -> Result<T> {
        let session = Session::default();
        let settings = self.settings_for(name).exec(true);
        let mut ports = Ports::default();
        process::connect(crate::settings::load(&settings)?, &settings, &session, &mut ports)?;
        // The ids of the fork's changes mean nothing in the parent's history.
        let outer = self.ports.call().clone();
        let pass_on = move |event: &Event| {
            if !matches!(event, Event::Changed(_)) {
                outer.report(event.clone());
            }
        };
        let files = ports.serving(&Call::new(None, Arc::new(pass_on))).get::<dyn FileBackend>()?;

        let outcome = async {
            files.changes(1).await?;
            recover(&*files).await;
            work(files.clone()).await
        };
        let outcome = outcome.await;
        session.close().await;
        outcome
    }

    /// Fails if dropping the fork would lose work.
    pub async fn check_droppable(&self, name: &str) -> Result<()> {
        self.in_store(name, check_droppable).await
    }

    /// Removes a fork. Its commits go to a branch first, even with `force`.
    pub async fn remove(&self, name: &str, force: bool) -> Result<Report> {
        let _lock = self.in_store(name, |store, name| store.lock_fork(name)).await?;
        // From here on nobody works in it, so nothing can be added after it has been looked at.
        let door = self.in_store(name, |store, name| store.shut(name)).await?;
        if let Ok(Some(pod)) = self.pod_of(name) {
            // Even a forced drop keeps the commits, so it wants the newest too.
            let fetched = pod::copy_back_leftovers(&self.site, pod, self.ports.call()).await;
            fetched.or_else(|error| if force { Ok(()) } else { Err(error) })?;
        }
        if !force {
            self.check_droppable(name).await?;
        }

        let mut report = Report::new(name, format!("Dropped the fork {name}."));
        let comparison = self.in_store(name, |store, name| store.get(name)?.compare()).await;
        match async { self.import_commits(name, comparison?, &mut report).await }.await {
            Err(error) if force => report.add(format!("Any commits in it were not kept: {}", error.message())),
            outcome => outcome?,
        }
        self.delete_pod(name, force, &mut report).await?;
        self.in_store(name, move |store, name| store.remove(name, door)).await?;
        Ok(report)
    }

    async fn delete_pod(&self, name: &str, force: bool, report: &mut Report) -> Result<()> {
        if !self.store.get(name).is_ok_and(|fork| fork.is_in_pod()) {
            return Ok(());
        }
        // A `fork new` that is still under way gets to finish first.
        let _lock = self.in_store(name, |store, name| store.get(name)?.lock_pod()).await?;
        let pod = match self.pod_of(name) {
            Ok(Some(pod)) => pod,
            Err(_) if force => {
                report.add("Its pod's name is lost. Look for it with: kubectl get pods -l toolcrib/fork".to_owned());
                return Ok(());
            }
            other => return other.map(drop),
        };
        match pod.delete().await {
            Ok(()) => report.add(format!("Deleted its pod {}.", pod.name())),
            Err(_) if force => report.add(pod.how_to_delete()),
            Err(error) => {
                let reason = error.message();
                return Err(ErrorCode::IoError
                    .with(format!("cannot delete the pod {}, so `{name}` was kept: {reason}", pod.name())));
            }
        }
        Ok(())
    }

    async fn import_commits(&self, name: &str, comparison: Comparison, report: &mut Report) -> Result<()> {
        let importer = self.ports.get::<CommitImporter>()?;
        let mut homeless = Vec::new();
        let find = move || {
            let found = comparison.commits()?;
            found.iter().try_for_each(Commits::keep_large_files).map(|()| found)
        };
        for commits in blocking(find).await? {
            let Some(git_dir) = &commits.git_dir else {
                homeless.push(commits.shown);
                continue;
            };
            for imported in importer.import(name, git_dir, &commits).await? {
                report.add_branch(imported, &commits.shown);
            }
        }
        if homeless.is_empty() {
            return Ok(());
        }
        Err(ErrorCode::Conflict.with(format!(
            "the parent has no repository at {} to take the commits that `{name}` has there",
            homeless.join(", ")
        )))
    }
}

fn check_droppable(store: &Store, name: &str) -> Result<()> {
    let paths = store.get(name)?.compare()?.unmerged_paths()?;
    if paths.is_empty() {
        return Ok(());
    }
    Err(ErrorCode::Conflict.with(format!(
        "`{name}` holds work on {} that was not merged: {}. Merge it, or drop it with force. What a merge leaves out must be copied by hand",
        counted(paths.len(), "file"),
        first_few(&paths, 10, paths.len())
    )))
}

/// A backend deals with an interrupted change before it reads anything for a new one.
async fn recover(files: &dyn FileBackend) {
    let _ = files.read_bytes(ReadBytes::default().path(".").for_change(true)).await;
}

/// Makes the exchange's change, and returns its id if there was anything to change.
async fn commit(exchange: &mut Exchange, files: &dyn FileBackend) -> Result<Option<String>> {
    let (mut change, contents) = exchange.begin()?;
    if change.operations.is_empty() {
        return Ok(None);
    }

    let mut spools = Vec::new();
    let committed = async {
        for Content { operation, file } in contents {
            let id = files.spool(None, Bytes::default()).await?;
            spools.push(id);
            loop {
                let mut chunk = Vec::new();
                let read = (&file).take(SPOOL_CHUNK_BYTES).read_to_end(&mut chunk);
                if read.map_err(|error| ErrorCode::IoError.with(format!("cannot read a fork's file: {error}")))? == 0 {
                    break;
                }
                files.spool(Some(id), Bytes(chunk)).await?;
            }
            if let Some(Operation::Write(write)) = change.operations.get_mut(operation) {
                write.spool = Some(id);
            }
        }
        files.commit(change).await
    };
    let committed = committed.await;
    for id in spools {
        files.release(id);
    }

    let id = committed?.id;
    exchange.finish();
    Ok(id)
}
