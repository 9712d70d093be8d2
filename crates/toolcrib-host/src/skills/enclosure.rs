//! One directory as a jail of its own, for a skill or for the working copy of authored tools.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::{FileBackend, FileBytes, Kind, ReadBytes, Selection, Walk};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{Error, ErrorCode, Ports, Result, blocking};

use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;

/// Never part of a skill or a tool, and often huge.
const LEFT_OUT: [&str; 2] = ["__pycache__", "node_modules"];

pub(crate) struct Enclosure {
    files: Arc<dyn FileBackend>,
    workspace: Arc<Jail>,
    /// Free of links.
    pub path: PathBuf,
    /// As results show paths.
    pub shown: String,
}

/// What enclosures are opened from.
#[derive(Clone)]
pub(crate) struct Grounds(Arc<Site>);

impl Grounds {
    pub fn new(site: &Site) -> Self {
        Self(Arc::new(site.clone()))
    }

    pub fn shown(&self, path: &Path) -> String {
        self.0.jail.display(path)
    }

    /// Opens an absolute path. Links outside the workspace are the operator's and may lead anywhere. Those inside it
    /// are the repository's or the model's, and must stay in the jail.
    pub async fn enclose(&self, path: &Path) -> Result<Enclosure> {
        let (site, path) = (self.0.clone(), path.to_owned());
        blocking(move || open(&site, &path)).await
    }
}

fn open(site: &Site, path: &Path) -> Result<Enclosure> {
    let shown = site.jail.display(path);
    let ancestors: Vec<&Path> = path.ancestors().collect();
    let in_workspace = ancestors.into_iter().rev().find_map(|above| {
        let real = above.canonicalize().ok().filter(|real| site.jail.is_writable_area(real))?;
        Some(real.join(path.strip_prefix(above).ok()?))
    });
    let held = in_workspace.map(|inside| site.jail.open_directory(&inside.to_string_lossy())).transpose()?;
    let directory = held.as_ref().map_or(path, |held| &held.absolute);
    if !directory.is_dir() {
        return Err(ErrorCode::NotFound.with(format!("{shown} is not a directory")));
    }

    let mut config = (*site.config).clone();
    config.fs_root = Some(directory.to_owned());
    (config.extra_read_roots, config.extra_write_roots) = (Vec::new(), Vec::new());
    (config.enable_exec_tools, config.allow_unsafe) = (false, false);
    let jail = Arc::new(Jail::new(&config)?);
    if let Some(held) = &held {
        // The new jail was opened by name, and the name may have been given to a link meanwhile.
        let identity = |handle| toolcrib_sys::fs::stat_open(handle).ok().map(|stat| (stat.device(), stat.inode()));
        let opened = jail.open_directory("")?;
        if identity(&held.handle).is_none_or(|wanted| Some(wanted) != identity(&opened.handle)) {
            return Err(ErrorCode::Conflict.with(format!("{shown} was replaced while it was being opened; try again")));
        }
    }
    let real = jail.root_path()?.to_owned();
    if site.jail.is_denied(path, true) || site.jail.is_denied(&real, true) {
        return Err(denied(&shown));
    }
    let mut ports = Ports::default();
    let workspace = toolcrib_workspace::Workspace::of(&site.session, &jail, &site.state);
    let inner = Site { config: Arc::new(config), jail, workspace, ..Site::clone(site) };
    toolcrib_workspace::install(&inner, &mut ports);
    Ok(Enclosure { files: ports.get()?, workspace: site.jail.clone(), path: real, shown })
}

fn denied(shown: &str) -> Error {
    ErrorCode::PathDenied.with(format!("{shown} is on the deny list (`deny_paths`): its content is never read"))
}

impl Enclosure {
    /// A whole file of at most `max_bytes`.
    pub async fn read(&self, path: &str, max_bytes: u64) -> Result<FileBytes> {
        let name = shorten(path, 200);
        let request = ReadBytes::default().path(path).max_bytes(max_bytes);
        let file = self.files.read_bytes(request).await.map_err(|error| match error.code() {
            // The jail's own advice is about the workspace, and would mislead here.
            ErrorCode::PathDenied if !error.message().contains("deny_paths") => ErrorCode::PathDenied
                .with(format!("{name} leads outside {}; only the files in that directory can be read", self.shown)),
            ErrorCode::TooLarge => {
                ErrorCode::TooLarge.with(format!("{name} is over {}; split it", human_size(max_bytes)))
            }
            _ => error,
        })?;
        // Patterns that are anchored at the workspace's root mean nothing to the inner jail.
        match [path, &file.path].iter().any(|spelling| self.workspace.is_denied(&self.path.join(spelling), false)) {
            true => Err(denied(&name)),
            false => Ok(file),
        }
    }

    /// The `limit` shallowest of its files that are not hidden, in path order, and how many there are in all.
    pub async fn list(&self, limit: usize) -> Result<(Vec<String>, usize)> {
        let globs: Vec<String> = LEFT_OUT.iter().map(|name| format!("!{name}")).collect();
        let selection = Selection::default().globs(globs).no_ignore(true).skip_hidden(true);
        let found = self.files.walk(Walk::default().selection(selection).limit(limit).shallow_first(true)).await?;
        if let Some(unreadable) = found.skipped.first_unreadable {
            return Err(ErrorCode::IoError.with(format!("cannot list all of {}: {unreadable}", self.shown)));
        }
        let unlisted = found.total - found.entries.len();
        let files = found.entries.into_iter().filter(|entry| entry.kind != Kind::Special);
        let paths: Vec<String> = files.map(|entry| entry.path).collect();
        let total = paths.len() + unlisted;
        Ok((paths, total))
    }
}
