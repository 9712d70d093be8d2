//! Compares a git directory's values at two moments.
//!
//! Only the values in files that were touched are read. What leaves every value as it was, such as packing refs or
//! refreshing the index, gives no change. Nor does a fetch.

mod refs;
mod worktrees;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use self::worktrees::Others;
use super::bytes::{Bytes, unless_malformed};
use super::directory::GitDir;
use super::files::{Files, files_beneath};
use super::index::{self, Entry, Staged};
use super::refs::{is_remote_tracking, is_valid_name, parse_packed};
use super::role::{Role, owner_of, role};
use super::value::{StagedChange, Value, ValueChange};

/// The values that differ in `git_dir`, or in the git directories of the worktrees and submodules inside it.
///
/// `touched` has the absolute paths that differ between the two views. A git directory that only one view has is
/// passed over: its files are recorded as files.
///
/// `own_worktree` is for a caller that cannot tell who wrote. It is the top of the working tree that the command ran
/// in. What belongs to a worktree outside that is left out: its `HEAD`, its index and the branch that it has checked out.
pub fn difference(
    git_dir: &Path,
    own_worktree: Option<&Path>,
    touched: &[PathBuf],
    before: &dyn Files,
    after: &dyn Files,
) -> io::Result<Vec<ValueChange>> {
    let fetch_heads: Vec<&Path> =
        touched.iter().map(PathBuf::as_path).filter(|path| path.ends_with("FETCH_HEAD")).collect();

    let mut changes = Vec::new();
    for (owner, touched) in value_files(git_dir, touched, before, after)? {
        let directory: PathBuf = git_dir.join(&owner).components().collect();
        let (before, after) = (GitDir::open(&directory, before)?, GitDir::open(&directory, after)?);
        if before.read("HEAD")?.is_some() != after.read("HEAD")?.is_some() {
            continue;
        }
        let others = Others::find(git_dir, own_worktree, &before, &after)?;
        if others.has_submodule {
            continue;
        }

        let comparison = Comparison { before, after, touched, fetch_heads: &fetch_heads, others };
        let values = comparison.values()?.into_iter();
        changes.extend(values.map(|value| ValueChange { git_dir: directory.clone(), value }));
    }
    Ok(changes)
}

/// Whether two versions of an index stage the same, or two of `packed-refs` hold the same local refs. Journal formats
/// 1 and 2 hold these as files, and git may have rewritten them since.
pub fn means_the_same(one: &[u8], other: &[u8]) -> bool {
    let local_refs = |text| {
        let mut refs = parse_packed(text)?;
        refs.retain(|name, _| !is_remote_tracking(name));
        Some(refs)
    };
    index::stage_the_same(one, other) || local_refs(one).is_some_and(|refs| Some(refs) == local_refs(other))
}

/// The touched files that hold values, by the git directory that owns them. Each path is relative to the one before.
fn value_files(
    git_dir: &Path,
    touched: &[PathBuf],
    before: &dyn Files,
    after: &dyn Files,
) -> io::Result<BTreeMap<PathBuf, BTreeSet<PathBuf>>> {
    let mut by_owner: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
    for path in touched {
        let Ok(within) = path.strip_prefix(git_dir) else { continue };
        let owner = owner_of(within);
        let owner_dir = git_dir.join(&owner);

        // A directory that was moved stands for all that it holds.
        let mut paths = vec![path.clone()];
        if ["refs", "logs", "reftable"].into_iter().any(|name| path.starts_with(owner_dir.join(name))) {
            paths.extend(files_beneath(before, path)?);
            paths.extend(files_beneath(after, path)?);
        }

        let names = paths.iter().filter_map(|path| path.strip_prefix(&owner_dir).ok());
        for name in names.filter(|name| role(name) == Role::Value) {
            by_owner.entry(owner.clone()).or_default().insert(name.to_owned());
        }
    }
    Ok(by_owner)
}

/// One git directory, before and after.
struct Comparison<'a> {
    before: GitDir<'a>,
    after: GitDir<'a>,
    /// Relative to the git directory.
    touched: BTreeSet<PathBuf>,
    /// Every `FETCH_HEAD` that was written, in this git directory or another.
    fetch_heads: &'a [&'a Path],
    others: Others,
}

/// The values that a file has a part in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holding {
    Refs,
    Index,
    Shallow,
    /// It is a stray file, or belongs to the way of storing refs that the repository does not use.
    Nothing,
}

impl Comparison<'_> {
    fn values(&self) -> io::Result<Vec<Value>> {
        let mut groups: BTreeMap<Holding, Vec<&Path>> = BTreeMap::new();
        for name in &self.touched {
            groups.entry(self.holding(name)).or_default().push(name);
        }

        let mut values = Vec::new();
        for (holding, names) in groups {
            let compared = match holding {
                Holding::Refs => unless_malformed(self.ref_values(&names))?,
                Holding::Index => unless_malformed(self.index_value())?.map(Vec::from_iter),
                Holding::Shallow => unless_malformed(self.shallow_value())?.map(Vec::from_iter),
                Holding::Nothing => None,
            };
            match compared {
                Some(compared) => values.extend(compared),
                None => values.extend(self.file_values(&names)?),
            }
        }
        Ok(values)
    }

    fn holding(&self, name: &Path) -> Holding {
        let is_table = name.starts_with("reftable");
        let is_ref = is_valid_name(&Bytes::of_path(name.strip_prefix("logs").unwrap_or(name)));
        if name == "index" || Bytes::of_path(name).starts_with(b"sharedindex.") {
            Holding::Index
        } else if name == "shallow" {
            Holding::Shallow
        } else if !is_table && !is_ref && name != "packed-refs" {
            Holding::Nothing
        } else if self.before.uses_reftable == is_table && self.after.uses_reftable == is_table {
            Holding::Refs
        } else {
            Holding::Nothing
        }
    }

    fn index_value(&self) -> io::Result<Option<Value>> {
        if self.others.has_directory {
            return Ok(None);
        }
        let (before, after) = (self.before.index()?, self.after.index()?);
        let mut before = by_name(&before.entries).peekable();
        let mut after = by_name(&after.entries).peekable();

        // Both are sorted, so they are gone through side by side.
        let mut paths = Vec::new();
        while let Some(name) = [before.peek(), after.peek()].into_iter().flatten().map(|(name, _)| *name).min() {
            let [before, after] = [&mut before, &mut after]
                .map(|side| side.next_if(|(next, _)| *next == name).map(|(_, staged)| staged).unwrap_or_default());
            if before != after {
                paths.push(StagedChange { name: name.into(), before, after });
            }
        }
        Ok((!paths.is_empty()).then_some(Value::Index(paths)))
    }

    fn shallow_value(&self) -> io::Result<Option<Value>> {
        let (before, after) = (self.before.shallow()?, self.after.shallow()?);
        // Nothing but a fetch adds to the boundary, even if it leaves no FETCH_HEAD.
        let by_fetch = !self.fetch_heads.is_empty() || !after.is_subset(&before);
        Ok((before != after).then(|| Value::Shallow {
            by_fetch,
            before: before.difference(&after).copied().collect(),
            after: after.difference(&before).copied().collect(),
        }))
    }

    /// The last resort, for files whose values cannot be read.
    fn file_values(&self, names: &[&Path]) -> io::Result<Vec<Value>> {
        let mut values = Vec::new();
        for name in names {
            let (before, after) = (self.before.read(name)?.map(Bytes), self.after.read(name)?.map(Bytes));
            if before != after {
                values.push(Value::File { name: Bytes::of_path(name), before, after });
            }
        }
        Ok(values)
    }
}

fn by_name(entries: &[Entry]) -> impl Iterator<Item = (&[u8], Vec<Staged>)> {
    let paths = entries.chunk_by(|one, other| one.name == other.name);
    paths.map(|stages| (&stages[0].name[..], stages.iter().map(|entry| entry.staged).collect()))
}
