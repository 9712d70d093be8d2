//! A deny list: gitignore patterns that match in any letter case and Unicode form.
//!
//! A search asks about every file, and nearly all of them are harmless. So a file's name is first compared with the
//! literal ends of the patterns, and only a name that fits one goes to the real matcher, which is compiled then.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcrib_core::{Config, ErrorCode, Result};

use super::names::folded;

pub(super) struct DenyList {
    /// Folded.
    patterns: Vec<String>,
    /// One for each pattern that denies something.
    outlines: Vec<Outline>,
    matcher: OnceLock<Result<Gitignore>>,
}

impl DenyList {
    /// An operator's list is checked now. The default one is known to be good, and compiling it would slow each start.
    pub fn new(given: &[String]) -> Result<Self> {
        let patterns: Vec<String> = given.iter().map(|it| folded(it.as_ref()).to_string_lossy().into_owned()).collect();
        let outlines = patterns.iter().filter(|it| !it.starts_with('!')).map(|it| Outline::of(it)).collect();
        let list = Self { patterns, outlines, matcher: OnceLock::new() };
        if !given.is_empty() && given != Config::default().deny_paths {
            list.matcher().as_ref().map_err(Clone::clone)?;
        }
        Ok(list)
    }

    fn matcher(&self) -> &Result<Gitignore> {
        self.matcher.get_or_init(|| {
            let invalid = |error| ErrorCode::BadArguments.with(format!("setting `deny_paths` is invalid: {error}"));
            let mut builder = GitignoreBuilder::new("");
            for pattern in &self.patterns {
                builder.add_line(None, pattern).map_err(invalid)?;
            }
            builder.build().map_err(invalid)
        })
    }

    /// Whether any pattern depends on more than one name.
    pub fn is_anchored(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.trim_end_matches('/').contains('/'))
    }

    /// False if the path's last name alone shows that the list does not hold it.
    pub fn may_hold(&self, path: &Path) -> bool {
        if self.outlines.is_empty() {
            return false;
        }
        let name = path.file_name().unwrap_or_default().as_bytes();
        !name.is_ascii() || self.outlines.iter().any(|outline| outline.fits(name))
    }

    /// Whether the list names this very path, which is relative to where the patterns are anchored.
    pub fn holds(&self, relative: &Path, is_directory: bool) -> bool {
        if relative.as_os_str().is_empty() {
            return false;
        }
        match self.matcher() {
            Ok(matcher) => matcher.matched(folded(relative), is_directory).is_ignore(),
            Err(_) => true,
        }
    }
}

/// How the last name of any path that a pattern matches must start and end. For `keys/id_*.pem`, `id_` and `.pem`.
#[derive(Default)]
struct Outline {
    start: String,
    end: String,
}

impl Outline {
    fn of(pattern: &str) -> Self {
        // Classes, alternatives and escapes can hide a `/`. Such a pattern gets the outline that fits every name.
        if pattern.contains(['[', '{', '\\']) {
            return Self::default();
        }
        let name = pattern.trim_end().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let literals = || name.split(['*', '?']).map(str::to_owned);
        Self { start: literals().next().unwrap_or_default(), end: literals().next_back().unwrap_or_default() }
    }

    fn fits(&self, name: &[u8]) -> bool {
        name.len() >= self.start.len().max(self.end.len())
            && name[..self.start.len()].eq_ignore_ascii_case(self.start.as_bytes())
            && name[name.len() - self.end.len()..].eq_ignore_ascii_case(self.end.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn the_outline_never_hides_a_match(
            pattern in r"(a|B|\.|/|\*|\*\*|\?| |\[a/\]|\{a,b/a\}|\\a|ſ){1,5}",
            path in r"[aAbs]{1,2}(/[aAbs. ]?[aAbsſ]){0,2}",
            is_directory: bool,
        ) {
            if let Ok(list) = DenyList::new(&[pattern]) {
                prop_assert!(list.may_hold(path.as_ref()) || !list.holds(path.as_ref(), is_directory));
            }
        }
    }

    #[test]
    fn an_ordinary_name_needs_no_matcher() {
        let list = DenyList::new(&Config::default().deny_paths).unwrap();
        assert!(!list.may_hold("/project/src/main.rs".as_ref()));
        assert!(list.matcher.get().is_none());
        assert!(list.may_hold("/project/.ENV.local".as_ref()) && list.holds(".ENV.local".as_ref(), false));
    }
}
