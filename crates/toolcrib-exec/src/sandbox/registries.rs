//! Which registries the user's package managers use. Confined commands get those settings, and never a login.
//!
//! A settings file such as `~/.npmrc` holds both, so it is not shown. A copy with only the registries' lines is, and a
//! variable tells the package manager where that copy is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_core::{Config, Result, Session};
use toolcrib_workspace::Site;

use super::Sandbox;
use super::draft::Draft;
use crate::command::Command;
use crate::environment::{Environment, Homes};
use crate::runner::Runner;

const VARIABLES: &str = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_CERT UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL \
    UV_EXTRA_INDEX_URL UV_NATIVE_TLS npm_config_registry NPM_CONFIG_REGISTRY pnpm_config_registry COREPACK_NPM_REGISTRY \
    GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GOFLAGS";
const NPM_KEYS: &[&str] = &["registry"];
const PIP_KEYS: &[&str] = &["index-url", "extra-index-url", "trusted-host"];
const UV_KEYS: &[&str] = &["index", "index-url", "extra-index-url", "native-tls"];
const GO_KEYS: &[&str] = &["GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GOFLAGS"];

static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]*@|\$\{"));
static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://(?:[^/\s@]*@)?([\w.-]+(?::\d+)?)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap_or_else(|error| unreachable!("{error}"))
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
}

fn npmrc(homes: Homes) -> String {
    read(homes.named_or("NPM_CONFIG_USERCONFIG", ".npmrc")) + "\n" + &read(homes.config().join("pnpm/rc"))
}

/// A path that the user's settings for npm and pnpm give.
pub fn npm_setting(homes: Homes, key: &str) -> Option<PathBuf> {
    let text = npmrc(homes);
    let (_, value) = text.lines().rev().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key)?;
    Some(homes.user().join(value.trim().trim_start_matches("~/")))
}

/// The lines of an INI file that are headings, or give one of `keys` without a login. A key may have a scope before it.
fn only(keys: &[&str], text: &str) -> String {
    let mut is_kept = false;
    let kept = text.split(['\n', '\r']).filter(|line| !line.is_empty()).filter(|line| {
        let key = line.split_once('=').or(line.split_once(": ")).map(|(key, _)| key).filter(|key| !key.contains("://"));
        match key.map(|key| key.trim().replace('_', "-")) {
            Some(key) => {
                let unscoped = key.strip_prefix('@').and_then(|key| key.rsplit(':').next()).unwrap_or(&key);
                is_kept = keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(unscoped));
            }
            // An indented line goes on with the value above it.
            None => is_kept &= line.starts_with([' ', '\t']),
        }
        (is_kept || (line.starts_with('[') && line.trim_end().ends_with(']'))) && !LOGIN.is_match(line)
    });
    kept.map(|line| format!("{line}\n")).collect()
}

/// The registries in the first of pip's settings files that names any.
fn pip_settings(homes: Homes) -> String {
    let files = [
        homes.named_or("PIP_CONFIG_FILE", ".pip/pip.conf"),
        homes.config().join("pip/pip.conf"),
        "/etc/pip.conf".into(),
    ];
    files.iter().map(|file| only(PIP_KEYS, &read(file))).find(|text| text.contains("://")).unwrap_or_default()
}

fn uv_settings(homes: Homes) -> String {
    let mut table: toml::Table = read(homes.config().join("uv/uv.toml")).parse().unwrap_or_default();
    table.retain(|key, value| UV_KEYS.contains(&key) && !LOGIN.is_match(&value.to_string()));
    table.to_string()
}

/// One of the user's settings files, cut down to the registries.
pub struct SettingsFile {
    /// Tells its program where the copy is.
    variable: &'static str,
    name: &'static str,
    text: String,
}

/// It names a directory to look in. `UV_CONFIG_FILE` would shut out the project's own settings.
const UV_VARIABLE: &str = "XDG_CONFIG_DIRS";

fn settings_files(homes: Homes) -> Vec<SettingsFile> {
    let mut files = vec![
        SettingsFile { variable: "NPM_CONFIG_USERCONFIG", name: "npmrc", text: only(NPM_KEYS, &npmrc(homes)) },
        SettingsFile { variable: "PIP_CONFIG_FILE", name: "pip.conf", text: pip_settings(homes) },
        SettingsFile { variable: "GOENV", name: "go.env", text: only(GO_KEYS, &read(homes.config().join("go/env"))) },
        SettingsFile { variable: UV_VARIABLE, name: "uv/uv.toml", text: uv_settings(homes) },
    ];
    files.retain(|file| file.text.contains(['=', ':']));
    files
}

impl Sandbox {
    pub(super) fn add_registries(&self, draft: &mut Draft) -> Result<()> {
        for (name, value) in self.environment.inherited(VARIABLES.split_whitespace()) {
            if !LOGIN.is_match(&value.to_string_lossy()) {
                draft.command.env.entry(name).or_insert(value);
            }
        }

        for file in self.registry_files.get_or_init(|| settings_files(self.environment.homes())) {
            let copy = draft.scratch.write_setting(file.name, file.text.as_bytes())?;
            let location = if file.variable == UV_VARIABLE { draft.scratch.settings() } else { copy };
            draft.command.set_variable(file.variable, location);
        }
        Ok(())
    }
}

/// The hosts that the package managers of this kind of project say that they use.
pub async fn registry_hosts(config: Config) -> Result<Vec<String>> {
    let site = Site::new(config, &Session::default())?;
    let environment = Environment::new(&site);
    let runner = Runner::new(&site);
    let homes = environment.homes();
    let root = site.jail.root_path()?;
    let has = |names: &str| names.split(' ').any(|name| root.join(name).exists());
    // From `/`, so that nothing in the project decides what runs.
    let ask = async |program: &str, args: &str| {
        let Some(program) = environment.trusted_program(program) else { return String::new() };
        let own = environment.inherited(VARIABLES.split_whitespace().chain(["XDG_CONFIG_HOME", "PIP_CONFIG_FILE"]));
        let command = Command::new(program).args(args.split(' ')).env(own).env(environment.variables());
        runner.run(command).await.map(|answer| answer.stdout.text()).unwrap_or_default()
    };

    // Any texts in which the registries' URLs appear.
    let mut texts = Vec::new();
    if has("package.json") {
        texts.extend([ask("npm", "config get registry").await, only(NPM_KEYS, &npmrc(homes))]);
    }
    if has("pyproject.toml requirements.txt setup.py") {
        let help = ask("python3", "-I -m pip download --help").await;
        let default = help.split_once("--index-url").and_then(|(_, rest)| HOST.find(rest));
        texts.extend(default.map(|url| url.as_str().to_owned()));
        texts.extend(VARIABLES.split_whitespace().filter(|name| name.contains("INDEX")).flat_map(std::env::var));
        texts.extend([pip_settings(homes), uv_settings(homes)]);
        // No index says beforehand where its files are, but uv writes that down.
        texts.extend(read(root.join("uv.lock")).lines().filter(|line| line.contains("hash = ")).map(str::to_owned));
    }
    if has("go.mod") {
        texts.push(ask("go", "env GOPROXY").await);
        let checksums = ask("go", "env GOSUMDB").await;
        let host = checksums.split(['+', '\n']).next().filter(|name| name.contains('.'));
        texts.extend(host.map(|host| format!("https://{host}")));
    }
    if has("Cargo.toml") {
        texts.extend(cargo_registries(homes));
    }

    let hosts: BTreeSet<&str> =
        texts.iter().flat_map(|text| HOST.captures_iter(text)).filter_map(|url| Some(url.get(1)?.as_str())).collect();
    Ok(hosts.into_iter().map(str::to_owned).collect())
}

/// Cargo has no stable way to be asked, but it keeps each index that it has used as `HOST-HASH`.
fn cargo_registries(homes: Homes) -> Vec<String> {
    let mut urls = Vec::new();
    for index in std::fs::read_dir(homes.cargo().join("registry/index")).into_iter().flatten().flatten() {
        let config: serde_json::Value =
            serde_json::from_str(&read(index.path().join("config.json"))).unwrap_or_default();
        let name = index.file_name().to_string_lossy().into_owned();
        let Some(downloads) = config["dl"].as_str() else { continue };
        let Some((host, _)) = name.rsplit_once('-') else { continue };
        urls.push(downloads.to_owned());
        if !downloads.contains(host) {
            urls.push(format!("https://{host}"));
        }
    }
    urls
}

/// What a confined command would be given of an `.npmrc`.
#[cfg(fuzzing)]
pub fn carried_of_npmrc(text: &str) -> String {
    only(NPM_KEYS, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_registries_without_a_login_are_carried() {
        let npmrc = "registry=https://a.example/\r\n//a.example/:_authToken=secret\n@own:registry = https://b.example\n\
                     @other:registry=https://user:secret@c.example\n@third:registry=https://d.example/${TOKEN}\n";
        assert_eq!(only(NPM_KEYS, npmrc), "registry=https://a.example/\n@own:registry = https://b.example\n");
        assert_eq!(only(NPM_KEYS, "Registry=x\r_auth=secret\rregistry=y\n  _auth=secret"), "Registry=x\nregistry=y\n");
        let pip =
            "[global]\nproxy =\n  http://e.example\nextra_index_url =\n  https://f.example\n  https://u:p@g.example\n";
        assert_eq!(only(PIP_KEYS, pip), "[global]\nextra_index_url =\n  https://f.example\n");
    }
}
