//! Makes a change to the files, all or nothing.
//!
//! Under the workspace's lock, a change goes through four stages:
//!
//! 1. It is *planned* into steps. Every guard is checked, and the old bytes go into a draft record. [`Planner`] does this
//!    for the file tools, and [`undo`](crate::undo) for an undo. No file has been touched yet.
//! 2. The draft is sealed and renamed to `pending`.
//! 3. The steps are [applied](apply).
//! 4. The record is renamed into the history.
//!
//! So a `pending` record that nobody holds the lock for says all that [`recovery`] needs to know about a crash.

pub mod apply;
mod coverage;
pub mod diff;
mod headline;
mod operations;
mod planner;
mod planting;
pub mod recovery;
mod rollback;
mod spools;
mod spot;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::Committed;
use toolcrib_core::report::Note;
use toolcrib_core::{Call, Config, Error, Result, Session};
use toolcrib_sys::fs::Stat;

pub use coverage::{Area, AreaKind, Coverage};
pub(crate) use headline::headline;
pub use planner::{GitDirectories, Moving, Planner, check_directories_writable};
pub use spools::Spools;
pub use spot::{Spot, Unlocker, is_race, open_even_if_unreadable};

use crate::classifier::Class;
use crate::failure::failure;
use crate::history::{Author, Draft, Header, History, Record, Step, change_id, lock};
use crate::jail::Jail;
use crate::read::transcode::ReadFrom;
use crate::store::{MAX_CHUNK_BYTES, damaged};

/// The rules and the identity that one piece of work on the history runs under.
pub struct Context {
    pub jail: Arc<Jail>,
    pub coverage: Coverage,
    pub config: Arc<Config>,
    pub session: Session,
}

impl Context {
    pub fn new(jail: &Arc<Jail>, config: &Arc<Config>, session: &Session) -> Self {
        let coverage = Coverage::new(jail, config);
        Self { jail: jail.clone(), coverage, config: config.clone(), session: session.clone() }
    }

    /// The same, for work that was recorded under other settings.
    pub fn also_covering(&self, tops: Vec<PathBuf>) -> Self {
        let mut context = Self::new(&self.jail, &self.config, &self.session);
        context.coverage.add(tops);
        context
    }

    pub fn shown(&self, path: &Path) -> String {
        self.jail.display(path)
    }

    pub fn failure(&self, path: &Path, error: io::Error) -> Error {
        failure(&self.shown(path), error)
    }

    pub fn author(&self, tool: &str, call: &Call) -> Author {
        let session = self.session.id().to_owned();
        Author { tool: tool.to_owned(), session, agent: call.agent().map(str::to_owned), ..Author::default() }
    }

    /// The hashes of the old bytes that only ignored files need. Those in the record itself are too few to matter.
    pub fn ignored_hashes(&self, steps: &[Step], draft: &Draft) -> Vec<String> {
        let mut lookup = self.jail.classifier().lookup();
        let mut is_only_ignored = std::collections::BTreeMap::new();
        for step in steps {
            if let Step::Set { path, before, .. } = step
                && let Some(hash) = before.hash().filter(|hash| !draft.holds(hash))
            {
                *is_only_ignored.entry(hash).or_insert(true) &= lookup.class_of(&path.0, false) == Class::Ignored;
            }
        }

        // Bytes that were moved are not displaced. Without them an undo would remove the file and not put it back.
        for hash in steps.iter().flat_map(Step::effects).filter_map(|effect| effect.after.hash()) {
            is_only_ignored.remove(hash);
        }
        is_only_ignored.into_iter().filter(|(_, is_ignored)| *is_ignored).map(|(hash, _)| hash.to_owned()).collect()
    }
}

/// Where a step's new bytes come from.
#[derive(Default)]
pub enum Content<'a> {
    /// The change's own record, which saved them from another path.
    #[default]
    Saved,
    Given(Cow<'a, [u8]>),
    Spooled(Arc<File>),
    /// The record of a change that is being undone.
    Recorded(&'a Record),
}

/// What applying a step needs beyond what its record says.
#[derive(Default)]
pub struct Source<'a> {
    pub content: Content<'a>,
    /// The old file as it was when its bytes were saved.
    pub old_stat: Option<Stat>,
}

/// A change that has passed its guards.
#[derive(Default)]
pub struct Plan<'a> {
    pub steps: Vec<Step>,
    /// One for each step.
    pub sources: Vec<Source<'a>>,
    pub notes: Vec<Note>,
}

impl<'a> Plan<'a> {
    pub fn push(&mut self, step: Step, source: Source<'a>) {
        self.steps.push(step);
        self.sources.push(source);
    }

    /// What the steps would do, as a diff.
    pub fn diff(&self, context: &Context, old_bytes: impl Fn(usize) -> Option<Vec<u8>>) -> String {
        diff::render(context, &self.steps, |index, hash| {
            if matches!(&self.steps[index], Step::Set { before, .. } if before.hash() == Some(hash)) {
                return old_bytes(index);
            }
            match &self.sources[index].content {
                Content::Saved => None,
                Content::Given(bytes) => Some(bytes.to_vec()),
                Content::Spooled(file) => {
                    let mut bytes = Vec::new();
                    ReadFrom::new(file, 0).read_to_end(&mut bytes).ok().map(|_| bytes)
                }
                Content::Recorded(record) => record.read_to_vec(hash).ok(),
            }
        })
    }

    /// Saves what the steps write too, for later diffs. Large files are saved only `with_large`, for a snapshot's sake.
    pub fn save_new_contents(&self, context: &Context, draft: &mut Draft, with_large: bool) -> Result<()> {
        for (step, source) in self.steps.iter().zip(&self.sources) {
            let Step::Set { path, after, .. } = step else { continue };
            let Some(hash) = after.hash().filter(|hash| !draft.holds(hash)) else { continue };

            let saved = match &source.content {
                Content::Given(bytes) if with_large || bytes.len() <= MAX_CHUNK_BYTES => draft.save_bytes(bytes),
                // What another record holds itself would go when that record is evicted.
                Content::Recorded(record) if record.header.blobs.contains_key(hash) => {
                    record.read_to_vec(hash).and_then(|bytes| draft.save_bytes(&bytes))
                }
                _ => continue,
            };
            let checked = saved.and_then(|saved| if saved.hash == hash { Ok(()) } else { Err(damaged()) });
            checked.map_err(|error| context.failure(&path.0, error))?;
        }
        Ok(())
    }
}

/// Stages 2 to 4. `header` lacks only its steps.
pub fn commit(context: &Context, history: &mut History, plan: Plan, draft: Draft, header: Header) -> Result<Committed> {
    lock::announce_session(history.directory(), &context.session)?;
    let ignored = context.ignored_hashes(&plan.steps, &draft);
    let header = Header { steps: plan.steps, ignored, ..header };

    let _writing = lock::delay_exit();
    let record = history.make_pending(draft, header)?;
    if let Err(stopped) = apply::all(context, &record.header, Some(&record), &plan.sources) {
        return Err(recovery::abandon(context, history, &record, stopped));
    }
    if let Err(error) = recovery::finish(context, history, &record) {
        let stopped = apply::Stopped { steps_done: record.header.steps.len(), error };
        return Err(recovery::abandon(context, history, &record, stopped));
    }
    Ok(Committed::default().id(change_id(record.number)).notes(plan.notes))
}
