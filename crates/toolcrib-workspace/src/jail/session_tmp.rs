//! Lets file tools read what the session's confined commands have written to their `/tmp`.
//!
//! It is a further read-only root, which appears with the first such command. A sandbox that can mount shows a directory
//! of the session's at `/tmp`. One that cannot gives that directory's own path as `TMPDIR`, and lets commands make new
//! entries in the machine's `/tmp`, which the session then [claims](crate::claims).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use super::Root;
use crate::claims::Claims;

const TMP: &str = "/tmp";

#[derive(Default)]
pub struct SessionTmp(RwLock<Option<Shown>>);

struct Shown {
    session_directory: PathBuf,
    /// The session's own directory, under the path that commands know it by.
    own: Arc<Root>,
    /// The machine's `/tmp`, where commands have that.
    shared: Option<Arc<Root>>,
}

impl SessionTmp {
    /// `own` is the commands' temporary directory, which lies in `session_directory`.
    pub fn show(&self, session_directory: &Path, own: &Path, is_mounted: bool) {
        if self.0.read().as_ref().is_some_and(|shown| shown.session_directory == session_directory) {
            return;
        }
        let Ok(own) = Root::open_as(own, if is_mounted { TMP.as_ref() } else { own }) else { return };
        let shared = if is_mounted { None } else { Root::open_as(TMP.as_ref(), TMP.as_ref()).ok() };
        *self.0.write() = Some(Shown { session_directory: session_directory.to_owned(), own, shared });
    }

    /// The root in which a command has left something at `absolute`, and the rest of the path.
    pub(super) fn root_of<'p>(&self, absolute: &'p Path) -> Option<(Arc<Root>, &'p Path)> {
        let guard = self.0.read();
        let shown = guard.as_ref()?;
        std::iter::once(&shown.own).chain(&shown.shared).find_map(|root| {
            let rest = absolute.strip_prefix(&root.path).ok()?;
            let exists = root.location.join(rest).symlink_metadata().is_ok();
            (exists && shown.admits(root, rest)).then(|| (root.clone(), rest))
        })
    }

    /// Whether a resolved path may be used. In the machine's `/tmp` a link can lead to what is not the session's.
    pub(super) fn admits(&self, root: &Arc<Root>, relative: &Path) -> bool {
        self.0.read().as_ref().is_none_or(|shown| shown.admits(root, relative))
    }
}

impl Shown {
    fn admits(&self, root: &Arc<Root>, relative: &Path) -> bool {
        let is_claimed = |name| Claims::of(&self.session_directory).holds(&root.path.join(name));
        !self.shared.as_ref().is_some_and(|shared| Arc::ptr_eq(shared, root))
            || relative.iter().next().is_some_and(is_claimed)
    }
}
