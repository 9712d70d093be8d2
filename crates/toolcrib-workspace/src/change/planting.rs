//! Keeps a file tool from planting what git or a client would run later, and from lifting a secret's mask by moving it.
//!
//! File tools change nothing in a git directory at all, which the planner sees to. This looks at the finished plan for the
//! rest: the paths that the classifier [protects](crate::classifier::protection), and a directory that the change would
//! turn into a repository.

use std::collections::HashSet;
use std::path::Path;

use toolcrib_core::files::Kind;
use toolcrib_core::report::{FileCause, Protection, RefusedChange};
use toolcrib_core::{Error, Result};

use super::planner::Planner;
use super::spot::Spot;
use crate::classifier::logins::Secrets;
use crate::classifier::protection::repositories::has_shape_of_git;
use crate::classifier::protection::{Protections, Rule, is_in_a_package};
use crate::jail::Jail;

impl Jail {
    /// Checks a file or link that is to be made, changed or removed.
    pub fn check_unprotected(&self, protections: &mut Protections, absolute: &Path) -> Result<()> {
        match self.rule_for(protections, absolute) {
            Rule::Free | Rule::Data => Ok(()),
            Rule::Fixed(protection) | Rule::OnTheWay(protection) => Err(self.refused(absolute, protection)),
            Rule::Checked(content) => Err(self.refused(absolute, content.protection())),
        }
    }

    fn rule_for(&self, protections: &mut Protections, absolute: &Path) -> Rule {
        let top = self.roots.iter().map(|root| root.path.as_path()).find(|top| absolute.starts_with(top));
        protections.rule_for(top.unwrap_or("/".as_ref()), absolute)
    }

    fn refused(&self, absolute: &Path, protection: Protection) -> Error {
        FileCause::RunsLater(RefusedChange { path: self.display(absolute), protection }).into()
    }
}

impl Planner<'_> {
    pub(super) fn check_nothing_is_planted(&self) -> Result<()> {
        let jail = &self.context.jail;
        let mut protections = jail.classifier().protections();
        let mut directories = HashSet::new();

        for step in &self.plan.steps {
            for effect in step.effects() {
                let is_only_a_directory = step.is_about_a_directory();
                match jail.rule_for(&mut protections, effect.path) {
                    Rule::OnTheWay(_) | Rule::Checked(_) if is_only_a_directory => {}
                    Rule::OnTheWay(_) if effect.after.is_absent() && protections.held_in(effect.path).is_none() => {}
                    // Below the top of a root, a client's settings go with the directory that they are in.
                    Rule::Checked(_) if effect.after.is_absent() => {}
                    _ => jail.check_unprotected(&mut protections, effect.path)?,
                }
                directories.extend(effect.path.parent().filter(|_| effect.before.is_absent()));
            }
        }

        for directory in directories {
            let has = |name: &str| {
                let path = directory.join(name);
                self.planned.get(&path).map_or_else(|| path.symlink_metadata().is_ok(), |state| !state.is_absent())
            };
            if has_shape_of_git(has) {
                return Err(jail.refused(directory, Protection::GitPointer));
            }
        }
        Ok(())
    }

    /// Checks one file that a move carries from `old` to `new`.
    pub(super) fn check_carried(
        &self,
        protections: &mut Protections,
        old: &Path,
        new: &Path,
        kind: Kind,
    ) -> Result<()> {
        let jail = &self.context.jail;
        if kind == Kind::Directory {
            return Ok(());
        }
        if is_in_a_package(old) && !is_in_a_package(new) {
            jail.check_unprotected(protections, new)?;
        }

        let Ok((file, stat)) = Spot::open(&self.context.coverage, old).and_then(|spot| spot.open_file()) else {
            return Ok(());
        };
        let is_masked_at = |path: &Path| !is_in_a_package(path) && Secrets::in_file(path, &file, stat.size()).is_some();
        if is_masked_at(old) && !is_masked_at(new) {
            return Err(FileCause::HoldsSecrets { path: self.shown(old) }.into());
        }
        Ok(())
    }
}
