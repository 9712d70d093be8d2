//! Stands in for the namespaces where there are none.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use crate::plan::Entry;

pub fn create() -> io::Result<()> {
    Err(io::Error::other("only Linux has namespaces"))
}

pub fn overlay(_lower: &Path, _layer: &Path, _at: &Path) -> io::Result<()> {
    create()
}

pub fn enter(_entry: &Entry) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
