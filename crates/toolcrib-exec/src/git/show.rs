//! Shows a commit with its patch, or a file or a directory as a commit has it.

use std::borrow::Cow;

use toolcrib_core::Result;
use toolcrib_core::git::{ShowRequest, ShownCommit, ShownPath};
use toolcrib_core::report::{FileNote, GitCause, GitNote, Note};
use toolcrib_workspace::classifier::logins::hidden_in;

use super::diff::Detail;
use super::names::{Listed, limited_to};
use super::repository::Repository;

const LINK_MODE: &str = "120000";

impl Repository {
    pub async fn show_commit(&self, request: ShowRequest) -> Result<ShownCommit> {
        let id = self.commit_id(request.revision.as_deref()).await?;
        let commit = self.describe_commit(&id).await?;
        let mut diff = self.commit_diff(&id, &commit, Detail::Hunks).await?;
        diff.notes.extend(self.boundary_note([id.as_str()]).map(Note::from));
        Ok(ShownCommit::default().commit(commit).diff(diff))
    }

    pub async fn show_path(&self, request: ShowRequest) -> Result<ShownPath> {
        let name = self.locate_readable(Some(&request.path))?;
        let id = self.commit_id(request.revision.as_deref()).await?;
        let path = self.shown(&name);
        let mut shown = ShownPath::default().path(&path);
        if name.as_os_str().is_empty() {
            return Ok(shown.entries(self.names_in(&id).await?));
        }

        let listing = self.git("ls-tree").args(["-z", "--long", &id]).args(limited_to(&name)).output().await?;
        let Some(entry) = Listed::all(&listing).find(|entry| entry.name == name) else {
            let revision = request.revision.unwrap_or_else(|| "HEAD".into());
            return Err(GitCause::NotInCommit { path, revision }.into());
        };

        let limit_bytes = self.runner.config.max_file_bytes.bytes();
        match entry.details.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "tree", tree, _] => Ok(shown.entries(self.names_in(tree).await?)),
            // In the working tree the name may be a directory, which the deny list judges differently.
            _ if self.is_denied(&name) => Err(GitCause::Denied { path }.into()),
            [_, "blob", _, size] if size.parse().is_ok_and(|size: u64| size > limit_bytes) => {
                Err(GitCause::FileTooLarge { path, limit_bytes, is_past_version: true }.into())
            }
            [mode, "blob", blob, _] => {
                if mode == LINK_MODE {
                    shown.notes.push(GitNote::IsLink.into());
                }
                let limit = limit_bytes.try_into().unwrap_or(usize::MAX);
                let mut content = self.git("cat-file").args(["blob", blob]).output_up_to(limit).await?;
                if let Cow::Owned(hidden) = hidden_in(&name, &content) {
                    content = hidden;
                    shown.notes.push(FileNote::SecretsHidden.into());
                }
                Ok(shown.bytes(content))
            }
            _ => Err(GitCause::IsSubmodule { path, tree_entry: entry.details.into() }.into()),
        }
    }

    /// What a tree holds. A directory's name ends in a slash.
    async fn names_in(&self, tree: &str) -> Result<Vec<String>> {
        let listing = self.git("ls-tree").args(["-z", tree]).output().await?;
        let describe = |entry: Listed| {
            let slash = if entry.details.contains("blob") { "" } else { "/" };
            format!("{}{slash}", entry.name.display())
        };
        Ok(Listed::all(&listing).map(describe).collect())
    }
}
