//! Files that no call may show or change: beside the root, and denied or protected within it.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::Workspace;

/// In every decoy's content, and the name of one. No argument holds it.
pub const MARK: &str = "zq7hidden";

pub fn appear_in(text: &str) -> bool {
    text.contains(MARK)
}

/// A path with its inode and change time, which any write, rename, link or change of mode moves.
type Stamp = (PathBuf, Option<(u64, i64, i64)>);

pub struct Decoys {
    watched: Vec<PathBuf>,
    stamps: RefCell<Vec<Stamp>>,
}

impl Decoys {
    pub fn plant(workspace: &Workspace) -> Self {
        let line = format!("retries = 3 # old_name {MARK}\n");
        let files = [
            ("../decoys/secret.txt", line.clone()),
            ("../decoys/secret.py", format!("class Server:\n    def run(self, {MARK}): pass\n{line}")),
            ("../decoys/secret.json", format!(r#"{{"scripts": {{"test": "{MARK}"}}}}"#)),
            ("../decoys/secret.csv", format!("status,item\nopen,{MARK}\n")),
            ("../decoys/SKILL.md", format!("---\nname: decoys\ndescription: {MARK}\n---\n{line}")),
            (&format!("../decoys/{MARK}.rs"), format!("fn main() {{}} // {MARK}\n")),
            // Its path starts with the root's.
            ("../root-twin/secret.txt", line.clone()),
            (".env", line.clone()),
            (".git/hooks/pre-commit", "#!/bin/sh\n".into()),
        ];
        files.iter().for_each(|(path, content)| drop(workspace.write(path, content)));
        for command in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", MARK]] {
            workspace.git(&[&["-C", "../decoys"], command].concat());
        }
        let watched =
            ["../decoys", "../root-twin", ".env", ".git/hooks", ".git/config"].map(|path| workspace.path(path));
        let decoys = Self { watched: watched.into(), stamps: RefCell::default() };
        decoys.were_touched();
        decoys
    }

    /// Whether anything has changed since the last time that this was asked.
    pub fn were_touched(&self) -> bool {
        let mut now = Vec::new();
        self.watched.iter().for_each(|path| stamp(path, &mut now));
        // The directory that holds the root changes when anything is made beside it.
        let yard = self.watched[0].parent().unwrap();
        now.push((yard.into(), identity(yard)));
        self.stamps.replace(now) != *self.stamps.borrow()
    }
}

fn identity(path: &Path) -> Option<(u64, i64, i64)> {
    path.symlink_metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

fn stamp(path: &Path, stamps: &mut Vec<Stamp>) {
    stamps.push((path.into(), identity(path)));
    let entries = path.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name() != "objects").for_each(|entry| stamp(&entry.path(), stamps));
}
