use std::fmt;

use serde::{Deserialize, Serialize};

use crate::report::Cause;

/// A result whose error is a tool [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! error_codes {
    ($($variant:ident = $name:literal: $meaning:literal,)*) => {
        /// The fixed vocabulary of failures.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant,)*
        }

        impl ErrorCode {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The code as callers see it, such as `not_found`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// One sentence on what the code stands for.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

error_codes! {
    UnknownTool = "unknown_tool": "No tool has this name.",
    ToolDisabled = "tool_disabled": "The settings switch this tool off.",
    BadArguments = "bad_arguments": "An argument or a setting is missing, unknown or out of range.",
    ExecDisabled = "exec_disabled": "The call would change or run something, and the exec gate is closed.",
    Refused = "refused": "A person or the host's hook refused the call, nobody could be asked, or `unsafe` was asked for without `allow_unsafe`.",
    Cancelled = "cancelled": "The caller gave up on the call.",
    Timeout = "timeout": "The call ran out of time.",
    TooLarge = "too_large": "The input is past a limit, which the message names.",
    Unavailable = "unavailable": "Something that the tool needs is not present here.",
    Internal = "internal": "A bug in toolcrib or in the tool.",
    PathDenied = "path_denied": "The path is outside the roots, on the deny list, protected or read-only.",
    BadPath = "bad_path": "The path is malformed, or names the wrong kind of thing.",
    NotFound = "not_found": "The file, id or key does not exist.",
    AlreadyExists = "already_exists": "The destination or name is taken.",
    BinaryFile = "binary_file": "The file is not text.",
    BadEncoding = "bad_encoding": "The encoding is unknown, or cannot hold the text.",
    IoError = "io_error": "The operating system reported a failure.",
    Conflict = "conflict": "A file is no longer as the change expects.",
    Ambiguous = "ambiguous": "The input could mean more than one thing.",
    EditFailed = "edit_failed": "The text to replace was not found.",
    NoChange = "no_change": "The edit would leave everything as it is.",
    PatchFailed = "patch_failed": "The patch is malformed or does not fit.",
    BadRegex = "bad_regex": "The regular expression is invalid.",
    RegexTimeout = "regex_timeout": "The regular expression took too long on one file.",
    BadQuery = "bad_query": "The query is invalid or failed.",
    BadExpression = "bad_expression": "The expression is invalid or has no value.",
    BadJson = "bad_json": "The JSON is malformed.",
    BadYaml = "bad_yaml": "The YAML is malformed.",
    BadToml = "bad_toml": "The TOML is malformed.",
    BadCsv = "bad_csv": "The table is malformed.",
    BadDocument = "bad_document": "The document or image is damaged.",
    CommandDenied = "command_denied": "The settings do not allow this command.",
    TooManyProcesses = "too_many_processes": "`max_processes` background processes are already running.",
    SandboxUnavailable = "sandbox_unavailable": "No sandbox could be set up, so nothing ran.",
    GitFailed = "git_failed": "Git reported a failure.",
    UrlBlocked = "url_blocked": "The address guard or the web lists forbid this URL.",
    HttpError = "http_error": "The server answered with an error status.",
    FetchFailed = "fetch_failed": "The page could not be fetched.",
    RequestFailed = "request_failed": "The request got no complete answer.",
    NoApiKey = "no_api_key": "The provider's key is not set.",
    SearchFailed = "search_failed": "The search provider reported a failure.",
    ToolFailed = "tool_failed": "A tool that is not built in reported a failure.",
    PublishRefused = "publish_refused": "The authored tools did not pass the publishing checks.",
    StepLimit = "step_limit": "The agent reached `max_steps`.",
    ModelFailed = "model_failed": "The model's provider reported a failure.",
}

impl ErrorCode {
    /// An error with this code. The message should name the cause and the next step.
    pub fn with(self, message: impl Into<String>) -> Error {
        Error { message: message.into(), code: self, cause: None, change: None, advice: Vec::new() }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A failed call. It displays as `error[code]: message` and serialises as `{ "error", "code" }`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    #[serde(rename = "error")]
    message: String,
    code: ErrorCode,
    /// The failure as a value. It travels from the backend to the dispatcher, and no further.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<Box<Cause>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<String>,
    /// Endings for the message, each with the tool that it recommends. The dispatcher picks one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    advice: Vec<(String, String)>,
}

impl Error {
    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The cause and the next step, written for a model.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The id of a change that the call made before it failed, which `undo` takes.
    pub fn change(&self) -> Option<&str> {
        self.change.as_deref()
    }

    /// The same error with `context` in front of its message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The first advice whose tool is offered.
    pub(crate) fn suggestion(&self, is_offered: impl Fn(&str) -> bool) -> Option<&str> {
        let (_, advice) = self.advice.iter().find(|(tool, _)| tool.is_empty() || is_offered(tool))?;
        Some(advice)
    }

    /// What the backend reported, for code that must tell one failure from another.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }

    /// Ends the message with `advice`, if `tool` is offered and no earlier advice applies.
    pub fn suggest(mut self, tool: &str, advice: impl Into<String>) -> Self {
        self.advice.push((tool.to_owned(), advice.into()));
        self
    }

    /// The same message and advice under another code.
    pub fn recoded(self, code: ErrorCode) -> Self {
        Self { code, ..self }
    }

    /// Ends the message with `advice` if none of the suggested tools is offered.
    pub fn otherwise(self, advice: impl Into<String>) -> Self {
        self.suggest("", advice)
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        let error = cause.code().with(cause.to_string());
        Self { cause: Some(Box::new(cause)), ..error }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}
