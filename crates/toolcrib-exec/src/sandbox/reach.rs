//! Where sandboxed code can write. A path there may have been planted, so it never decides what a sandbox shows.

use std::path::{Path, PathBuf};

use toolcrib_core::Config;

use super::scratch::PREFIX;
use super::survey::main_repository;
use super::view::real;
use crate::guards::avoids;

pub struct Reach {
    writable: Vec<PathBuf>,
    temporary: PathBuf,
    /// For each root that is a linked worktree: the root, and git's directory in its main repository.
    pub main_repositories: Vec<(PathBuf, PathBuf)>,
}

impl Reach {
    pub fn of(config: &Config) -> Self {
        let grants = [&config.grants.snippets, &config.grants.authored, &config.grants.commands];
        let granted = grants.into_iter().flat_map(|grant| &grant.write_paths);
        let roots = real(config.fs_root.iter().chain(&config.extra_write_roots));
        let writable = [real(granted.chain(&config.state_dir)), roots.clone()].concat();
        let temporary = std::env::temp_dir().canonicalize().unwrap_or_default();
        let mut reach = Self { writable, temporary, main_repositories: Vec::new() };
        for root in roots.into_iter().chain(real(&config.extra_read_roots)) {
            if let Some(common) = main_repository(&root).filter(|common| !reach.holds(common)) {
                reach.main_repositories.push((root, common));
            }
        }
        reach.writable.extend(reach.main_repositories.iter().map(|(_, common)| common.clone()));
        reach
    }

    fn holds(&self, real: &Path) -> bool {
        real.strip_prefix(&self.temporary).is_ok_and(|rest| rest.to_string_lossy().starts_with(PREFIX))
            || self.writable.iter().any(|place| real.starts_with(place))
    }

    /// Those of `paths` that exist, and that neither lie within reach nor lead through it.
    pub fn beyond(&self, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.retain(|path| avoids(path, |real| self.holds(real)));
        paths
    }
}
