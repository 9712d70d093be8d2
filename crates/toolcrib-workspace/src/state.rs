use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use toolcrib_core::{Config, Error, ErrorCode, Result};

/// Holds the path of the root whose state lies beside it.
const ROOT_FILE: &str = "root";

/// Writes whose state `part` belongs to, so that `toolcrib prune` can tell.
pub fn note_root(part: &Path, root: &Path) {
    let _ = std::fs::write(part.with_file_name(ROOT_FILE), root.as_os_str().as_bytes());
}

/// One root's part of the state directory: `roots/NAME-HASH`. Nothing is made until it is needed.
#[derive(Clone)]
pub struct StateDir(Option<PathBuf>);

impl StateDir {
    pub fn new(config: &Config, root: Option<&Path>) -> Self {
        let name = directory_name(root.unwrap_or(Path::new("")));
        Self(config.state_dir.as_ref().map(|base| base.join("roots").join(name)))
    }

    /// Where `part` is, whether or not it exists.
    pub fn path(&self, part: &str) -> Result<PathBuf> {
        let base = self.0.as_ref().ok_or_else(|| {
            ErrorCode::Unavailable
                .with("there is no home directory to keep state in; the operator must set `state_dir`")
        })?;
        Ok(base.join(part))
    }

    /// The directory `part`, made private to the user if it is new.
    pub fn make(&self, part: &str) -> Result<PathBuf> {
        let path = self.path(part)?;
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .map_err(|error| state_error(&path, &error))?;
        Ok(path)
    }
}

/// The state of a root that no longer exists.
pub struct Leftover {
    pub root: PathBuf,
    pub bytes: u64,
    directory: PathBuf,
}

impl Leftover {
    pub fn remove(&self) -> Result<()> {
        toolcrib_sys::fs::remove_tree(&self.directory);
        match std::fs::remove_dir_all(&self.directory) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(state_error(&self.directory, &error)),
            _ => Ok(()),
        }
    }
}

pub fn leftovers(config: &Config) -> Result<Vec<Leftover>> {
    let Some(roots) = config.state_dir.as_ref().map(|base| base.join("roots")) else {
        return Ok(Vec::new());
    };
    let entries = match std::fs::read_dir(&roots) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| state_error(&roots, &error))?,
    };
    let leftover = |directory: PathBuf| {
        let root = PathBuf::from(std::ffi::OsStr::from_bytes(&std::fs::read(directory.join(ROOT_FILE)).ok()?));
        // The name proves that the file is whole. A root that this user may not look at is not known to be gone.
        let is_gone = directory.ends_with(directory_name(&root)) && !root.try_exists().ok()?;
        is_gone.then(|| Leftover { root, bytes: bytes_beneath(&directory), directory })
    };
    let mut found: Vec<Leftover> = entries.flatten().filter_map(|entry| leftover(entry.path())).collect();
    found.sort_by(|one, other| one.root.cmp(&other.root));
    Ok(found)
}

fn bytes_beneath(directory: &Path) -> u64 {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let sized = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    sized.map(|(path, about)| if about.is_dir() { bytes_beneath(&path) } else { about.len() }).sum()
}

fn directory_name(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    format!("{name}-{}", &blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16])
}

pub fn state_error(path: &Path, error: &std::io::Error) -> Error {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free space there",
        ErrorKind::PermissionDenied => "give this user the rights to it",
        ErrorKind::ReadOnlyFilesystem => "mount it writable",
        _ => "mend that",
    };
    let path = path.display();
    ErrorCode::IoError.with(format!("cannot use {path}: {error}. The operator can {remedy} or set `state_dir`"))
}
