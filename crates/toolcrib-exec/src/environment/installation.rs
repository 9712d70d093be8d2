//! Which files a program needs besides itself: the installation that it belongs to.
//!
//! A directory on the PATH is often only a set of links, as pipx and Homebrew make. Each link is followed to a `bin`
//! directory, and the installation is what lies beside that: `lib`, `include` and so on.

use std::path::{Path, PathBuf};

use crate::policy::INSTALLED_PARTS;

/// A directory that holds one of these is one installation and nothing else: of Python, conda, Go, Java or Maven.
const INSTALLATION_MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "jmods", "bin/m2.conf"];
const MAX_HOPS: usize = 8;

/// The installation of a directory on the PATH, and those that the links in it lead to.
pub fn installations_reached_from(directory: PathBuf) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(&directory).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets = links.flat_map(|link| hops(link.path())).filter(|target| target.is_file());
    let mut places: Vec<PathBuf> =
        targets.map(|target| packages_around(&target).unwrap_or(bin_or_file(&target)).to_owned()).collect();
    places.push(directory);
    places.sort();
    places.dedup();

    let mut paths = Vec::new();
    for place in places {
        // A virtual environment, as pipx makes, has its Python elsewhere.
        paths.extend(base_python(place.parent().unwrap_or(&place)));
        paths.extend(installation(place));
    }
    paths
}

/// The installation of the Python that a virtual environment was made from. Tools can write the links on the way there,
/// so only their end counts, and only if it really is a Python.
pub fn base_python(environment: &Path) -> Vec<PathBuf> {
    if !environment.join("pyvenv.cfg").is_file() {
        return Vec::new();
    }
    let Ok(program) = environment.join("bin/python").canonicalize() else { return Vec::new() };

    let place = bin_or_file(&program);
    let mut libraries = std::fs::read_dir(place.with_file_name("lib")).into_iter().flatten().flatten();
    let is_python = program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
        && libraries.any(|library| library.path().join("os.py").is_file());
    if is_python { installation(place.to_owned()) } else { Vec::new() }
}

/// Where a link leads, step by step.
fn hops(link: PathBuf) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(link.read_link().ok()?);
        if target.iter().any(|part| part == "..") {
            return Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?));
        }
        Some(target)
    };
    std::iter::successors(follow(&link), follow).take(MAX_HOPS)
}

/// A program's `bin` directory. Any other, such as Downloads, may hold anything, so there it is the file alone.
fn bin_or_file(program: &Path) -> &Path {
    program.parent().filter(|directory| directory.ends_with("bin")).unwrap_or(program)
}

/// The `node_modules` that a program is installed in, which holds the packages that it needs.
fn packages_around(program: &Path) -> Option<&Path> {
    program.ancestors().filter(|above| above.ends_with("node_modules")).last()
}

/// `place`, and if it is a `bin` directory or a version manager's `shims` what is installed beside it.
fn installation(place: PathBuf) -> Vec<PathBuf> {
    let has_versions = |manager: &&Path| ["versions", "installs"].iter().any(|name| manager.join(name).is_dir());
    if let Some(manager) = place.parent().filter(|_| place.ends_with("shims")).filter(has_versions) {
        return vec![manager.to_owned()];
    }

    let Some(prefix) = place.parent().filter(|_| place.ends_with("bin")) else { return vec![place] };
    let is_one_installation = INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists());
    // Conda's settings may hold a token.
    if is_one_installation && !prefix.join(".condarc").exists() {
        return vec![prefix.to_owned()];
    }
    INSTALLED_PARTS.iter().map(|part| prefix.join(part)).filter(|part| part.exists()).collect()
}
