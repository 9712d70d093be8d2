//! Makes, finds and removes the forks of one root.
//!
//! A fork appears and goes by one rename, so a kill leaves it whole or absent. Whoever next takes the store's lock
//! clears away the rest.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcrib_core::text::{first_few, shorten};
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs::remove_tree;

use super::pod::{Mirror, Selection};
use super::tree::{Entry, Scan, Tree};
use super::{Fork, Form, OutsideGit, Record, failure, layer, relocation};
use crate::Site;
use crate::git::Layout;
use crate::store::AnyPath;

const FORMAT: u32 = 1;
const MAX_NAME_LENGTH: usize = 64;
/// Each layer of a base slows the search for a file that is not there.
const MAX_LAYERS: usize = 4;
/// This file in a root's state shows that the state is a fork's.
pub(super) const FORK_MARK: &str = "is-a-fork";

/// The forks of one root.
#[derive(Clone)]
pub struct Store {
    pub(super) site: Site,
    pub(super) root: PathBuf,
    pub(super) directory: PathBuf,
}

pub struct Created {
    pub fork: Fork,
    /// What the fork lacks, because this user may not read it.
    pub unreadable: Vec<String>,
    /// The fork is no overlay, and so could not be given a repository that lies outside the root.
    pub lacks_git: bool,
    /// The secret files, and the rebuildable directories, that its pod is not given.
    pub secrets: Vec<String>,
    pub rebuildable: Vec<String>,
}

/// Held for as long as the value lives.
pub struct Lock(File);

impl Lock {
    pub(super) fn take(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        file.lock().map(|()| Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

impl Store {
    /// It refuses forks of a newer format, and touches nothing.
    pub fn open(site: &Site) -> Result<Self> {
        let root = site.jail.root_path()?.to_owned();
        let directory = site.state.path("forks")?;
        if directory.with_file_name(FORK_MARK).exists() {
            return Err(ErrorCode::Unavailable.with("this is a fork, which has no forks of its own; ask its parent"));
        }

        let format = directory.join("format");
        match fs::read_to_string(&format) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failure(&format!("cannot read {}", format.display()), &error)),
            Ok(text) if text.trim().parse() == Ok(FORMAT) => {}
            Ok(text) => {
                return Err(ErrorCode::Unavailable.with(format!(
                    "the forks in {} have format `{}`, and this toolcrib knows only {FORMAT}. They were left as they \
                     are; upgrade toolcrib",
                    directory.display(),
                    shorten(text.trim(), 20)
                )));
            }
        }
        Ok(Self { site: site.clone(), root, directory })
    }

    /// The names of all forks, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.directory.join("named")).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| check_name(name).is_ok());
        names.sort();
        names
    }

    pub(super) fn place_of(&self, name: &str) -> Result<PathBuf> {
        check_name(name)?;
        let directory = self.directory.join("named").join(name);
        if directory.exists() {
            return Ok(directory);
        }
        let others = match self.names() {
            names if names.is_empty() => "It has none".to_owned(),
            names => format!("It has {}", first_few(&names, 10, names.len())),
        };
        Err(ErrorCode::NotFound.with(format!("{} has no fork `{name}`. {others}", self.root.display())))
    }

    pub fn get(&self, name: &str) -> Result<Fork> {
        let directory = self.place_of(name)?;
        let file = directory.join("fork.json");
        let record = fs::read(&file).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let record = record.map_err(|error| failure(&format!("cannot read {}", file.display()), &error))?;
        Ok(Fork { name: name.to_owned(), store: self.clone(), directory, record })
    }

    /// Keeps other merges, updates and removals of a fork waiting. Take it before [`Store::get`].
    pub fn lock_fork(&self, name: &str) -> Result<Lock> {
        Lock::take(&self.place_of(name)?.join("lock")).map_err(|error| failure("cannot lock the fork", &error))
    }

    /// Fails unless a new fork could have this name.
    pub fn check_free(&self, name: &str) -> Result<()> {
        check_name(name)?;
        if self.names().iter().any(|taken| taken.eq_ignore_ascii_case(name)) {
            return Err(ErrorCode::AlreadyExists.with(format!("there is already a fork `{name}`; choose another name")));
        }
        Ok(())
    }

    /// Forks the workspace as it is now. `choose_form` is given an empty directory, in which to try an overlay.
    pub fn create(&self, name: &str, choose_form: impl FnOnce(&Path) -> Form) -> Result<Created> {
        check_name(name)?;
        self.site.state.make("forks/named")?;
        let failed = |error| failure(&format!("cannot make the fork `{name}`"), &error);
        let _lock = Lock::take(&self.directory.join("lock")).map_err(failed)?;
        self.check_free(name)?;

        self.collect_garbage();
        let created = self.build(name, choose_form).map_err(|error| error.downcast().unwrap_or_else(failed));
        self.collect_garbage();
        created
    }

    fn build(&self, name: &str, choose_form: impl FnOnce(&Path) -> Form) -> io::Result<Created> {
        if !self.directory.join("format").exists() {
            layer::replace(&self.directory.join("format"), format!("{FORMAT}\n").as_bytes())?;
        }
        let trial = self.directory.join("scratch/trial");
        let draft = self.directory.join("scratch/fork");
        for directory in [&trial, &draft.join("state"), &draft.join("users"), &self.directory.join("layers")] {
            fs::create_dir_all(directory)?;
        }
        let form = choose_form(&trial);

        let mut files = self.scan(&self.root)?;
        let mut pod = (form == Form::Pod).then(|| Selection::new(&self.site)).transpose().map_err(io::Error::other)?;
        let rebuildable = pod.as_mut().map(|pod| pod.narrow(&self.site, &self.root, &mut files.tree));

        let others = self.names().into_iter().filter_map(|name| Some(self.get(&name).ok()?.record));
        let newest = others.filter(|record| record.form == form).max_by_key(|record| record.created);
        let mut unreadable = Vec::new();
        let earlier = newest.as_ref().map_or(&[][..], |record| &record.layers);
        let layers = self.freeze(&self.root, files, earlier, form, &mut unreadable)?;

        let outside = Layout::above(&self.root).filter(|layout| !layout.common_dir.starts_with(&self.root));
        let directory = self.directory.join("named").join(name);
        let mut git = None;
        if form == Form::Pod {
            Mirror::create(&draft)?;
        } else if form == Form::Copy {
            let base = self.stack(&layers)?;
            relocation::make_copy(&base, &draft.join("files"), &self.root, &directory.join("files/tree"))?;
        } else {
            make_upper(&draft.join("files"), &self.root)?;
            fs::write(draft.join("state").join(FORK_MARK), "")?;
            if let Some(Layout { common_dir, git_dir, .. }) = outside.clone() {
                let earlier = newest.and_then(|record| record.git).map(|git| git.layers).unwrap_or_default();
                let layers = self.freeze(&common_dir, self.scan(&common_dir)?, &earlier, form, &mut unreadable)?;
                make_upper(&draft.join("git"), &common_dir)?;
                git = Some(OutsideGit { common_dir: AnyPath(common_dir), git_dir: AnyPath(git_dir), layers });
            }
        }

        let created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let record = Record { created, form, layers, git, syncs: Vec::new(), pod };
        layer::replace(&draft.join("fork.json"), &serde_json::to_vec_pretty(&record)?)?;
        fs::rename(&draft, &directory)?;

        let shown = |path: &OsStr| path.to_string_lossy().into_owned();
        Ok(Created {
            unreadable: unreadable.iter().map(|path| shown(path)).collect(),
            lacks_git: form != Form::Overlay && outside.is_some(),
            secrets: record.pod.iter().flat_map(|pod| &pod.withheld).map(|path| shown(path.0.as_ref())).collect(),
            rebuildable: rebuildable.iter().flatten().map(|path| shown(path)).collect(),
            fork: Fork { name: name.to_owned(), store: self.clone(), directory, record },
        })
    }

    /// Walks the root, or a git directory outside it, without toolcrib's own state.
    pub(super) fn scan(&self, top: &Path) -> io::Result<Scan> {
        let state = self.site.config.state_dir.iter().filter_map(|state| state.canonicalize().ok());
        let left_out: Vec<PathBuf> = state.chain([self.root.clone()]).collect();
        Scan::of(top, &left_out.iter().map(PathBuf::as_path).collect::<Vec<_>>())
    }

    /// Returns the layers of a frozen copy of `top` as it is `now`, which shares what it can with the `earlier` one.
    fn freeze(
        &self,
        top: &Path,
        mut now: Scan,
        earlier: &[String],
        form: Form,
        unreadable: &mut Vec<OsString>,
    ) -> io::Result<Vec<String>> {
        unreadable.append(&mut now.unreadable);
        // Nobody would ever release the copy of a lock that git holds just now.
        let is_in_git = |path: &OsString| top != self.root || self.site.jail.classifier().is_git(path.as_ref());
        now.tree.0.retain(|path, _| !(path.as_encoded_bytes().ends_with(b".lock") && is_in_git(path)));

        let differences = |layers: &[String]| -> io::Result<Vec<OsString>> {
            let frozen = self.stack(layers)?;
            let mut paths = frozen.maybe_different(&now.tree);
            let has_new_mode = |(path, entry): &(&OsString, &Entry)| {
                entry.is_directory() && frozen.get(path).is_some_and(|old| old.is_directory() && old.node != entry.node)
            };
            paths.extend(now.tree.0.iter().filter(has_new_mode).map(|(path, _)| path.clone()));
            paths.sort();
            Ok(paths)
        };
        let (mut layers, mut paths) = match differences(earlier) {
            Ok(paths) => (earlier.to_vec(), paths),
            // A damaged base is no reason to refuse a new one.
            Err(_) => (Vec::new(), differences(&[])?),
        };
        if paths.is_empty() && !layers.is_empty() {
            return Ok(layers);
        }
        if layers.len() >= MAX_LAYERS {
            layers.truncate(1);
            paths = differences(&layers)?;
        }

        let id = format!("{:016x}", fastrand::u64(..));
        let copied = layer::copy(&now.tree, &paths, &self.layer(&id).join("tree"), form == Form::Overlay)?;
        layer::write_manifest(&self.layer(&id), &copied.rows)?;
        unreadable.extend(copied.unreadable);
        layers.push(id);
        Ok(layers)
    }

    pub(super) fn layer(&self, id: &str) -> PathBuf {
        self.directory.join("layers").join(id)
    }

    /// The tree that these layers make.
    pub(super) fn stack(&self, layers: &[String]) -> io::Result<Tree> {
        let mut tree = Tree::default();
        for id in layers {
            layer::apply(&self.layer(id), &mut tree)?;
        }
        Ok(tree)
    }

    /// Removes a fork with all that it holds. `_door` is from [`Store::shut`].
    pub fn remove(&self, name: &str, _door: Lock) -> Result<()> {
        let directory = self.place_of(name)?;
        let failed = |error| failure(&format!("cannot drop the fork `{name}`"), &error);
        let _lock = Lock::take(&self.directory.join("lock")).map_err(failed)?;
        // The rename needs no new directory, so it works on a full disk.
        remove_tree(&self.directory.join("scratch"));
        fs::rename(&directory, self.directory.join("scratch")).map_err(failed)?;
        self.collect_garbage();
        Ok(())
    }

    /// Removes the layers that no fork uses. Call it under the store's lock.
    fn collect_garbage(&self) {
        remove_tree(&self.directory.join("scratch"));

        // A fork that cannot be read may need any of them.
        let Ok(entries) = fs::read_dir(self.directory.join("named")) else { return };
        let mut used = HashSet::new();
        for entry in entries {
            let Ok(name) = entry.map(|entry| entry.file_name().to_string_lossy().into_owned()) else { return };
            if check_name(&name).is_ok() {
                let Ok(Fork { record, .. }) = self.get(&name) else { return };
                used.extend(record.layers.into_iter().chain(record.git.into_iter().flat_map(|git| git.layers)));
            }
        }
        for layer in fs::read_dir(self.directory.join("layers")).into_iter().flatten().flatten() {
            if !used.contains(&*layer.file_name().to_string_lossy()) {
                remove_tree(&layer.path());
            }
        }
    }
}

/// The top of an overlay has the mode of its upper layer.
fn make_upper(part: &Path, original: &Path) -> io::Result<()> {
    fs::create_dir_all(part.join("work"))?;
    fs::create_dir(part.join("upper"))?;
    fs::set_permissions(part.join("upper"), original.metadata()?.permissions())
}

/// A name must do for a directory and for a git branch, and must not look like an option.
fn check_name(name: &str) -> Result<()> {
    let is_valid = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
        && !name.contains("..")
        && !name.ends_with('.')
        && !name.ends_with(".lock");
    if is_valid {
        return Ok(());
    }
    Err(ErrorCode::BadArguments.with(format!(
        "`{}` cannot name a fork. Use up to {MAX_NAME_LENGTH} letters and digits, with `-`, `_` or `.` between them, \
         such as `fix-login`",
        shorten(name, MAX_NAME_LENGTH).escape_debug()
    )))
}
