//! Causes and notes about paths, reads and searches.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileCause {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileNote {}

impl FileCause {
    pub fn code(&self) -> ErrorCode {
        match *self {}
    }
}

impl fmt::Display for FileCause {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl fmt::Display for FileNote {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
