//! Ignore files, with ripgrep's precedence.
//!
//! The [`Rules`] of a directory are a chain, with one link for each directory at or above it that has an ignore file or
//! is the top of a repository. A walk extends the chain as it descends:
//!
//! ```text
//! let rules = inherited.within(&handle, absolute, RuleFiles::among(names));
//! rules.hide(&absolute.join("out"), true)
//! ```

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcrib_core::text::{decode, human_size};
use toolcrib_sys::fs as sys;

use crate::git::Layout;

/// A rule with a wildcard compiles to some kilobytes.
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
/// The rules of one matcher become one regular expression, whose size is limited.
const LINES_PER_MATCHER: usize = 2000;

/// Where rules come from. The first source with a matching rule decides, and within a source the nearest file does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Rgignore,
    Ignore,
    Gitignore,
    RepositoryExcludes,
    GlobalExcludes,
}

impl Source {
    const ALL: [Self; 5] =
        [Self::Rgignore, Self::Ignore, Self::Gitignore, Self::RepositoryExcludes, Self::GlobalExcludes];

    /// Its name, if it is a file in the directory that it rules.
    fn file_name(self) -> Option<&'static str> {
        match self {
            Self::Rgignore => Some(".rgignore"),
            Self::Ignore => Some(".ignore"),
            Self::Gitignore => Some(".gitignore"),
            Self::RepositoryExcludes | Self::GlobalExcludes => None,
        }
    }

    /// Git's own rules count only in a repository, and stop at its top.
    fn is_gits(self) -> bool {
        !matches!(self, Self::Rgignore | Self::Ignore)
    }
}

/// Which of the names that bear on the rules a directory holds.
#[derive(Clone, Copy, Default)]
pub struct RuleFiles {
    /// For each source.
    present: [bool; Source::ALL.len()],
    is_repository: bool,
}

impl RuleFiles {
    const REPOSITORY_NAMES: [&str; 2] = [".git", ".jj"];

    /// For a directory that has been listed.
    pub fn among<'a>(names: impl IntoIterator<Item = &'a OsStr>) -> Self {
        let dotted: Vec<&OsStr> = names.into_iter().filter(|name| name.as_bytes().starts_with(b".")).collect();
        Self::by(|wanted| dotted.iter().any(|name| *name == wanted))
    }

    /// For a directory that has not been listed.
    pub fn probe(directory: &OwnedFd) -> Self {
        Self::by(|name| matches!(sys::stat(directory, name.as_ref()), Ok(Some(_))))
    }

    fn by(holds: impl Fn(&str) -> bool) -> Self {
        Self {
            present: Source::ALL.map(|source| source.file_name().is_some_and(&holds)),
            is_repository: Self::REPOSITORY_NAMES.into_iter().any(holds),
        }
    }

    pub fn is_repository(self) -> bool {
        self.is_repository
    }

    /// Whether the directory's rules can change with no event in it: through git's own files, or another hard link.
    pub fn may_change_unseen(self, directory: &OwnedFd) -> bool {
        let has_one_name = |name: &str| matches!(sys::stat(directory, name.as_ref()), Ok(Some(it)) if it.links() == 1);
        let present = Source::ALL.into_iter().filter(|source| self.present[*source as usize]);
        self.is_repository || !present.filter_map(Source::file_name).all(has_one_name)
    }
}

/// The ignore rules that apply to the entries of one directory. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Rules(Option<Arc<Level>>);

/// What one directory adds to the rules above it.
struct Level {
    parent: Rules,
    directory: PathBuf,
    /// For each source, in the order of the file's lines.
    matchers: [Vec<Gitignore>; Source::ALL.len()],
    /// Names the nearest ignore file that was too large to read whole.
    cut_file: Option<String>,
    is_repository: bool,
    in_repository: bool,
    fingerprint: u64,
}

/// What a [`Level`] is made from.
#[derive(Hash)]
struct Texts<'a> {
    inherited: u64,
    directory: &'a Path,
    by_source: [Option<Text>; Source::ALL.len()],
    is_repository: bool,
    in_repository: bool,
}

#[derive(Hash)]
struct Text {
    content: String,
    is_cut: bool,
}

impl Rules {
    /// The rules that the directories above `start` give it. Those above a root count too, as they do for git.
    pub fn above(start: &Path, open: impl Fn(&Path) -> Option<OwnedFd>) -> Self {
        let ancestors: Vec<&Path> = start.ancestors().skip(1).collect();
        let mut rules = Self::default();
        for directory in ancestors.into_iter().rev() {
            if let Some(handle) = open(directory) {
                rules = rules.within(&handle, directory, RuleFiles::probe(&handle));
            }
        }
        rules
    }

    /// The rules inside a directory that inherits these.
    pub fn within(&self, handle: &OwnedFd, absolute: &Path, files: RuleFiles) -> Self {
        let Some(texts) = self.read(handle, absolute, files) else { return self.clone() };

        let is_cut = |source: &Source| texts.by_source[*source as usize].as_ref().is_some_and(|text| text.is_cut);
        let own_cut_file = Source::ALL.into_iter().find(is_cut).map(|source| {
            format!("{} in {}", source.file_name().unwrap_or("git's list of exclusions"), absolute.display())
        });
        let matchers = texts.by_source.each_ref().map(|text| {
            let lines: Vec<&str> = text.iter().flat_map(|text| text.content.lines()).collect();
            lines.chunks(LINES_PER_MATCHER).flat_map(|lines| compile(absolute, lines)).collect()
        });
        Self(Some(Arc::new(Level {
            parent: self.clone(),
            directory: absolute.to_owned(),
            matchers,
            cut_file: own_cut_file.or_else(|| self.0.as_ref()?.cut_file.clone()),
            is_repository: texts.is_repository,
            in_repository: texts.in_repository,
            fingerprint: texts.fingerprint(),
        })))
    }

    /// `None` if the directory adds nothing to these rules.
    fn read<'a>(&self, handle: &OwnedFd, directory: &'a Path, files: RuleFiles) -> Option<Texts<'a>> {
        let is_repository = files.is_repository;
        let in_repository = is_repository || self.0.as_ref().is_some_and(|level| level.in_repository);
        let by_source = Source::ALL.map(|source| match source {
            Source::RepositoryExcludes if is_repository => read_repository_excludes(handle, directory),
            Source::GlobalExcludes if is_repository => read_global_excludes(),
            _ if files.present[source as usize] && (in_repository || !source.is_gits()) => {
                read_text(handle, source.file_name()?)
            }
            _ => None,
        });

        let adds_something = is_repository || by_source.iter().any(Option::is_some);
        adds_something.then(|| Texts {
            inherited: self.fingerprint(),
            directory,
            by_source,
            is_repository,
            in_repository,
        })
    }

    /// Equal for rules that were made from the same texts.
    pub fn fingerprint(&self) -> u64 {
        self.0.as_ref().map_or(0, |level| level.fingerprint)
    }

    /// The fingerprint of what [`Rules::within`] would give, without the cost of compiling it.
    pub fn fingerprint_within(&self, handle: &OwnedFd, absolute: &Path, files: RuleFiles) -> u64 {
        self.read(handle, absolute, files).map_or_else(|| self.fingerprint(), |texts| texts.fingerprint())
    }

    /// What a result must say if some of these rules were never read.
    pub fn shortfall(&self) -> Option<String> {
        let file = self.0.as_ref()?.cut_file.as_ref()?;
        Some(format!(
            "{file}: the rules after its first {} are not applied; shorten it",
            human_size(MAX_IGNORE_FILE_BYTES)
        ))
    }

    /// Whether any ignore file hides this entry from searches. Whether it is tracked is another question.
    pub fn hide(&self, absolute: &Path, is_directory: bool) -> bool {
        self.0.is_some()
            && Source::ALL.into_iter().find_map(|source| self.verdict(source, absolute, is_directory)).unwrap_or(false)
    }

    /// As [`Rules::hide`], by git's own files alone. `.ignore` keeps sources out of searches, and they are still work.
    pub(super) fn git_ignores(&self, absolute: &Path, is_directory: bool) -> bool {
        let mut sources = Source::ALL.into_iter().filter(|source| source.is_gits());
        sources.find_map(|source| self.verdict(source, absolute, is_directory)).unwrap_or(false)
    }

    fn verdict(&self, source: Source, absolute: &Path, is_directory: bool) -> Option<bool> {
        for level in self.levels() {
            for matcher in level.matchers[source as usize].iter().rev() {
                let matched = matcher.matched(absolute, is_directory);
                if !matched.is_none() {
                    return Some(matched.is_ignore());
                }
            }
            if level.is_repository && source.is_gits() {
                break;
            }
        }
        None
    }

    /// The tops of the repositories that the directory lies in, the nearest first.
    pub(super) fn repositories(&self) -> impl Iterator<Item = &Path> {
        self.levels().filter(|level| level.is_repository).map(|level| level.directory.as_path())
    }

    fn levels(&self) -> impl Iterator<Item = &Level> {
        std::iter::successors(self.0.as_deref(), |level| level.parent.0.as_deref())
    }
}

impl Texts<'_> {
    fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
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
    let length = stat.size().min(MAX_IGNORE_FILE_BYTES);
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes).ok()?;

    let mut content = decode(name, &bytes, None).ok()?.text.into_owned();
    let is_cut = stat.size() > MAX_IGNORE_FILE_BYTES;
    if is_cut {
        // The start of a rule is another rule: that of `*.log` hides everything.
        content.truncate(content.rfind('\n').unwrap_or(0));
    }
    Some(Text { content, is_cut })
}

// These two files may lie outside the jail. That is harmless, because no result shows a pattern.

fn read_repository_excludes(handle: &OwnedFd, top: &Path) -> Option<Text> {
    let elsewhere = || sys::open_directory_by_path(&Layout::of(top, Path::new("/"))?.common_dir.join("info")).ok();
    let info = sys::open_directory(handle, Path::new(".git/info")).ok().or_else(elsewhere)?;
    read_text(info, "exclude")
}

fn read_global_excludes() -> Option<Text> {
    let path = ignore::gitignore::gitconfig_excludes_path()?.canonicalize().ok()?;
    read_text(sys::open_directory_by_path(path.parent()?).ok()?, path.file_name()?.to_str()?)
}
