//! The agents that toolcrib knows, and where each keeps its settings.

use std::path::{Path, PathBuf};

use toolcrib::{ErrorCode, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Opencode,
}

impl Client {
    /// Those that run in a terminal, and whose own tools a project's settings can switch off.
    pub const AGENTS: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Opencode];

    /// As the command line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Cursor => "cursor",
            Self::Vscode => "vscode",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
        }
    }

    /// The command that starts it.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Vscode => "code",
            other => other.name(),
        }
    }

    /// The files of a project from which it takes servers, permissions and hooks. A later one overrides an earlier.
    pub fn project_files(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &[".mcp.json", ".claude/settings.json", ".claude/settings.local.json"],
            Self::ClaudeDesktop => &[],
            Self::Cursor => &[".cursor/mcp.json", ".cursor/hooks.json"],
            Self::Vscode => &[".vscode/mcp.json", ".github/hooks/toolcrib.json"],
            Self::Codex => &[".codex/config.toml", ".codex/hooks.json"],
            Self::Gemini => &[".gemini/settings.json"],
            Self::Opencode => &["opencode.json", "opencode.jsonc"],
        }
    }
}

/// The user's home directory. Each client has a variable that moves its files out of it.
pub struct Home(PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        let missing =
            || ErrorCode::Unavailable.with("cannot find your home directory, where clients keep settings; set HOME");
        std::env::home_dir().map(Self).ok_or_else(missing)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn claude(&self) -> PathBuf {
        self.unless_moved("CLAUDE_CONFIG_DIR", ".claude")
    }

    /// Claude Code's account, and the servers that `claude mcp add` adds.
    pub fn claude_json(&self) -> PathBuf {
        self.unless_moved("CLAUDE_CONFIG_DIR", "").join(".claude.json")
    }

    pub fn codex(&self) -> PathBuf {
        self.unless_moved("CODEX_HOME", ".codex")
    }

    pub fn gemini(&self) -> PathBuf {
        self.unless_moved("GEMINI_CLI_HOME", "").join(".gemini")
    }

    pub fn gemini_trust(&self) -> PathBuf {
        path_variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH").unwrap_or_else(|| self.gemini().join("trustedFolders.json"))
    }

    pub fn opencode(&self) -> PathBuf {
        self.unless_moved("XDG_CONFIG_HOME", ".config").join("opencode")
    }

    /// The path in `variable`, or else `usual` in the home directory.
    pub fn unless_moved(&self, variable: &str, usual: &str) -> PathBuf {
        path_variable(variable).unwrap_or_else(|| self.0.join(usual))
    }

    /// The user's own files from which `client` takes servers, permissions and hooks for every project.
    pub fn user_files(&self, client: Client) -> Vec<PathBuf> {
        match client {
            Client::ClaudeCode => vec![self.claude_json(), self.claude().join("settings.json")],
            Client::Codex => vec![self.codex().join("config.toml"), self.codex().join("hooks.json")],
            Client::Gemini => vec![self.gemini().join("settings.json")],
            Client::Opencode => vec![self.opencode().join("opencode.json"), self.opencode().join("opencode.jsonc")],
            Client::ClaudeDesktop | Client::Cursor | Client::Vscode => Vec::new(),
        }
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}
