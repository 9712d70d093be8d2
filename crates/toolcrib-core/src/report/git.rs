//! Causes and notes about git.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitCause {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitNote {}

impl GitCause {
    pub fn code(&self) -> ErrorCode {
        match *self {}
    }
}

impl fmt::Display for GitCause {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl fmt::Display for GitNote {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
