//! The user's package caches. An install reuses what the user has downloaded, and cannot poison it.
//!
//! Where the sandbox can mount, a command sees each cache at its own path, under a *layer* that takes its writes. The
//! session's keeper holds the layers.
//!
//! Elsewhere it gets a *stand-in*: a cache of its own in the private home. If the program can work with that, the
//! stand-in starts as links to the entries of the user's cache, which is then shown read-only.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use toolcrib_sys::platform::IS_MACOS;

use super::Furnisher;
use super::home::{Rule, Take};
use super::settings::{maven_repository, node_setting};
use crate::command::{Command, SHELL_LINE};
use crate::policy::Files;
use crate::sandbox::Sandbox;

const PNPM_STORE: &str = "pnpm_config_store_dir";
const PNPM_CACHE: &str = "pnpm_config_cache_dir";

pub struct Cache {
    /// Where the user has it.
    path: PathBuf,
    /// Its usual place in a home directory.
    usual: PathBuf,
    /// Tells its program where it is. Without one, a link at the usual place does.
    variable: Option<&'static str>,
    /// A program that must have it at this very path, even if the user has none yet.
    made_for: Option<&'static str>,
    /// How a stand-in is filled. Without a rule it starts empty.
    rule: Option<Rule>,
}

impl Cache {
    /// The user's settings may have moved it.
    fn or_at(self, setting: Option<PathBuf>) -> Self {
        Self { path: setting.unwrap_or(self.path), ..self }
    }

    fn made_for(self, program: &'static str) -> Self {
        Self { made_for: Some(program), ..self }
    }

    fn mirrored(self, rule: Rule) -> Self {
        Self { rule: Some(rule), ..self }
    }
}

impl Sandbox {
    /// The caches for the keeper to lay a layer over.
    pub(in crate::sandbox) fn caches_to_layer(&self) -> Vec<PathBuf> {
        let exists = |cache: &Cache| {
            let is_needed = || cache.made_for.and_then(|program| self.environment.trusted_program(program)).is_some();
            cache.path.is_dir() || (is_needed() && std::fs::create_dir_all(&cache.path).is_ok())
        };
        let paths = self.caches().into_iter().filter(exists).map(|cache| cache.path);
        paths.filter(|path| self.environment.is_outside_workspace(path)).collect()
    }

    pub(super) fn caches(&self) -> Vec<Cache> {
        let homes = self.environment.homes();
        let at = |usual: &str| Cache {
            path: homes.at(usual),
            usual: usual.into(),
            variable: None,
            made_for: None,
            rule: None,
        };
        let by = |variable: &'static str, cache: Cache| {
            Cache { variable: Some(variable), ..cache }.or_at(homes.named(variable))
        };
        let in_caches = |name: &str| at(&format!("{}/{name}", if IS_MACOS { "Library/Caches" } else { ".cache" }));
        let of_cargo = |part: &str| Cache {
            path: homes.cargo().join(part),
            made_for: homes.cargo().is_dir().then_some("cargo"),
            ..at(&format!(".cargo/{part}"))
        };
        let of_gradle = |part: &str| {
            at(&format!(".gradle/{part}")).or_at(homes.named("GRADLE_USER_HOME").map(|home| home.join(part)))
        };
        let pnpm_store = (homes.named("npm_config_store_dir"))
            .or_else(|| node_setting(homes, "store-dir", "storeDir"))
            .or_else(|| self.pnpm_store_on_the_projects_disk())
            .unwrap_or_else(|| homes.pnpm().join("store"));

        let mut caches = vec![
            by("PIP_CACHE_DIR", in_caches("pip")),
            by("UV_CACHE_DIR", at(".cache/uv")),
            by("PRE_COMMIT_HOME", at(".cache/pre-commit")).mirrored(pre_commit),
            by("npm_config_cache", at(".npm").or_at(node_setting(homes, "cache", "cache"))),
            // node_modules remembers its store, and pnpm refuses to work with another.
            by(PNPM_STORE, at(".local/share/pnpm/store").or_at(Some(pnpm_store))).made_for("pnpm"),
            by(PNPM_CACHE, in_caches("pnpm")),
            in_caches(if IS_MACOS { "Yarn" } else { "yarn" }),
            by("YARN_GLOBAL_FOLDER", at(".yarn/berry")).mirrored(yarn_archives),
            by("BUN_INSTALL_CACHE_DIR", at(".bun/install/cache")),
            by("COREPACK_HOME", at(".cache/node/corepack")).mirrored(corepack),
            by("PLAYWRIGHT_BROWSERS_PATH", in_caches("ms-playwright")).mirrored(directories_at::<1>),
            by("PUPPETEER_CACHE_DIR", at(".cache/puppeteer")).mirrored(directories_at::<2>),
            by("CYPRESS_CACHE_FOLDER", in_caches("Cypress")).mirrored(directories_at::<1>),
            by("SE_CACHE_PATH", at(".cache/selenium")).mirrored(directories_at::<3>),
            by("GOMODCACHE", at("go/pkg/mod").or_at(Some(homes.go_modules()))).mirrored(go_modules),
            of_cargo("registry").mirrored(cargo_registry),
            of_cargo("git").mirrored(cargo_git),
            at(".m2/repository").or_at(maven_repository(homes)).made_for("mvn").mirrored(maven_artifacts),
            of_gradle("caches"),
            of_gradle("wrapper").mirrored(gradle_distributions),
        ];
        caches.retain(|cache| cache.path.is_absolute() && !self.holds_private(&cache.path));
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
        let Ok(real) = directory.canonicalize() else { return false };
        let homes = std::env::home_dir().into_iter().chain([self.environment.homes().user()]);
        let private = self.config.fs_root.iter().chain(&self.config.state_dir).cloned().chain(homes);
        private.filter_map(|path| path.canonicalize().ok()).any(|path| path.starts_with(&real))
    }
}

impl Furnisher<'_> {
    pub(super) fn add_caches(&mut self, caches: &[Cache]) {
        for cache in caches {
            if self.is_usable_in_place(&cache.path) {
                self.use_in_place(cache);
            } else {
                self.use_stand_in(cache);
            }
        }

        // No hard link can lead from a cache into the workspace, and uv would warn of that each time.
        self.provisions.defaults.insert("UV_LINK_MODE".into(), "copy".into());
    }

    /// Whether a command can write at the cache's own path: to a layer, or by a grant to the cache itself.
    pub(super) fn is_usable_in_place(&self, cache: &Path) -> bool {
        self.provisions.overlays.contains_key(cache)
            || cache.canonicalize().is_ok_and(|real| self.granted.is_in_writable(&real))
    }

    fn use_in_place(&mut self, Cache { path, usual, variable, .. }: &Cache) {
        if let Some(layered) = self.provisions.overlays.get(path)
            && let Some(real) = path.canonicalize().ok().filter(|real| !self.granted.is_in_writable(real))
        {
            let mut names = Files::default();
            names.grant(&[], std::slice::from_ref(path));
            self.provisions.writable.extend(names.write);
            self.provisions.layers.insert(real, layered.clone());
        }

        match variable {
            Some(variable) => self.set(variable, path),
            // If an earlier session left a stand-in there, that stays in use.
            None => drop(self.home.link(usual, path)),
        }
    }

    fn use_stand_in(&mut self, Cache { path, usual, variable, rule, .. }: &Cache) {
        let _ = self.home.unlink(usual);
        // A command could have planted what lies within its reach, and a copy is made with the user's rights.
        let is_planted = path.exists() && self.reach.beyond(vec![path.clone()]).is_empty();
        if let Some(rule) = rule.filter(|_| !is_planted) {
            self.home.mirror(usual, path, rule);
            self.provisions.readable.push(path.clone());
        }

        match *variable {
            // Left to itself, pnpm may choose the top of the project's disk.
            Some(PNPM_STORE) => self.set(PNPM_STORE, self.home.path().join(usual)),
            Some(variable) => self.provisions.unset.push(variable),
            None => {}
        }
    }
}

/// Before version 11 pnpm reads npm's variables. Only its own commands get them, since npm warns of those that it does
/// not know.
pub fn point_older_pnpm(command: &mut Command) {
    let mut words = command
        .args
        .iter()
        .map(|arg| arg.as_os_str())
        .chain(command.program.file_name())
        .chain(command.variable(SHELL_LINE));
    let uses_pnpm = words.any(|word| word.to_string_lossy().contains("pnpm"))
        || command.cwd.ancestors().any(|place| place.join("pnpm-lock.yaml").exists());

    for name in [PNPM_STORE, PNPM_CACHE].into_iter().filter(|_| uses_pnpm) {
        if let Some(value) = command.variable(name).map(OsStr::to_owned) {
            command.set_variable(&name["p".len()..], value);
        }
    }
}

// The rules for stand-ins. Each links what its program only reads, and leaves out locks and whatever it writes in place.

fn depth(path: &Path) -> usize {
    path.iter().count()
}

fn ends_in(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
}

/// For a cache of whole installations, one in each directory at this depth.
fn directories_at<const DEPTH: usize>(path: &Path, is_directory: bool) -> Take {
    let is_bookkeeping = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
    if !is_directory || is_bookkeeping {
        Take::Skip
    } else if depth(path) == DEPTH {
        Take::Link
    } else {
        Take::Enter
    }
}

fn files_ending_in(extensions: &[&str], path: &Path, is_directory: bool) -> Take {
    if is_directory {
        Take::Enter
    } else if ends_in(path, extensions) {
        Take::Link
    } else {
        Take::Skip
    }
}

/// Its database gives the path of each hook's installation, and that stays where it is.
fn pre_commit(path: &Path, _: bool) -> Take {
    if path == Path::new("db.db") { Take::Copy } else { Take::Skip }
}

fn corepack(path: &Path, is_directory: bool) -> Take {
    if path == Path::new("lastKnownGood.json") { Take::Copy } else { directories_at::<3>(path, is_directory) }
}

fn yarn_archives(path: &Path, is_directory: bool) -> Take {
    if path.starts_with("cache") { files_ending_in(&["zip"], path, is_directory) } else { Take::Skip }
}

fn go_modules(path: &Path, is_directory: bool) -> Take {
    if path.starts_with("cache") {
        let is_download = depth(path) == 1 || path.starts_with("cache/download");
        return if is_download {
            files_ending_in(&["info", "mod", "zip", "ziphash"], path, is_directory)
        } else {
            Take::Skip
        };
    }
    let is_one_version = path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'@'));
    if is_directory && !is_one_version { Take::Enter } else { Take::Link }
}

fn cargo_registry(path: &Path, is_directory: bool) -> Take {
    if path.starts_with("src") {
        directories_at::<3>(path, is_directory)
    } else if path.ends_with(".git") {
        Take::Skip
    } else if is_directory {
        Take::Enter
    } else {
        Take::Link
    }
}

fn cargo_git(path: &Path, is_directory: bool) -> Take {
    if path.starts_with("checkouts") {
        directories_at::<3>(path, is_directory)
    } else if is_directory {
        Take::Enter
    } else if path.iter().any(|part| part == "objects") {
        Take::Link
    } else {
        Take::Copy
    }
}

/// `mvn install` replaces a snapshot, and rewrites the lists of versions.
fn maven_artifacts(path: &Path, is_directory: bool) -> Take {
    let is_rewritten = ends_in(path, &["xml"]) || path.to_string_lossy().contains("-SNAPSHOT");
    if is_rewritten && !is_directory { Take::Copy } else { files_ending_in(&["jar", "pom"], path, is_directory) }
}

fn gradle_distributions(path: &Path, is_directory: bool) -> Take {
    if ends_in(path, &["ok"]) { Take::Link } else { directories_at::<4>(path, is_directory) }
}
