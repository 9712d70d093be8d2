//! Reads one directory as a jail of its own: a skill's, or the one that holds the authored tools.
//!
//! Such a directory may lie outside the workspace, where the file tools cannot go. So it gets a second, read-only file
//! backend whose root it is. No path or link can then lead out of it, and the deny list still applies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::{FileBackend, FileBytes, Kind, ReadBytes, Selection, Walk};
use toolcrib_core::report::{Cause, DirectoryCause, FileCause};
use toolcrib_core::text::shorten;
use toolcrib_core::{Error, ErrorCode, Ports, Result, blocking};
use toolcrib_workspace::{Jail, Site, Workspace};

/// Never part of a skill or a tool, and often huge.
const LEFT_OUT: [&str; 2] = ["__pycache__", "node_modules"];

pub(crate) struct JailedDirectory {
    files: Arc<dyn FileBackend>,
    workspace_jail: Arc<Jail>,
    /// Absolute, and free of links.
    pub path: PathBuf,
    /// As results show paths.
    pub shown: String,
}

/// Some of a directory's files.
#[derive(Default)]
pub(crate) struct FileList {
    pub paths: Vec<String>,
    /// How many more there are.
    pub unlisted: usize,
}

impl JailedDirectory {
    /// Opens an absolute path. Links outside the workspace are the operator's and may lead anywhere. Those inside it
    /// are the repository's or the model's, and must stay in the workspace's jail.
    pub async fn open(site: &Site, path: &Path) -> Result<Self> {
        let site = site.clone();
        let path = path.to_owned();
        blocking(move || Self::open_blocking(site, &path)).await
    }

    fn open_blocking(site: Site, path: &Path) -> Result<Self> {
        let shown = site.jail.display(path);
        let checked = match within_workspace(&site.jail, path) {
            Some(inside) => Some(site.jail.open_directory(&inside.to_string_lossy())?),
            None => None,
        };
        let directory = checked.as_ref().map_or(path, |checked| &checked.absolute);
        if !directory.is_dir() {
            return Err(DirectoryCause::NotADirectory { directory: shown }.into());
        }

        let mut config = (*site.config).clone();
        config.fs_root = Some(directory.to_owned());
        config.extra_read_roots.clear();
        config.extra_write_roots.clear();
        config.enable_exec_tools = false;
        config.allow_unsafe = false;
        let jail = Arc::new(Jail::new(&config)?);

        // The new jail was opened by name, and the name may have been given to a link since it was checked.
        if let Some(checked) = &checked {
            let identity = |handle| toolcrib_sys::fs::stat_open(handle).ok().map(|stat| (stat.device(), stat.inode()));
            let opened = jail.open_directory("")?;
            if identity(&checked.handle).is_none_or(|wanted| Some(wanted) != identity(&opened.handle)) {
                return Err(DirectoryCause::Replaced { directory: shown }.into());
            }
        }

        let real = jail.root_path()?.to_owned();
        if site.jail.is_denied(path, true) || site.jail.is_denied(&real, true) {
            return Err(DirectoryCause::Denied { path: shown }.into());
        }

        let workspace_jail = site.jail.clone();
        let workspace = Workspace::of(&site.session, &jail, &site.state);
        let mut ports = Ports::default();
        toolcrib_workspace::install(&Site { config: Arc::new(config), jail, workspace, ..site }, &mut ports);
        Ok(Self { files: ports.get()?, workspace_jail, path: real, shown })
    }

    /// A whole file of at most `max_bytes`.
    pub async fn read(&self, path: &str, max_bytes: u64) -> Result<FileBytes> {
        let name = shorten(path, 200).into_owned();
        let file = match self.files.read_bytes(ReadBytes::default().path(path).max_bytes(max_bytes)).await {
            Ok(file) => file,
            // The file backend's own advice is about the workspace and its settings, and would mislead here.
            Err(error) if error.code() == ErrorCode::PathDenied && !is_on_deny_list(&error) => {
                return Err(DirectoryCause::LeadsOutside { path: name, directory: self.shown.clone() }.into());
            }
            Err(error) if error.code() == ErrorCode::TooLarge => {
                return Err(DirectoryCause::FileTooLarge { path: name, max_bytes }.into());
            }
            Err(error) => return Err(error),
        };

        // A pattern of the deny list that is anchored at the workspace's root means nothing to the inner jail.
        if [path, &file.path].iter().any(|spelling| self.workspace_jail.is_denied(&self.path.join(spelling), false)) {
            return Err(DirectoryCause::Denied { path: name }.into());
        }
        Ok(file)
    }

    /// The `limit` shallowest of its files that are not hidden, in path order.
    pub async fn list(&self, limit: usize) -> Result<FileList> {
        let globs: Vec<String> = LEFT_OUT.iter().map(|name| format!("!{name}")).collect();
        let selection = Selection::default().globs(globs).no_ignore(true).skip_hidden(true);
        let found = self.files.walk(Walk::default().selection(selection).limit(limit).shallow_first(true)).await?;
        if let Some(unreadable) = found.skipped.first_unreadable {
            let directory = self.shown.clone();
            return Err(DirectoryCause::Unlistable { directory, reason: unreadable.to_string() }.into());
        }

        let unlisted = found.total - found.entries.len();
        let files = found.entries.into_iter().filter(|entry| entry.kind != Kind::Special);
        Ok(FileList { paths: files.map(|entry| entry.path).collect(), unlisted })
    }
}

fn is_on_deny_list(error: &Error) -> bool {
    matches!(error.cause(), Some(Cause::File(FileCause::Secret { .. })))
}

/// `path` with links resolved only as far as the point where it enters the workspace, or `None` if it never does.
fn within_workspace(jail: &Jail, path: &Path) -> Option<PathBuf> {
    let ancestors: Vec<&Path> = path.ancestors().collect();
    ancestors.into_iter().rev().find_map(|ancestor| {
        let real = ancestor.canonicalize().ok().filter(|real| jail.is_writable_area(real))?;
        Some(real.join(path.strip_prefix(ancestor).ok()?))
    })
}
