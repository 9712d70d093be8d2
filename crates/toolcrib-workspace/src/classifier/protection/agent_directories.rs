//! Tells data from settings in the directories where a wrapped agent keeps its state, such as `~/.claude`.
//!
//! The agent must write its transcripts there, but also finds hooks, plugins and programs there at its next start. Those
//! have too many names to list, so it is the data that is listed. [`AgentDirectory::data`] says how.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use toolcrib_core::config::AgentDirectory;
use toolcrib_core::report::Protection;

use super::{Protections, Rule};

pub struct AgentData {
    pub top: PathBuf,
    patterns: Vec<Pattern>,
}

struct Pattern {
    glob: GlobMatcher,
    is_negated: bool,
    includes_contents: bool,
}

impl AgentData {
    pub fn new(directory: &AgentDirectory) -> Self {
        let pattern = |text: &String| {
            let glob = GlobBuilder::new(text.trim_start_matches('!').trim_end_matches('/'))
                .literal_separator(true)
                .case_insensitive(true)
                .build();
            let glob = glob.ok()?.compile_matcher();
            Some(Pattern { glob, is_negated: text.starts_with('!'), includes_contents: !text.ends_with('/') })
        };
        Self { top: directory.path.clone(), patterns: directory.data.iter().filter_map(pattern).collect() }
    }

    pub fn rule_for(&self, absolute: &Path) -> Rule {
        match self.pattern_for(absolute) {
            Some(pattern) if pattern.includes_contents => Rule::Data,
            Some(_) => Rule::OnTheWay(Protection::AgentSettings),
            None => Rule::Fixed(Protection::AgentSettings),
        }
    }

    /// The links among the agent's settings. People make those, to a repository of dotfiles, and no agent can.
    pub fn linked_settings(&self) -> impl Iterator<Item = PathBuf> {
        self.entries().filter(|path| path.is_symlink() && self.pattern_for(path).is_none())
    }

    /// The entries that exist, and are data with all that they could ever hold.
    pub fn existing_data(&self) -> impl Iterator<Item = PathBuf> {
        self.entries().filter(|path| !path.is_symlink() && self.rule_for(path) == Rule::Data)
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        std::fs::read_dir(&self.top).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn pattern_for(&self, absolute: &Path) -> Option<&Pattern> {
        let relative = absolute.strip_prefix(&self.top).ok()?;
        let matches = |pattern: &&Pattern| {
            let depth = if pattern.includes_contents { usize::MAX } else { 1 };
            relative.ancestors().take(depth).any(|path| path != "" && pattern.glob.is_match(path))
        };
        self.patterns.iter().rfind(matches).filter(|pattern| !pattern.is_negated)
    }
}

impl Protections {
    /// The agent's directory that holds a path. A project that lies in one, as Codex's worktrees do, is not part of it.
    pub(super) fn agent_data_around(&self, absolute: &Path) -> Option<&AgentData> {
        let data = self.agent_data.iter().find(|data| absolute.starts_with(&data.top))?;
        let holds_it = |root: &Path| root != data.top && root.starts_with(&data.top) && absolute.starts_with(root);
        (!self.classifier.settings.roots().any(holds_it)).then_some(data)
    }

    /// Protects what an agent's settings are links to, since that may be in the project.
    pub(super) fn add_agents_links(&mut self) {
        let links: Vec<PathBuf> = self.agent_data.iter().flat_map(AgentData::linked_settings).collect();
        for link in links {
            self.add_place(&link, &Protection::ClientSettings);
        }
    }
}
