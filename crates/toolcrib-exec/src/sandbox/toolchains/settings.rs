//! The user's settings for package managers and for mise. Confined commands get those, and never a login.
//!
//! A file such as `~/.npmrc` holds both, so it is not shown. A copy that [`formats`](super::formats) has cut down is put
//! at the same place in the private home, where the program finds it as it would the user's.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use toolcrib_sys::platform::IS_MACOS;

use super::Furnisher;
use super::formats::{Format, may_hold_login, parse_yaml, pattern, without_login};
use crate::environment::{Environment, Homes};
use crate::policy::real_paths;

/// The variables that choose a registry, or the certificates for it.
pub const VARIABLES: &str = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_CERT UV_DEFAULT_INDEX UV_INDEX \
    UV_INDEX_URL UV_EXTRA_INDEX_URL UV_INDEX_STRATEGY UV_INSECURE_HOST UV_NATIVE_TLS UV_SYSTEM_CERTS npm_config_registry \
    NPM_CONFIG_REGISTRY npm_config_cafile NPM_CONFIG_CAFILE pnpm_config_registry PNPM_CONFIG_REGISTRY YARN_REGISTRY \
    YARN_NPM_REGISTRY_SERVER BUN_CONFIG_REGISTRY COREPACK_NPM_REGISTRY CARGO_HTTP_CAINFO GOPROXY GONOPROXY GOSUMDB \
    GONOSUMDB GOPRIVATE GOINSECURE GOFLAGS";

const NPM: Format = Format::Lines(r"(@[^\s:=]+:)?(registry|cafile|strict-ssl)\s*=");
const PNPM: Format = Format::Yaml(&["registry", "registries", "cafile", "strictSsl"]);
const YARN_1: Format = Format::Lines(r#""?(@[^\s:"]+:)?(registry|cafile|strict-ssl)"?\s"#);
const YARN: Format =
    Format::Yaml(&["npmRegistryServer", "npmScopes", "unsafeHttpWhitelist", "httpsCaFilePath", "enableStrictSsl"]);
const BUN: Format = Format::Toml(&["install.registry", "install.scopes", "install.cafile"]);
const PIP: Format = Format::Ini(&["index-url", "extra-index-url", "trusted-host", "cert"]);
const UV: Format = Format::Toml(&[
    "index",
    "index-url",
    "extra-index-url",
    "index-strategy",
    "allow-insecure-host",
    "native-tls",
    "system-certs",
    "pip.index-url",
    "pip.extra-index-url",
]);
const GO: Format = Format::Lines("GO(PROXY|NOPROXY|SUMDB|NOSUMDB|PRIVATE|INSECURE|FLAGS)=");
const MAVEN: Format = Format::Xml(&["mirrors", "profiles", "activeProfiles", "pluginGroups", "offline"]);
const GEM: Format = Format::Yaml(&[":sources"]);
const BUNDLER: Format = Format::Lines("BUNDLE_MIRROR__");
/// Not its `[env]`, where people keep keys.
const MISE: Format = Format::Toml(&["tools", "settings", "alias", "tool_alias", "plugins"]);
const CARGO: Format = Format::Toml(&[]);
const CARGO_REGISTRIES: Format = Format::Toml(&["source", "registries", "registry", "net", "http"]);

const PNPM_DIRECTORY: &str = if IS_MACOS { "Library/Preferences/pnpm" } else { ".config/pnpm" };
const GO_FILE: &str = if IS_MACOS { "Library/Application Support/go/env" } else { ".config/go/env" };

/// A setting or a variable that names a file of certificate authorities.
static AUTHORITIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?im)(?:cert|cafile|cafilepath|cainfo)"?\s*[=: ]\s*["']?(/[^"'\n]*[^"'\s])"#));

/// Whose settings a file holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Node,
    Python,
    Go,
    Maven,
    Ruby,
    Mise,
}

struct SettingsFile {
    tool: Tool,
    /// Its place in a home directory.
    usual: PathBuf,
    /// The user's files that it is made from. A later one overrides an earlier one.
    sources: Vec<PathBuf>,
    format: Format,
    /// The variable with which the user can move it. A command does not get that.
    locator: Option<&'static str>,
}

impl SettingsFile {
    fn moved_by(self, variable: &'static str, homes: Homes) -> Self {
        let sources = homes.named(variable).map_or(self.sources, |file| vec![file]);
        Self { sources, locator: Some(variable), ..self }
    }

    /// Adds files that its own override.
    fn over(mut self, earlier: impl IntoIterator<Item = PathBuf>) -> Self {
        self.sources.splice(..0, earlier);
        self
    }

    fn carried(&self) -> String {
        let texts: Vec<String> = self.sources.iter().map(read).filter(|text| !text.is_empty()).collect();
        if texts.is_empty() { String::new() } else { self.format.carried(&texts) }
    }
}

fn settings_files(homes: Homes) -> Vec<SettingsFile> {
    let file = |tool, usual: &str, format| SettingsFile {
        tool,
        usual: usual.into(),
        sources: vec![homes.at(usual)],
        format,
        locator: None,
    };
    let of_pnpm = |name: &str, format| file(Tool::Node, &format!("{PNPM_DIRECTORY}/{name}"), format);
    let in_system = |name: &str| [Path::new("/etc/xdg").join(name), Path::new("/etc").join(name)];
    let older_pip = [".pip/pip.conf", "Library/Application Support/pip/pip.conf"].map(|usual| homes.at(usual));
    let system_pip = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf"].map(PathBuf::from);

    let mise_directory = homes.named("MISE_CONFIG_DIR").unwrap_or_else(|| homes.at(".config/mise"));
    let of_mise = |name: &str| SettingsFile {
        sources: vec![mise_directory.join(name)],
        ..file(Tool::Mise, &format!(".config/mise/{name}"), MISE)
    };
    let mise_parts = std::fs::read_dir(mise_directory.join("conf.d")).into_iter().flatten().flatten();

    let mut files = vec![
        file(Tool::Node, ".npmrc", NPM).moved_by("NPM_CONFIG_USERCONFIG", homes),
        of_pnpm("rc", NPM),
        of_pnpm("auth.ini", NPM),
        of_pnpm("config.yaml", PNPM),
        file(Tool::Node, ".yarnrc", YARN_1),
        file(Tool::Node, ".yarnrc.yml", YARN),
        file(Tool::Node, ".bunfig.toml", BUN).over([homes.config().join(".bunfig.toml")]),
        file(Tool::Python, ".config/pip/pip.conf", PIP)
            .over(older_pip)
            .moved_by("PIP_CONFIG_FILE", homes)
            .over(system_pip),
        file(Tool::Python, ".config/uv/uv.toml", UV).over(in_system("uv/uv.toml")).moved_by("UV_CONFIG_FILE", homes),
        file(Tool::Go, GO_FILE, GO).moved_by("GOENV", homes),
        file(Tool::Maven, ".m2/settings.xml", MAVEN),
        file(Tool::Ruby, ".gemrc", GEM),
        file(Tool::Ruby, ".bundle/config", BUNDLER),
        of_mise("config.toml").moved_by("MISE_GLOBAL_CONFIG_FILE", homes),
        of_mise("config.local.toml"),
        of_mise("mise.toml"),
    ];
    files.extend(mise_parts.map(|part| of_mise(&format!("conf.d/{}", part.file_name().display()))));
    files
}

impl Furnisher<'_> {
    pub(super) fn add_settings(&mut self, environment: &Environment, root: Option<&Path>) -> io::Result<()> {
        for (name, value) in environment.inherited(VARIABLES.split_whitespace()) {
            if let Some(value) = without_login(&value.to_string_lossy()) {
                self.show_authorities(&format!("{}={value}", name.display()));
                self.provisions.defaults.insert(name, value.into());
            }
        }

        // Yarn, mise and cargo also look in each directory above the project, and so may meet the user's own file.
        let is_above_project = |directory: &Path| {
            root.zip(directory.canonicalize().ok()).is_some_and(|(root, directory)| root.starts_with(directory))
        };
        let is_in_home = is_above_project(&self.homes.user());

        for mut file in settings_files(self.homes) {
            // It would be read with the user's rights.
            file.sources = self.reach.beyond(file.sources);
            self.place(&file.usual, &file.carried())?;
            self.provisions.unset.extend(file.locator);

            let is_searched_for = file.tool == Tool::Node && file.usual.iter().count() == 1;
            if is_in_home && is_searched_for {
                self.mask(self.homes.user().join(&file.usual));
            }
        }

        // To mise in the sandbox, the user's own global settings would be those of a project that nobody has trusted.
        let of_mise = self.homes.user().join(".config/mise");
        if of_mise.is_dir() {
            self.set("MISE_IGNORED_CONFIG_PATHS", of_mise);
        }

        let cargo = self.homes.cargo();
        self.add_cargo(cargo.ends_with(".cargo") && cargo.parent().is_some_and(is_above_project))
    }

    /// Cargo builds everything again if its registry's path changes. So where it can, it keeps the user's `CARGO_HOME`,
    /// and a project's `target` serves both the user and the sandbox.
    fn add_cargo(&mut self, is_above_project: bool) -> io::Result<()> {
        let cargo = self.homes.cargo();
        // The one with no extension wins.
        let files = self.reach.beyond(vec![cargo.join("config.toml"), cargo.join("config")]);
        let texts: Vec<String> = files.iter().map(read).collect();
        let has_login = texts.iter().any(|text| may_hold_login(text));

        // What cargo finds above the project is merged with the copy, and lists such as `rustflags` would be doubled.
        let format = if is_above_project && !has_login { CARGO_REGISTRIES } else { CARGO };
        self.place(Path::new(".cargo/config.toml"), &format.carried(&texts))?;

        for file in files {
            if !has_login {
                self.provisions.readable.push(file);
            } else if is_above_project {
                self.mask(file);
            }
        }

        let is_shared = !has_login && self.is_usable_in_place(&cargo.join("registry"));
        self.set("CARGO_HOME", if is_shared { cargo } else { self.home.path().join(".cargo") });
        Ok(())
    }

    fn place(&mut self, usual: &Path, text: &str) -> io::Result<()> {
        if text.is_empty() {
            // The user may have had such a setting in an earlier session.
            let _ = self.home.remove(usual);
            return Ok(());
        }
        self.show_authorities(text);
        self.home.write(usual, text.as_bytes())
    }

    /// Where nothing can be mounted, a program can tell that the file exists, and gives up if it cannot open it.
    fn mask(&mut self, file: PathBuf) {
        let is_granted =
            |real: &PathBuf| self.granted.read.iter().chain(&self.granted.write).any(|outer| real.starts_with(outer));
        self.provisions.masked.extend(real_paths([&file]).into_iter().filter(|real| !is_granted(real)));
    }

    fn show_authorities(&mut self, settings: &str) {
        let files = AUTHORITIES.captures_iter(settings).map(|setting| PathBuf::from(&setting[1]));
        self.provisions.readable.extend(files.filter(|file| file.is_file()));
    }
}

/// All that is carried in for one kind of project.
pub fn carried_for(tool: Tool, homes: Homes) -> String {
    settings_files(homes).iter().filter(|file| file.tool == tool).map(SettingsFile::carried).collect()
}

/// A path in the user's settings for npm and pnpm, whose keys are spelt one way in INI and another in YAML.
pub fn node_setting(homes: Homes, ini_key: &str, yaml_key: &str) -> Option<PathBuf> {
    let pnpm = homes.at(PNPM_DIRECTORY);
    let in_yaml =
        parse_yaml(&read(pnpm.join("config.yaml"))).and_then(|all| Some(all.get(yaml_key)?.as_str()?.to_owned()));
    let value = in_yaml.or_else(|| {
        let text = read(homes.named_or("NPM_CONFIG_USERCONFIG", ".npmrc")) + "\n" + &read(pnpm.join("rc"));
        let (_, value) =
            text.lines().rev().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == ini_key)?;
        Some(value.trim().to_owned())
    })?;
    Some(homes.user().join(value.trim_start_matches("~/")))
}

/// The `localRepository` in the user's settings for Maven.
pub fn maven_repository(homes: Homes) -> Option<PathBuf> {
    let setting = Format::Xml(&["localRepository"]).carried(&[read(homes.at(".m2/settings.xml"))]);
    let (_, rest) = setting.split_once("<localRepository>")?;
    let (path, _) = rest.split_once('<')?;
    Some(homes.user().join(path.trim().trim_start_matches("${user.home}/")))
}

/// A file's text, which is empty if there is no such file.
pub fn read(path: impl AsRef<Path>) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    toolcrib_core::text::decode("", &bytes, None).map(|decoded| decoded.text.into_owned()).unwrap_or_default()
}
