//! The user's package caches. A confined command sees each at its own path, under a layer that takes its writes.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::registries::npm_setting;
use super::{Job, Sandbox};
use crate::guards::Guards;
use crate::plan::Bind;
use crate::project::{user_cache, user_directory};

struct Cache {
    path: PathBuf,
    /// What tells its program where it is, since the job's home is not the user's.
    variable: Option<&'static str>,
    /// A program that must have it at this very path even if the user has none yet.
    made_for: Option<&'static str>,
}

fn all(guards: &Guards) -> Vec<Cache> {
    let env = guards.environment();
    let named = |name: &str| env.get(OsStr::new(name)).cloned().or_else(|| std::env::var_os(name)).map(PathBuf::from);
    let in_home = |part: &str| std::env::home_dir().unwrap_or_default().join(part);
    let usual = |variable: &'static str, default: PathBuf| Cache {
        path: named(variable).unwrap_or(default),
        variable: Some(variable),
        made_for: None,
    };
    let cargo = named("CARGO_HOME").unwrap_or_else(|| in_home(".cargo"));
    let of_cargo =
        |part: &str| Cache { path: cargo.join(part), variable: None, made_for: cargo.is_dir().then_some("cargo") };
    let go = named("GOPATH").and_then(|list| std::env::split_paths(&list).next()).unwrap_or_else(|| in_home("go"));
    let pnpm_home = named("PNPM_HOME").unwrap_or_else(|| user_directory("XDG_DATA_HOME", ".local/share").join("pnpm"));
    let store = named("npm_config_store_dir")
        .or_else(|| npm_setting("store-dir"))
        .or_else(|| store_on_the_projects_disk(guards));
    let caches = [
        usual("PIP_CACHE_DIR", user_cache().join("pip")),
        usual("UV_CACHE_DIR", user_cache().join("uv")),
        usual("npm_config_cache", npm_setting("cache").unwrap_or_else(|| in_home(".npm"))),
        // node_modules remembers its store, and pnpm refuses to work with another.
        Cache {
            made_for: Some("pnpm"),
            ..usual("pnpm_config_store_dir", store.unwrap_or_else(|| pnpm_home.join("store")))
        },
        usual("pnpm_config_cache_dir", user_cache().join("pnpm")),
        usual("COREPACK_HOME", user_cache().join("node/corepack")),
        usual("GOMODCACHE", go.join("pkg/mod")),
        of_cargo("registry"),
        of_cargo("git"),
        Cache { path: in_home(".m2/repository"), variable: Some("MAVEN_OPTS"), made_for: Some("mvn") },
    ];
    caches.into_iter().filter(|cache| cache.path.is_absolute()).collect()
}

/// On another disk than the home directory, pnpm keeps a store at the top of that disk.
fn store_on_the_projects_disk(guards: &Guards) -> Option<PathBuf> {
    let disk = |path: &Path| path.metadata().ok().map(|about| about.dev());
    let root = guards.root().filter(|root| disk(root) != std::env::home_dir().and_then(|home| disk(&home)))?;
    root.ancestors().skip(1).map(|above| above.join(".pnpm-store")).find(|store| store.is_dir())
}

/// The caches to lay a layer over.
pub fn of_user(guards: &Guards) -> Vec<PathBuf> {
    let exists = |cache: &Cache| {
        let is_needed = || cache.made_for.and_then(|program| guards.find(program)).is_some();
        cache.path.is_dir() || (is_needed() && std::fs::create_dir_all(&cache.path).is_ok())
    };
    let outside = all(guards).into_iter().filter(exists).filter(|cache| guards.is_outside_workspace(&cache.path));
    outside.filter(|cache| !guards.holds_private(&cache.path)).map(|cache| cache.path).collect()
}

impl Sandbox {
    pub fn add_caches(&self, job: &mut Job, uses_pnpm: bool) {
        let Some(keeper) = job.namespaces().cloned() else { return };
        for Cache { path, variable, .. } in all(&self.guards) {
            let Some((layered, real)) = keeper.overlays.get(&path).zip(path.canonicalize().ok()) else { continue };
            // A grant to write it means the cache itself.
            if !job.view.write.iter().any(|granted| real.starts_with(granted)) {
                job.binds.push(Bind { source: layered.into(), target: real.into(), read_only: false });
                job.view.grant(&[], std::slice::from_ref(&path));
            }
            match variable {
                Some("MAVEN_OPTS") => {
                    let options = job.env.entry("MAVEN_OPTS".into()).or_default();
                    options.push(format!(" -Dmaven.repo.local={}", path.display()));
                }
                Some(name) => {
                    // Before version 11 pnpm reads npm's variables, and npm warns of those that it does not know.
                    let older = name.strip_prefix('p').filter(|_| name.starts_with("pnpm_") && uses_pnpm);
                    job.env.extend([name].into_iter().chain(older).map(|name| (name.into(), path.clone().into())));
                }
                None => {}
            }
        }
        // No link can lead from a layer into the workspace, and uv would warn of that each time.
        job.env.entry("UV_LINK_MODE".into()).or_insert("copy".into());
    }
}
