//! The skills backend.
//!
//! A skill is a directory with a `SKILL.md`, whose [`front_matter`] names and describes it. The backend looks for such
//! directories in each of `skill_dirs`, and reads each one as a [`JailedDirectory`]. It keeps nothing between calls, so
//! a new or edited skill needs no reload.

mod front_matter;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::files::FileBytes;
use toolcrib_core::report::{Cause, FileCause, HostNote, NotFoundHint, SkillCause};
use toolcrib_core::skills::{LoadedSkill, Skill, SkillBackend, SkillList, SkippedSkill};
use toolcrib_core::text::{decode, did_you_mean, shorten};
use toolcrib_core::{Error, ErrorCode, Ports, Result, blocking};
use toolcrib_workspace::Site;

use crate::jailed_directory::{FileList, JailedDirectory};
#[cfg(fuzzing)]
pub use front_matter::parse as parse_manifest;

/// Where skills are looked for without `skill_dirs`: beneath the root, and then beneath the home directory.
const USUAL_DIRECTORIES: [&str; 2] = [".agents/skills", ".claude/skills"];
const MANIFEST_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_RESOURCE_BYTES: u64 = 16 << 20;
const MAX_LISTED_FILES: usize = 200;

/// Installs the skills port, and returns warnings for the operator.
pub(crate) fn install(site: &Site, ports: &mut Ports) -> Vec<String> {
    let named = &site.config.skill_dirs;
    let directories = named.clone().unwrap_or_else(|| usual_directories(site));
    ports.set::<dyn SkillBackend>(Arc::new(LocalSkills { site: site.clone(), directories }));

    let missing = named.iter().flatten().filter(|directory| !directory.is_dir());
    missing.map(|directory| format!("`skill_dirs` names {}, which is not a directory", directory.display())).collect()
}

fn usual_directories(site: &Site) -> Vec<PathBuf> {
    let root = site.jail.root_path().ok().map(Path::to_owned);
    let bases = root.into_iter().chain(std::env::home_dir());
    bases.flat_map(|base| USUAL_DIRECTORIES.map(|directory| base.join(directory))).collect()
}

struct LocalSkills {
    site: Site,
    /// An earlier one's skills shadow a later one's.
    directories: Vec<PathBuf>,
}

/// A directory that has a `SKILL.md`, which has not been read yet.
struct Candidate {
    path: PathBuf,
    /// The name of that file, as it is spelled here.
    manifest: &'static str,
}

impl Candidate {
    fn at(path: PathBuf) -> Option<Self> {
        let manifest = MANIFEST_NAMES.into_iter().find(|name| path.join(name).symlink_metadata().is_ok())?;
        Some(Self { path, manifest })
    }

    /// The skills in `directory`, in no order, or the one that it is itself.
    fn within(directory: &Path) -> Box<dyn Iterator<Item = Self>> {
        // This runs whenever the tools are listed, and most of the usual directories do not exist.
        let entries = directory.read_dir();
        if entries.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Box::new(std::iter::empty());
        }
        if let Some(itself) = Self::at(directory.to_owned()) {
            return Box::new(std::iter::once(itself));
        }

        let entries = entries.into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        Box::new(visible.filter_map(|entry| Self::at(entry.path())))
    }

    fn directory_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// A candidate whose `SKILL.md` has been read.
struct OpenSkill {
    directory: JailedDirectory,
    manifest: &'static str,
    skill: Skill,
    body: String,
}

impl LocalSkills {
    /// In the order in which they shadow one another.
    async fn candidates(&self) -> Result<Vec<Candidate>> {
        let directories = self.directories.clone();
        let sorted_within = |directory: &PathBuf| {
            let mut found: Vec<Candidate> = Candidate::within(directory).collect();
            found.sort_by(|a, b| a.path.cmp(&b.path));
            found
        };
        blocking(move || Ok(directories.iter().flat_map(sorted_within).collect())).await
    }

    async fn open(&self, candidate: &Candidate) -> Result<OpenSkill> {
        let directory = JailedDirectory::open(&self.site, &candidate.path).await?;
        let file = directory.read(candidate.manifest, MAX_MANIFEST_BYTES).await?;
        let decoded = decode(candidate.manifest, &file.bytes, None)?;

        let (mut skill, body) =
            front_matter::parse(&decoded.text, &candidate.directory_name()).map_err(SkillCause::BadManifest)?;
        skill.directory.clone_from(&directory.shown);
        skill.warnings.extend(decoded.encoding.note().map(Into::into));
        Ok(OpenSkill { directory, manifest: candidate.manifest, skill, body })
    }

    /// The first skill with this name, or else the first in a directory of this name.
    async fn find(&self, name: &str) -> Result<OpenSkill> {
        let name = name.trim();
        let mut other_names = Vec::new();
        let mut by_directory = None;
        for candidate in self.candidates().await? {
            let opened = self.open(&candidate).await;
            match &opened {
                Ok(found) if found.skill.name == name => return opened,
                Ok(other) => other_names.push(other.skill.name.clone()),
                Err(_) => {}
            }
            if by_directory.is_none() && candidate.directory_name() == name {
                let context = format!("the skill in {} cannot be loaded", self.site.jail.display(&candidate.path));
                by_directory = Some(opened.map_err(|error| error.context(context)));
            }
        }

        by_directory.unwrap_or_else(|| {
            let hint = did_you_mean(name, other_names.iter().map(String::as_str));
            Err(SkillCause::UnknownSkill { name: shorten(name, 64).into_owned(), hint }.into())
        })
    }
}

#[async_trait]
impl SkillBackend for LocalSkills {
    fn check_any(&self) -> Result<()> {
        if self.directories.iter().any(|directory| Candidate::within(directory).next().is_some()) {
            return Ok(());
        }
        let directories = self.directories.iter().map(|directory| self.site.jail.display(directory)).collect();
        Err(SkillCause::NoSkills { directories }.into())
    }

    async fn list(&self) -> Result<SkillList> {
        let mut list = SkillList::default();
        let mut real_paths = HashSet::new();
        for candidate in self.candidates().await? {
            let skipped = |reason: HostNote| SkippedSkill {
                directory: self.site.jail.display(&candidate.path),
                reason: reason.into(),
            };
            let opened = match self.open(&candidate).await {
                Ok(opened) => opened,
                Err(error) => {
                    list.skipped.push(skipped(HostNote::PartFailed(error)));
                    continue;
                }
            };

            // One skill is often linked from several of the directories, which is not worth a remark.
            if !real_paths.insert(opened.directory.path) {
                continue;
            }
            match list.skills.iter().find(|earlier| earlier.name == opened.skill.name) {
                Some(earlier) => list.skipped.push(skipped(HostNote::SkillShadowed { by: earlier.directory.clone() })),
                None => list.skills.push(opened.skill),
            }
        }

        list.skills.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(list)
    }

    async fn load(&self, name: String) -> Result<LoadedSkill> {
        let OpenSkill { directory, manifest, mut skill, body } = self.find(&name).await?;
        let mut files = directory.list(MAX_LISTED_FILES).await.unwrap_or_else(|error| {
            skill.warnings.push(HostNote::PartFailed(error).into());
            FileList::default()
        });
        files.paths.retain(|path| path != manifest);
        Ok(LoadedSkill::default().skill(skill).body(body).files(files.paths).unlisted_files(files.unlisted))
    }

    async fn read(&self, name: String, path: String) -> Result<FileBytes> {
        let opened = self.find(&name).await?;
        match opened.directory.read(&path, MAX_RESOURCE_BYTES).await {
            // The file backend's next step would be a tool that searches the workspace, where the skill may not be.
            Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::BadPath) && !names_a_file(&error) => {
                let path = shorten(&path, 200).into_owned();
                Err(SkillCause::NotItsFile { skill: opened.skill.name, path, code: error.code() }.into())
            }
            outcome => outcome,
        }
    }
}

/// Whether `error` names a similar file that does exist.
fn names_a_file(error: &Error) -> bool {
    matches!(error.cause(), Some(Cause::File(FileCause::NotFound { hint: NotFoundHint::Similar(_), .. })))
}
