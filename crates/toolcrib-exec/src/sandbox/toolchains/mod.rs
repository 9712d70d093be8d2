//! Makes the user's toolchains work in a sandbox that hides the user's home directory.
//!
//! A confined command has a private home instead. These modules furnish it, and say what else may be read:
//!
//! | Module | Gives the command |
//! | --- | --- |
//! | [`programs`] | Version managers, and the installations that its PATH leads to |
//! | [`caches`] | The user's package caches, under a layer or through a stand-in |
//! | [`settings`] | Copies of the package managers' settings, without logins |
//!
//! Only variables, copies and links are used, so all of it also works where the sandbox can mount nothing. The result
//! is [`Provisions`], which are worked out for the session's first command and then given to each.

mod caches;
mod formats;
mod home;
mod hosts;
mod programs;
mod settings;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::Result;
use toolcrib_core::report::CommandCause;
use toolcrib_workspace::state::state_error;

#[cfg(fuzzing)]
pub use formats::carried_in_each_format;
pub use hosts::registry_hosts;

use super::Sandbox;
use super::draft::Draft;
use super::reach::Reach;
use crate::command::{Bind, Command, Variables};
use crate::environment::{Homes, add_java_options};
use crate::policy::Files;
pub(super) use home::PrivateHome;

/// These would lead programs past the private home. Go writes its record of checksums beneath `GOPATH`.
const USERS_DIRECTORIES: [&str; 5] = ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GOPATH"];

/// Each cache that has a layer, and where the keeper shows the two together.
type Overlays = HashMap<PathBuf, PathBuf>;

/// What has been worked out for this session.
#[derive(Default)]
pub struct Toolchains {
    provisions: Mutex<Option<Arc<Provisions>>>,
    on_path: programs::PathInstallations,
}

/// What each confined command gets.
#[derive(Default)]
struct Provisions {
    /// Those that the rest was worked out for. A new keeper has others.
    overlays: Overlays,
    home: PathBuf,
    /// These replace the command's own.
    variables: Variables,
    /// These give way to the command's own.
    defaults: Variables,
    /// The command's variables that are taken away.
    unset: Vec<&'static str>,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    masked: Vec<PathBuf>,
    /// The real path of each cache that takes a layer, and where the keeper has that.
    layers: HashMap<PathBuf, PathBuf>,
}

/// [`Provisions`] in the making.
struct Furnisher<'a> {
    homes: Homes<'a>,
    home: PrivateHome,
    reach: &'a Reach,
    /// What the operator's settings give the command already.
    granted: &'a Files,
    provisions: Provisions,
}

impl Sandbox {
    /// Gives a confined command the user's toolchains, caches and registries.
    pub(super) fn add_toolchains(&self, draft: &mut Draft, reach: &Reach) -> Result<()> {
        let provisions = self.provisions(draft, reach)?;
        if !draft.features().has_own_tmp {
            // Otherwise pnpm wants its locks in a directory of /tmp that the user's own pnpm has already made.
            draft.command.set_variable("XDG_RUNTIME_DIR", &draft.tmp);
        }
        let Draft { command, policy, layers, .. } = draft;

        provisions.set_variables(command);
        policy.files.installed.extend(provisions.readable.iter().cloned());
        policy.files.installed.extend(self.toolchains.on_path.of(command, reach, &self.config));
        policy.files.write.extend(provisions.writable.iter().cloned());
        policy.files.masked.extend(provisions.masked.iter().cloned());
        for (cache, layered) in &provisions.layers {
            layers.push(Bind { source: layered.into(), target: cache.into() });
        }
        Ok(())
    }

    fn provisions(&self, draft: &Draft, reach: &Reach) -> Result<Arc<Provisions>> {
        let no_overlays = Overlays::new();
        let overlays = draft.namespaces().map_or(&no_overlays, |keeper| &keeper.overlays);
        let mut known = self.toolchains.provisions.lock();
        if let Some(provisions) = known.as_ref().filter(|provisions| provisions.overlays == *overlays) {
            return Ok(provisions.clone());
        }

        let path = self.state.make(&self.home)?;
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => state_error(&path, &error),
            _ => CommandCause::HomeNotFurnished { path: path.display().to_string(), reason: error.to_string() }.into(),
        };
        let home = PrivateHome::open(&path).map_err(failed)?;
        let mut furnisher = Furnisher {
            homes: self.environment.homes(),
            provisions: Provisions { overlays: overlays.clone(), home: home.path().to_owned(), ..Default::default() },
            home,
            reach,
            granted: &draft.policy.files,
        };

        furnisher.leave_users_directories(&draft.command);
        furnisher.add_programs(&draft.command);
        furnisher.add_gem_home(&draft.command);
        furnisher.add_caches(&self.caches());
        furnisher.add_settings(&self.environment, self.jail.root_path().ok()).map_err(failed)?;

        let mut provisions = furnisher.provisions;
        provisions.readable.retain(|path| !self.system_paths().iter().any(|system| path.starts_with(system)));
        provisions.readable = programs::safe_to_show(provisions.readable, reach, &self.config);
        Ok(known.insert(Arc::new(provisions)).clone())
    }
}

impl Furnisher<'_> {
    fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.provisions.variables.insert(variable.into(), value.into());
    }

    /// Shows one of the user's files or directories, and links to it from its usual place in the private home.
    fn link(&mut self, usual: impl AsRef<Path>, real: PathBuf) {
        // Where a command has made a directory of its own, that stays in use.
        let _ = if real.exists() { self.home.link(usual.as_ref(), &real) } else { self.home.unlink(usual.as_ref()) };
        self.provisions.readable.push(real);
    }

    /// Has Ruby install new gems in the private home, since the installed ones are read-only. It still finds those.
    fn add_gem_home(&mut self, command: &Command) {
        if command.variable("GEM_HOME").is_some_and(|path| self.granted.is_in_writable(path.as_ref())) {
            return;
        }
        // A last colon stands for Ruby's own directories.
        let mut installed = OsString::new();
        for path in ["GEM_HOME", "GEM_PATH"].into_iter().filter_map(|name| command.variable(name)) {
            installed.push(path);
            installed.push(":");
        }
        if !installed.is_empty() {
            self.set("GEM_PATH", installed);
        }
        self.set("GEM_HOME", self.home.path().join(".gems"));
    }

    fn leave_users_directories(&mut self, command: &Command) {
        let is_granted =
            |name: &str| command.variable(name).is_some_and(|path| self.granted.is_in_writable(path.as_ref()));
        self.provisions.unset.extend(USERS_DIRECTORIES.into_iter().filter(|name| !is_granted(name)));
    }
}

impl Provisions {
    fn set_variables(&self, command: &mut Command) {
        for name in &self.unset {
            command.env.remove(OsStr::new(name));
        }
        command.env.extend(self.variables.clone());
        for (name, value) in &self.defaults {
            command.env.entry(name.clone()).or_insert_with(|| value.clone());
        }

        // Java takes the home directory from the system's list of users, and Maven and Gradle take it from Java.
        add_java_options(command, &format!("\"-Duser.home={}\"", self.home.display()));
        caches::point_older_pnpm(command);
    }
}
