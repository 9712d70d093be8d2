//! What the server and a keeper say to each other.
//!
//! The server sends a [`Setup`] and the keeper answers [`Ready`], each as a line of JSON. From then on each byte from
//! the server, [`IPV4`] or [`IPV6`], asks for a socket.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const IPV4: u8 = 4;
pub const IPV6: u8 = 6;

#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// The session's directory, which the keeper removes at its end.
    pub scratch: PathBuf,
    pub wants_namespaces: bool,
    /// The user's package caches.
    pub caches: Vec<PathBuf>,
    /// Where what is added to the caches is kept.
    pub layers: Option<PathBuf>,
}

impl Setup {
    /// Each cache, and where it is seen with its layer on top.
    pub(super) fn cache_mounts(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        self.caches.iter().enumerate().map(|(number, cache)| (&**cache, self.scratch.join(format!("cache-{number}"))))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ready {
    /// Why there are no namespaces.
    pub failure: Option<String>,
    /// For each cache, whether it has a layer.
    pub mounted: Vec<bool>,
}
