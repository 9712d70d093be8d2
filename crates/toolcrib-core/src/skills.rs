//! The port for skills, and its handle.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::files::FileBytes;
use crate::report::Note;
use crate::{Access, Handle, Ports, Result, Scope, record};

record! {
    /// A skill that can be loaded.
    pub struct Skill {
        pub name: String,
        pub description: String,
        /// What it needs of its surroundings, in its author's words.
        pub compatibility: Option<String>,
        /// Its directory, as results show paths.
        pub directory: String,
        /// Where it departs from the format.
        pub warnings: Vec<Note>,
    }

    /// Every skill, by name.
    pub struct SkillList {
        pub skills: Vec<Skill>,
        pub skipped: Vec<SkippedSkill>,
    }

    /// A skill's instructions.
    pub struct LoadedSkill {
        pub skill: Skill,
        /// `SKILL.md` after its front matter.
        pub body: String,
        /// Its other files, from its directory.
        pub files: Vec<String>,
        /// How many more there are.
        pub unlisted_files: usize,
    }
}

/// A directory that looks like a skill and cannot be loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkippedSkill {
    pub directory: String,
    pub reason: Note,
}

/// Where skills are. A backend jails each skill to its own directory.
#[async_trait]
pub trait SkillBackend: Send + Sync {
    /// `not_found` if there is no skill at all. It decides whether the tools are offered, so it must be quick.
    fn check_any(&self) -> Result<()>;

    async fn list(&self) -> Result<SkillList>;

    async fn load(&self, name: String) -> Result<LoadedSkill>;

    /// A file in the directory of the skill `name`.
    async fn read(&self, name: String, path: String) -> Result<FileBytes>;
}

/// Reads skills.
#[derive(Clone)]
pub struct Skills(Result<Arc<dyn SkillBackend>>);

impl Handle for Skills {
    const ACCESS: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.get())
    }
}

impl Skills {
    /// `not_found` if there is no skill at all.
    pub fn check_any(ports: &Ports) -> Result<()> {
        ports.get::<dyn SkillBackend>()?.check_any()
    }

    /// The skills, and those that were skipped.
    pub async fn list(&self) -> Result<SkillList> {
        self.0.clone()?.list().await
    }

    /// A skill's instructions and the names of its files.
    pub async fn load(&self, name: String) -> Result<LoadedSkill> {
        self.0.clone()?.load(name).await
    }

    /// One of a skill's files.
    pub async fn read(&self, name: String, path: String) -> Result<FileBytes> {
        self.0.clone()?.read(name, path).await
    }
}
