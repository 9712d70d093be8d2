use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use toolcrib_core::files::{Changes, Expect, FileBytes, Operation, Remove, Write};
use toolcrib_core::text::{Encoding, counted};
use toolcrib_core::{Call, ErrorCode, Output, Result, Tool, arguments, blocking, cancellable};

use super::SHORT_DIFF_BYTES;
use super::document::{Document, detect};
use super::patch::{self, FilePatch, LINK_MODE, Naming, Side};
use super::slips::{self, Asking, Slip};
use crate::syntax;

arguments! {
    /// Apply a patch to any number of files, all or nothing. Hunks are found by context, so line numbers may be off.
    pub struct ApplyPatch for "apply_patch" {
        required {
            /// A unified or git diff, or the `*** Begin Patch` format.
            patch: String,
        }
        optional {
            dry_run: bool,
            /// Writes text that looks like a mistake.
            #[schemars(skip)]
            insist: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .alias("input", "patch")
        .unlisted_flag(slips::INSIST)
        .guidance("change, add, rename or delete several files in one step.")
        .example(json!({"patch": "--- a/app.py\n+++ b/app.py\n@@\n def main():\n-    run(3)\n+    run(5)\n"}))
        .into()
}

async fn run(args: ApplyPatch, changes: Changes) -> Result<Output> {
    let files = blocking(move || patch::parse(&args.patch)).await?;
    let mut tree = PatchedTree {
        changes: &changes,
        slots: Vec::new(),
        by_path: HashMap::new(),
        notes: Vec::new(),
        slips: Vec::new(),
    };
    let mut summary = Vec::new();
    for file in files {
        summary.push(tree.apply(file).await?);
    }
    let found = std::mem::take(&mut tree.slips);
    let notes = tree.stage();
    changes.set_dry_run(args.dry_run);
    let verb = if args.dry_run { "Would patch" } else { "Patched" };
    let text = format!("{verb} {}\n{}", counted(summary.len(), "file"), summary.join("\n"));
    let output = Output::new(text).show_first(SHORT_DIFF_BYTES).notes(notes);
    slips::check(output, found, Asking { dry_run: args.dry_run, insist: args.insist }, &changes)
}

/// A file as the patch has it so far.
#[derive(Clone, Default)]
struct Version {
    bytes: Arc<Vec<u8>>,
    is_link: bool,
    executable: Option<bool>,
    /// The permissions that a renamed or copied file brings along.
    carried_mode: Option<u32>,
    /// Where it came from, for its owner.
    origin: Option<String>,
}

struct Slot {
    path: String,
    /// What was on disk, and the token that proves it still is.
    original: Option<(Version, String)>,
    current: Option<Version>,
    /// The original is removed, whatever takes its place.
    removed: bool,
}

/// The files that the patch has touched, so that a later part of it sees what an earlier part did.
struct PatchedTree<'a> {
    changes: &'a Changes,
    slots: Vec<Slot>,
    by_path: HashMap<String, usize>,
    notes: Vec<String>,
    slips: Vec<Slip>,
}

impl PatchedTree<'_> {
    /// Applies one file's part, and returns its line of the summary.
    async fn apply(&mut self, mut file: FilePatch) -> Result<String> {
        self.settle_names(&mut file).await?;
        let moves = file.new != file.old;
        let source = match &file.old {
            // Deleting or renaming a link takes the link. Editing one takes its target, unless git says it is the link.
            Some(path) => Some(self.load(path, moves || file.old_mode == Some(LINK_MODE)).await?),
            None => None,
        };
        // Else a file that this patch creates and then moves on would hide the one that is really there.
        if let Some(slot) = source.map(|index| &self.slots[index]).filter(|slot| moves && slot.original.is_none())
            && self.changes.load_link(&slot.path).await.is_ok()
        {
            return Err(occupied(&slot.path));
        }
        let name = file.new.clone().or(file.old.clone()).unwrap_or_default();
        let before = source.map(|index| {
            let slot = &self.slots[index];
            let original = slot.original.as_ref().map(|(version, _)| version).filter(|_| file.naming == Naming::Copy);
            original
                .or(slot.current.as_ref())
                .cloned()
                .ok_or_else(|| failed(&slot.path, "is deleted earlier in this patch"))
        });
        let (before, file) = (before.transpose()?, Arc::new(file));
        let (shared, shown) = (file.clone(), name.clone());
        let (after, notes, slip) = cancellable(move |call| patched(&shown, before, &shared, call)).await?;
        self.notes.extend(notes);
        self.slips.extend(slip);

        if let Some(slot) = source.map(|index| &mut self.slots[index]) {
            if !moves {
                slot.current = Some(after.clone());
            } else if file.naming != Naming::Copy {
                (slot.current, slot.removed) = (None, true);
            }
        }
        if moves && file.new.is_some() {
            self.create(&name, after)?;
        }
        let [added, removed] =
            [Side::New, Side::Old].map(|side| file.hunks.iter().map(|hunk| hunk.count(side)).sum::<usize>());
        Ok(match (&file.old, &file.new) {
            (None, _) => format!("A {name} (+{added})"),
            (_, None) => format!("D {name}"),
            (Some(old), _) if moves => {
                format!("{} {old} -> {name} (+{added} -{removed})", if file.naming == Naming::Copy { 'C' } else { 'R' })
            }
            _ => format!("M {name} (+{added} -{removed})"),
        })
    }

    /// Picks the file that a plain diff's two names mean. A diff from nothing to a missing file creates it.
    async fn settle_names(&mut self, file: &mut FilePatch) -> Result<()> {
        let (Some(old), Some(new), Naming::Either) = (&file.old, &file.new, file.naming) else { return Ok(()) };
        let below_top = |path: &str| path.split_once('/').map(|(_, rest)| rest.to_owned());
        let shared = below_top(new).filter(|rest| {
            (old != new || new.starts_with("a/") || new.starts_with("b/")) && Some(rest) == below_top(old).as_ref()
        });
        let mut missing = None;
        for name in [new.clone(), old.clone()].into_iter().chain(shared) {
            match self.load(&name, file.old_mode == Some(LINK_MODE)).await {
                Err(error) if error.code() == ErrorCode::NotFound => _ = missing.get_or_insert(error),
                loaded => return loaded.map(|_| (file.old, file.new) = (Some(name.clone()), Some(name))),
            }
        }
        let only_adds =
            matches!(&file.hunks[..], [hunk] if hunk.old_start == Some(0) && hunk.count(Side::New) == hunk.lines.len());
        file.old = None;
        missing.filter(|_| !only_adds).map_or(Ok(()), Err)
    }

    async fn load(&mut self, path: &str, link_itself: bool) -> Result<usize> {
        if let Some(index) = self.by_path.get(path.trim_start_matches("./")) {
            return Ok(*index);
        }
        let loaded = if link_itself { self.changes.load_link(path).await? } else { self.changes.load(path).await? };
        let FileBytes { path, bytes, mode, is_link, version: token, .. } = loaded;
        let version = Version {
            bytes: Arc::new(bytes.0),
            is_link,
            executable: None,
            carried_mode: Some(mode).filter(|_| !is_link),
            origin: Some(path.clone()),
        };
        Ok(self.slot(path.clone(), || Slot {
            path,
            current: Some(version.clone()),
            original: Some((version, token)),
            removed: false,
        }))
    }

    fn slot(&mut self, path: String, make: impl FnOnce() -> Slot) -> usize {
        *self.by_path.entry(path).or_insert_with(|| {
            self.slots.push(make());
            self.slots.len() - 1
        })
    }

    fn create(&mut self, path: &str, version: Version) -> Result<()> {
        let key = path.trim_start_matches("./").to_owned();
        let index = self.slot(key, || Slot { path: path.to_owned(), original: None, current: None, removed: false });
        match self.slots[index].current.replace(version) {
            None => Ok(()),
            Some(_) => Err(occupied(path)),
        }
    }

    fn stage(self) -> Vec<String> {
        for Slot { path, original, current, removed } in self.slots {
            let mut expect = original.as_ref().map_or(Expect::New, |(_, token)| Expect::Version(token.clone()));
            if removed && original.is_some() {
                let as_read = std::mem::replace(&mut expect, Expect::New);
                self.changes
                    .stage(Operation::Remove(Remove::default().path(&path).expect(as_read).prune_parents(true)));
            }
            let untouched = |now: &Version| {
                !removed && original.as_ref().is_some_and(|(was, _)| Arc::ptr_eq(&was.bytes, &now.bytes))
            };
            if let Some(version) = current.filter(|now| !untouched(now)) {
                let write =
                    Write::default().path(path).expect(expect).as_link(version.is_link).executable(version.executable);
                self.changes.stage(Operation::Write(
                    write
                        .new_mode(version.carried_mode)
                        .owner_from(version.origin)
                        .content(Arc::unwrap_or_clone(version.bytes)),
                ));
            }
        }
        self.notes
    }
}

fn occupied(path: &str) -> toolcrib_core::Error {
    ErrorCode::AlreadyExists
        .with(format!("{path} already exists, so the patch cannot create it; move or delete it earlier in the patch"))
}

fn failed(path: &str, problem: &str) -> toolcrib_core::Error {
    ErrorCode::PatchFailed.with(format!("nothing was changed: {path} {problem}"))
}

/// What one file's hunks and modes make of `before`, and what the result should say and warn of.
fn patched(
    path: &str,
    before: Option<Version>,
    file: &FilePatch,
    call: &Call,
) -> Result<(Version, Vec<String>, Option<Slip>)> {
    let existed = before.is_some();
    let mut version = before.unwrap_or_default();
    let (mut bytes, mut notes, mut slip) = (version.bytes.to_vec(), Vec::new(), None);
    if !file.hunks.is_empty() {
        let encoding = if version.is_link { Encoding::UTF8 } else { detect(path, &version.bytes)? };
        let liberties;
        (bytes, liberties) = patch::apply(&version.bytes, encoding, &file.hunks, call)
            .map_err(|error| error.context(format_args!("nothing was changed: {path}")))?;
        let after = Document::new(&bytes, encoding.as_found_in(&bytes));
        if file.new.is_none() && !after.text().is_empty() {
            return Err(failed(path, "has more lines than the patch deletes; read it again")
                .suggest("delete_file", ", or use delete_file"));
        }
        notes.extend(liberties.iter().map(|liberty| format!("{path}: {liberty}")));
        notes.extend(encoding.note().map(|note| format!("{path}: {note}")));
        if file.new.is_some() {
            let before = existed.then(|| Document::new(&version.bytes, encoding));
            notes.extend(syntax::warning(path, before.as_ref().map(Document::text), after.text()));
            slip = slips::find(path, before.as_ref().map_or("", Document::text), after.text());
        }
    }
    version.bytes = Arc::new(bytes);
    if let Some(mode) = file.new_mode {
        (version.is_link, version.executable) = (mode == LINK_MODE, Some(mode & 0o100 != 0));
    }
    Ok((version, notes, slip))
}
