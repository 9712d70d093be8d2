//! Keeps every git directory that sandboxed code can write harmless, whoever made it and whatever it is called.
//! That includes those in its `/tmp` and its home, since a remote can lead the person's git there.
//!
//! Git runs the hooks and heeds the settings of any directory that has the right entries. So three things are held:
//!
//! 1. In a git directory no hook can be written, and only [harmless](crate::git::Setting::is_harmless) settings.
//! 2. A directory can become one, or stop being one, only while it has neither: see [`check_reshaping`].
//! 3. A pointer, which is a `.git` file or a `commondir`, can lead only where git itself puts such directories.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use toolcrib_core::report::Protection;

use super::{Content, Rule};
use crate::classifier::names::{folded, is_git_name};
use crate::classifier::{Classifier, Settings};
use crate::git::{Config, Disk, Files, Setting};

/// The entries that decide whether git takes a directory for its own.
const MARKERS: [&str; 5] = ["HEAD", "objects", "refs", "worktrees", "commondir"];

const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];

/// The files of a git directory whose content is checked.
pub const CHECKED_FILES: [&str; 3] = ["config", "config.worktree", "commondir"];

/// Whether a directory that has these entries is a repository's, or a linked worktree's.
pub fn has_shape_of_git(has: impl Fn(&str) -> bool) -> bool {
    (has("HEAD") && has("commondir")) || (has("objects") && has("refs") && (has("HEAD") || has("worktrees")))
}

pub fn is_git_directory(directory: &Path) -> bool {
    is_named_git(directory) || has_shape_of_git(|name| exists(directory, name))
}

pub fn is_named_git(path: &Path) -> bool {
    path.file_name().is_some_and(is_git_name)
}

/// An entry that cannot be looked at counts as there, or closing a directory above would hide a repository from us.
fn exists(directory: &Path, name: &str) -> bool {
    !directory.join(name).symlink_metadata().is_err_and(|error| is_absence(&error))
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn is_named(path: &Path, name: &str) -> bool {
    let own = path.file_name().unwrap_or_default();
    own.eq_ignore_ascii_case(name) || (!own.is_ascii() && folded(own.as_ref()) == folded(name.as_ref()))
}

/// Whether `path` is the entry `name` of a git directory.
fn is_entry(path: &Path, name: &str) -> bool {
    is_named(path, name) && path.parent().is_some_and(is_git_directory)
}

pub(super) fn rule_for(path: &Path, settings: &Settings) -> Rule {
    let is_record = |directory: &&Path| directory.parent().is_some_and(|parent| is_entry(parent, "worktrees"));
    if path.ancestors().filter(is_record).any(|record| is_elsewhere(record, settings)) {
        return Rule::Fixed(Protection::OtherWorktree);
    }

    let in_entry = |directory: &str, names: &[&str]| {
        names.iter().any(|name| is_named(path, name)) && path.parent().is_some_and(|parent| is_entry(parent, directory))
    };
    match rule_in_scratch(path) {
        Rule::Free if is_named_git(path) => Rule::Checked(Content::GitFile),
        Rule::Free
            if in_entry("rebase-merge", &["git-rebase-todo", "strategy"]) || in_entry("sequencer", &["opts"]) =>
        {
            Rule::Checked(Content::Unfinished)
        }
        Rule::Free if is_entry(path, "rebase-merge") || is_entry(path, "sequencer") => {
            Rule::OnTheWay(Protection::GitSteps)
        }
        rule => rule,
    }
}

/// The rule where nobody works by hand, so that git gets there only by a fetch or a push.
pub fn rule_in_scratch(path: &Path) -> Rule {
    for directory in path.ancestors() {
        if directory != path && is_entry(directory, "hooks") {
            // `git init` copies these in, and git never runs them.
            let is_sample = path.parent() == Some(directory) && path.extension().is_some_and(|end| end == "sample");
            return if is_sample { Rule::Free } else { Rule::Fixed(Protection::GitHook) };
        }
    }

    if is_named(path, "commondir") && path.parent().is_some_and(could_be_a_worktrees) {
        Rule::Checked(Content::CommonDir)
    } else if CONFIG_FILES.iter().any(|name| is_entry(path, name)) {
        Rule::Checked(Content::GitConfig)
    } else if is_entry(path, "hooks") {
        Rule::OnTheWay(Protection::GitHook)
    } else {
        Rule::Free
    }
}

fn could_be_a_worktrees(directory: &Path) -> bool {
    is_git_directory(directory)
        || exists(directory, "HEAD")
        || directory.parent().is_some_and(|it| is_entry(it, "worktrees"))
}

/// Whether the worktree that a directory in `worktrees` describes exists, and lies outside the roots. In the sandbox git
/// cannot see it, and would take it for deleted.
fn is_elsewhere(record: &Path, settings: &Settings) -> bool {
    let Ok(Some(named)) = Disk.read(&record.join("gitdir")) else { return false };
    let real = record.join(OsStr::from_bytes(named.trim_ascii())).canonicalize();
    real.is_ok_and(|real| !settings.roots().any(|root| real.starts_with(root)))
}

/// Whether a link at `path` could send a pointer that leads through it somewhere else.
pub fn diverts_pointers(path: &Path, destination: &Path) -> bool {
    let is_on_their_way = |above: &Path| {
        (is_named(above, "modules") || is_named(above, "worktrees")) && above.parent().is_some_and(is_named_git)
    };
    // `git init` makes a link to this name, to learn whether the file system has links.
    destination != Path::new("testing") && path.ancestors().any(is_on_their_way)
}

/// Checks that an entry may come or go, if that decides whether its directory is git's.
///
/// It returns true if so. The directory's settings must then be copied to new files, since a program may still have the
/// old ones open for writing.
pub fn check_reshaping(entry: &Path, will_exist: bool, classifier: &Classifier) -> Result<bool, Protection> {
    let Some(directory) = entry.parent().filter(|_| MARKERS.iter().any(|name| is_named(entry, name))) else {
        return Ok(false);
    };
    let will_have = |name: &str| if is_named(entry, name) { will_exist } else { exists(directory, name) };
    let is_in_sight = entry.symlink_metadata().err().is_none_or(|error| is_absence(&error));
    if is_named_git(directory) || (is_in_sight && has_shape_of_git(will_have) == is_git_directory(directory)) {
        return Ok(false);
    }
    check_harmless(directory, classifier).map(|()| true)
}

/// Checks that git would find no hook in a directory, and no setting that could not be written there.
pub fn check_harmless(directory: &Path, classifier: &Classifier) -> Result<(), Protection> {
    let hooks = directory.join("hooks");
    let is_hook = |entry: std::fs::DirEntry| !entry.file_name().as_bytes().ends_with(b".sample");
    let has_hooks = match std::fs::read_dir(&hooks) {
        Ok(entries) => entries.flatten().any(is_hook),
        Err(error) => !is_absence(&error),
    };
    if has_hooks || hooks.is_symlink() {
        return Err(Protection::GitHook);
    }

    for name in CHECKED_FILES.into_iter().filter(|name| exists(directory, name)) {
        let path = directory.join(name);
        let kind = if CONFIG_FILES.contains(&name) { Content::GitConfig } else { Content::CommonDir };
        let Ok(Some(content)) = Disk.read(&path) else { return Err(kind.protection()) };
        kind.check(&path, b"", &content, classifier)?;
    }
    Ok(())
}

impl Content {
    /// Checks that the file at `path` may go from `old` to `new`. A file that is missing counts as empty.
    pub fn check(&self, path: &Path, old: &[u8], new: &[u8], classifier: &Classifier) -> Result<(), Protection> {
        let directory = path.parent().unwrap_or(path);
        let is_harmless = match self {
            _ if old == new && *self != Self::CommonDir => true,
            Self::GitConfig => return check_config(directory, old, new, classifier),
            // The root's own `.git` is the user's, and is never pointed elsewhere.
            Self::GitFile if classifier.holds_a_root(directory) => false,
            Self::GitFile => new.is_empty() || is_usual_pointer(new, classifier),
            Self::CommonDir => {
                let is_a_worktrees = directory.parent().is_some_and(|parent| is_entry(parent, "worktrees"));
                (new.is_empty() && !old.is_empty()) || (is_a_worktrees && matches!(new, b"../.." | b"../..\n"))
            }
            Self::Unfinished => programs_in(path, new).all(|step| programs_in(path, old).any(|known| known == step)),
            Self::Copy { original, .. } => new.is_empty() || std::fs::read(original).is_ok_and(|theirs| theirs == new),
        };
        if is_harmless { Ok(()) } else { Err(self.protection()) }
    }
}

/// The lines that name a program: an `exec` step, or a merge strategy that is a path and not one of git's own.
fn programs_in<'a>(path: &Path, content: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let is_list_of_steps = is_named(path, "git-rebase-todo");
    content.split(|byte| *byte == b'\n').filter(move |line| {
        let first_word = line.trim_ascii().split(u8::is_ascii_whitespace).next();
        if is_list_of_steps { matches!(first_word, Some(b"x" | b"exec")) } else { line.contains(&b'/') }
    })
}

/// The settings that are not harmless must stay as they are, in their order.
fn check_config(git_dir: &Path, old: &[u8], new: &[u8], classifier: &Classifier) -> Result<(), Protection> {
    let new = Config::parse(new);
    if !new.is_valid {
        return Err(Content::GitConfig.protection());
    }

    let is_risky = |setting: &Setting| !setting.is_harmless() && !is_submodules_tree(git_dir, setting, classifier);
    let before: Vec<Setting> = Config::parse(old).settings.into_iter().filter(is_risky).collect();
    let after: Vec<Setting> = new.settings.into_iter().filter(is_risky).collect();
    if before == after {
        return Ok(());
    }

    let added = after.iter().find(|setting| !before.contains(setting));
    let changed = added.or_else(|| before.iter().find(|setting| !after.contains(setting)));
    Err(Protection::GitSettings { key: changed.map(|setting| setting.key.clone()) })
}

/// `core.worktree` says where git writes files. A submodule needs it, and may point it into the tree around it.
fn is_submodules_tree(git_dir: &Path, setting: &Setting, classifier: &Classifier) -> bool {
    let modules = git_dir.ancestors().skip(1).filter(|above| is_entry(above, "modules")).last();
    let Some(superproject) = modules.and_then(|modules| modules.parent()?.parent()) else { return false };
    let named = Path::new(OsStr::from_bytes(setting.value.as_deref().unwrap_or_default()));

    // It goes by the words, since `git mv` changes the setting when the old directory has gone.
    let mut tree = git_dir.to_owned();
    for name in named.components() {
        if name == Component::ParentDir {
            tree.pop();
        } else {
            tree.push(name);
        }
    }
    // One that is reached through a link is judged by where that leads.
    let is_inside = match tree.canonicalize().ok().zip(superproject.canonicalize().ok()) {
        Some((tree, superproject)) => tree.starts_with(superproject),
        None => tree.starts_with(superproject),
    };
    setting.key == "core.worktree" && (is_inside || classifier.is_in_a_root(&tree)) && !classifier.is_git(&tree)
}

/// Whether a `.git` file leads into the `modules` or `worktrees` of a `.git`, by a way that no command can divert.
///
/// The way may go up, or start at a root or above one. Any other name on it could be replaced by a link.
fn is_usual_pointer(content: &[u8], classifier: &Classifier) -> bool {
    let Some(named) = content.strip_prefix(b"gitdir: ").filter(|named| !named.contains(&0)) else { return false };
    let named = Path::new(OsStr::from_bytes(named.strip_suffix(b"\n").unwrap_or(named)));
    let Some(holder) = named.ancestors().filter(|above| above.ends_with(".git")).last() else { return false };

    let top = holder.parent().unwrap_or(holder);
    let is_fixed = if top.is_absolute() {
        classifier.holds_a_root(top) || classifier.settings.is_main_worktree(top)
    } else {
        top.components().all(|name| name == Component::ParentDir)
    };
    let within = named.strip_prefix(holder).unwrap_or(named);
    let is_plain = within.components().all(|name| matches!(name, Component::Normal(_)));
    let is_usual = (within.starts_with("modules") || within.starts_with("worktrees")) && within.iter().count() > 1;
    is_fixed && is_plain && is_usual
}
