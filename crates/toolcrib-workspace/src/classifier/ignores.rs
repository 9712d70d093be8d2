//! Ignore files, with ripgrep's precedence, read through directory handles.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{Mode, OFlags};
use toolcrib_core::text::{decode, human_size};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use crate::jail::Root;
use crate::read;
use crate::search::index::Known;

/// A rule with a wildcard compiles to some kilobytes.
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
/// The rules of one matcher become one regular expression, whose size is limited.
const LINES_PER_MATCHER: usize = 2000;

/// The strongest kind of file first. Within a kind, the nearest file decides.
const FILE_NAMES: [&str; 3] = [".rgignore", ".ignore", ".gitignore"];
const GITIGNORE: usize = 2;
/// Those, then `info/exclude`, then the user's global file.
const KINDS: usize = 5;

/// The rules of one directory that has any, and of those above it.
pub struct Rules {
    parent: Option<Arc<Rules>>,
    /// Of each kind, in the order of the file's lines.
    matchers: [Vec<Gitignore>; KINDS],
    /// Names the nearest ignore file that was too large to read whole.
    cut: Option<String>,
    is_repository: bool,
    in_repository: bool,
    fingerprint: u64,
}

/// What one directory's rules are made from.
#[derive(Hash)]
struct Sources {
    inherited: u64,
    texts: [Option<Text>; KINDS],
    is_repository: bool,
    in_repository: bool,
}

#[derive(Hash)]
struct Text {
    content: String,
    is_cut: bool,
}

const REPOSITORY_NAMES: [&str; 2] = [".git", ".jj"];

impl Sources {
    /// `None` if the directory adds nothing to the rules above it.
    fn read(parent: &Option<Arc<Rules>>, handle: &OwnedFd, absolute: &Path, entries: &[Known]) -> Option<Self> {
        let present = |name: &str| entries.iter().any(|entry| entry.name == name);
        let is_repository = REPOSITORY_NAMES.into_iter().any(present);
        let in_repository = is_repository || parent.as_ref().is_some_and(|parent| parent.in_repository);
        let mut texts: [Option<Text>; KINDS] = Default::default();
        for (kind, name) in FILE_NAMES.into_iter().enumerate() {
            if (kind != GITIGNORE || in_repository) && present(name) {
                texts[kind] = read_text(handle, name);
            }
        }
        if is_repository {
            (texts[3], texts[4]) = (read_exclude(handle, absolute), read_global());
        }
        let adds = is_repository || texts.iter().any(Option::is_some);
        adds.then(|| Self { inherited: Rules::fingerprint(parent), texts, is_repository, in_repository })
    }

    fn fingerprint(&self, absolute: &Path) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self, absolute))
    }
}

impl Rules {
    /// The rules that the directories above `start` give it. Those above the root count too, as they do for git.
    pub fn above(root: &Root, start: &Path) -> Option<Arc<Self>> {
        let ancestors: Vec<&Path> = start.ancestors().skip(1).collect();
        ancestors.into_iter().rev().fold(None, |rules, directory| {
            let handle = match directory.strip_prefix(&root.path) {
                Ok(relative) => sys::open_directory(&root.directory, relative).ok(),
                Err(_) => open_unjailed(directory),
            };
            let Some(handle) = handle else { return rules };
            let entry =
                |name: &str| Some(Known::bare((name.into(), Stat::kind(&sys::stat(&handle, name.as_ref()).ok()??))));
            let entries: Vec<Known> = FILE_NAMES.into_iter().chain(REPOSITORY_NAMES).filter_map(entry).collect();
            Self::within(rules, &handle, directory, &entries)
        })
    }

    /// The rules inside a directory with these entries, given those that it inherits.
    pub fn within(
        parent: Option<Arc<Self>>,
        handle: &OwnedFd,
        absolute: &Path,
        entries: &[Known],
    ) -> Option<Arc<Self>> {
        let Some(sources) = Sources::read(&parent, handle, absolute, entries) else { return parent };
        let (fingerprint, Sources { texts, is_repository, in_repository, .. }) =
            (sources.fingerprint(absolute), sources);
        let own_cut = texts.iter().position(|text| text.as_ref().is_some_and(|text| text.is_cut)).map(|kind| {
            let name = FILE_NAMES.get(kind).unwrap_or(&"git's list of exclusions");
            format!("{name} in {}", absolute.display())
        });
        let cut = own_cut.or_else(|| parent.as_ref()?.cut.clone());
        let matchers = texts.map(|text| {
            let lines: Vec<&str> = text.iter().flat_map(|text| text.content.lines()).collect();
            lines.chunks(LINES_PER_MATCHER).flat_map(|lines| compile(absolute, lines)).collect()
        });
        Some(Arc::new(Self { parent, matchers, cut, is_repository, in_repository, fingerprint }))
    }

    /// What a result must say if some of these rules were never read.
    pub fn shortfall(rules: &Option<Arc<Self>>) -> Option<String> {
        let (file, limit) = (rules.as_ref()?.cut.as_ref()?, human_size(MAX_IGNORE_FILE_BYTES));
        Some(format!("{file}: the rules after its first {limit} are not applied; shorten it"))
    }

    /// Equal for rules that were made from the same texts.
    pub fn fingerprint(rules: &Option<Arc<Self>>) -> u64 {
        rules.as_ref().map_or(0, |rules| rules.fingerprint)
    }

    /// The fingerprint of what [`Rules::within`] would give, without the cost of compiling it.
    pub fn fingerprint_within(parent: &Option<Arc<Self>>, handle: &OwnedFd, absolute: &Path, entries: &[Known]) -> u64 {
        let sources = Sources::read(parent, handle, absolute, entries);
        sources.map_or_else(|| Self::fingerprint(parent), |sources| sources.fingerprint(absolute))
    }

    /// Whether a directory's rules can change with no event in it: through git's own files, or another hard link.
    pub fn may_change_unseen(handle: &OwnedFd, entries: &[Known]) -> bool {
        let is_among = |entry: &Known, names: &[&str]| names.iter().any(|name| entry.name == *name);
        let linked = |entry: &Known| !matches!(sys::stat(handle, &entry.name), Ok(Some(stat)) if stat.links() == 1);
        entries
            .iter()
            .any(|entry| is_among(entry, &REPOSITORY_NAMES) || (is_among(entry, &FILE_NAMES) && linked(entry)))
    }

    pub fn ignore(&self, absolute: &Path, is_directory: bool) -> bool {
        let verdict = |kind: usize| {
            // Git's rules stop at the top of the nearest repository.
            let chain = std::iter::successors(Some(self), |rules| {
                rules.parent.as_deref().filter(|_| kind < GITIGNORE || !rules.is_repository)
            });
            let mut verdicts = chain
                .flat_map(|rules| rules.matchers[kind].iter().rev())
                .map(|matcher| matcher.matched(absolute, is_directory));
            verdicts.find(|verdict| !verdict.is_none()).map(|verdict| verdict.is_ignore())
        };
        (0..KINDS).find_map(verdict).unwrap_or(false)
    }
}

fn compile(directory: &Path, lines: &[&str]) -> Vec<Gitignore> {
    let mut builder = GitignoreBuilder::new(directory);
    for line in lines {
        // As git does, pass over a pattern that makes no sense.
        let _ = builder.add_line(None, line);
    }
    match builder.build() {
        Ok(matcher) if !matcher.is_empty() => vec![matcher],
        // Rules that are too much for one matcher must not take the others with them.
        Err(_) if lines.len() > 1 => {
            lines.chunks(lines.len().div_ceil(2)).flat_map(|half| compile(directory, half)).collect()
        }
        _ => Vec::new(),
    }
}

fn read_text(directory: impl AsFd, name: &str) -> Option<Text> {
    let (file, stat) = sys::open_file(directory, OsStr::new(name)).ok()?;
    let mut bytes = Vec::new();
    read::read_into(&mut bytes, &file, &stat, 0, MAX_IGNORE_FILE_BYTES).ok()?;
    let mut content = decode(name, &bytes, None).ok()?.text.into_owned();
    let is_cut = stat.size() > MAX_IGNORE_FILE_BYTES;
    if is_cut {
        // The start of a rule is another rule: that of `*.log` hides everything.
        content.truncate(content.rfind('\n').unwrap_or(0));
    }
    Some(Text { content, is_cut })
}

/// Only ever used to read ignore patterns, which no result shows.
fn open_unjailed(directory: &Path) -> Option<OwnedFd> {
    rustix::fs::open(directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn read_exclude(handle: &OwnedFd, absolute: &Path) -> Option<Text> {
    let info = sys::open_directory(handle, Path::new(".git/info")).ok().or_else(|| {
        // A linked worktree or a submodule has a file that says where its repository is.
        let own = absolute.join(read_text(handle, ".git")?.content.strip_prefix("gitdir:")?.trim());
        let common = read_text(open_unjailed(&own)?, "commondir").map(|text| text.content).unwrap_or_default();
        open_unjailed(&own.join(common.trim()).join("info"))
    })?;
    read_text(info, "exclude")
}

fn read_global() -> Option<Text> {
    let path = ignore::gitignore::gitconfig_excludes_path()?.canonicalize().ok()?;
    read_text(open_unjailed(path.parent()?)?, path.file_name()?.to_str()?)
}
