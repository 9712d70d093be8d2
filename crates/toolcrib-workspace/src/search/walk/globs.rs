//! A selection's globs: which entries they include, and which directories are worth entering.
//!
//! Models write globs in many dialects, so each one that is given may become several readings, of which any may match.
//! Globs and paths are compared with their accents composed, since a name looks the same either way.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::types::{Types, TypesBuilder};
use toolcrib_core::Result;
use toolcrib_core::report::FileCause;
use toolcrib_core::text::shorten;
use unicode_normalization::UnicodeNormalization;

use super::spellings::other_readings;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_GLOB_BYTES: usize = 4096;
/// The glob compiler recurses on braces.
const MAX_BRACES: usize = 64;

/// Whether a walk should enter a directory.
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
    /// One for each including glob.
    reaches: Vec<Reach>,
    /// An including glob says where a file must be, and not only what it is called.
    pub is_anchored: bool,
    file_type: Option<Types>,
}

/// Where a glob can match. For `src/bin/*.rs`, beneath `src/bin` and down to depth 3.
struct Reach {
    /// The names before its first wildcard.
    literal: PathBuf,
    max_depth: usize,
}

impl Reach {
    fn of(pattern: &str) -> Self {
        Self {
            literal: pattern.split('/').take_while(|name| !name.contains(WILDCARDS)).collect(),
            max_depth: if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() + 1 },
        }
    }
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

    let invalid = |_| FileCause::BadFileType;
    let mut types = TypesBuilder::new();
    types.add_defaults().add(&name, &format!("*.{name}")).map_err(invalid)?;
    Ok(types.select(&name).build().map_err(invalid)?)
}

impl Globs {
    /// `start_names` are spellings of the walk's start, which a glob may repeat at its front.
    pub fn new(patterns: &[String], type_name: Option<&str>, start_names: &[&str]) -> Result<Self> {
        let mut included = GlobSetBuilder::new();
        let mut excluded = GlobSetBuilder::new();
        let mut reaches = Vec::new();
        let mut is_anchored = false;

        for given in patterns.iter().filter(|given| !given.is_empty()).flat_map(|given| spellings(given)) {
            if given.len() > MAX_GLOB_BYTES || given.matches('{').count() > MAX_BRACES {
                let glob = shorten(&given, 100).into();
                return Err(FileCause::GlobTooLarge { glob, max_bytes: MAX_GLOB_BYTES, max_braces: MAX_BRACES }.into());
            }
            let pattern = given.strip_prefix('!').unwrap_or(&given);
            let without_start =
                start_names.iter().filter_map(|name| pattern.strip_prefix(name).filter(|rest| rest.starts_with('/')));
            let anchored: Vec<String> = without_start.chain([pattern]).map(|one| anchor(one).nfc().collect()).collect();

            let set = if given.starts_with('!') {
                &mut excluded
            } else {
                reaches.extend(anchored.iter().map(|one| Reach::of(one)));
                is_anchored |= anchored.iter().any(|one| one.trim_start_matches("**/").contains('/'));
                &mut included
            };
            for glob in compile_readings(&given, &anchored)? {
                set.add(glob);
            }
        }

        let build =
            |set: GlobSetBuilder| set.build().map_err(|error| FileCause::BadGlobs { reason: error.to_string() });
        let file_type = type_name.map(file_type).transpose()?;
        Ok(Self { included: build(included)?, excluded: build(excluded)?, reaches, is_anchored, file_type })
    }

    /// Whether any file at all would be included.
    pub fn is_everything(&self) -> bool {
        self.reaches.is_empty() && self.excluded.is_empty() && self.file_type.is_none()
    }

    pub fn includes_file(&self, relative: &Path) -> bool {
        let relative = &*composed(relative);
        (self.reaches.is_empty() || self.included.is_match(relative))
            && (self.excluded.is_empty() || !self.excluded.is_match(relative))
            && self.file_type.as_ref().is_none_or(|types| types.matched(relative, false).is_whitelist())
    }

    pub fn includes_directory(&self, relative: &Path) -> bool {
        self.includes_file(relative) && !self.excludes_directory(relative)
    }

    /// Whether a glob is this very path.
    pub fn names(&self, relative: &Path) -> bool {
        let relative = composed(relative);
        self.reaches.iter().any(|reach| reach.literal == *relative)
    }

    fn excludes_directory(&self, relative: &Path) -> bool {
        !self.excluded.is_empty() && self.excluded.is_match(composed(relative))
    }

    pub fn descent(&self, relative: &Path, depth: usize) -> Descent {
        let relative = &*composed(relative);
        let reaching = || self.reaches.iter().filter(|reach| depth < reach.max_depth).map(|reach| &reach.literal);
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

fn composed(path: &Path) -> Cow<'_, Path> {
    if path.as_os_str().is_ascii() {
        return Cow::Borrowed(path);
    }
    path.to_str().map_or(Cow::Borrowed(path), |text| Cow::Owned(text.nfc().collect::<String>().into()))
}

/// The glob as it was given, and what it would mean in other tools.
fn spellings(given: &str) -> Vec<String> {
    let mut all = vec![given.to_owned()];
    if given.len() <= MAX_GLOB_BYTES {
        all.extend(other_readings(given));
    }
    all
}

/// The readings that are valid. It fails only if none is.
fn compile_readings(given: &str, anchored: &[String]) -> Result<Vec<Glob>> {
    let mut valid = Vec::new();
    let mut first_error = None;
    for reading in anchored.iter().flat_map(|one| bracket_readings(one)) {
        match GlobBuilder::new(&reading).literal_separator(true).backslash_escape(true).build() {
            Ok(glob) => valid.push(glob),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }

    match first_error {
        Some(error) if valid.is_empty() => {
            Err(FileCause::BadGlob { glob: shorten(given, 100).into(), reason: error.kind().to_string() }.into())
        }
        _ => Ok(valid),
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
fn bracket_readings(pattern: &str) -> Vec<String> {
    let escaped = |text: &str| text.replace('[', "\\[").replace(']', "\\]");
    let (directories, name) = pattern.split_at(pattern.rfind('/').unwrap_or(0));
    let mut readings = vec![pattern.to_owned()];
    if !pattern.contains('\\') {
        readings.extend([escaped(directories) + name, escaped(pattern)]);
        readings.dedup();
    }
    readings
}
