//! The skills backend. It reads the directories afresh for each call, so a new or edited skill needs no reload.

mod enclosure;
mod front_matter;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::files::FileBytes;
use toolcrib_core::skills::{LoadedSkill, Skill, SkillBackend, SkillList, SkippedSkill};
use toolcrib_core::text::{decode, did_you_mean, shorten};
use toolcrib_core::{ErrorCode, Ports, Result, blocking};

use enclosure::Enclosure;
pub(crate) use enclosure::Grounds;

use toolcrib_workspace::Site;

/// A `SKILL.md` as its skill and its body.
#[cfg(fuzzing)]
pub fn parse_manifest(text: &str, directory_name: &str) -> Result<(Skill, String), String> {
    front_matter::parse(text, directory_name)
}

const USUAL_DIRECTORIES: [&str; 2] = [".agents/skills", ".claude/skills"];
const MANIFEST_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_RESOURCE_BYTES: u64 = 16 << 20;
const MAX_LISTED_FILES: usize = 200;

pub(crate) fn install(site: &Site, ports: &mut Ports) -> Vec<String> {
    let usual = || {
        let bases = site.jail.root_path().ok().map(Path::to_owned).into_iter().chain(std::env::home_dir());
        bases.flat_map(|base| USUAL_DIRECTORIES.map(|directory| base.join(directory))).collect()
    };
    let named = &site.config.skill_dirs;
    let directories = named.clone().unwrap_or_else(usual);
    ports.set::<dyn SkillBackend>(Arc::new(LocalSkills { grounds: Grounds::new(site), directories }));
    let missing = named.iter().flatten().filter(|directory| !directory.is_dir());
    missing.map(|directory| format!("`skill_dirs` names {}, which is not a directory", directory.display())).collect()
}

struct LocalSkills {
    grounds: Grounds,
    /// An earlier one's skills shadow a later one's.
    directories: Vec<PathBuf>,
}

/// A directory that has a `SKILL.md`.
struct Candidate {
    path: PathBuf,
    manifest: &'static str,
}

impl Candidate {
    fn at(path: PathBuf) -> Option<Self> {
        let manifest = MANIFEST_NAMES.into_iter().find(|name| path.join(name).symlink_metadata().is_ok())?;
        Some(Self { path, manifest })
    }

    /// The skills in `directory`, in no order, or the one that it is itself.
    fn within(directory: &Path) -> impl Iterator<Item = Self> {
        let itself = Self::at(directory.to_owned());
        let entries = itself.is_none().then(|| directory.read_dir().ok()).flatten().into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        itself.into_iter().chain(visible.filter_map(|entry| Self::at(entry.path())))
    }

    fn directory_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

struct Opened {
    enclosure: Enclosure,
    skill: Skill,
    body: String,
}

impl LocalSkills {
    async fn candidates(&self) -> Result<Vec<Candidate>> {
        let directories = self.directories.clone();
        let in_order = |directory: &PathBuf| {
            let mut found: Vec<Candidate> = Candidate::within(directory).collect();
            found.sort_by(|a, b| a.path.cmp(&b.path));
            found
        };
        blocking(move || Ok(directories.iter().flat_map(in_order).collect())).await
    }

    async fn open(&self, candidate: &Candidate) -> Result<Opened> {
        let enclosure = self.grounds.enclose(&candidate.path).await?;
        let file = enclosure.read(candidate.manifest, MAX_MANIFEST_BYTES).await?;
        let decoded = decode(candidate.manifest, &file.bytes, None)?;
        let (mut skill, body) = front_matter::parse(&decoded.text, &candidate.directory_name())
            .map_err(|reason| ErrorCode::BadYaml.with(reason))?;
        skill.warnings.extend(decoded.encoding.note());
        Ok(Opened { skill: skill.directory(&enclosure.shown), enclosure, body })
    }

    /// The first skill with this name, or else the first in a directory of this name.
    async fn find(&self, name: &str) -> Result<(Opened, &'static str)> {
        let name = name.trim();
        let (mut names, mut by_directory) = (Vec::new(), None);
        for candidate in self.candidates().await? {
            let opened = self.open(&candidate).await.map(|opened| (opened, candidate.manifest));
            match &opened {
                Ok((found, _)) if found.skill.name == name => return opened,
                Ok((other, _)) => names.push(other.skill.name.clone()),
                Err(_) => {}
            }
            if by_directory.is_none() && candidate.directory_name() == name {
                let context = format!("the skill in {} cannot be loaded", self.grounds.shown(&candidate.path));
                by_directory = Some(opened.map_err(|error| error.context(context)));
            }
        }
        by_directory.unwrap_or_else(|| {
            let hint = did_you_mean(name, names.iter().map(String::as_str));
            Err(ErrorCode::NotFound
                .with(format!("there is no skill `{}`.{hint}", shorten(name, 64)))
                .suggest("list_skills", " See list_skills"))
        })
    }
}

#[async_trait]
impl SkillBackend for LocalSkills {
    fn check_any(&self) -> Result<()> {
        if self.directories.iter().any(|directory| Candidate::within(directory).next().is_some()) {
            return Ok(());
        }
        let places: Vec<String> = self.directories.iter().map(|directory| self.grounds.shown(directory)).collect();
        Err(ErrorCode::NotFound.with(match places.is_empty() {
            true => "there are no skills, since `skill_dirs` is empty".to_owned(),
            false => format!("there are no skills: no NAME/SKILL.md in {} (`skill_dirs`)", places.join(", ")),
        }))
    }

    async fn list(&self) -> Result<SkillList> {
        let mut list = SkillList::default();
        let mut seen = HashSet::new();
        for candidate in self.candidates().await? {
            let reason = match self.open(&candidate).await {
                // One skill is often linked from several of the directories.
                Ok(opened) if !seen.insert(opened.enclosure.path.clone()) => continue,
                Ok(Opened { skill, .. }) => match list.skills.iter().find(|earlier| earlier.name == skill.name) {
                    Some(earlier) => format!("shadowed by {}", earlier.directory),
                    None => {
                        list.skills.push(skill);
                        continue;
                    }
                },
                Err(error) => error.message().to_owned(),
            };
            list.skipped.push(SkippedSkill::default().directory(self.grounds.shown(&candidate.path)).reason(reason));
        }
        list.skills.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(list)
    }

    async fn load(&self, name: String) -> Result<LoadedSkill> {
        let (Opened { enclosure, mut skill, body }, manifest) = self.find(&name).await?;
        let (mut files, total) = enclosure.list(MAX_LISTED_FILES).await.unwrap_or_else(|error| {
            skill.warnings.push(error.message().to_owned());
            (Vec::new(), 0)
        });
        let unlisted = total - files.len();
        files.retain(|path| path != manifest);
        Ok(LoadedSkill::default().skill(skill).body(body).files(files).unlisted_files(unlisted))
    }

    async fn read(&self, name: String, path: String) -> Result<FileBytes> {
        let (opened, _) = self.find(&name).await?;
        opened.enclosure.read(&path, MAX_RESOURCE_BYTES).await.map_err(|error| match error.code() {
            code @ (ErrorCode::NotFound | ErrorCode::BadPath) if !error.message().contains("Did you mean") => {
                let (path, name) = (shorten(&path, 200), &opened.skill.name);
                code.with(format!("{path:?} is not a file of the skill {name}"))
                    .suggest("load_skill", "; load_skill lists its files")
            }
            _ => error,
        })
    }
}
