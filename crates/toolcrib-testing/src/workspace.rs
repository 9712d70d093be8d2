//! A scratch workspace, and the ways to call tools in it: in process, by command line and over MCP.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use toolcrib::{Settings, Toolbox, ToolboxBuilder};

use crate::{McpClient, Ran, Tools, program};

/// A temporary directory that holds `root`, `state` and `home`. Decoys go beside them.
pub struct Workspace {
    _directory: tempfile::TempDir,
    pub base: PathBuf,
    pub root: PathBuf,
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new()
    }
}

impl Workspace {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let base = directory.path().canonicalize().unwrap();
        for part in ["root", "home"] {
            std::fs::create_dir(base.join(part)).unwrap();
        }
        Self { root: base.join("root"), base, _directory: directory }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Self::new();
        for (path, content) in files {
            workspace.write(path, content);
        }
        workspace
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Writes a file and its parents. `../decoy` lands outside the root.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.canonicalize().unwrap()
    }

    pub fn bytes(&self, relative: &str) -> Vec<u8> {
        std::fs::read(self.path(relative)).unwrap()
    }

    pub fn text(&self, relative: &str) -> String {
        String::from_utf8(self.bytes(relative)).unwrap()
    }

    pub fn link(&self, relative: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(relative)).unwrap();
    }

    pub fn mode(&self, relative: &str) -> u32 {
        self.path(relative).metadata().unwrap().permissions().mode() & 0o7777
    }

    pub fn set_mode(&self, relative: &str, mode: u32) {
        std::fs::set_permissions(self.path(relative), std::fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Every entry beneath the root but `.git`, with its mode and its bytes or target.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let mut entries = BTreeMap::new();
        let mut pending = vec![self.root.clone()];
        while let Some(directory) = pending.pop() {
            for entry in std::fs::read_dir(directory).unwrap().map(Result::unwrap).filter(|e| e.file_name() != ".git") {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let content = if metadata.is_symlink() {
                    format!("-> {}", path.read_link().unwrap().display())
                } else if metadata.is_dir() {
                    pending.push(path.clone());
                    String::new()
                } else {
                    std::fs::read(&path).unwrap().escape_ascii().to_string()
                };
                let described = format!("{:o} {content}", metadata.permissions().mode());
                entries.insert(path.strip_prefix(&self.root).unwrap().to_owned(), described);
            }
        }
        entries
    }

    /// Runs git in the root, apart from the user's configuration, and returns its stdout.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments).current_dir(&self.root);
        Ran::of(git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")).ok()
    }

    /// The directory of this root's undo journal.
    pub fn journal(&self) -> PathBuf {
        let mut roots = std::fs::read_dir(self.base.join("state/toolcrib/roots")).unwrap();
        roots.next().unwrap().unwrap().path().join("journal")
    }

    /// Read-only settings for this workspace.
    pub fn settings(&self) -> Settings {
        let state = self.base.join("state/toolcrib");
        let helper = program::helper();
        Settings::new()
            .root(&self.root)
            .set("state_dir", state.to_str().unwrap())
            .set("worker_program", helper.to_str().unwrap())
    }

    /// The o200k tokenizer that the budget uses.
    pub fn tokenizer(&self) -> std::sync::Arc<dyn toolcrib::Tokenizer> {
        toolcrib_host::local_runtime(&self.settings(), &Default::default()).unwrap().0.ports.get().unwrap()
    }

    /// The local file backend with the gate open, outside any call.
    pub fn backend(&self) -> std::sync::Arc<dyn toolcrib::files::FileBackend> {
        toolcrib_host::local_runtime(&self.settings().exec(true), &Default::default()).unwrap().0.ports.get().unwrap()
    }

    pub fn builder(&self) -> ToolboxBuilder {
        Toolbox::builder().settings(self.settings())
    }

    /// An in-process toolbox with the gate open and these settings, such as `json!({"max_lines": 5})`.
    pub fn tools_with(&self, settings: Value) -> Tools {
        let pairs = settings.as_object().unwrap().clone();
        Tools::new(pairs.into_iter().fold(self.builder().exec(true), |builder, (key, value)| builder.set(key, value)))
    }

    /// An in-process toolbox with the gate open.
    pub fn tools(&self) -> Tools {
        Tools::new(self.builder().exec(true))
    }

    /// The real binary, in the root, with this workspace's state and no configuration file or provider's key.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(program::binary());
        command.args(arguments).current_dir(&self.root).stdin(Stdio::null());
        command.env("XDG_STATE_HOME", self.base.join("state")).env("XDG_CONFIG_HOME", self.base.join("home/.config"));
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| name.ends_with("_API_KEY") || name == "SEARXNG_URL") {
            command.env_remove(name);
        }
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// `toolcrib serve` with these flags, initialised.
    pub fn serve(&self, flags: &[&str]) -> McpClient {
        McpClient::start(self.command(&["serve"]).args(flags))
    }
}
