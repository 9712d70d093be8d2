use std::collections::HashMap;

use toolcrib_core::files::{Entry, Kind, Listing, Walk};
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::Tree;
use super::walk::{Plan, Visit, Visitor, path_order};
use crate::watch::Watch;

pub fn list(tree: &Tree, request: &Walk, watch: &Watch) -> Result<Listing> {
    let plan = Plan::new(tree, &request.selection)?;
    if plan.start.kind() != Some(Kind::Directory) {
        return Err(ErrorCode::BadPath
            .with(format!("{} is not a directory", plan.start.shown))
            .suggest("read_file", "; read it with read_file"));
    }
    let (listers, skipped) =
        plan.run(watch, || Lister { tree, request, entries: Vec::new(), total: 0, children: HashMap::new() })?;
    let total: usize = listers.iter().map(|lister| lister.total).sum();
    let (mut entries, mut children) = (Vec::new(), HashMap::new());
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

fn keep_best(entries: &mut Vec<Entry>, request: &Walk) {
    if entries.len() <= request.limit {
        return;
    }
    if request.shallow_first {
        entries.sort_unstable_by(|a, b| (parent(a), &a.path).cmp(&(parent(b), &b.path)));
        let siblings = entries.chunk_by(|a, b| parent(a) == parent(b));
        let turns: Vec<usize> = siblings.flat_map(|siblings| 0..siblings.len()).collect();
        let mut ranked: Vec<(usize, Entry)> = turns.into_iter().zip(entries.drain(..)).collect();
        ranked.sort_by_cached_key(|(turn, entry)| (entry.path.matches('/').count(), *turn));
        entries.extend(ranked.into_iter().map(|(_, entry)| entry));
    } else {
        entries.select_nth_unstable_by(request.limit, |a, b| path_order(&a.path, &b.path));
    }
    entries.truncate(request.limit);
}

struct Lister<'a> {
    tree: &'a Tree,
    request: &'a Walk,
    entries: Vec<Entry>,
    total: usize,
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
            entry.link_target = sys::read_link(directory, visit.name).ok().map(|target| target.display().to_string());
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
