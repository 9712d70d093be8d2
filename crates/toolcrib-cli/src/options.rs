use std::path::PathBuf;

use toolcrib::{ErrorCode, Result, Settings};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Options {
    /// Defaults for a job: `coding` edits and runs any command in a sandbox, `review` reads code and history
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// The workspace, which file tools cannot leave [default: the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Work in this fork of the workspace
    #[arg(long, global = true, value_name = "NAME")]
    pub fork: Option<String>,
    /// Let tools change files and run programs
    #[arg(long, global = true)]
    exec: bool,
    /// A command that `bash` may run, as a prefix such as "git status" (repeats; replaces the file's list)
    #[arg(long, global = true, value_name = "PREFIX")]
    allow_command: Vec<String>,
    /// A host that sandboxed commands may reach, and under `--profile coding` the web tools, such as *.example.com or
    /// localhost:5432 (repeats; replaces the file's list)
    #[arg(long, global = true, value_name = "HOST")]
    pub allow_host: Vec<String>,
    /// A secret file, such as .env, that sandboxed commands may read. Its values are hidden in results (repeats)
    #[arg(long, global = true, value_name = "PATH")]
    allow_secret: Vec<String>,
    /// A hook, or a file of git's or a client's settings, that tools and sandboxed commands may change (repeats)
    #[arg(long, global = true, value_name = "PATH")]
    allow_protected: Vec<String>,
    /// Honour `unsafe: true`, which lifts one guard for one call
    #[arg(long, global = true)]
    allow_unsafe: bool,
    /// Ask a person before calls of these tools or groups, before any `exec` or `unsafe` call, or about new `hosts` (comma-separated)
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    ask: Vec<String>,
    /// Offer only these tools or groups, or a preset such as `coding` (comma-separated)
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    tools: Vec<String>,
    /// Leave out these tools or groups too (comma-separated)
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    disable: Vec<String>,
    /// A TOML or JSON file to read in place of $XDG_CONFIG_HOME/toolcrib/config.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set any key; the value is TOML, or else a string (repeats)
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Options {
    /// The flags that say the same from any directory, but for `--root`.
    pub fn flags(&self) -> Vec<String> {
        let config = self.config.as_ref().map(|file| std::path::absolute(file).unwrap_or_else(|_| file.clone()));
        let joined = |list: &[String]| Vec::from_iter((!list.is_empty()).then(|| list.join(",")));
        let with_values = [
            ("--profile", Vec::from_iter(self.profile.clone())),
            ("--fork", Vec::from_iter(self.fork.clone())),
            ("--config", Vec::from_iter(config.map(|file| file.to_string_lossy().into_owned()))),
            ("--allow-command", self.allow_command.clone()),
            ("--allow-host", self.allow_host.clone()),
            ("--allow-secret", self.allow_secret.clone()),
            ("--allow-protected", self.allow_protected.clone()),
            ("--ask", joined(&self.ask)),
            ("--tools", joined(&self.tools)),
            ("--disable", joined(&self.disable)),
            ("--set", self.set.clone()),
        ];
        let switches = [("--exec", self.exec), ("--allow-unsafe", self.allow_unsafe)];
        let switches = switches.into_iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned());
        let pairs = with_values
            .into_iter()
            .flat_map(|(flag, values)| values.into_iter().flat_map(move |value| [flag.to_owned(), value]));
        switches.chain(pairs).collect()
    }

    pub fn settings(self) -> Result<Settings> {
        let mut settings = self.config.map_or_else(|| Settings::new().user_file(), |file| Settings::new().file(file));
        for pair in &self.set {
            let (key, value) = pair
                .split_once('=')
                .ok_or_else(|| ErrorCode::BadArguments.with("--set takes KEY=VALUE, such as --set max_lines=500"))?;
            settings = settings.set_text(key.trim(), value);
        }
        if let Some(profile) = self.profile {
            settings = settings.set("profile", profile);
        }
        if let Some(fork) = self.fork {
            settings = settings.set("fork", fork);
        }
        // A result names these paths from the root, which need not be the current directory.
        for (key, paths) in [("allow_secrets", &self.allow_secret), ("allow_protected", &self.allow_protected)] {
            let from_root = |path: &String| match &self.root {
                Some(root) if !path.starts_with('~') => root.join(path),
                _ => path.into(),
            };
            if !paths.is_empty() {
                settings = settings.set(key, serde_json::json!(paths.iter().map(from_root).collect::<Vec<PathBuf>>()));
            }
        }
        if let Some(root) = self.root {
            settings = settings.root(root);
        }
        for (key, given) in [("enable_exec_tools", self.exec), ("allow_unsafe", self.allow_unsafe)] {
            if given {
                settings = settings.set(key, true);
            }
        }
        for (key, list) in [
            ("allowed_commands", self.allow_command),
            ("grants.commands.hosts", self.allow_host),
            ("ask", self.ask),
            ("tools", self.tools),
            ("disabled_tools", self.disable),
        ] {
            if !list.is_empty() {
                settings = settings.set(key, list.iter().map(|item| item.trim()).collect::<Vec<_>>());
            }
        }
        Ok(settings)
    }
}
