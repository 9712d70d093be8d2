use std::path::{Path, PathBuf};

use serde_json::Value;

/// Where settings come from. Later wins: defaults, a file, the environment's keys, then each value set here.
///
/// Nothing is read or checked until a toolbox is built or reloaded.
#[derive(Clone, Default)]
pub struct Settings {
    file: Option<PathBuf>,
    user_file: bool,
    values: Vec<(String, Value)>,
}

impl Settings {
    /// The defaults: read-only, in the current directory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a TOML or JSON file, in place of the user's.
    #[must_use]
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Reads `$XDG_CONFIG_HOME/toolcrib/config.toml` if it exists, as the `toolcrib` command does.
    #[must_use]
    pub fn user_file(mut self) -> Self {
        self.user_file = true;
        self
    }

    /// Sets one key. A dotted key such as `grants.snippets.network` reaches into a table.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.push((key.into(), value.into()));
        self
    }

    /// Sets one key from text as `--set` does: as a TOML value, or else as a string.
    #[must_use]
    pub fn set_text(self, key: impl Into<String>, text: &str) -> Self {
        let parsed = text.parse::<toml::Value>().ok().filter(|value| !value.is_datetime());
        self.set(key, parsed.and_then(|value| serde_json::to_value(value).ok()).unwrap_or_else(|| text.into()))
    }

    /// Sets `fs_root`.
    #[must_use]
    pub fn root(self, path: impl AsRef<Path>) -> Self {
        self.set("fs_root", path.as_ref().to_string_lossy())
    }

    /// Sets `enable_exec_tools`, the gate.
    #[must_use]
    pub fn exec(self, open: bool) -> Self {
        self.set("enable_exec_tools", open)
    }

    /// The file that [`Settings::file`] named.
    pub fn named_file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Whether [`Settings::user_file`] was asked for.
    pub fn reads_user_file(&self) -> bool {
        self.user_file
    }

    /// These sources, and then the values of `later`.
    #[must_use]
    pub fn then(mut self, later: Self) -> Self {
        self.values.extend(later.values);
        self
    }

    /// Each key that was set, with its value, in order.
    pub fn values(&self) -> &[(String, Value)] {
        &self.values
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Values may be keys.
        let keys: Vec<&String> = self.values.iter().map(|(key, _)| key).collect();
        f.debug_struct("Settings").field("file", &self.file).field("keys", &keys).finish_non_exhaustive()
    }
}
