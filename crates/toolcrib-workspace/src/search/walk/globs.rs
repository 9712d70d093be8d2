//! A selection's globs: which entries they include, and which directories are worth entering.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::types::{Types, TypesBuilder};
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Result};

use super::spellings::other_readings;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_GLOB_BYTES: usize = 4096;
/// The glob compiler recurses on braces.
const MAX_BRACES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Descent {
    /// Nothing beneath the directory can match.
    Pointless,
    Possible,
    /// A glob spells the directory out, so it is entered even if it is ignored.
    Named,
}

pub struct Globs {
    included: GlobSet,
    excluded: GlobSet,
    /// For each including glob: the names that it starts with, and the depth past which it cannot match.
    reaches: Vec<(PathBuf, usize)>,
    /// An including glob says where a file must be, and not only what it is called.
    pub is_anchored: bool,
    file_type: Option<Types>,
}

/// Splits a glob after the directories that it spells out.
pub fn spelled_directory(pattern: &str) -> Option<(&str, &str)> {
    let end = pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())].rfind('/').filter(|end| *end > 0)?;
    Some((&pattern[..end], &pattern[end + 1..]))
}

/// Splits a glob that starts outside the walk's start, `/abs/src/*.c` or `../src/*.c`, at its first wildcard.
pub fn leading_directory(pattern: &str) -> Option<(&str, &str)> {
    spelled_directory(pattern).filter(|_| ["/", "../", "~/", "file:/"].iter().any(|lead| pattern.starts_with(lead)))
}

/// One of ripgrep's types, or else an extension.
fn file_type(name: &str) -> Result<Types> {
    let name = match name.trim().trim_start_matches(['*', '.']).to_lowercase().as_str() {
        "javascript" => "js".to_owned(),
        "golang" => "go".to_owned(),
        "c++" => "cpp".to_owned(),
        "shell" => "sh".to_owned(),
        other => other.to_owned(),
    };
    let invalid = |_| ErrorCode::BadArguments.with("`type` must be one name, such as `py` or `rust`; or use `glob`");
    let mut types = TypesBuilder::new();
    types.add_defaults().add(&name, &format!("*.{name}")).map_err(invalid)?;
    types.select(&name).build().map_err(invalid)
}

impl Globs {
    /// `start_names` are spellings of the walk's start, which a glob may repeat at its front.
    pub fn new(patterns: &[String], type_name: Option<&str>, start_names: &[&str]) -> Result<Self> {
        let (mut included, mut excluded, mut reaches) = (GlobSetBuilder::new(), GlobSetBuilder::new(), Vec::new());
        let mut is_anchored = false;
        let spellings = patterns.iter().filter(|given| !given.is_empty()).flat_map(|given| {
            let others = if given.len() <= MAX_GLOB_BYTES { other_readings(given) } else { Vec::new() };
            std::iter::once(given.clone()).chain(others)
        });
        for given in spellings {
            let given = given.as_str();
            let invalid = |reason: &dyn std::fmt::Display| {
                ErrorCode::BadArguments.with(format!("the glob `{}` is invalid: {reason}", shorten(given, 100)))
            };
            if given.len() > MAX_GLOB_BYTES || given.matches('{').count() > MAX_BRACES {
                return Err(invalid(&"it is over 4096 bytes long, or has over 64 braces; split it"));
            }
            let pattern = given.strip_prefix('!').unwrap_or(given);
            let excludes = pattern.len() < given.len();
            let repeated =
                start_names.iter().filter_map(|name| pattern.strip_prefix(name).filter(|rest| rest.starts_with('/')));
            let anchored: Vec<String> = repeated.chain([pattern]).map(anchor).collect();
            let compile =
                |reading: &String| GlobBuilder::new(reading).literal_separator(true).backslash_escape(true).build();
            let (valid, errors): (Vec<_>, Vec<_>) =
                anchored.iter().flat_map(|one| readings(one)).map(|one| compile(&one)).partition(Result::is_ok);
            if let (true, Some(Err(error))) = (valid.is_empty(), errors.first()) {
                return Err(invalid(error.kind()));
            }
            for glob in valid.into_iter().flatten() {
                if excludes {
                    excluded.add(glob)
                } else {
                    included.add(glob)
                };
            }
            if !excludes {
                reaches.extend(anchored.iter().map(|one| reach(one)));
                is_anchored |= anchored.iter().any(|one| one.trim_start_matches("**/").contains('/'));
            }
        }
        let build = |set: GlobSetBuilder| {
            set.build().map_err(|error| ErrorCode::BadArguments.with(format!("bad globs: {error}")))
        };
        let file_type = type_name.map(file_type).transpose()?;
        Ok(Self { included: build(included)?, excluded: build(excluded)?, reaches, is_anchored, file_type })
    }

    /// Whether any file at all would be included.
    pub fn is_everything(&self) -> bool {
        self.reaches.is_empty() && self.excluded.is_empty() && self.file_type.is_none()
    }

    pub fn includes_file(&self, relative: &Path) -> bool {
        (self.reaches.is_empty() || self.included.is_match(relative))
            && (self.excluded.is_empty() || !self.excluded.is_match(relative))
            && self.file_type.as_ref().is_none_or(|types| types.matched(relative, false).is_whitelist())
    }

    pub fn includes_directory(&self, relative: &Path) -> bool {
        self.includes_file(relative) && !self.excludes_directory(relative)
    }

    /// Whether a glob is this very path.
    pub fn names(&self, relative: &Path) -> bool {
        self.reaches.iter().any(|(literal, _)| literal == relative)
    }

    fn excludes_directory(&self, relative: &Path) -> bool {
        !self.excluded.is_empty() && self.excluded.is_match(relative)
    }

    pub fn descent(&self, relative: &Path, depth: usize) -> Descent {
        let reaching = || self.reaches.iter().filter(|(_, deepest)| depth < *deepest).map(|(literal, _)| literal);
        if self.excludes_directory(relative) {
            Descent::Pointless
        } else if reaching().any(|literal| literal.starts_with(relative)) {
            Descent::Named
        } else if self.reaches.is_empty() || reaching().any(|literal| relative.starts_with(literal)) {
            Descent::Possible
        } else {
            Descent::Pointless
        }
    }
}

/// The glob from the walk's start: one without `/` matches at any depth, and one that ends in `/` all beneath.
fn anchor(pattern: &str) -> String {
    let rooted = pattern.trim_start_matches("./").trim_start_matches('/');
    let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
    let beneath = if rooted.is_empty() || rooted.ends_with('/') { "**" } else { "" };
    format!("{anywhere}{rooted}{beneath}")
}

/// Brackets may be a character class or, as in `app/[id]/*.[jt]s`, part of a name. Each reading gets its chance.
fn readings(pattern: &str) -> Vec<String> {
    let escaped = |text: &str| text.replace('[', "\\[").replace(']', "\\]");
    let (directories, name) = pattern.split_at(pattern.rfind('/').unwrap_or(0));
    let mut readings = vec![pattern.to_owned()];
    if !pattern.contains('\\') {
        readings.extend([escaped(directories) + name, escaped(pattern)]);
        readings.dedup();
    }
    readings
}

fn reach(pattern: &str) -> (PathBuf, usize) {
    let literal = pattern.split('/').take_while(|name| !name.contains(WILDCARDS)).collect();
    (literal, if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() + 1 })
}
