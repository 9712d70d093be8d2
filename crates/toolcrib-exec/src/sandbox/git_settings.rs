//! The user's global git settings, as sandboxed code gets them.
//!
//! The real file may hold credentials, so it stays outside. The command gets a copy of the settings that decide what
//! git records, such as the author's name and line endings.

use std::path::Path;

use toolcrib_core::Result;

use super::Sandbox;
use super::draft::Draft;
use crate::command::Command;

const CARRIED_KEYS: &str =
    r"^(user\.(name|email)|core\.(autocrlf|eol|excludesfile)|init\.defaultbranch|filter\..*|safe\.directory)$";

/// The variables that say where the user's settings are.
const LOCATING: [&str; 2] = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

pub struct GitSettings {
    config: String,
    /// The content of the user's global ignore file.
    ignored: Vec<u8>,
}

impl Sandbox {
    /// `also_ignored` is more lines for the global ignore file.
    pub(super) async fn add_git_settings(&self, draft: &mut Draft, also_ignored: &[u8]) -> Result<()> {
        let settings = self.git_settings.get_or_init(|| self.read_git_settings()).await;
        let ignore_file = draft.scratch.write_setting("gitignore", &[&settings.ignored, also_ignored].concat())?;
        let config = settings.config.clone() + &entry("core.excludesfile", &ignore_file.to_string_lossy());
        let config_file = draft.scratch.write_setting("gitconfig", config.as_bytes())?;

        draft.command.set_variable("GIT_CONFIG_GLOBAL", config_file);
        draft.policy.files.read.push(draft.scratch.settings());
        Ok(())
    }

    async fn read_git_settings(&self) -> GitSettings {
        let homes = self.environment.homes();
        let mut config = String::new();
        let mut ignore_file = homes.config().join("git/ignore");
        for listed in self.list_git_settings().await.unwrap_or_default().split_terminator('\0') {
            match listed.split_once('\n').unwrap_or((listed, "true")) {
                ("core.excludesfile", path) => ignore_file = homes.user().join(path.trim_start_matches("~/")),
                (key, value) => config += &entry(key, value),
            }
        }
        GitSettings { config, ignored: std::fs::read(ignore_file).unwrap_or_default() }
    }

    /// Asks git from the root, since an `includeIf` depends on the repository.
    async fn list_git_settings(&self) -> Option<String> {
        let command = Command::new(self.environment.trusted_program("git")?)
            .args(["config", "--global", "--includes", "-z", "--get-regexp", CARRIED_KEYS])
            .env(self.environment.inherited(LOCATING))
            .env(self.environment.variables())
            .cwd(self.jail.root_path().unwrap_or(Path::new("/")));
        let finished = self.runner.run(command).await.ok()?;
        Some(String::from_utf8_lossy(&finished.stdout.into_bytes()).into_owned())
    }
}

/// One entry of a git configuration file, with its section's heading.
fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = section.split_once('.').map_or(section.to_owned(), |(main, sub)| format!("{main} {}", quoted(sub)));
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}
