//! A layer: copies of some of a tree's entries, and a manifest that lists them and what was deleted.
//!
//! ```text
//! LAYER/tree/       the copies, at their own paths, with their modes and modification times
//! LAYER/manifest    JSON: a list of [path, what is there or null, the stamp of the original]
//! ```
//!
//! A stack of layers gives a whole [`Tree`] from its manifests alone. No layer changes once it is written.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use toolcrib_sys::fs::{self as sys, Stat};
use toolcrib_sys::sandbox::layers;

use super::tree::{Entry, Node, Place, Tree, at, is_passed_over};
use crate::recording::parallel;
use crate::stamp::stamp;
use crate::store::AnyPath;

/// One thread copies this many entries in a row, which mostly share a directory.
const BATCH: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Row(pub AnyPath, pub Option<Node>, pub u64);

pub fn read_manifest(layer: &Path) -> io::Result<Vec<Row>> {
    let path = layer.join("manifest");
    fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(at(&path))
}

pub fn write_manifest(layer: &Path, rows: &[Row]) -> io::Result<()> {
    replace(&layer.join("manifest"), &serde_json::to_vec(rows)?)
}

/// Writes a file so that a reader, even after a crash, finds all of the old one or all of the new one.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft, path)
}

/// Lays a layer over `tree`.
pub fn apply(layer: &Path, tree: &mut Tree) -> io::Result<()> {
    apply_rows(layer, read_manifest(layer)?, tree)
}

pub fn apply_rows(layer: &Path, rows: impl IntoIterator<Item = Row>, tree: &mut Tree) -> io::Result<()> {
    let place = Place::open(&layer.join("tree"))?;
    for Row(path, node, stamp) in rows {
        tree.set(path.0.into(), node.map(|node| Entry { node, stamp, place: place.clone() }));
    }
    Ok(())
}

/// What [`copy`] did.
pub struct Copied {
    /// One for each path, in order.
    pub rows: Vec<Row>,
    /// The files that this user may not read. Their rows say that nothing is there.
    pub unreadable: Vec<OsString>,
}

/// Copies what `source` has at `paths` into the new directory `top`. With `whiteouts`, an overlay can mount the result.
pub fn copy(source: &Tree, paths: &[OsString], top: &Path, whiteouts: bool) -> io::Result<Copied> {
    fs::create_dir_all(top)?;
    let destination = sys::open_directory_by_path(top)?;

    let is_directory = |path: &OsStr| source.get(path).is_some_and(Entry::is_directory);
    let mut directories: BTreeSet<&OsStr> = BTreeSet::new();
    for path in paths {
        for above in Path::new(path).ancestors().map(Path::as_os_str).filter(|above| is_directory(above)) {
            if !directories.insert(above) {
                break;
            }
        }
    }
    for directory in &directories {
        sys::create_directory(&destination, directory, 0o700).map_err(at(directory.as_ref()))?;
    }

    let can_clone = AtomicBool::new(true);
    let batches: Vec<&[OsString]> = paths.chunks(BATCH).collect();
    let outcomes = parallel::map(&batches, |_, batch| {
        let copy_one = |path: &OsString| match copy_entry(source.get(path), path, &destination, &can_clone) {
            Err(error) if !is_passed_over(&error) => Err(at(path.as_ref())(error)),
            outcome => Ok(outcome),
        };
        batch.iter().map(copy_one).collect::<io::Result<Vec<_>>>()
    })?;

    let mut copied = Copied { rows: Vec::new(), unreadable: Vec::new() };
    for (path, outcome) in paths.iter().zip(outcomes.into_iter().flatten()) {
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            copied.unreadable.push(path.clone());
        }
        let row = outcome.unwrap_or_else(|_| Row(AnyPath(path.into()), None, 0));
        let parent = Path::new(path).parent().unwrap_or(Path::new("")).as_os_str();
        if whiteouts && row.1.is_none() && (parent.is_empty() || directories.contains(parent)) {
            layers::make_whiteout(&top.join(path))?;
        }
        copied.rows.push(row);
    }

    // A directory gets its time and mode last, since filling it changes the one and may need another of the other.
    for directory in directories.into_iter().rev() {
        let Some(Entry { node: Node::Directory { mode }, place, .. }) = source.get(directory) else { continue };
        let copy = File::from(sys::open_directory(&destination, directory.as_ref())?);
        if let Ok(modified) = place.path.join(directory).symlink_metadata().and_then(|about| about.modified()) {
            copy.set_modified(modified)?;
        }
        sys::set_permissions(&copy, mode | 0o500)?;
    }
    Ok(copied)
}

fn copy_entry(entry: Option<&Entry>, path: &OsStr, top: &OwnedFd, can_clone: &AtomicBool) -> io::Result<Row> {
    let row = |node: Option<Node>, stamp: u64| Row(AnyPath(path.into()), node, stamp);
    let Some(entry) = entry else { return Ok(row(None, 0)) };
    match &entry.node {
        Node::Directory { .. } => {}
        Node::Link { target } => sys::create_symlink(top, path, &target.0)?,
        Node::File { .. } => {
            let (original, stat) = entry.open(path)?;
            let is_clone = can_clone.load(Ordering::Relaxed) && sys::clone_file(&original, top, path).is_ok();
            let (copy, size) = if is_clone {
                sys::open_file(top, path).map(|(copy, stat)| (copy, stat.size()))?
            } else {
                can_clone.store(false, Ordering::Relaxed);
                let copy = sys::create_file(top, path, 0o600)?;
                let size = copy_bytes(&original, &stat, &copy)?;
                (copy, size)
            };

            // Build tools go by these times, so with them a cache stays warm.
            let mode = stat.permissions() & 0o777;
            copy.set_times(FileTimes::new().set_modified(original.metadata()?.modified()?))?;
            sys::set_permissions(&copy, mode)?;
            let is_as_scanned = stamp(&stat) == entry.stamp;
            return Ok(row(Some(Node::File { mode, size }), if is_as_scanned { entry.stamp } else { 0 }));
        }
    }
    Ok(row(Some(entry.node.clone()), 0))
}

/// Returns the size of the copy. Holes stay holes.
fn copy_bytes(mut original: &File, stat: &Stat, mut copy: &File) -> io::Result<u64> {
    if stat.allocated_bytes() >= stat.size() {
        return io::copy(&mut original.take(stat.size()), &mut copy);
    }
    let mut position = 0;
    while let Some(data) = sys::next_data(original, position..stat.size()) {
        original.seek(SeekFrom::Start(data.start))?;
        copy.seek(SeekFrom::Start(data.start))?;
        io::copy(&mut original.take(data.end - data.start), &mut copy)?;
        position = data.end;
    }
    copy.set_len(stat.size())?;
    Ok(stat.size())
}

/// Gets a layer to the disk, once. That waits until a fork is first used, since before then it holds no work.
pub fn make_durable(layer: &Path) -> io::Result<()> {
    let mark = layer.join("durable");
    if mark.exists() {
        return Ok(());
    }

    // A power cut since the layer was written has left short files, if anything.
    let top = sys::open_directory_by_path(&layer.join("tree"))?;
    for Row(path, node, _) in read_manifest(layer)? {
        if let Some(Node::File { size, .. }) = node
            && sys::stat(&top, path.0.as_os_str())?.is_none_or(|stat| stat.size() != size)
        {
            let problem = "its copy was cut short, as by a power cut. Drop the forks that are not yet used";
            return Err(at(&path.0)(io::Error::other(problem)));
        }
    }
    sys::sync_file_system(&top.into())?;
    fs::write(mark, "")
}
