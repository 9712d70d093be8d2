//! Everywhere that sandboxed code can write.
//!
//! A policy is partly built from what is on disk: links on the PATH, a virtual environment, a `.git` file. Whatever
//! lies within reach may have been planted by an earlier command, so it never decides what the next one is shown.

use std::path::{Path, PathBuf};

use toolcrib_core::Config;
use toolcrib_workspace::git::Layout;

use super::repositories::repository_of;
use crate::environment::avoids;
use crate::policy::{Kind, real_paths};
use crate::scratch;

pub struct Reach {
    writable: Vec<PathBuf>,
    /// The directory that holds scratch directories.
    temporary: PathBuf,
    /// Each root whose repository reaches beyond it, and is otherwise out of reach.
    pub repositories: Vec<(PathBuf, Layout)>,
}

impl Reach {
    pub fn of(config: &Config) -> Self {
        let granted = Kind::ALL.into_iter().flat_map(|kind| &kind.grant(config).write_paths);
        let write_roots = real_paths(config.fs_root.iter().chain(&config.extra_write_roots));
        let mut reach = Self {
            writable: [real_paths(granted.chain(&config.state_dir)), write_roots.clone()].concat(),
            temporary: std::env::temp_dir().canonicalize().unwrap_or_default(),
            repositories: Vec::new(),
        };

        for root in write_roots.into_iter().chain(real_paths(&config.extra_read_roots)) {
            if let Some(layout) = repository_of(&root)
                && !layout.common_dir.starts_with(&root)
                && (layout.common_dir == layout.top.join(".git") || !reach.holds(&layout.common_dir))
            {
                reach.repositories.push((root, layout));
            }
        }
        reach.writable.extend(reach.repositories.iter().map(|(_, layout)| layout.common_dir.clone()));
        reach
    }

    /// Those of `paths` that exist, and that neither lie within reach nor lead through it.
    pub fn beyond(&self, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.retain(|path| avoids(path, |real| self.holds(real)));
        paths
    }

    fn holds(&self, real: &Path) -> bool {
        let is_scratch =
            real.strip_prefix(&self.temporary).is_ok_and(|rest| rest.to_string_lossy().starts_with(scratch::PREFIX));
        is_scratch || self.writable.iter().any(|place| real.starts_with(place))
    }
}
