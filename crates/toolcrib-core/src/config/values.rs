use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

/// A number of bytes, written as a number or as text such as `"256m"` (powers of 1024).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub(crate) u64);

const UNITS: [(char, u32); 4] = [('t', 40), ('g', 30), ('m', 20), ('k', 10)];

impl Size {
    pub fn bytes(self) -> u64 {
        self.0
    }

    fn parse(text: &str) -> Option<u64> {
        let text = text.trim().to_ascii_lowercase();
        let text = text.strip_suffix("ib").or(text.strip_suffix('b')).unwrap_or(&text);
        let scaled = UNITS.iter().find_map(|(unit, shift)| Some((text.strip_suffix(*unit)?, *shift)));
        let (number, shift) = scaled.unwrap_or((text, 0));
        Some((number.trim().parse::<f64>().ok()? * (1u64 << shift) as f64) as u64)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::text::human_size(self.0))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match UNITS.iter().find(|(_, shift)| self.0.trailing_zeros() >= *shift) {
            Some((unit, shift)) => serializer.serialize_str(&format!("{}{unit}", self.0 >> shift)),
            None => serializer.serialize_u64(self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let bytes = value.as_str().map_or_else(|| value.as_u64(), Self::parse);
        bytes
            .filter(|bytes| (1..i64::MAX as u64).contains(bytes))
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("expected a size such as 4096 or \"256m\", not {value}")))
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}

/// A value that may be a credential. It is hidden when printed or serialised.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// What is shown in place of a secret.
    pub const HIDDEN: &str = "<hidden>";

    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The value itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Self::HIDDEN)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::HIDDEN)
    }
}

macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name { $($variant,)* }
    )*};
}

choices! {
    /// The `profile` setting.
    Profile { Coding Review }
    /// The `line_numbers` setting.
    LineNumbers { All Sparse None }
    /// The `shell` setting.
    ShellMode { Off Confined Host }
    /// The `sandbox_runtime` setting.
    SandboxRuntime { Auto Bubblewrap Landlock Docker SandboxExec Disabled }
    /// The `sandbox_network` setting.
    SandboxNetwork { None Host }
    /// The `search_adapter` setting.
    SearchAdapter { Tavily Brave Searxng Exa Serper Firecrawl Jina Perplexity }
    /// The `fetch_adapter` setting.
    FetchAdapter { Direct Tavily Exa Firecrawl Jina }
}

/// What `git_commit` does with a repository's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GitHooks {
    Off,
    Confined,
}

/// What authored tools may do in the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorkspaceGrant {
    Read,
    Write,
}
