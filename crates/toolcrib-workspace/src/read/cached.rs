//! Answers a read of a small file on the caller's own thread, when the kernel has all of it in memory.
//!
//! Going to a blocking thread and back costs more than such a read does. But a slow disk must not stall the other calls
//! on this thread, so every system call here is one that fails where it would wait. Anything unusual (a link, a miss, an
//! error, a secret) gives `None`, and the ordinary read then does the work and words the result.

use std::os::fd::AsFd;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_core::Result;
use toolcrib_core::files::{Lines, ReadLines};
use toolcrib_sys::fs as sys;
use toolcrib_sys::quick_read::{self, CachedFile, Miss};

use super::{Opened, lines};
use crate::cancellation::Cancellation;
use crate::classifier::names;
use crate::jail::Jail;

/// Decoding this much takes too little time to hold up another call.
const MAX_CACHED_BYTES: u64 = 32 << 10;

/// Remembers whether the main root allows such reads.
#[derive(Default)]
pub struct CachedReads {
    is_local: OnceLock<bool>,
    is_unsupported: AtomicBool,
}

impl CachedReads {
    /// Finds out whether the root is on a local file system. That may wait, so an ordinary read calls it on its thread.
    pub fn prepare(&self, jail: &Jail) {
        self.is_local.get_or_init(|| jail.main_root().is_ok_and(|root| sys::is_local(&root.directory)));
    }

    pub fn read_lines(&self, jail: &Jail, request: &ReadLines) -> Option<Result<Lines>> {
        if self.is_local.get() != Some(&true) || self.is_unsupported.load(Ordering::Relaxed) {
            return None;
        }
        let root = jail.main_root().ok()?;
        let shown = jail.plainly_in_main_root(&request.path)?;
        let absolute = root.path.join(shown);
        if jail.is_denied(&absolute, false) {
            return None;
        }

        let read = quick_read::read_cached(root.directory.as_fd(), shown.as_ref(), &absolute, MAX_CACHED_BYTES);
        if matches!(read, Err(Miss::Unsupported)) {
            self.is_unsupported.store(true, Ordering::Relaxed);
        }
        let CachedFile { file, stat, bytes } = read.ok()?;

        // In a directory that ignores letter case, the result must name the file as it is stored.
        let relative = Path::new(shown);
        let other_spelling = names::other_spellings(relative.file_name()?.to_str()?).pop()?;
        if quick_read::is_cached(root.directory.as_fd(), &relative.with_file_name(other_spelling)) {
            return None;
        }

        let opened = Opened { file, stat, shown: shown.to_owned(), notes: Vec::new() };
        Some(lines::of_opened(&opened, &bytes, request, &Cancellation::default()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use toolcrib_core::Config;

    use super::*;

    #[test]
    fn it_gives_what_the_ordinary_read_gives_or_leaves_the_read_to_that() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let root = base.join("root");
        for path in ["outside.txt", "root/src/a.txt", "root/.env", "root/.ssh/config", "root/~/a.txt"] {
            fs::create_dir_all(base.join(path).parent().unwrap()).unwrap();
            fs::write(base.join(path), b"one\r\ncaf\xe9 cr\xe8me\r\n").unwrap();
        }
        fs::write(root.join("large.txt"), "x".repeat(MAX_CACHED_BYTES as usize + 1)).unwrap();
        symlink("../outside.txt", root.join("link.txt")).unwrap();
        symlink("..", root.join("up")).unwrap();

        let mut config = Config::default();
        config.fs_root = Some(root.clone());
        let jail = Jail::new(&config).unwrap();
        let reads = CachedReads::default();
        reads.prepare(&jail);
        let request =
            |path: &str| ReadLines::default().path(path).max_lines(9_u64).max_bytes(99_u64).max_line_length(99_usize);

        for path in ["src/a.txt", root.join("src/a.txt").to_str().unwrap()] {
            let ordinary = lines::read(&jail, &request(path), &Cancellation::default());
            // A rename or a mount anywhere on the machine can make one attempt miss.
            let Some(cached) = (0..100).find_map(|_| reads.read_lines(&jail, &request(path))) else {
                assert!(reads.is_unsupported.load(Ordering::Relaxed) || reads.is_local.get() == Some(&false));
                return eprintln!("skipped: this file system has no reads that never wait");
            };
            assert_eq!(format!("{cached:?}"), format!("{ordinary:?}"));
        }

        let outside = base.join("outside.txt");
        let escapes = ["../outside.txt", outside.to_str().unwrap(), "link.txt", "up/outside.txt", "~/a.txt"];
        for path in escapes.into_iter().chain([".env", ".ssh/config", "src", "large.txt", "missing"]) {
            assert!(reads.read_lines(&jail, &request(path)).is_none(), "{path}");
        }

        fs::rename(&root, base.join("moved")).unwrap();
        fs::create_dir_all(root.join("src")).unwrap();
        fs::copy(&outside, root.join("src/a.txt")).unwrap();
        assert!(reads.read_lines(&jail, &request("src/a.txt")).is_none(), "the root was replaced");
    }
}
