//! What each file in a git directory is for, which decides how undo treats it. It goes by the path alone.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A lock or a half-written file, which must never come back.
    Transient,
    /// Making one is no change, and undo never deletes one. One that was deleted or damaged comes back.
    Object,
    /// It holds refs, reflogs, the index or the shallow boundary. What these mean is recorded in place of the files,
    /// and of the directories that hold them.
    Value,
    /// A cache, or what a fetch or a commit leaves behind. It counts only when the whole git directory comes or goes.
    Incidental,
    /// A file like any other: the settings, a hook, the state of a merge or a rebase.
    Plain,
}

/// The outermost `.git` that a path is or lies in.
pub fn directory_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|above| above.ends_with(".git")).last()
}

/// A git directory holds those of its linked worktrees and submodules. This is the innermost of them that holds a
/// file, such as `worktrees/fix` or `modules/vendor/zlib`. It is empty for a file of the outer directory itself.
pub fn owner_of(path_within_git_dir: &Path) -> PathBuf {
    path_within_git_dir.iter().take(owner_length(&names_of(path_within_git_dir))).collect()
}

pub fn role(path_within_git_dir: &Path) -> Role {
    let names = names_of(path_within_git_dir);
    role_in_owner(&names[owner_length(&names)..])
}

fn role_in_owner(names: &[&[u8]]) -> Role {
    let is_temporary = |name: &&[u8]| name.starts_with(b"tmp_") || name.starts_with(b".tmp-");
    let starts_with_any = |name: &[u8], starts: &[&str]| starts.iter().any(|start| name.starts_with(start.as_bytes()));
    match *names {
        [.., last] if last.ends_with(b".lock") => Role::Transient,
        [b"gc.pid" | b"packed-refs.new"] => Role::Transient,
        [name] if starts_with_any(name, &["sharedindex_", "shallow_", "index.stash."]) => Role::Transient,
        [name, ..] if name.starts_with(b"fsmonitor--daemon") => Role::Transient,
        [b"objects", ..] if names.iter().any(is_temporary) => Role::Transient,

        [b"FETCH_HEAD" | b"COMMIT_EDITMSG" | b"TAG_EDITMSG" | b"gc.log"] | [b"info", b"refs"] => Role::Incidental,
        [b"objects", b"info", b"packs" | b"commit-graph" | b"commit-graphs", ..] => Role::Incidental,
        [b"objects", b"pack", name, ..] if name.starts_with(b"multi-pack-index") => Role::Incidental,

        [b"objects", b"info", b"alternates"] => Role::Plain,
        [b"objects" | b"lfs", ..] => Role::Object,

        // Git needs these even when they hold no ref.
        [b"refs" | b"reftable"] | [b"refs", b"heads" | b"tags"] => Role::Plain,
        [b"refs" | b"reftable" | b"logs", ..] => Role::Value,
        [b"HEAD" | b"ORIG_HEAD" | b"AUTO_MERGE" | b"packed-refs" | b"index" | b"shallow"] => Role::Value,
        [name] if name.starts_with(b"sharedindex.") => Role::Value,

        _ => Role::Plain,
    }
}

fn names_of(path: &Path) -> Vec<&[u8]> {
    path.iter().map(OsStrExt::as_bytes).collect()
}

/// How many of the names lead to the innermost git directory.
fn owner_length(names: &[&[u8]]) -> usize {
    let mut length = 0;
    loop {
        length += match names[length..] {
            [b"worktrees", _, ..] => 2,
            [b"modules", _] => 2,
            // A submodule's name may have any number of parts. It ends where git's own names start.
            [b"modules", _, ref rest @ ..] => {
                2 + (0..rest.len()).find(|at| starts_git_directory(&rest[*at..])).unwrap_or(rest.len() - 1)
            }
            _ => return length,
        };
    }
}

/// Whether these look like the names of a file from the top of a git directory.
fn starts_git_directory(names: &[&[u8]]) -> bool {
    match *names {
        [b"objects", next, ..] => next.len() == 2 || matches!(next, b"pack" | b"info") || next.starts_with(b"tmp_"),
        [b"logs", next, ..] => matches!(next, b"HEAD" | b"HEAD.lock" | b"refs"),
        [b"info" | b"hooks", next] => !matches!(next, b"HEAD" | b"config" | b"index" | b"packed-refs"),
        [b"refs" | b"reftable" | b"lfs" | b"modules" | b"worktrees", ..] => true,
        [b"rebase-merge" | b"rebase-apply" | b"sequencer" | b"rr-cache", ..] => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_the_same_role_in_every_kind_of_git_directory() {
        let files = [
            ("HEAD", Role::Value),
            ("index", Role::Value),
            ("refs/heads/objects/ab", Role::Value),
            ("logs/refs/stash", Role::Value),
            ("reftable/tables.list", Role::Value),
            ("refs/heads/main.lock", Role::Transient),
            ("objects/pack/tmp_pack_x", Role::Transient),
            ("objects/ab/cdef", Role::Object),
            ("objects/info/commit-graph", Role::Incidental),
            ("info/refs", Role::Incidental),
            ("objects/info/alternates", Role::Plain),
            ("rebase-merge/done", Role::Plain),
            ("hooks/pre-commit", Role::Plain),
            ("config", Role::Plain),
        ];
        for owner in ["", "worktrees/refs", "modules/a", "modules/a/b/hooks", "modules/a/modules/b/worktrees/c"] {
            for (file, expected) in files {
                let path = Path::new(owner).join(file);
                assert_eq!((role(&path), owner_of(&path)), (expected, owner.into()), "{path:?}");
            }
        }
    }
}
