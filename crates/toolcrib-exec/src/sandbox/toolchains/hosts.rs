//! Finds the hosts of the registries that a project needs, for `setup` to allow.
//!
//! No host is built in. Each comes from the user's settings, or from asking the package manager for its default.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_core::{Config, Result, Session};
use toolcrib_workspace::Site;

use super::formats::pattern;
use super::settings::{Tool, VARIABLES, carried_for, read};
use crate::command::Command;
use crate::environment::{Environment, Homes};
use crate::runner::Runner;

static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://(?:[^/\s@]*@)?([\w.-]+(?::\d+)?)"));

/// Has pip print the host of the public index, and the other host from which that serves its files.
const PIPS_PUBLIC_HOSTS: &str =
    "from pip._internal.models.index import PyPI; print(PyPI.netloc, PyPI.file_storage_domain)";

/// The hosts that the package managers of this kind of project say that they use.
pub async fn registry_hosts(config: Config) -> Result<Vec<String>> {
    let site = Site::new(config, &Session::default())?;
    let environment = Environment::new(&site);
    let runner = Runner::new(&site);
    let homes = environment.homes();
    let root = site.jail.root_path()?;
    let has = |names: &str| names.split(' ').any(|name| root.join(name).exists());
    // From `/`, so that nothing in the project decides what runs.
    let ask = async |program: &str, args: &[&str]| {
        let Some(program) = environment.trusted_program(program) else { return String::new() };
        let own = environment.inherited(VARIABLES.split_whitespace().chain(["XDG_CONFIG_HOME", "PIP_CONFIG_FILE"]));
        let command = Command::new(program).args(args).env(own).env(environment.variables());
        runner.run(command).await.map(|answer| answer.stdout.text()).unwrap_or_default()
    };

    // Any texts in which the registries' URLs appear.
    let mut texts = Vec::new();
    if has("package.json") {
        texts.extend([ask("npm", &["config", "get", "registry"]).await, carried_for(Tool::Node, homes)]);
    }
    if has("pyproject.toml requirements.txt setup.py") {
        let help = ask("python3", &["-I", "-m", "pip", "download", "--help"]).await;
        let default = help.split_once("--index-url").and_then(|(_, rest)| HOST.find(rest));
        texts.extend(default.map(|url| url.as_str().to_owned()));
        texts.extend(VARIABLES.split_whitespace().filter(|name| name.contains("INDEX")).flat_map(std::env::var));
        texts.push(carried_for(Tool::Python, homes));

        // No index says beforehand where its files are. But pip knows that of the public one, and uv writes it down.
        if let Some((index, files)) = ask("python3", &["-I", "-c", PIPS_PUBLIC_HOSTS]).await.split_once(' ')
            && texts.iter().any(|text| text.contains(&format!("://{index}")))
        {
            texts.push(format!("https://{files}"));
        }
        texts.extend(read(root.join("uv.lock")).lines().filter(|line| line.contains("hash = ")).map(str::to_owned));
    }
    if has("go.mod") {
        texts.push(ask("go", &["env", "GOPROXY"]).await);
        let checksums = ask("go", &["env", "GOSUMDB"]).await;
        let host = checksums.split(['+', '\n']).next().filter(|name| name.contains('.'));
        texts.extend(host.map(|host| format!("https://{host}")));
    }
    if has("Cargo.toml") {
        texts.extend(cargo_registries(homes));
    }
    if has("pom.xml") {
        texts.push(carried_for(Tool::Maven, homes).split("<url>").skip(1).collect());
    }
    if has("Gemfile") {
        texts.push(carried_for(Tool::Ruby, homes));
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
