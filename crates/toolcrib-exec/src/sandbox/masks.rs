//! Keeps a confined command from git's hooks and settings and from denied files, without changing what git records.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolcrib_core::{Result, blocking};

use super::survey::{self, entries, stamp_of};
use super::{Backend, Job, Sandbox};
use crate::runner::Program;

/// The user's git settings that decide what is recorded. The rest may hold credentials, and stays outside.
const CARRIED: &str =
    r"^(user\.(name|email)|core\.(autocrlf|eol|excludesfile)|init\.defaultbranch|filter\..*|safe\.directory)$";

/// The variables that say where those settings are.
const LOCATING: [&str; 2] = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

#[derive(Default)]
pub struct GitSettings {
    config: String,
    excludes: Vec<u8>,
}

/// For each repository, the last denied paths that were asked about and the tracked files among them.
#[derive(Default)]
pub struct Tracked(parking_lot::Mutex<HashMap<PathBuf, (Question, Vec<PathBuf>)>>);

/// The state of the index, and the paths.
type Question = (u64, Vec<PathBuf>);

impl Sandbox {
    pub async fn protect_workspace(&self, job: &mut Job, roots: &[PathBuf], backend: &Backend) -> Result<()> {
        let settings = self.git_settings.get_or_init(|| self.read_git_settings()).await;
        let mut excludes = settings.excludes.clone();
        if job.can_mask(backend) {
            let (jail, roots, skipped) = (self.jail.clone(), roots.to_vec(), self.config.ignored_dirs.clone());
            let (survey, mut view) = (self.survey.clone(), std::mem::take(&mut job.view));
            let (view, denied) = blocking(move || {
                let denied = survey.run(&jail, &roots, &skipped, &mut view);
                Ok((view, denied))
            })
            .await?;
            job.view = view;
            // Where a link cannot be covered itself, what it leads to is.
            let covers_links = job.namespaces().is_some();
            let covered = |path: PathBuf| match !covers_links && path.is_symlink() {
                true => path.canonicalize().ok().filter(|real| real.is_file() && self.jail.is_writable_area(real)),
                false => Some(path),
            };
            let denied = denied.into_iter().filter_map(covered);
            // Git can record nothing in a read-only root.
            let (denied, read_only): (Vec<_>, Vec<_>) = denied.partition(|path| self.jail.is_writable_area(path));
            job.view.masked.extend(read_only);
            // A configuration file without keys is only kept from change, so that git still sees it as it is.
            let is_open =
                |path: &mut PathBuf| self.jail.is_writable_area(path) && !self.jail.is_denied(path, path.is_dir());
            job.view.frozen.extend(job.view.own.extract_if(.., is_open));
            for (repository, paths) in by_repository(denied) {
                let Some(repository) = repository else {
                    job.view.masked.extend(paths);
                    continue;
                };
                let tracked = self.tracked(&repository, &paths).await;
                // Git is told to ignore each mask, so that `git add -A` passes over it.
                for path in untracked(paths, &tracked) {
                    excludes.extend(exclusion(path.strip_prefix(&repository).unwrap_or(&path)));
                    job.view.masked.push(path);
                }
            }
        }
        let excludes = job.scratch.write_setting("gitignore", &excludes)?;
        let config = settings.config.clone() + &setting("core.excludesfile", &excludes.to_string_lossy());
        let config = job.scratch.write_setting("gitconfig", config.as_bytes())?;
        job.env.insert("GIT_CONFIG_GLOBAL".into(), config.into());
        job.view.read.push(job.scratch.settings());
        Ok(())
    }

    /// What git prints, for a command that runs nothing that a repository names. Nothing if it fails.
    async fn git(&self, cwd: &Path, args: impl IntoIterator<Item = &OsStr>) -> Vec<u8> {
        let Some(git) = self.guards.find("git") else { return Vec::new() };
        let env = [("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")];
        let program = Program::new(git).args(["-c", "core.fsmonitor=false"]).args(args).cwd(cwd).stdout_limit(64 << 20);
        let program = program.env(self.guards.inherited(LOCATING)).env(self.guards.environment()).env(env);
        self.runner.run(program).await.map(|finished| finished.stdout.into_bytes()).unwrap_or_default()
    }

    async fn tracked(&self, repository: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
        let question = stamp_of(&survey::git_directory(repository).join("index")).map(|index| (index, paths.to_vec()));
        if let Some((_, tracked)) =
            self.tracked.0.lock().get(repository).filter(|(asked, _)| Some(asked) == question.as_ref())
        {
            return tracked.clone();
        }
        let mut tracked = Vec::new();
        for some in paths.chunks(500) {
            let relative = some.iter().filter_map(|path| path.strip_prefix(repository).ok()).map(Path::as_os_str);
            let args: Vec<&OsStr> = ["ls-files", "-z", "--"].map(OsStr::new).into_iter().chain(relative).collect();
            let listed = self.git(repository, args).await;
            let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
            tracked.extend(names.map(|name| repository.join(OsStr::from_bytes(name))));
        }
        self.tracked.0.lock().extend(question.map(|question| (repository.to_owned(), (question, tracked.clone()))));
        tracked
    }

    async fn read_git_settings(&self) -> GitSettings {
        let args = ["config", "--global", "--includes", "-z", "--get-regexp", CARRIED].map(OsStr::new);
        let listed = self.git(self.jail.root_path().unwrap_or("/".as_ref()), args).await;
        let home = std::env::home_dir().unwrap_or_default();
        let base = std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let (mut config, mut excludes) = (String::new(), base.join("git/ignore"));
        for entry in String::from_utf8_lossy(&listed).split_terminator('\0') {
            match entry.split_once('\n').unwrap_or((entry, "true")) {
                ("core.excludesfile", path) => excludes = home.join(path.trim_start_matches("~/")),
                (key, value) => config += &setting(key, value),
            }
        }
        GitSettings { config, excludes: std::fs::read(excludes).unwrap_or_default() }
    }
}

/// One entry of a git configuration file.
fn setting(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = section.split_once('.').map_or(section.to_owned(), |(main, sub)| format!("{main} {}", quoted(sub)));
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}

/// A line of an ignore file for exactly this path.
fn exclusion(relative: &Path) -> Vec<u8> {
    let escaped = relative.as_os_str().as_bytes().iter().flat_map(|byte| match byte {
        b'\n' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', *byte],
        _ => vec![*byte],
    });
    b"\n/".iter().copied().chain(escaped).collect()
}

fn by_repository(paths: Vec<PathBuf>) -> BTreeMap<Option<PathBuf>, Vec<PathBuf>> {
    let mut grouped: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in paths {
        let repository = path.ancestors().skip(1).find(|above| above.join(".git").exists()).map(Path::to_owned);
        grouped.entry(repository).or_default().push(path);
    }
    grouped
}

/// As much of `pending` as holds no tracked file.
fn untracked(mut pending: Vec<PathBuf>, tracked: &[PathBuf]) -> Vec<PathBuf> {
    let holding: std::collections::HashSet<&Path> = tracked.iter().flat_map(|file| file.ancestors()).collect();
    let mut free = Vec::new();
    while let Some(path) = pending.pop() {
        match holding.contains(&*path) {
            true => pending.extend(entries(&path).into_iter().map(|(inner, _)| inner)),
            false => free.push(path),
        }
    }
    free
}
