//! The user's package caches. A confined command sees each at its own path, under a layer that takes its writes.
//!
//! So an install reuses what the user has downloaded, and cannot poison it. The session's keeper holds the layers, and
//! the supervisor mounts each over its cache.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Sandbox;
use super::draft::Draft;
use super::registries::npm_setting;
use crate::command::{Bind, Command};

struct Cache {
    path: PathBuf,
    pointer: Pointer,
    /// A program that must have it at this very path, even if the user has none yet.
    made_for: Option<&'static str>,
}

/// What tells a program where its cache is, since the command's home is not the user's.
enum Pointer {
    Variable(&'static str),
    /// `CARGO_HOME`, which is set with the toolchains.
    CargoHome,
    MavenOption,
}

impl Sandbox {
    /// The caches for the keeper to lay a layer over.
    pub(super) fn caches_to_layer(&self) -> Vec<PathBuf> {
        let exists = |cache: &Cache| {
            let is_needed = || cache.made_for.and_then(|program| self.environment.trusted_program(program)).is_some();
            cache.path.is_dir() || (is_needed() && std::fs::create_dir_all(&cache.path).is_ok())
        };
        let paths = self.caches().into_iter().filter(exists).map(|cache| cache.path);
        paths.filter(|path| self.environment.is_outside_workspace(path) && !self.holds_private(path)).collect()
    }

    pub(super) fn add_caches(&self, draft: &mut Draft) {
        let Some(keeper) = draft.namespaces().cloned() else { return };
        let Draft { command, policy, layers, .. } = draft;
        let uses_pnpm = uses_pnpm(command);

        for Cache { path, pointer, .. } in self.caches() {
            let Some((layered, real)) = keeper.overlays.get(&path).zip(path.canonicalize().ok()) else { continue };
            // A grant to write it means the cache itself.
            if !policy.files.is_in_writable(&real) {
                layers.push(Bind { source: layered.into(), target: real.into(), read_only: false });
                policy.files.grant(&[], std::slice::from_ref(&path));
            }

            match pointer {
                Pointer::Variable(name) => {
                    command.set_variable(name, &path);
                    // Before version 11 pnpm reads npm's variables, and npm warns of those that it does not know.
                    if let Some(setting) = name.strip_prefix("pnpm_").filter(|_| uses_pnpm) {
                        command.set_variable(format!("npm_{setting}"), &path);
                    }
                }
                Pointer::MavenOption => {
                    let options = command.env.entry("MAVEN_OPTS".into()).or_default();
                    options.push(format!(" -Dmaven.repo.local={}", path.display()));
                }
                Pointer::CargoHome => {}
            }
        }
        // No link can lead from a layer into the workspace, and uv would warn of that each time.
        command.env.entry("UV_LINK_MODE".into()).or_insert("copy".into());
    }

    fn caches(&self) -> Vec<Cache> {
        let homes = self.environment.homes();
        let by_variable = |variable: &'static str, usual: PathBuf| Cache {
            path: homes.named(variable).unwrap_or(usual),
            pointer: Pointer::Variable(variable),
            made_for: None,
        };
        let of_cargo = |part: &str| Cache {
            path: homes.cargo().join(part),
            pointer: Pointer::CargoHome,
            made_for: homes.cargo().is_dir().then_some("cargo"),
        };
        let pnpm_store = (homes.named("npm_config_store_dir"))
            .or_else(|| npm_setting(homes, "store-dir"))
            .or_else(|| self.pnpm_store_on_the_projects_disk())
            .unwrap_or_else(|| homes.pnpm().join("store"));

        let mut caches = vec![
            by_variable("PIP_CACHE_DIR", homes.cache().join("pip")),
            by_variable("UV_CACHE_DIR", homes.cache().join("uv")),
            by_variable("npm_config_cache", npm_setting(homes, "cache").unwrap_or_else(|| homes.user().join(".npm"))),
            // node_modules remembers its store, and pnpm refuses to work with another.
            Cache { made_for: Some("pnpm"), ..by_variable("pnpm_config_store_dir", pnpm_store) },
            by_variable("pnpm_config_cache_dir", homes.cache().join("pnpm")),
            by_variable("COREPACK_HOME", homes.cache().join("node/corepack")),
            by_variable("GOMODCACHE", homes.go_modules()),
            of_cargo("registry"),
            of_cargo("git"),
            Cache { path: homes.user().join(".m2/repository"), pointer: Pointer::MavenOption, made_for: Some("mvn") },
        ];
        caches.retain(|cache| cache.path.is_absolute());
        caches
    }

    /// On another disk than the home directory, pnpm keeps a store at the top of that disk.
    fn pnpm_store_on_the_projects_disk(&self) -> Option<PathBuf> {
        let disk = |path: &Path| path.metadata().ok().map(|about| about.dev());
        let root = self.jail.root_path().ok().filter(|root| disk(root) != disk(&self.environment.homes().user()))?;
        root.ancestors().skip(1).map(|above| above.join(".pnpm-store")).find(|store| store.is_dir())
    }

    /// Whether showing a directory would show the home directory, the workspace or toolcrib's state.
    fn holds_private(&self, directory: &Path) -> bool {
        let homes = std::env::home_dir().into_iter().chain([self.environment.homes().user()]);
        let private = self.config.fs_root.iter().chain(&self.config.state_dir).cloned().chain(homes);
        let real = directory.canonicalize().unwrap_or_default();
        private.filter_map(|path| path.canonicalize().ok()).any(|path| path.starts_with(&real))
    }
}

fn uses_pnpm(command: &Command) -> bool {
    let mut words = command.args.iter().map(|arg| arg.as_os_str()).chain(command.program.file_name());
    words.any(|word| word.to_string_lossy().contains("pnpm"))
        || command.cwd.ancestors().any(|place| place.join("pnpm-lock.yaml").exists())
}
