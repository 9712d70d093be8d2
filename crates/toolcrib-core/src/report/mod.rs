//! What went wrong or was left out, as values.
//!
//! A backend reports a [`Cause`] or a [`Note`], and writes no sentence for the model. Code that must tell two outcomes
//! apart matches on the value, which also survives the trip from a remote backend.
//!
//! The words come in two parts. `Display`, here, says what happened, and names no tool. What to do next depends on
//! which tools the model was given, so the tools supply it through [`NextSteps`], and the dispatcher adds it last.
//!
//! ```text
//! backend:     Err(FileCause::IsDirectory { path }.into())
//! Display:     "src is a directory; name a file"
//! next step:   ", or list it with list_directory"      (only if that tool is offered)
//! ```

mod changes;
mod commands;
mod files;
mod git;
mod history;
mod host;
mod protection;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use changes::*;
pub use commands::*;
pub use files::*;
pub use git::*;
pub use history::*;
pub use host::*;
pub use protection::*;

use crate::{Error, ErrorCode};

/// Gathers each area's causes and notes into the two enums, with the conversions that let `.into()` reach them.
macro_rules! areas {
    ($($area:ident($cause:ident, $note:ident),)*) => {
        /// Why a backend refused or failed.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Cause {
            $($area($cause),)*
        }

        /// Something that the reader of a result should know.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Note {
            $($area($note),)*
            /// A remark in the words of a tool, or of a backend that the embedding program supplied.
            Text(String),
        }

        impl Cause {
            pub fn code(&self) -> ErrorCode {
                match self {
                    $(Self::$area(cause) => cause.code(),)*
                }
            }
        }

        impl fmt::Display for Cause {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$area(cause) => cause.fmt(f),)*
                }
            }
        }

        impl fmt::Display for Note {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$area(note) => note.fmt(f),)*
                    Self::Text(text) => f.write_str(text),
                }
            }
        }

        $(
            impl From<$cause> for Error {
                fn from(cause: $cause) -> Self {
                    Cause::$area(cause).into()
                }
            }

            impl From<$note> for Note {
                fn from(note: $note) -> Self {
                    Self::$area(note)
                }
            }
        )*
    };
}

areas! {
    File(FileCause, FileNote),
    Change(ChangeCause, ChangeNote),
    History(HistoryCause, HistoryNote),
    Command(CommandCause, CommandNote),
    Git(GitCause, GitNote),
    Host(HostCause, HostNote),
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl crate::IntoField<Vec<Note>> for Vec<String> {
    fn into_field(self) -> Vec<Note> {
        self.into_iter().map(Note::Text).collect()
    }
}

/// An ending for a message, which tells the model what to do.
pub struct NextStep {
    /// The tool that the step needs. The step is left out if that tool is not offered.
    pub tool: Option<&'static str>,
    /// It is added to the message as it is, so it starts with its own punctuation.
    pub text: String,
}

impl NextStep {
    pub fn always(text: impl Into<String>) -> Self {
        Self { tool: None, text: text.into() }
    }

    pub fn with_tool(tool: &'static str, text: impl Into<String>) -> Self {
        Self { tool: Some(tool), text: text.into() }
    }
}

/// Knows what a model can do about each cause and note. Of the steps that it gives, the first that is possible is shown.
pub trait NextSteps: Send + Sync {
    fn after_error(&self, cause: &Cause) -> Vec<NextStep>;

    fn after_note(&self, note: &Note) -> Vec<NextStep>;
}
