//! Tests against the real git. A copy of the directory serves as the view of the past.

mod damage;
mod locating;
mod undoing;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolcrib_core::files::Kind;

use super::files::files_beneath;
use super::{Disk, FileEdit, Files, Obstacle, Role, ValueChange, difference, owner_of, restore, role};

/// All that git shows of the values, and whether it finds the repository sound.
const STATE: &str = "export GIT_OPTIONAL_LOCKS=0; set +e; git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD; \
    git for-each-ref --format='%(refname) %(objectname) %(symref)'; git show-ref -d; git ls-files --stage -v --sparse; \
    git diff --cached --name-status; git stash list --format='%gd %H %gs'; git log --oneline --all; cat .git/shallow; \
    for ref in HEAD $(git for-each-ref --format='%(refname)' refs/heads refs/remotes); do git reflog show --date=raw $ref --; done; \
    git fsck --no-dangling 2>&1; echo fsck $?";

/// The options of `git init` for each way to store a repository that this git has.
fn formats() -> Vec<&'static str> {
    let all = ["", "--object-format=sha256", "--ref-format=reftable", "--ref-format=reftable --object-format=sha256"];
    let scratch = Scratch::new();
    let works = |options: &&str| scratch.try_run(&format!("rm -rf .git; git init -q {options}")).is_ok();
    let working: Vec<&str> = all.into_iter().filter(works).collect();
    if working.len() < all.len() {
        assert!(!working.is_empty() || std::env::var_os("CI").is_none(), "git is missing");
        eprintln!("skipped: {} of git's formats, as git is missing or old", all.len() - working.len());
    }
    working
}

/// Those of [`formats`] that differ in how they store refs.
fn ref_formats() -> Vec<&'static str> {
    formats().into_iter().filter(|options| !options.contains("sha256")).collect()
}

/// A directory `now`, in which scripts run in `now/repo`.
struct Scratch {
    _directory: tempfile::TempDir,
    now: PathBuf,
    top: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let now = directory.path().canonicalize().unwrap().join("now");
        fs::create_dir_all(now.join("repo")).unwrap();
        Self { _directory: directory, top: now.join("repo"), now }
    }

    /// Two branches that conflict in `a`, and an annotated tag.
    fn repository(format: &str) -> Self {
        let scratch = Self::new();
        scratch.run(&format!(
            "git init -qb main --template= {format}; mkdir d; echo 1 | tee a b d/c; git add .; git commit -qm one
             git tag -am first v1; git checkout -qb side; echo side > a; git commit -qam side
             git checkout -q main; echo main > a; git commit -qam main"
        ));
        scratch
    }

    fn try_run(&self, script: &str) -> Result<String, String> {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.top).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.env("HOME", &self.now).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        shell.env("GIT_CONFIG_PARAMETERS", "'user.name=A B' 'user.email=a@b' 'protocol.file.allow=always'");
        let output = shell.env("TZ", "XYZ+1:30").output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        self.try_run(script).unwrap_or_else(|error| panic!("{script}: {error}"))
    }

    fn state(&self) -> String {
        self.run(STATE)
    }

    fn record(&self, script: &str) -> Recorded {
        self.record_in(None, script)
    }

    fn record_in(&self, own_worktree: Option<&Path>, script: &str) -> Recorded {
        let copy = tempfile::tempdir().unwrap();
        self.run(&format!("cp -Rp .git '{}/'\n{script}", copy.path().display()));
        let git_dir = self.top.join(".git");
        let before = Past { git_dir: git_dir.clone(), copy: copy.path().join(".git") };

        let views: [&dyn Files; 2] = [&before, &Disk];
        let all: BTreeSet<PathBuf> = views.into_iter().flat_map(|it| files_beneath(it, &git_dir).unwrap()).collect();
        let touched = Vec::from_iter(all.into_iter().filter(|it| before.read(it).unwrap() != Disk.read(it).unwrap()));
        let changes = difference(&git_dir, own_worktree, &touched, &before, &Disk).unwrap();

        // What the history does with the files that hold no values.
        let mut files = Vec::new();
        for path in touched {
            let within = path.strip_prefix(&git_dir).unwrap();
            let head = git_dir.join(owner_of(within)).join("HEAD");
            let comes_or_goes = before.read(&head).unwrap().is_some() != head.exists();
            let content = before.read(&path).unwrap();
            if comes_or_goes || role(within) == Role::Plain || (role(within) == Role::Object && content.is_some()) {
                files.push(FileEdit { path, content });
            }
        }

        let stored = serde_json::to_string(&changes).unwrap();
        Recorded { changes: serde_json::from_str(&stored).unwrap(), files }
    }
}

struct Recorded {
    changes: Vec<ValueChange>,
    files: Vec<FileEdit>,
}

impl Recorded {
    fn undo(&self) -> Result<(), Obstacle> {
        apply(&self.files);
        restore(&self.changes, &Disk).map(|edits| apply(&edits))
    }

    fn reversed(&self) -> Self {
        Self { changes: self.changes.iter().rev().map(ValueChange::reversed).collect(), files: Vec::new() }
    }

    fn lines(&self) -> Vec<String> {
        self.changes.iter().map(ValueChange::to_string).collect()
    }
}

fn apply(edits: &[FileEdit]) {
    for FileEdit { path, content } in edits {
        if path.is_dir() {
            fs::remove_dir(path).unwrap();
        } else if path.exists() {
            fs::remove_file(path).unwrap();
        }

        if let Some(content) = content {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
}

struct Past {
    git_dir: PathBuf,
    copy: PathBuf,
}

impl Past {
    fn in_copy(&self, path: &Path) -> PathBuf {
        self.copy.join(path.strip_prefix(&self.git_dir).unwrap())
    }
}

impl Files for Past {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Disk.read(&self.in_copy(path))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        Disk.list(&self.in_copy(directory))
    }

    fn open(&self, _: &Path) -> io::Result<Option<File>> {
        panic!("the past is never opened")
    }
}
