//! What the tests of several modules share.

use std::path::Path;
use std::process::Command;

use toolcrib_sys::platform::is_linux;

/// Reports a skip if there is none.
pub fn lacks_inotify() -> bool {
    if !is_linux() {
        eprintln!("skipped: this system has no inotify");
    }
    !is_linux()
}

/// Makes `directory` a repository that tracks these paths, ignored or not. False means that there is no git.
pub fn track(directory: &Path, paths: &[&str]) -> bool {
    for arguments in [&["init", "--quiet"], [&["add", "--force", "--"], paths].concat().as_slice()] {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
        let Ok(status) = git.args(arguments).current_dir(directory).status() else {
            assert!(std::env::var_os("CI").is_none(), "git is not installed");
            eprintln!("skipped: git is not installed");
            return false;
        };
        assert!(status.success(), "git {arguments:?} failed");
    }
    true
}
