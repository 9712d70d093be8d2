//! Says which paths git or a client would act on later, outside the sandbox, and what may still be done to each.
//!
//! File tools and the sandbox's broker both ask [`Protections::rule_for`]. A rule holds whether or not its path exists.
//! Four kinds of path have one:
//!
//! | Kind | Found by | Module |
//! | --- | --- | --- |
//! | The hooks, settings and pointers of any git directory | Its shape, at any depth | [`repositories`] |
//! | A client's project settings | Their names | [`CLIENT_SETTINGS`] |
//! | What settings name, and where links lead: `core.hooksPath`, an included file | Reading them | [`places`] |
//! | A wrapped agent's own directories, such as `~/.claude` | A list of what is only data | [`agent_directories`] |
//!
//! A client's settings are fixed at the top of a root, where the client is run. Further down they come and go with each
//! clone and worktree, so there a file may be removed, or be made as a copy of the one at the top.

mod agent_directories;
mod places;
pub mod repositories;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::report::Protection;

use super::Classifier;
use super::names::{folded, is_git_name, relative_to};
pub use agent_directories::AgentData;
use places::Place;

/// The files and directories in which each client finds hooks, servers and tasks to run.
pub const CLIENT_SETTINGS: [&str; 30] = [
    ".mcp.json",
    ".agents/skills",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".claude/agents",
    ".claude/commands",
    ".claude/skills",
    ".claude/workflows",
    ".codex",
    ".cursor/cli.json",
    ".cursor/hooks",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".gemini/agents",
    ".gemini/commands",
    ".gemini/extensions",
    ".gemini/hooks",
    ".gemini/policies",
    ".gemini/sandbox.bashrc",
    ".gemini/settings.json",
    ".gemini/skills",
    ".github/hooks",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".vscode/launch.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
];

/// What may be done to a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    Free,
    /// It can't be made, changed or removed.
    Fixed(Protection),
    /// Something protected lies beneath it, or could. It may be a directory, but not a link, nor one that is moved there.
    OnTheWay(Protection),
    /// A wrapped agent's data. It may be anything but a link, through which the agent's next run would write elsewhere.
    Data,
    /// It may be a file whose content passes [`Content::check`].
    Checked(Content),
}

/// The kinds of file that are harmless with some contents and not with others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    GitConfig,
    /// A `.git`, which may also be a directory.
    GitFile,
    CommonDir,
    /// What is left to do of a rebase or a cherry-pick, and how. The person's git goes on with it at `--continue`.
    Unfinished,
    /// It must equal `original`, which the user has put at the top of the root.
    Copy {
        original: PathBuf,
        protection: Protection,
    },
}

impl Content {
    pub fn protection(&self) -> Protection {
        match self {
            Self::GitConfig => Protection::GitSettings { key: None },
            Self::Unfinished => Protection::GitSteps,
            Self::GitFile | Self::CommonDir => Protection::GitPointer,
            Self::Copy { protection, .. } => protection.clone(),
        }
    }
}

/// Make one for each command or change, since it does not notice later changes to the settings that it has read.
pub struct Protections {
    classifier: Arc<Classifier>,
    /// The operator's further paths, and what has been read so far.
    places: Vec<Place>,
    agent_data: Vec<AgentData>,
    /// The relative paths that `core.hooksPath` gives. They hold in each worktree, so they are matched at any depth.
    hook_directories: Vec<PathBuf>,
    /// The directories that have been searched for a repository.
    searched: HashSet<PathBuf>,
    /// The device and inode of each protected file that has a second name.
    linked_files: HashSet<(u64, u64)>,
}

impl Protections {
    pub(super) fn new(classifier: Arc<Classifier>) -> Self {
        let mut protections = Self {
            classifier: classifier.clone(),
            places: Vec::new(),
            agent_data: classifier.settings.agent_directories.iter().map(AgentData::new).collect(),
            hook_directories: Vec::new(),
            searched: HashSet::new(),
            linked_files: HashSet::new(),
        };
        for root in classifier.settings.roots() {
            protections.add_root(root);
        }
        for path in classifier.settings.more_protected() {
            protections.add_place(path, &Protection::ClientSettings);
        }
        protections.add_agents_links();
        protections
    }

    /// The rule for a path in the writable tree that starts at `top`.
    pub fn rule_for(&mut self, top: &Path, absolute: &Path) -> Rule {
        if self.classifier.is_protected(absolute) {
            return Rule::Fixed(Protection::Own);
        }
        if self.classifier.allows_protected(absolute) {
            return Rule::Free;
        }

        let of_the_agent = self.agent_data_around(absolute).map(|data| data.rule_for(absolute));
        if let Some(rule @ (Rule::Fixed(_) | Rule::OnTheWay(_))) = of_the_agent {
            return rule;
        }

        let path = folded(absolute);
        self.search_above(top, absolute);
        if let Some(place) = self.places.iter().find(|place| place.holds(&path)) {
            return Rule::Fixed(place.protection.clone());
        }
        let by_name = match repositories::rule_for(absolute, &self.classifier.settings) {
            Rule::Free => self.rule_at_any_depth(top, absolute),
            of_git => of_git,
        };
        if by_name != Rule::Free {
            return by_name;
        }
        if let Some(rule) = of_the_agent {
            return rule;
        }
        let own = self.classifier.holds_protected(absolute).then_some(Protection::Own);
        own.or_else(|| Some(self.beneath(&path).next()?.protection.clone())).map_or(Rule::Free, Rule::OnTheWay)
    }

    /// Why a directory can't be moved away, if something protected would go with it.
    pub fn held_in(&self, directory: &Path) -> Option<Protection> {
        let is_left_behind = |place: &&Place| {
            let is_taken_along = place.repository.as_ref().is_some_and(|top| top.starts_with(directory));
            !is_taken_along && place.path.symlink_metadata().is_ok()
        };
        let own = self.classifier.holds_protected(directory).then_some(Protection::Own);
        own.or_else(|| Some(self.beneath(&folded(directory)).find(is_left_behind)?.protection.clone()))
    }

    /// Checks a directory that is about to get a `.git`. What it has in the place of hooks was written unchecked.
    pub fn check_new_working_tree(&self, top: &Path) -> Result<(), Protection> {
        let has_hooks = self.hook_directories.iter().any(|name| top.join(name).symlink_metadata().is_ok());
        if has_hooks && !self.classifier.holds_a_root(top) { Err(Protection::GitHook) } else { Ok(()) }
    }

    /// Whether a file is a protected one under another name.
    pub fn is_linked(&self, device: u64, inode: u64) -> bool {
        self.linked_files.contains(&(device, inode))
    }

    /// The paths with a fixed rule that are known so far, for a sandbox that must be told of each beforehand.
    pub fn fixed_paths(&self) -> impl Iterator<Item = &Path> {
        self.places.iter().map(|place| place.path.as_path()).filter(|path| !self.classifier.allows_protected(path))
    }

    /// Call this when a directory has moved, since a repository may have come with it.
    pub fn forget_directories(&mut self) {
        self.searched.clear();
    }

    fn beneath<'a>(&'a self, folded: &'a Path) -> impl Iterator<Item = &'a Place> {
        self.places.iter().filter(move |place| relative_to(folded, &place.folded).is_some())
    }

    fn rule_at_any_depth(&self, top: &Path, absolute: &Path) -> Rule {
        let Some(relative) = relative_to(top, absolute).filter(|relative| !is_in_a_package(relative)) else {
            return Rule::Free;
        };
        let clients = CLIENT_SETTINGS.iter().map(|name| (Path::new(name), Protection::ClientSettings));
        let hooks = self.hook_directories.iter().map(|name| (name.as_path(), Protection::GitHook));
        let known = clients.chain(hooks);

        // `rest` is the path from each of its names in turn.
        let mut names = relative.iter();
        loop {
            let rest = names.as_path();
            let Some(first) = names.next().filter(|name| !is_git_name(name)) else { return Rule::Free };
            if self.hook_directories.is_empty() && !may_start_client_settings(first) {
                continue;
            }

            // A directory of hooks counts only at the top of a working tree.
            let parent = absolute.ancestors().nth(rest.iter().count()).unwrap_or(top);
            let applies = |protection: &Protection| *protection != Protection::GitHook || parent.join(".git").exists();
            let folded_rest = folded(rest);
            for (name, protection) in known.clone() {
                if folded_rest.starts_with(name) && applies(&protection) {
                    return Rule::Checked(Content::Copy { original: top.join(rest), protection });
                }
                if name.starts_with(&folded_rest) && applies(&protection) {
                    return Rule::OnTheWay(protection);
                }
            }
        }
    }
}

/// Nearly every name fails this test, which spares comparing it with the whole table.
fn may_start_client_settings(name: &OsStr) -> bool {
    !name.is_ascii() || matches!(name.as_encoded_bytes().first(), Some(b'.' | b'o' | b'O'))
}

/// Whether a path lies among installed packages. They ship editors' settings and test keys, and nobody works in them.
pub fn is_in_a_package(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}
