//! Makes a fork that is a copy at another path, and keeps what is installed there from leading back to the parent.
//!
//! An editable install, a script's `#!` line and an absolute link all name the project's path. Left alone, they would
//! have the fork's tests run the parent's code. Those inside the project are rewritten, which does not count as the
//! fork's work. For a Python environment outside it, [`python_path_for`] gives directories that take precedence.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use regex::bytes::{Captures, Regex};
use toolcrib_sys::fs as sys;

use super::layer::{self, Row};
use super::tree::{Node, Scan, Tree};
use crate::stamp::stamp;

/// No launcher or path file is larger.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// Copies `base` into `part`, whose `tree` will later be at `new_root`.
pub fn make_copy(base: &Tree, part: &Path, old_root: &Path, new_root: &Path) -> io::Result<()> {
    let top = part.join("tree");
    // Such a `.git` is a pointer, through which git would change the parent's branch and index.
    let paths = base.0.iter().filter(|(path, entry)| *path != ".git" || entry.is_directory());
    let paths: Vec<OsString> = paths.map(|(path, _)| path.clone()).collect();
    let mut rows = layer::copy(base, &paths, &top, false)?.rows;

    let mention = mentions_of(old_root)?;
    for Row(path, node, copy_stamp) in &mut rows {
        let copy = top.join(&path.0);
        match node {
            Some(Node::Link { target }) => {
                if let Ok(inside) = target.0.strip_prefix(old_root) {
                    fs::remove_file(&copy)?;
                    std::os::unix::fs::symlink(new_root.join(inside), &copy)?;
                    target.0 = new_root.join(inside);
                }
            }
            Some(Node::File { size, .. }) => {
                if *size <= MAX_REWRITTEN_BYTES && may_name_the_root(base, &path.0) {
                    rewrite(&copy, &mention, new_root)?;
                }
                *copy_stamp = stamp(&sys::stat_link(&copy)?);
            }
            _ => {}
        }
    }
    layer::write_manifest(part, &rows)?;
    sys::sync_file_system(&File::open(&top)?)
}

/// The files of a copy. Those that are still as [`make_copy`] left them are given as the entries of `base`.
pub fn read_copy(base: &Tree, top: &Path) -> io::Result<Tree> {
    let mut tree = super::whole(Scan::of(top, &[])?)?.tree;
    for Row(path, node, copy_stamp) in layer::read_manifest(top.parent().unwrap_or(top))? {
        let (Some(now), Some(original)) = (tree.0.get_mut(path.0.as_os_str()), base.get(&path.0)) else { continue };
        // A scan gives no stamp for a file that was written a moment ago, as each is in a new copy.
        let stamp_now = || {
            if now.stamp == 0 { sys::stat_link(&top.join(&path.0)).map(|it| stamp(&it)).ok() } else { Some(now.stamp) }
        };
        let is_untouched = match &now.node {
            Node::File { .. } => stamp_now() == Some(copy_stamp),
            other => Some(other) == node.as_ref(),
        };
        if is_untouched {
            *now = original.clone();
        }
    }
    Ok(tree)
}

/// Whether installers write the project's path into such a file.
fn may_name_the_root(base: &Tree, path: &Path) -> bool {
    let directory = path.parent().unwrap_or(path);
    let is_python_environment =
        |top: &Path| ["pyvenv.cfg", "conda-meta"].iter().any(|it| base.get(top.join(it)).is_some());
    (directory.ends_with("site-packages") && leads_to_sources(path))
        || (directory.ends_with("bin") && directory.parent().is_some_and(is_python_environment))
        || directory.ends_with("node_modules/.bin")
}

/// Whether a file in `site-packages` is of a kind that makes an editable install.
fn leads_to_sources(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".pth") || name.ends_with(".egg-link") || (name.starts_with('_') && name.ends_with(".py"))
}

/// Matches the root's path, and captures the rest of the path that starts with it.
fn mentions_of(root: &Path) -> io::Result<Regex> {
    let escaped: String = root.as_os_str().as_bytes().iter().map(|byte| format!(r"\x{byte:02x}")).collect();
    Regex::new(&format!(r#"(?m-u){escaped}(/[^\r\n"':]*|[\r"':]|$)"#)).map_err(io::Error::other)
}

fn rewrite(file: &Path, mention: &Regex, new_root: &Path) -> io::Result<()> {
    let content = fs::read(file)?;
    if content.contains(&0) || !mention.is_match(&content) {
        return Ok(());
    }
    let moved = mention.replace_all(&content, |found: &Captures| [new_root.as_os_str().as_bytes(), &found[1]].concat());
    let permissions = file.metadata()?.permissions();
    fs::remove_file(file)?;
    fs::write(file, moved)?;
    fs::set_permissions(file, permissions)
}

/// The directories of the copy at `new_root` that Python must search first, because one of the environments at
/// `prefixes` has an editable install of the project at `old_root`.
pub fn python_path_for(prefixes: &[PathBuf], old_root: &Path, new_root: &Path) -> Vec<PathBuf> {
    let Ok(mention) = mentions_of(old_root) else { return Vec::new() };
    let entries = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path());
    let versions = prefixes.iter().flat_map(|prefix| entries(prefix.join("lib")));
    let pythons = versions.filter(|it| it.file_name().is_some_and(|name| name.as_bytes().starts_with(b"python")));
    let installed = pythons.flat_map(|it| entries(it.join("site-packages")).chain(entries(it.join("dist-packages"))));

    let mut directories = Vec::new();
    for file in installed.filter(|file| leads_to_sources(file)) {
        for found in mention.captures_iter(&fs::read(&file).unwrap_or_default()) {
            let mut directory = new_root.join(OsStr::from_bytes(found[1].strip_prefix(b"/").unwrap_or_default()));
            // An import hook names the package itself, where a path file names the directory that holds it.
            if file.extension().is_some_and(|extension| extension == "py") {
                directory.pop();
            }
            if directory.starts_with(new_root) && !directories.contains(&directory) {
                directories.push(directory);
            }
        }
    }
    directories
}
