//! The directories that a tool can make again, and that undo therefore need not save.
//!
//! A directory is known by its name, by a mark in it, or by a mark beside it. A mark is a file that the tool leaves.
//! To add a kind, add a row to [`KINDS`]. Be sparing: whatever a command deletes in such a directory is gone.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::BorrowedFd;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcrib_core::files::Kind as FileKind;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs as sys;

/// The first row that has something to say about a directory decides.
const KINDS: &[Kind] = &[
    Kind::Named("node_modules"),
    Kind::Named("__pycache__"),
    // People keep scripts and notes in a virtual environment, or make one in a directory of sources. uv also tags its
    // environments as caches, so this row comes before the next.
    Kind::PartsBeside { mark: Mark::any("pyvenv.cfg"), parts: &["bin", "include", "lib", "lib64", "share"] },
    // The Cache Directory Tagging Specification, which Cargo, pytest, mypy and Ruff follow.
    Kind::Marked(Mark { name: "CACHEDIR.TAG", starts_with: b"Signature: 8a477f597d28d172789f06886806bc55" }),
];

enum Kind {
    /// Any directory of this name.
    Named(&'static str),
    /// A directory that holds the mark.
    Marked(Mark),
    /// These subdirectories of a directory that holds the mark. The rest of that directory is work.
    PartsBeside { mark: Mark, parts: &'static [&'static str] },
}

/// A regular file with this name, whose content starts with these bytes.
struct Mark {
    name: &'static str,
    starts_with: &'static [u8],
}

impl Mark {
    const fn any(name: &'static str) -> Self {
        Self { name, starts_with: b"" }
    }

    fn is_in(&self, base: BorrowedFd, directory: &Path) -> bool {
        let path = directory.join(self.name).into_os_string();
        if !matches!(sys::stat(base, &path), Ok(Some(stat)) if stat.kind() == FileKind::File) {
            return false;
        }
        if self.starts_with.is_empty() {
            return true;
        }

        let mut start = vec![0; self.starts_with.len()];
        sys::open_file(base, &path).and_then(|(mut file, _)| file.read_exact(&mut start)).is_ok()
            && start == self.starts_with
    }
}

/// Which rows of [`KINDS`] have their mark in one directory.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks([bool; KINDS.len()]);

impl Marks {
    /// The marks in `directory`, which is `.` or a name in `base`.
    pub fn read(base: BorrowedFd, directory: &Path) -> Self {
        Self(std::array::from_fn(|row| match &KINDS[row] {
            Kind::Named(_) => false,
            Kind::Marked(mark) | Kind::PartsBeside { mark, .. } => mark.is_in(base, directory),
        }))
    }
}

/// Whether the table calls a directory rebuildable. Marks cost system calls, so they are fetched only when needed.
pub(super) fn is_known_kind(name: &OsStr, marks: impl Fn() -> Marks, parent_marks: impl Fn() -> Marks) -> bool {
    let marks = std::cell::LazyCell::new(marks);
    for (row, kind) in KINDS.iter().enumerate() {
        match kind {
            Kind::Named(known) if name == *known => return true,
            Kind::Marked(_) if marks.0[row] => return true,
            Kind::PartsBeside { .. } if marks.0[row] => return false,
            Kind::PartsBeside { parts, .. } if parts.iter().any(|part| name == *part) && parent_marks().0[row] => {
                return true;
            }
            _ => {}
        }
    }
    false
}

/// The operator's `undo_skip`: gitignore patterns that add to the table, or with `!` make an exception to it.
pub(super) struct SkipList(Option<Gitignore>);

impl SkipList {
    pub fn new(patterns: &[String], main_root: Option<&Path>) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self(None));
        }
        let invalid = |problem: String| {
            ErrorCode::BadArguments.with(format!(
                "setting `undo_skip` is invalid: {problem}. Give gitignore patterns for directories in the workspace, \
                 such as `build` or `/web/dist`"
            ))
        };

        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            if let Some(problem) = why_it_cannot_match(pattern, main_root) {
                return Err(invalid(format!("`{pattern}` {problem}")));
            }
            builder.add_line(None, pattern).map_err(|error| invalid(error.to_string()))?;
        }
        Ok(Self(Some(builder.build().map_err(|error| invalid(error.to_string()))?)))
    }

    /// Whether the list calls the directory rebuildable, or `None` if no pattern matches it.
    pub fn verdict(&self, relative: &Path) -> Option<bool> {
        let matched = self.0.as_ref()?.matched(relative, true);
        (!matched.is_none()).then(|| matched.is_ignore())
    }
}

/// Finds the mistakes that gitignore syntax accepts in silence.
fn why_it_cannot_match(pattern: &str, main_root: Option<&Path>) -> Option<&'static str> {
    let path = pattern.strip_prefix('!').unwrap_or(pattern).trim();
    let is_within = |root: &Path| root.components().count() > 2 && Path::new(path).starts_with(root);
    if path.trim_matches('/').is_empty() || pattern.starts_with('#') {
        Some("names no directory")
    } else if path.split('/').any(|name| name == "." || name == "..") {
        Some("has `.` or `..` in it")
    } else if path.starts_with("~/") || main_root.is_some_and(is_within) {
        Some("is an absolute path, but a pattern starts from the root")
    } else {
        None
    }
}
