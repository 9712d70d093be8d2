//! The local file backend.

use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::files::{
    Change, ChangeSet, Checkpoint, Committed, FileBackend, FileBytes, Found, Lines, Listing, Operation, ReadBytes,
    ReadLines, Review, Reviewed, Search, Undo, Undone, Walk,
};
use toolcrib_core::{Bytes, Call, Ports, Result, blocking};

use crate::Site;
use crate::cancellation::{Cancellation, run_cancellable};
use crate::gate::Gate;
use crate::jail::locate::Lookup;
use crate::journal::Journal;
use crate::read::cached::CachedReads;
use crate::read::{self, lines};
use crate::search::{Tree, grep, listing};

/// Installs the backend. If the gate is open it first recovers an interrupted change. It returns what to say of one.
pub fn install(site: &Site, ports: &mut Ports) -> Vec<String> {
    let journal = site.journal();
    let warnings = journal.recover_at_start();
    let index = site.workspace.index(&site.jail, &site.config, &site.state);
    let tree = Arc::new(Tree { jail: site.jail.clone(), config: site.config.clone(), index });
    let cached_reads = Arc::new(CachedReads::default());
    ports.set_per_call::<dyn FileBackend>(move |call| {
        Arc::new(LocalFiles {
            tree: tree.clone(),
            cached_reads: cached_reads.clone(),
            journal: journal.clone(),
            call: call.clone(),
        })
    });
    warnings
}

struct LocalFiles {
    tree: Arc<Tree>,
    cached_reads: Arc<CachedReads>,
    journal: Journal,
    call: Call,
}

impl LocalFiles {
    async fn reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tree, &Cancellation) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.journal.settled().await;
        let tree = self.tree.clone();
        run_cancellable(move |cancellation| work(&tree, cancellation)).await
    }

    async fn window(&self, request: ReadLines) -> Result<Lines> {
        self.journal.settled().await;
        if let Some(reply) = self.cached_reads.read_lines(&self.tree.jail, &request) {
            return reply;
        }

        let jail = self.tree.jail.clone();
        let cached_reads = self.cached_reads.clone();
        run_cancellable(move |cancellation| {
            cached_reads.prepare(&jail);
            lines::read(&jail, &request, cancellation)
        })
        .await
    }

    async fn changing<T: Send + 'static>(
        &self,
        work: impl Fn(&Journal, &Gate) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let work = Arc::new(work);
        let attempt = |gate| {
            let work = work.clone();
            self.journalled(move |journal| work(journal, &gate))
        };
        Gate::run(&self.call, attempt).await
    }

    async fn journalled<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Journal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let journal = self.journal.clone();
        blocking(move || work(&journal)).await
    }
}

#[async_trait]
impl FileBackend for LocalFiles {
    async fn resolve(&self, paths: Vec<String>) -> Result<Vec<String>> {
        self.reading(move |tree, _| {
            let key = |path: &String| Ok(tree.jail.locate(path, Lookup::default())?.absolute().display().to_string());
            paths.iter().map(key).collect()
        })
        .await
    }

    async fn read_lines(&self, request: ReadLines) -> Result<Lines> {
        let remember = request.remember;
        let lines = self.window(request).await?;
        if remember {
            self.journal.remember(&self.call, &lines.path, lines.version.clone());
        }
        Ok(lines)
    }

    async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes> {
        let journal = self.journal.clone();
        let call = self.call.clone();
        self.reading(move |tree, _| {
            if request.for_change {
                journal.recover_before_reading()?;
            }
            let file = read::bytes(&tree.jail, &request)?;
            if request.to_overwrite {
                journal.check_seen(&call, &file, request.outside_jail)?;
            }
            if request.remember {
                journal.remember(&call, &file.path, file.version.clone());
            }
            Ok(file)
        })
        .await
    }

    async fn walk(&self, request: Walk) -> Result<Listing> {
        self.reading(move |tree, cancellation| listing::list(tree, &request, cancellation)).await
    }

    async fn search(&self, request: Search) -> Result<Found> {
        self.reading(move |tree, cancellation| grep::run(tree, &request, cancellation)).await
    }

    async fn commit(&self, change: ChangeSet) -> Result<Committed> {
        self.changing(move |journal, gate| {
            let committed = journal.commit(&change, gate)?;
            for operation in change.operations.iter().filter(|_| !change.dry_run) {
                let lookup = Lookup { outside_jail: change.outside_jail, ..Lookup::default() };
                if let Operation::Write(write) = operation
                    && write.remember
                    && let Ok(written) = journal.jail.locate(&write.path, lookup)
                {
                    journal.remember(&gate.call, &written.shown, read::content_version(&write.content));
                }
            }
            Ok(committed)
        })
        .await
    }

    async fn spool(&self, id: Option<u64>, bytes: Bytes) -> Result<u64> {
        self.journalled(move |journal| journal.spools().append(id, &bytes)).await
    }

    fn release(&self, id: u64) {
        self.journal.spools().release(id);
    }

    async fn changes(&self, limit: usize) -> Result<Vec<Change>> {
        let call = self.call.clone();
        self.journalled(move |journal| journal.changes(limit, &call)).await
    }

    async fn undo(&self, request: Undo) -> Result<Undone> {
        self.changing(move |journal, gate| journal.undo(&request, gate)).await
    }

    async fn review(&self, request: Review) -> Result<Reviewed> {
        let call = self.call.clone();
        self.journalled(move |journal| journal.review(&request, &call)).await
    }

    async fn checkpoint(&self, request: Checkpoint) -> Result<Committed> {
        let call = self.call.clone();
        self.journalled(move |journal| journal.checkpoint(&request, &call)).await
    }
}
