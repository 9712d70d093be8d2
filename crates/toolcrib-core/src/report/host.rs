//! Causes and notes about skills, authored tools, HTTP and the remote backend.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostCause {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostNote {}

impl HostCause {
    pub fn code(&self) -> ErrorCode {
        match *self {}
    }
}

impl fmt::Display for HostCause {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl fmt::Display for HostNote {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
