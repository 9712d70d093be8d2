//! Says which area of the policy a path lies in, and whether the command may read or change it at all.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolcrib_sys::Errno;
use toolcrib_workspace::claims::Claims;

use crate::policy::{Access, Area, GuardPlan, Role};

pub struct Areas {
    /// The deepest come first.
    all: Vec<Area>,
    pub is_mounted: bool,
    pub claims: Claims,
}

impl Areas {
    pub fn new(plan: &GuardPlan) -> Self {
        let mut all = plan.areas.clone();
        all.sort_by_key(|area| std::cmp::Reverse((area.top.len(), area.access, area.role)));
        if plan.is_mounted {
            // Whatever else the sandbox shows is its own, and its mounts say what can be written.
            all.push(Area { top: "/".into(), access: Access::Write, role: Role::Private });
        }
        Self { all, is_mounted: plan.is_mounted, claims: Claims::of(&plan.session) }
    }

    pub fn for_reading(&self, path: &Path) -> io::Result<&Area> {
        let area = self.all.iter().find(|area| holds(area, path)).ok_or(Errno::ACCESS)?;
        let is_anothers = |entry: PathBuf| entry.symlink_metadata().is_ok() && !self.claims.holds(&entry);
        let is_hidden = area.access == Access::Hidden && !self.is_mounted;
        if is_hidden || shared_entry(area, path).is_some_and(is_anothers) {
            return Err(Errno::ACCESS.into());
        }
        Ok(area)
    }

    pub fn for_writing(&self, path: &Path) -> io::Result<Area> {
        let area = self.for_reading(path)?;
        if area.access != Access::Write {
            return Err(Errno::ROFS.into());
        }
        Ok(area.clone())
    }

    /// Fails for an area's own top, or a directory above one. What is in it would change its role by moving.
    pub fn check_movable(&self, path: &Path) -> io::Result<()> {
        let is_beneath = |area: &Area| area.top.len() >= path.as_os_str().len() && area.top().starts_with(path);
        if self.all.iter().any(is_beneath) { Err(Errno::BUSY.into()) } else { Ok(()) }
    }

    /// Makes a new entry of a shared directory the session's.
    pub fn claim(&self, area: &Area, path: &Path) -> io::Result<()> {
        if is_directly_shared(area, path) { self.claims.add(path) } else { Ok(()) }
    }
}

pub fn is_directly_shared(area: &Area, path: &Path) -> bool {
    area.role == Role::Shared && path.parent() == Some(area.top())
}

/// It compares bytes, since it runs for each area at each call.
fn holds(area: &Area, path: &Path) -> bool {
    let top = area.top.as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(top);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || top == b"/")
}

/// The entry of a shared directory that is or holds `path`.
fn shared_entry(area: &Area, path: &Path) -> Option<PathBuf> {
    if area.role != Role::Shared {
        return None;
    }
    Some(area.top().join(path.strip_prefix(area.top()).ok()?.iter().next()?))
}
