//! Why a skill or one of its files could not be read, and where a skill departs from the format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;
use crate::text::human_size;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkillCause {
    /// None of these directories holds a skill. The list is empty if `skill_dirs` is.
    NoSkills {
        directories: Vec<String>,
    },
    /// `hint` is a sentence that names similar skills, or is empty.
    UnknownSkill {
        name: String,
        hint: String,
    },
    /// `code` tells a missing file from a path that names something else.
    NotItsFile {
        skill: String,
        path: String,
        code: ErrorCode,
    },
    BadManifest(ManifestFault),
}

/// What keeps a `SKILL.md` from being loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ManifestFault {
    NoFrontMatter,
    FrontMatterTooLong,
    FrontMatterUnclosed,
    NoDescription,
}

/// A failure in a directory that is read as a jail of its own: a skill's, or that of the authored tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DirectoryCause {
    NotADirectory {
        directory: String,
    },
    /// Its name was given to something else between the check and the opening.
    Replaced {
        directory: String,
    },
    Unlistable {
        directory: String,
        reason: String,
    },
    Denied {
        path: String,
    },
    LeadsOutside {
        path: String,
        directory: String,
    },
    FileTooLarge {
        path: String,
        max_bytes: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkillWarning {
    /// `hint` is a sentence that names similar keys, or is empty.
    UnknownKey {
        key: String,
        hint: String,
    },
    RepeatedKey {
        key: String,
    },
    /// The key's value is not YAML, so it was taken as it is written.
    ReadAsText {
        key: String,
        has_bare_colon: bool,
    },
    DescriptionCut {
        max_chars: usize,
    },
    NoName,
    InvalidName {
        name: String,
    },
    NameDiffers {
        directory: String,
    },
}

impl SkillCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NoSkills { .. } | Self::UnknownSkill { .. } => ErrorCode::NotFound,
            Self::NotItsFile { code, .. } => *code,
            Self::BadManifest(_) => ErrorCode::BadYaml,
        }
    }
}

impl fmt::Display for SkillCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSkills { directories } if directories.is_empty() => {
                f.write_str("there are no skills, since `skill_dirs` is empty")
            }
            Self::NoSkills { directories } => {
                write!(f, "there are no skills: no NAME/SKILL.md in {} (`skill_dirs`)", directories.join(", "))
            }
            Self::UnknownSkill { name, hint } => write!(f, "there is no skill `{name}`.{hint}"),
            Self::NotItsFile { skill, path, .. } => write!(f, "{path:?} is not a file of the skill {skill}"),
            Self::BadManifest(fault) => f.write_str(match fault {
                ManifestFault::NoFrontMatter => {
                    "it does not start with front matter: a line of ---, `name:`, `description:`, and --- again"
                }
                ManifestFault::FrontMatterTooLong => "its front matter is over 64 KiB; is the closing --- missing?",
                ManifestFault::FrontMatterUnclosed => "its front matter has no closing line of ---",
                ManifestFault::NoDescription => "its front matter has no `description`",
            }),
        }
    }
}

impl DirectoryCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NotADirectory { .. } => ErrorCode::NotFound,
            Self::Replaced { .. } => ErrorCode::Conflict,
            Self::Unlistable { .. } => ErrorCode::IoError,
            Self::Denied { .. } | Self::LeadsOutside { .. } => ErrorCode::PathDenied,
            Self::FileTooLarge { .. } => ErrorCode::TooLarge,
        }
    }
}

impl fmt::Display for DirectoryCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotADirectory { directory } => write!(f, "{directory} is not a directory"),
            Self::Replaced { directory } => write!(f, "{directory} was replaced while it was being opened; try again"),
            Self::Unlistable { directory, reason } => write!(f, "cannot list all of {directory}: {reason}"),
            Self::Denied { path } => write!(f, "{path} is on the deny list (`deny_paths`): its content is never read"),
            Self::LeadsOutside { path, directory } => {
                write!(f, "{path} leads outside {directory}; only the files in that directory can be read")
            }
            Self::FileTooLarge { path, max_bytes } => write!(f, "{path} is over {}; split it", human_size(*max_bytes)),
        }
    }
}

impl fmt::Display for SkillWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { key, hint } if hint.is_empty() => write!(f, "unknown key `{key}`"),
            Self::UnknownKey { key, hint } => write!(f, "unknown key `{key}`.{hint}"),
            Self::RepeatedKey { key } => write!(f, "`{key}` is given twice; the last counts"),
            Self::ReadAsText { key, has_bare_colon } => {
                let fault = if *has_bare_colon { "holds a bare colon" } else { "is not valid YAML" };
                write!(f, "`{key}` {fault}, so it was read as plain text; quote it")
            }
            Self::DescriptionCut { max_chars } => write!(f, "the description is cut at {max_chars} characters"),
            Self::NoName => f.write_str("it has no `name`, so it goes by its directory's"),
            Self::InvalidName { name } => write!(
                f,
                "the name `{name}` is not 1 to 64 lower-case letters, digits and single hyphens, so it goes by its \
                 directory's"
            ),
            Self::NameDiffers { directory } => write!(f, "its name differs from its directory's, `{directory}`"),
        }
    }
}
