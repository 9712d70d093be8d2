use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcrib_core::{Config, ErrorCode, Result};

use super::names::folded;

/// Gitignore patterns that match in any letter case and Unicode form.
pub struct DenyList {
    pub patterns: Vec<String>,
    compiled: OnceLock<Result<Gitignore>>,
}

impl DenyList {
    /// An operator's list is checked now. The default one is known to be good, and compiling it would slow each start.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let list = Self { patterns: patterns.to_vec(), compiled: OnceLock::new() };
        if patterns != Config::default().deny_paths {
            list.compiled().as_ref().map_err(Clone::clone)?;
        }
        Ok(list)
    }

    fn compiled(&self) -> &Result<Gitignore> {
        self.compiled.get_or_init(|| {
            let invalid = |error| ErrorCode::BadArguments.with(format!("setting `deny_paths` is invalid: {error}"));
            let mut builder = GitignoreBuilder::new("");
            for pattern in &self.patterns {
                builder.add_line(None, &folded(pattern.as_ref()).to_string_lossy()).map_err(invalid)?;
            }
            builder.build().map_err(invalid)
        })
    }

    /// Whether the list names this very path, which is relative and [`folded`].
    pub fn holds(&self, folded: &Path, is_directory: bool) -> bool {
        self.compiled().as_ref().map_or(true, |list| list.matched(folded, is_directory).is_ignore())
    }
}
