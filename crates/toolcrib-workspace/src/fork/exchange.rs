//! Turns a merge or an update into one ordinary change, and keeps the ancestor in step with it.
//!
//! The change goes through a file backend like a tool's, so it is all or nothing, can be undone, and meets the same
//! guards. What those would refuse is left out beforehand, is named, and stays the source's unmerged work.
//!
//! ```text
//! let mut exchange = fork.plan(Direction::Merge)?;    // stop here if it has conflicts
//! let (change, contents) = exchange.begin()?;
//! …                                                   // commit the change
//! exchange.finish();
//! ```

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use toolcrib_core::files::{ChangeSet, Expect, Operation, Remove, Write};
use toolcrib_core::text::decode;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs::remove_tree;

use super::ancestor::{Outcome, Sync};
use super::comparison::lists_dependencies;
use super::merge::{Conflict, Edit, LABELS, Merge, New, PARENT_SUFFIX};
use super::moves::Moves;
use super::tree::{Entry, Node, Place, Tree, at};
use super::{Comparison, Direction, Fork, layer};
use crate::change::diff::MAX_COMPARED_BYTES;
use crate::classifier::Class;
use crate::store::AnyPath;

/// New contents travel in the change itself until they add up to this. The rest are spooled.
const MAX_HELD_BYTES: u64 = 64 << 20;
/// A smaller file is never spooled, since each spool holds a descriptor.
const MIN_SPOOLED_BYTES: u64 = 256 << 10;

/// A path, and what is the matter with it.
pub struct Finding {
    pub path: String,
    pub reason: String,
}

/// A file whose bytes the write at this place in the change must be given as a spool.
pub struct Content {
    pub operation: usize,
    pub file: File,
}

/// A merge or an update that has been worked out.
pub struct Exchange {
    fork: Fork,
    direction: Direction,
    sync: u64,
    change: ChangeSet,
    contents: Vec<Content>,
    /// The ignored files that a merge writes.
    ignored: Vec<OsString>,
    /// As in [`Sync::followed`].
    followed: Vec<(AnyPath, AnyPath)>,
    /// What the change writes or removes.
    pub paths: Vec<String>,
    /// A merge that has any must not be made. An update marks them.
    pub conflicts: Vec<Finding>,
    pub left_out: Vec<Finding>,
    /// The lists of dependencies that the change alters, and the directories that the source installed packages in.
    pub stale_dependencies: Vec<String>,
}

fn finding(path: &OsStr, reason: impl Into<String>) -> Finding {
    Finding { path: path.to_string_lossy().into_owned(), reason: reason.into() }
}

impl Fork {
    /// Call it under the fork's lock, when neither side has an interrupted change.
    pub fn plan(mut self, direction: Direction) -> Result<Exchange> {
        let sync = self.settle_syncs()?;
        let comparison = self.compare()?;
        let mut exchange = Exchange {
            change: ChangeSet::default().tool(self.label(direction)),
            fork: self,
            direction,
            sync,
            contents: Vec::new(),
            ignored: Vec::new(),
            followed: Vec::new(),
            paths: Vec::new(),
            conflicts: Vec::new(),
            left_out: Vec::new(),
            stale_dependencies: Vec::new(),
        };
        exchange.work_out(&comparison).map_err(|error| comparison.fork.failure(error))?;
        Ok(exchange)
    }
}

impl Exchange {
    fn work_out(&mut self, comparison: &Comparison) -> io::Result<()> {
        let ancestor = &comparison.ancestor;
        let mut parent = self.fork.store.scan(self.fork.root())?;
        if let Some(mut selection) = self.fork.record.pod.clone().filter(|_| self.direction == Direction::Update) {
            selection.narrow(self.fork.site(), self.fork.root(), &mut parent.tree);
        }
        if let Some(closed) = parent.unreadable.iter().find(|path| ancestor.beneath(path).next().is_some()) {
            return Err(at(closed.as_ref())(io::ErrorKind::PermissionDenied.into()));
        }
        let (live, target) = match self.direction {
            Direction::Merge => (&comparison.files, &parent.tree),
            Direction::Update => (&parent.tree, &comparison.files),
        };

        let changes = comparison.changes_in(live)?;
        let mut paths = self.allowed(changes.work, ancestor, live, target);
        let source = self.hold_still(live, &mut paths)?;

        let mut merge = Merge {
            ancestor,
            source: &source,
            target,
            source_moves: self.moves(&paths, ancestor, &source),
            target_moves: self.moves(&comparison.changes_in(target)?.work, ancestor, target),
            edits: Default::default(),
            conflicts: Default::default(),
            followed: Vec::new(),
        };
        merge.run(&paths)?;
        self.followed = merge.followed.drain(..).map(|(from, to)| (AnyPath(from.into()), AnyPath(to.into()))).collect();

        let unsettled = self.report_conflicts(&mut merge);
        if self.direction == Direction::Merge {
            self.find_unresolved(&paths, &merge)?;
        }
        self.keep_settled(&paths, &unsettled, ancestor)?;

        let manifests = merge.edits.keys().filter(|path| lists_dependencies(path.as_ref()));
        self.stale_dependencies = manifests.map(|path| path.to_string_lossy().into_owned()).collect();
        self.stale_dependencies.extend(changes.installs);
        self.build_change(merge)
    }

    /// Takes out of the sync what the target will not have.
    fn keep_settled(&self, paths: &[OsString], unsettled: &BTreeSet<OsString>, ancestor: &Tree) -> io::Result<()> {
        let layer = self.fork.sync_layer(self.sync);
        let mut rows = layer::read_manifest(&layer)?;
        // A deleted directory would take with it, from the ancestor, what was left out beneath it.
        let settled: BTreeSet<&OsString> = paths.iter().filter(|path| !unsettled.contains(*path)).collect();
        let left_out: BTreeSet<&OsStr> = self.left_out.iter().map(|finding| finding.path.as_ref()).collect();
        let is_settled = |path: &OsString| !left_out.contains(path.as_os_str()) && !unsettled.contains(path);
        rows.retain(|row| {
            let path: OsString = row.0.0.clone().into();
            match row.1 {
                Some(Node::Directory { .. }) => !unsettled.contains(&path),
                _ => settled.contains(&path) && ancestor.beneath(&path).all(|(inner, _)| is_settled(inner)),
            }
        });
        layer::write_manifest(&layer, &rows)
    }

    fn build_change(&mut self, mut merge: Merge) -> io::Result<()> {
        let mut held_bytes = 0;
        for (path, edit) in std::mem::take(&mut merge.edits) {
            self.add_operations(&path, edit, &merge, &mut held_bytes)?;
        }

        // What a directory holds must be removed before it is.
        let (mut removals, rest): (Vec<_>, Vec<_>) =
            self.change.operations.drain(..).enumerate().partition(|(_, it)| matches!(it, Operation::Remove(_)));
        removals.reverse();
        for content in &mut self.contents {
            content.operation = rest.partition_point(|(index, _)| *index < content.operation);
        }
        self.change.operations = rest.into_iter().chain(removals).map(|(_, operation)| operation).collect();
        Ok(())
    }

    /// The moves among one side's changed paths. An edit must not follow a file into an ignored backup.
    fn moves<'a>(&self, changed: &[OsString], ancestor: &'a Tree, side: &'a Tree) -> Moves<'a> {
        let mut lookup = self.fork.site().jail.classifier().lookup();
        let mut is_destination = |path: &OsString| {
            ancestor.get(path).is_none() && lookup.class_of(&self.fork.root().join(path), false) == Class::Work
        };
        let added = changed.iter().filter(|path| is_destination(path)).cloned().collect();
        let deleted = changed.iter().filter(|path| side.get(path).is_none_or(Entry::is_directory)).cloned().collect();
        Moves::new(ancestor, deleted, side, added)
    }

    /// Leaves out the paths that no tool could write either, and notes which of the rest git ignores.
    fn allowed(&mut self, mut paths: Vec<OsString>, ancestor: &Tree, source: &Tree, target: &Tree) -> Vec<OsString> {
        let fork = self.fork.clone();
        let jail = &fork.site().jail;
        let mut protections = jail.classifier().protections();
        let mut lookup = jail.classifier().lookup();
        let parent = if self.direction == Direction::Merge { target } else { source };
        // The pod's version of such a file lacks the secret, even if the parent has since moved or deleted its own.
        let is_withheld_from_pod = |path: &OsStr| {
            let Some(selection) = &fork.record.pod else { return false };
            let mut versions = [parent, ancestor].into_iter().filter_map(|tree| tree.get(path));
            versions.any(|entry| selection.withholds(fork.root(), path, entry).unwrap_or(true))
        };
        paths.retain(|path| {
            let absolute = fork.root().join(path);
            let is_directory = [source, target].iter().all(|tree| tree.get(path).is_none_or(Entry::is_directory));
            let is_read_only = |entry: &Entry| matches!(entry.node, Node::File { mode, .. } if mode & 0o222 == 0);
            let class = lookup.class_of(&absolute, is_directory);
            let reason = if class == Class::Secret {
                "it is on the deny list"
            } else if is_withheld_from_pod(path) {
                "it holds a secret that a pod is not given, so make that change by hand"
            } else if jail.check_unprotected(&mut protections, &absolute).is_err() {
                "git or a client would run it; `allow_protected` lets it through"
            } else if path.to_str().is_none() {
                "its name is not UTF-8"
            } else if target.get(path).is_some_and(is_read_only) {
                "the file that it would replace is read-only"
            } else if class == Class::Ignored && self.direction == Direction::Update {
                // With a new time, the parent's build outputs would pass for those of the fork's sources.
                "git ignores it"
            } else {
                self.ignored.extend((class == Class::Ignored).then(|| path.clone()));
                return true;
            };
            if !super::tree::are_equal(path, source.get(path), target.get(path)).unwrap_or(false) {
                self.left_out.push(finding(path, reason));
            }
            false
        });
        paths
    }

    /// Copies the source's work into the sync's layer, so that what is merged is just what the ancestor gains.
    fn hold_still(&mut self, live: &Tree, paths: &mut Vec<OsString>) -> io::Result<Tree> {
        let layer = self.fork.sync_layer(self.sync);
        // The ancestor needs the directories above a new file too.
        let above = paths.iter().flat_map(|path| Path::new(path).ancestors()).map(Path::as_os_str);
        let wanted = above.filter(|path| live.get(path).is_some()).chain(paths.iter().map(OsString::as_os_str));
        let wanted: Vec<OsString> = wanted.collect::<BTreeSet<_>>().into_iter().map(OsStr::to_owned).collect();

        let mut copied = layer::copy(live, &wanted, &layer.join("tree"), false)?;
        self.left_out.extend(copied.unreadable.iter().map(|path| finding(path, "it cannot be read")));
        copied.rows.retain(|row| !copied.unreadable.iter().any(|path| *path == row.0.0));
        paths.retain(|path| !copied.unreadable.contains(path));
        layer::write_manifest(&layer, &copied.rows)?;

        let mut source = live.clone();
        layer::apply(&layer, &mut source)?;
        Ok(source)
    }

    /// Returns the paths that the ancestor must not gain, because the target will not have the source's work on them.
    fn report_conflicts(&mut self, merge: &mut Merge) -> BTreeSet<OsString> {
        let (source, target) = match self.direction {
            Direction::Merge => ("the fork", "the parent"),
            Direction::Update => ("the parent", "the fork"),
        };
        let mut unsettled = BTreeSet::new();
        for (path, conflict) in std::mem::take(&mut merge.conflicts) {
            // Each fork that runs the tests writes its own coverage file, which must not stop a merge.
            if self.ignored.binary_search(&path).is_ok() {
                let beside: OsString = [&*path, PARENT_SUFFIX.as_ref()].into_iter().collect();
                merge.edits.remove(&path);
                merge.edits.remove(&beside);
                self.left_out.push(finding(&path, "git ignores it, and both have changed it"));
                unsettled.insert(path);
                continue;
            }

            let mut reason = match conflict {
                Conflict::Lines => "both have changed the same lines".to_owned(),
                Conflict::Whole => "both have changed it, and it cannot be merged by lines".to_owned(),
                Conflict::DeletedInSource => format!("{source} deleted or moved it, and {target} changed it"),
                Conflict::DeletedInTarget => format!("{target} deleted or moved it, and {source} changed it"),
                Conflict::Moved => "one moved it, and the other deleted it or moved it elsewhere".to_owned(),
                Conflict::InRenamedDirectory => "one added it, and the other renamed its directory".to_owned(),
                Conflict::Shape => "one has a file where the other has a directory".to_owned(),
            };
            if self.direction == Direction::Update {
                reason += &match conflict {
                    Conflict::Lines => "; edit between the markers".to_owned(),
                    Conflict::DeletedInSource => "; it was kept, so delete it if it should go".to_owned(),
                    Conflict::Moved => "; it was kept under each new name, so delete what should go".to_owned(),
                    Conflict::InRenamedDirectory => {
                        "; it is at the old path, so move it if it should follow".to_owned()
                    }
                    Conflict::Shape => "; move the fork's out of the way, and update again".to_owned(),
                    _ => format!("; the parent's is beside it as *{PARENT_SUFFIX}, which must go before a merge"),
                };
            }
            self.conflicts.push(finding(&path, reason));
            unsettled.extend((conflict == Conflict::Shape).then_some(path));
        }
        unsettled
    }

    /// Finds what an update left for the fork's agent to resolve.
    fn find_unresolved(&mut self, paths: &[OsString], merge: &Merge) -> io::Result<()> {
        if self.fork.record.syncs.iter().all(|sync| sync.direction != Direction::Update) {
            return Ok(());
        }
        let markers = [format!("<<<<<<< {}", LABELS.ours), format!(">>>>>>> {}", LABELS.theirs)];
        let count_markers = |tree: &Tree, path: &OsStr| -> io::Result<usize> {
            let Some(entry) = tree.get(path).filter(|it| it.size().is_some_and(|size| size <= 8 * MAX_COMPARED_BYTES))
            else {
                return Ok(0);
            };
            let bytes = entry.read(path)?;
            let is_marker = |line: &&str| markers.iter().any(|marker| marker == line);
            Ok(decode("", &bytes, None).map_or(0, |decoded| decoded.text.lines().filter(is_marker).count()))
        };
        for path in paths {
            if path.as_encoded_bytes().ends_with(PARENT_SUFFIX.as_bytes()) && merge.source.get(path).is_some() {
                self.conflicts.push(finding(path, "an update left it; take what is needed from it, and delete it"));
            } else if count_markers(merge.source, path)? > count_markers(merge.ancestor, path)? {
                self.conflicts.push(finding(
                    path,
                    "it still has the conflict markers of an update; edit it in the fork to resolve them",
                ));
            }
        }
        Ok(())
    }

    fn add_operations(&mut self, path: &OsStr, edit: Edit, merge: &Merge, held_bytes: &mut u64) -> io::Result<()> {
        // With this start, no name is taken for `~` or for a URI.
        let given = format!("./{}", path.to_string_lossy());
        let old = merge.target.get(path).map(|entry| &entry.node);
        let expect = edit.old_version.map_or(Expect::Anything, Expect::Version);
        let removal = Operation::Remove(Remove::default().path(&given).expect(expect.clone()));

        let mut spooled = None;
        let (bytes, mode) = match edit.new {
            New::File { bytes, mode } => (bytes, Some(mode)),
            New::Nothing => {
                self.change.operations.push(removal);
                self.paths.extend(merge.target.beneath(path).next().is_none().then(|| given[2..].to_owned()));
                return Ok(());
            }
            New::AsIn(from) => match merge.source.get(&from).map(|entry| (entry, &entry.node)) {
                Some((_, Node::Link { target })) => (self.link_for_target(&target.0), None),
                Some((entry, Node::File { mode, size })) => {
                    *held_bytes += size;
                    if *held_bytes > MAX_HELD_BYTES && *size >= MIN_SPOOLED_BYTES {
                        spooled = Some(entry.open(&from)?.0);
                        (Vec::new(), Some(*mode))
                    } else {
                        (entry.read(&from)?, Some(*mode))
                    }
                }
                _ => {
                    self.change.operations.extend(old.map(|_| removal));
                    self.change.operations.push(Operation::MakeDirectory(given.clone()));
                    self.paths.push(given[2..].to_owned());
                    return Ok(());
                }
            },
        };

        // A write keeps the mode of the file that it replaces, so any other change of mode takes a new file.
        let operations = &mut self.change.operations;
        let mut write = Write::default().path(&given).content(bytes).as_link(mode.is_none()).new_mode(mode);
        if matches!(old, Some(Node::File { mode: old_mode, .. }) if Some(*old_mode) == mode) {
            write.expect = expect;
        } else {
            operations.extend(old.map(|_| removal));
            write.expect = Expect::New;
        }
        self.contents.extend(spooled.map(|file| Content { operation: operations.len(), file }));
        operations.push(Operation::Write(write));
        self.paths.push(given[2..].to_owned());
        Ok(())
    }

    /// A link into the source's own tree must lead into the target's.
    fn link_for_target(&self, link: &Path) -> Vec<u8> {
        let copy = self.fork.other_path().unwrap_or_else(|| self.fork.root().to_owned());
        let (from, to) = match self.direction {
            Direction::Merge => (&*copy, self.fork.root()),
            Direction::Update => (self.fork.root(), &*copy),
        };
        let moved = link.strip_prefix(from).ok().filter(|_| from != to).map(|inside| to.join(inside));
        moved.as_deref().unwrap_or(link).as_os_str().as_encoded_bytes().to_vec()
    }

    /// Records that the change is about to be made, and gives it. It has no operations if there is nothing to change.
    pub fn begin(&mut self) -> Result<(ChangeSet, Vec<Content>)> {
        if self.direction == Direction::Merge && !self.conflicts.is_empty() {
            return Err(ErrorCode::Internal.with("a merge with conflicts cannot be made"));
        }
        let layer = self.fork.sync_layer(self.sync);
        if !layer::read_manifest(&layer).map_err(|error| self.fork.failure(error))?.is_empty() {
            let outcome = if self.change.operations.is_empty() {
                Outcome::Needless
            } else {
                Outcome::Begun(self.fork.next_change(self.direction)?)
            };
            let source_next_change = self.fork.next_change(self.direction.opposite())?;
            let followed = std::mem::take(&mut self.followed);
            self.fork.add_sync(Sync {
                number: self.sync,
                direction: self.direction,
                outcome,
                source_next_change,
                followed,
            })?;
        }
        Ok((std::mem::take(&mut self.change), std::mem::take(&mut self.contents)))
    }

    /// Call it once the change has been made. If it fails, the next merge or update does the same.
    pub fn finish(&mut self) {
        let _ = self.fork.settle_syncs();

        // A build output that was made from the fork's sources must not look newer than the parent's.
        let Ok(place) = Place::open(self.fork.root()) else { return };
        let written = Entry { node: Node::File { mode: 0, size: 0 }, stamp: 0, place };
        let changed: BTreeSet<&OsStr> = self.paths.iter().map(OsStr::new).collect();
        for path in self.ignored.iter().filter(|path| changed.contains(path.as_os_str())) {
            let _ = written.open(path).and_then(|(file, _)| file.set_modified(self.fork.created()));
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.fork.record.syncs.iter().all(|sync| sync.number != self.sync) {
            remove_tree(&self.fork.sync_layer(self.sync));
        }
    }
}
