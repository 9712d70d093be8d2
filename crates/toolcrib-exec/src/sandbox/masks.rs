//! Keeps a confined command from the workspace's secrets and from git's hooks and settings.
//!
//! A secret is *masked*: an empty, read-only file or directory is mounted over it. That must not change what git
//! records. So git is told to ignore each mask, and a secret that git tracks is left as it is.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{Result, blocking};
use toolcrib_workspace::Jail;

use super::Sandbox;
use super::draft::Draft;
use super::repositories::freeze;
use super::survey::{Findings, entries};
use crate::policy::Files;

impl Sandbox {
    /// Masks and freezes what it must in `roots`, and gives the command its settings for git.
    pub(super) async fn protect_workspace(&self, draft: &mut Draft, roots: Vec<PathBuf>) -> Result<()> {
        let mut ignored = Vec::new();
        if draft.can_mask() {
            let survey = self.survey.clone();
            let mut protection = Protection {
                jail: self.jail.clone(),
                files: std::mem::take(&mut draft.policy.files),
                can_cover_links: draft.namespaces().is_some(),
                ignored,
            };
            protection = blocking(move || {
                protection.apply(&survey.run(&roots));
                Ok(protection)
            })
            .await?;
            draft.policy.files = protection.files;
            ignored = protection.ignored;
        }
        self.add_git_settings(draft, &ignored).await
    }
}

struct Protection {
    jail: Arc<Jail>,
    files: Files,
    can_cover_links: bool,
    /// Lines for git's ignore file, so that `git add -A` passes over the masks.
    ignored: Vec<u8>,
}

impl Protection {
    fn apply(&mut self, findings: &Findings) {
        for repository in &findings.repositories {
            if repository.is_directory {
                freeze(&repository.path, &mut self.files);
            } else {
                self.files.frozen.push(repository.path.clone());
            }
        }

        // A configuration file without keys is only kept from change, so that git still sees it as it is.
        let jail = &self.jail;
        let is_harmless = |path: &mut PathBuf| jail.is_writable_area(path) && !jail.is_denied(path, path.is_dir());
        self.files.frozen.extend(self.files.own.extract_if(.., is_harmless));

        for secret in &findings.secrets {
            if self.can_cover_links || !secret.is_symlink() {
                self.mask(secret.clone());
            } else if let Ok(target) = secret.canonicalize()
                && target.is_file()
                && self.jail.is_writable_area(&target)
            {
                self.mask(target);
            }
        }
    }

    /// Masks as much of `secret` as holds no tracked file.
    fn mask(&mut self, secret: PathBuf) {
        // Git can record nothing in a read-only root.
        let top = secret.ancestors().skip(1).find(|above| above.join(".git").exists());
        let Some(top) = top.filter(|_| self.jail.is_writable_area(&secret)).map(Path::to_owned) else {
            self.files.masked.push(secret);
            return;
        };

        let tracked = self.jail.classifier().tracked(&top);
        let mut pending = vec![secret];
        while let Some(path) = pending.pop() {
            let relative = path.strip_prefix(&top).unwrap_or(&path);
            if tracked.as_ref().is_some_and(|tracked| tracked.holds_any_beneath(relative)) {
                pending.extend(entries(&path).into_iter().map(|entry| entry.path));
            } else if !tracked.as_ref().is_some_and(|tracked| tracked.contains(relative)) {
                self.ignored.extend(ignore_line(relative));
                self.files.masked.push(path);
            }
        }
    }
}

/// A line of an ignore file for exactly this path.
fn ignore_line(relative: &Path) -> Vec<u8> {
    let mut line = b"\n/".to_vec();
    for &byte in relative.as_os_str().as_bytes() {
        match byte {
            b'\n' => line.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line
}
