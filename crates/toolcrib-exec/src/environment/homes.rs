//! Where the user's toolchains and package managers keep their programs, caches and settings.
//!
//! Each has a variable that moves it, and a usual place in the home directory. A variable counts whether the operator
//! set it in `[env]` or toolcrib was started with it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use toolcrib_sys::platform::IS_MACOS;

use super::Environment;

const XDG_DIRECTORIES: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

#[derive(Clone, Copy)]
pub struct Homes<'a>(&'a Environment);

impl Environment {
    pub(crate) fn homes(&self) -> Homes<'_> {
        Homes(self)
    }
}

impl Homes<'_> {
    /// The absolute path that a variable holds.
    pub fn named(self, variable: &str) -> Option<PathBuf> {
        self.value(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The path that a variable holds, or else `usual` in the home directory.
    pub fn named_or(self, variable: &str, usual: &str) -> PathBuf {
        self.named(variable).unwrap_or_else(|| self.user().join(usual))
    }

    /// Where the user has what is usually at `usual` in a home directory. The XDG variables move some of that.
    pub fn at(self, usual: &str) -> PathBuf {
        let moved = XDG_DIRECTORIES.into_iter().find_map(|(variable, directory)| {
            let rest = Path::new(usual).strip_prefix(directory).ok()?;
            Some(self.named(variable)?.join(rest))
        });
        moved.unwrap_or_else(|| self.user().join(usual))
    }

    /// The user's home directory.
    pub fn user(self) -> PathBuf {
        self.named("HOME").or_else(std::env::home_dir).unwrap_or_default()
    }

    pub fn cache(self) -> PathBuf {
        self.named_or("XDG_CACHE_HOME", if IS_MACOS { "Library/Caches" } else { ".cache" })
    }

    pub fn config(self) -> PathBuf {
        self.named_or("XDG_CONFIG_HOME", ".config")
    }

    pub fn cargo(self) -> PathBuf {
        self.named_or("CARGO_HOME", ".cargo")
    }

    pub fn go_modules(self) -> PathBuf {
        self.named("GOMODCACHE").unwrap_or_else(|| {
            let first = self.value("GOPATH").and_then(|list| std::env::split_paths(&list).next());
            first.filter(|path| path.is_absolute()).unwrap_or_else(|| self.user().join("go")).join("pkg/mod")
        })
    }

    pub fn pnpm(self) -> PathBuf {
        self.named("PNPM_HOME").unwrap_or_else(|| self.named_or("XDG_DATA_HOME", ".local/share").join("pnpm"))
    }

    pub fn poetry_environments(self) -> PathBuf {
        self.named("POETRY_VIRTUALENVS_PATH").unwrap_or_else(|| {
            self.named("POETRY_CACHE_DIR").unwrap_or_else(|| self.cache().join("pypoetry")).join("virtualenvs")
        })
    }

    fn value(self, variable: &str) -> Option<OsString> {
        self.0.variables().get(OsStr::new(variable)).cloned().or_else(|| std::env::var_os(variable))
    }
}
