//! Which registries the user's package managers use. Confined commands get those settings, and never a login.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_core::Config;
use toolcrib_core::{Result, Session};

use super::{Job, Sandbox};
use crate::guards::Guards;
use crate::project::user_directory;
use crate::runner::{Program, Runner};
use toolcrib_workspace::Site;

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

fn user_config(part: &str) -> String {
    read(user_directory("XDG_CONFIG_HOME", ".config").join(part))
}

fn npmrc() -> String {
    read(user_directory("NPM_CONFIG_USERCONFIG", ".npmrc")) + "\n" + &user_config("pnpm/rc")
}

/// A path that the user's settings for npm and pnpm give.
pub fn npm_setting(key: &str) -> Option<PathBuf> {
    let text = npmrc();
    let value =
        text.lines().rev().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key)?.1.trim();
    Some(std::env::home_dir()?.join(value.trim_start_matches("~/")))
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

/// The user's settings files, cut down to the registries: each with the variable that names it, and its own name.
pub struct Carried(Vec<(&'static str, &'static str, String)>);

impl Carried {
    fn read() -> Self {
        let pip = [
            read(user_directory("PIP_CONFIG_FILE", ".pip/pip.conf")),
            user_config("pip/pip.conf"),
            read("/etc/pip.conf"),
        ];
        let pip = pip.iter().map(|text| only(PIP_KEYS, text)).find(|text| text.contains("://")).unwrap_or_default();
        let mut uv: toml::Table = user_config("uv/uv.toml").parse().unwrap_or_default();
        uv.retain(|key, value| UV_KEYS.contains(&key) && !LOGIN.is_match(&value.to_string()));
        let files = [
            ("NPM_CONFIG_USERCONFIG", "npmrc", only(NPM_KEYS, &npmrc())),
            ("PIP_CONFIG_FILE", "pip.conf", pip),
            ("GOENV", "go.env", only(GO_KEYS, &user_config("go/env"))),
            // UV_CONFIG_FILE would shut out the project's own settings.
            ("XDG_CONFIG_DIRS", "uv/uv.toml", uv.to_string()),
        ];
        Self(files.into_iter().filter(|(.., text)| text.contains(['=', ':'])).collect())
    }
}

impl Sandbox {
    pub fn add_registries(&self, job: &mut Job) -> Result<()> {
        let variables = self.guards.inherited(VARIABLES.split_whitespace());
        for (name, value) in variables.into_iter().filter(|(_, value)| !LOGIN.is_match(&value.to_string_lossy())) {
            job.env.entry(name).or_insert(value);
        }
        for (variable, name, text) in &self.registries.get_or_init(Carried::read).0 {
            let file = job.scratch.write_setting(name, text.as_bytes())?;
            job.env.insert(
                variable.into(),
                if *variable == "XDG_CONFIG_DIRS" { job.scratch.settings() } else { file }.into(),
            );
        }
        Ok(())
    }
}

/// The hosts that the package managers of this kind of project say that they use.
pub async fn registry_hosts(config: Config) -> Result<Vec<String>> {
    let site = Site::new(config, &Session::default())?;
    let (guards, runner, root) = (Guards::new(&site)?, Runner::new(&site), site.jail.root_path()?);
    let has = |names: &str| names.split(' ').any(|name| root.join(name).exists());
    // From `/`, so that nothing in the project decides what runs.
    let ask = async |program: &str, args: &str| {
        let Some(program) = guards.find(program) else { return String::new() };
        let own = guards.inherited(VARIABLES.split_whitespace().chain(["XDG_CONFIG_HOME", "PIP_CONFIG_FILE"]));
        let asked = Program::new(program).args(args.split(' ')).env(own).env(guards.environment());
        runner.run(asked).await.map(|answer| answer.stdout.text()).unwrap_or_default()
    };
    let mut said = Vec::new();
    if has("package.json") {
        said.extend([ask("npm", "config get registry").await, only(NPM_KEYS, &npmrc())]);
    }
    if has("pyproject.toml requirements.txt setup.py") {
        let help = ask("python3", "-I -m pip download --help").await;
        let default =
            help.split_once("--index-url").and_then(|(_, rest)| HOST.find(rest)).map(|url| url.as_str().to_owned());
        let variables = VARIABLES.split_whitespace().filter(|name| name.contains("INDEX")).flat_map(std::env::var);
        let files = Carried::read().0.into_iter().filter(|(_, name, _)| name.contains("pip") || name.contains("uv"));
        said.extend(default.into_iter().chain(variables).chain(files.map(|(.., text)| text)));
        // No index says beforehand where its files are, but uv writes that down.
        said.extend(read(root.join("uv.lock")).lines().filter(|line| line.contains("hash = ")).map(str::to_owned));
    }
    if has("go.mod") {
        let sums = ask("go", "env GOSUMDB").await;
        said.push(ask("go", "env GOPROXY").await);
        said.extend(
            sums.split(['+', '\n']).next().filter(|name| name.contains('.')).map(|name| format!("https://{name}")),
        );
    }
    if has("Cargo.toml") {
        // Cargo has no stable way to be asked, but it keeps each index that it has used as `HOST-HASH`.
        for index in std::fs::read_dir(user_directory("CARGO_HOME", ".cargo").join("registry/index"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let config: serde_json::Value =
                serde_json::from_str(&read(index.path().join("config.json"))).unwrap_or_default();
            let name = index.file_name().to_string_lossy().into_owned();
            let (Some(files), Some((host, _))) = (config["dl"].as_str(), name.rsplit_once('-')) else { continue };
            said.extend(
                [files.to_owned()].into_iter().chain((!files.contains(host)).then(|| format!("https://{host}"))),
            );
        }
    }
    let hosts: BTreeSet<&str> =
        said.iter().flat_map(|text| HOST.captures_iter(text)).filter_map(|url| Some(url.get(1)?.as_str())).collect();
    Ok(hosts.into_iter().map(str::to_owned).collect())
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
