//! Keeps a confined command from the workspace's secrets, and from what would run later outside the sandbox.
//!
//! Where the broker can be a guard, it does that as the command runs, and nothing is needed here. Any other sandbox must
//! be told each path beforehand. A secret is then *masked*: an empty, read-only file or directory is mounted over it. That
//! must not change what git records. So git is told to ignore each mask, and no mount covers a secret that git tracks.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::report::CommandCause;
use toolcrib_core::{Result, blocking};
use toolcrib_workspace::Jail;

use super::Sandbox;
use super::draft::Draft;
use super::repositories::freeze;
use super::survey::{Findings, entries};
use crate::policy::{Files, Kind, real_paths};

impl Sandbox {
    /// Masks and freezes what it must in the policy's projects, and gives the command its settings for git.
    pub(super) async fn protect_workspace(&self, draft: &mut Draft) -> Result<()> {
        // A configuration file without keys is only kept from change, so that git still sees it as it is.
        let is_harmless =
            |path: &mut PathBuf| self.jail.is_writable_area(path) && !self.jail.is_denied(path, path.is_dir());
        let harmless: Vec<PathBuf> = draft.policy.files.own.extract_if(.., is_harmless).collect();

        if draft.is_guarded() {
            // The guard masks these too, and says so. With them ignored, `git add -A` passes over the secrets.
            let own =
                draft.policy.files.own.iter().filter_map(|path| path.strip_prefix(self.jail.root_path().ok()?).ok());
            let mut ignored = self.config.deny_paths.join("\n").into_bytes();
            ignored.extend(own.flat_map(ignore_line));
            return self.add_git_settings(draft, &ignored).await;
        }
        if !draft.features().can_mask {
            return Err(CommandCause::CannotMask.into());
        }

        draft.policy.files.frozen.extend(harmless);
        let survey = self.survey.clone();
        let allowed = real_paths(self.config.allow_secrets.iter().filter(|_| draft.policy.kind == Kind::Commands));
        let by_rules = draft.features().masks_by_rules();
        let files = std::mem::take(&mut draft.policy.files);
        let mut protection = Protection { jail: self.jail.clone(), files, allowed, by_rules, ignored: Vec::new() };
        protection = blocking(move || {
            let mut projects = protection.files.projects.clone();
            projects.retain(|project| !protection.jail.classifier().is_git(project));
            protection.apply(&survey.run(&projects));
            Ok(protection)
        })
        .await?;

        draft.policy.files = protection.files;
        self.add_git_settings(draft, &protection.ignored).await
    }
}

struct Protection {
    jail: Arc<Jail>,
    files: Files,
    /// The secrets that the operator lets commands read.
    allowed: Vec<PathBuf>,
    /// See [`Features::masks_by_rules`](super::backends::Features::masks_by_rules).
    by_rules: bool,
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
        for outside in self.files.projects.clone().iter().filter(|project| project.join("HEAD").is_file()) {
            if self.files.is_in_writable(outside) && !self.jail.is_writable_area(outside) {
                freeze(outside, &mut self.files);
            }
        }

        let protections = self.jail.classifier().protections();
        let can_be_frozen =
            |path: &&Path| self.jail.is_writable_area(path) && (self.by_rules || (!path.is_symlink() && path.exists()));
        self.files.frozen.extend(protections.fixed_paths().filter(can_be_frozen).map(Path::to_owned));

        for secret in &findings.secrets {
            if self.allowed.iter().any(|allowed| secret.starts_with(allowed)) {
                self.files.frozen.push(secret.clone());
            } else if !secret.is_symlink() {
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

        let tracked = self.jail.classifier().tracked(&top).filter(|_| !self.by_rules);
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
