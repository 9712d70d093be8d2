//! Causes and notes about commands, sandboxes and background processes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandCause {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandNote {}

impl CommandCause {
    pub fn code(&self) -> ErrorCode {
        match *self {}
    }
}

impl fmt::Display for CommandCause {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl fmt::Display for CommandNote {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
