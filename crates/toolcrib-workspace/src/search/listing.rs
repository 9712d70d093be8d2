//! Lists the entries that a walk selects, up to a limit, in memory that does not depend on the size of the tree.

use std::collections::HashMap;

use toolcrib_core::Result;
use toolcrib_core::files::{Entry, Kind, Listing, Walk};
use toolcrib_core::report::FileCause;
use toolcrib_sys::fs::{self as sys, Stat};

use super::Tree;
use super::walk::{Plan, Visit, Visitor, path_order};
use crate::cancellation::Cancellation;

pub fn list(tree: &Tree, request: &Walk, cancellation: &Cancellation) -> Result<Listing> {
    let plan = Plan::new(tree, &request.selection)?;
    if plan.start.kind() != Some(Kind::Directory) {
        return Err(FileCause::NotListable { path: plan.start.shown }.into());
    }
    let (listers, skipped) =
        plan.run(cancellation, || Lister { tree, request, entries: Vec::new(), total: 0, children: HashMap::new() })?;

    let total: usize = listers.iter().map(|lister| lister.total).sum();
    let mut entries = Vec::new();
    let mut children = HashMap::new();
    for lister in listers {
        entries.extend(lister.entries);
        // One thread lists all of a directory.
        children.extend(lister.children);
    }

    keep_best(&mut entries, request);
    for entry in entries.iter_mut().filter(|entry| entry.kind == Kind::Directory) {
        entry.children = children.get(&entry.path).copied().unwrap_or(0);
    }
    entries.sort_unstable_by(|a, b| path_order(&a.path, &b.path));

    let path = if plan.start.shown == "." { "" } else { &plan.start.shown };
    Ok(Listing::default().path(path).entries(entries).total(total).skipped(skipped))
}

fn parent(entry: &Entry) -> &str {
    entry.path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Cuts `entries` down to the request's limit, and leaves them in no order.
fn keep_best(entries: &mut Vec<Entry>, request: &Walk) {
    if entries.len() <= request.limit {
        return;
    }
    if request.shallow_first {
        // By depth, and at one depth the first entry of every directory before the second of any.
        entries.sort_unstable_by(|a, b| (parent(a), &a.path).cmp(&(parent(b), &b.path)));
        let siblings = entries.chunk_by(|a, b| parent(a) == parent(b));
        let positions: Vec<usize> = siblings.flat_map(|siblings| 0..siblings.len()).collect();
        let mut ranked: Vec<(usize, Entry)> = positions.into_iter().zip(entries.drain(..)).collect();
        ranked.sort_by_cached_key(|(position, entry)| (entry.path.matches('/').count(), *position));
        entries.extend(ranked.into_iter().map(|(_, entry)| entry));
    } else {
        entries.select_nth_unstable_by(request.limit, |a, b| path_order(&a.path, &b.path));
    }
    entries.truncate(request.limit);
}

/// One thread's share of the entries.
struct Lister<'a> {
    tree: &'a Tree,
    request: &'a Walk,
    entries: Vec<Entry>,
    total: usize,
    /// How many entries each directory has, by its path.
    children: HashMap<String, usize>,
}

impl Visitor for Lister<'_> {
    const READS_CONTENT: bool = false;

    fn visit(&mut self, visit: &Visit) -> Result<()> {
        if visit.kind == Kind::Directory && !self.request.include_directories {
            return Ok(());
        }

        let mut entry = Entry::default().path(self.tree.jail.display(visit.absolute)).kind(visit.kind);
        if self.request.details
            && let Ok(directory) = visit.directory()
        {
            entry.size = sys::stat(directory, visit.name).ok().flatten().as_ref().map_or(0, Stat::size);
            if visit.kind == Kind::Link {
                entry.link_target =
                    sys::read_link(directory, visit.name).ok().map(|target| target.display().to_string());
            }
        }

        if self.request.shallow_first {
            *self.children.entry(parent(&entry).to_owned()).or_default() += 1;
        }
        self.entries.push(entry);
        self.total += 1;
        if self.entries.len() / 2 > self.request.limit {
            keep_best(&mut self.entries, self.request);
        }
        Ok(())
    }
}
