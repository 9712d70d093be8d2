//! The user's global git settings, as sandboxed code gets them.
//!
//! The real files may hold credentials, so they stay outside. The command gets a copy of all the settings but those that
//! hold a login, and those that need a program or a daemon which the sandbox does not have. The settings that ask
//! for signed commits are carried, and the keys are not. So such a commit fails, and is never left unsigned in silence.

use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_workspace::classifier::logins::Secrets;
use toolcrib_workspace::git::key_fits;

use super::Sandbox;
use super::draft::Draft;
use crate::command::Command;

/// A template would copy hooks into each new repository, which the sandbox refuses.
const LEFT_OUT: &str = "credential.* credential.*.* include.* includeif.*.* http.proxy http.*.proxy http.cookiefile \
    http.*.cookiefile http.extraheader http.*.extraheader http.sslkey http.*.sslkey remote.*.proxy sendemail.* \
    sendemail.*.* imap.* core.askpass core.editor core.pager core.fsmonitor sequence.editor pager.* interactive.* \
    diff.external init.templatedir maintenance.* trace2.* gpg.program gpg.*.program gpg.*.defaultkeycommand";

/// These name a file or a directory that git must be able to read.
const NAMING_PATHS: &str = "core.hookspath core.attributesfile commit.template http.sslcainfo";

/// The variables that say where the user's settings are.
const LOCATING: [&str; 2] = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

#[derive(Default)]
pub struct GitSettings {
    config: String,
    /// The content of the user's global ignore file.
    ignored: Vec<u8>,
    named_paths: Vec<PathBuf>,
}

impl Sandbox {
    /// `also_ignored` is more lines for the global ignore file.
    pub(super) async fn add_git_settings(&self, draft: &mut Draft, also_ignored: &[u8]) -> Result<()> {
        let settings = self.git_settings.get_or_init(|| self.read_git_settings()).await;
        let ignore_file =
            draft.scratch.write_setting("gitignore", &[also_ignored, b"\n", &settings.ignored].concat())?;
        let config = settings.config.clone() + &entry("core.excludesfile", &ignore_file.to_string_lossy());
        let config_file = draft.scratch.write_setting("gitconfig", config.as_bytes())?;

        draft.command.set_variable("GIT_CONFIG_GLOBAL", config_file);
        draft.policy.files.read.push(draft.scratch.settings());
        draft.policy.files.install(settings.named_paths.iter().cloned());
        Ok(())
    }

    async fn read_git_settings(&self) -> GitSettings {
        let homes = self.environment.homes();
        let from_home =
            |path: &str| path.strip_prefix("~/").map_or_else(|| path.into(), |rest| homes.user().join(rest));
        let mut settings = GitSettings::default();
        let mut ignore_file = homes.config().join("git/ignore");

        // Git reads this one unless a setting names another, and it would now look in the private home.
        let attributes = homes.config().join("git/attributes");
        let usual = attributes.is_file().then(|| format!("core.attributesfile\n{}\0", attributes.display()));
        let listing = usual.unwrap_or_default() + &self.list_git_settings().await.unwrap_or_default();

        for listed in listing.split_terminator('\0') {
            let (key, value) = listed.split_once('\n').unwrap_or((listed, "true"));
            if key == "core.excludesfile" {
                ignore_file = from_home(value);
            } else if key_fits(key, NAMING_PATHS) {
                let path: PathBuf = from_home(value);
                settings.config += &entry(key, &path.to_string_lossy());
                settings.named_paths.push(path);
            } else if !key_fits(key, LEFT_OUT) && !holds_login(key, value) {
                settings.config += &entry(key, value);
            }
        }

        settings.ignored = std::fs::read(ignore_file).unwrap_or_default();
        settings.named_paths = super::reach::Reach::of(&self.config).beyond(settings.named_paths);
        settings
    }

    /// Asks git from the root, since an `includeIf` depends on the repository.
    async fn list_git_settings(&self) -> Option<String> {
        let command = Command::new(self.environment.trusted_program("git")?)
            .args(["config", "--show-scope", "--includes", "-z", "--list"])
            .env(self.environment.inherited(LOCATING))
            .env(self.environment.variables())
            .cwd(self.jail.root_path().unwrap_or(Path::new("/")));
        let listing = String::from_utf8_lossy(&self.runner.run(command).await.ok()?.stdout.into_bytes()).into_owned();

        // With `--global`, git would read only one of the user's two files.
        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        let global = fields.chunks_exact(2).filter(|pair| pair[0] == "global");
        Some(global.map(|pair| format!("{}\0", pair[1])).collect())
    }
}

/// The key counts too, as in `url.https://me:token@host/.insteadOf`.
fn holds_login(key: &str, value: &str) -> bool {
    Secrets::in_bytes(".gitconfig".as_ref(), format!("{key} = {value}").as_bytes()).is_some()
}

/// One entry of a git configuration file, with its section's heading.
fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = section.split_once('.').map_or(section.to_owned(), |(main, sub)| format!("{main} {}", quoted(sub)));
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}
