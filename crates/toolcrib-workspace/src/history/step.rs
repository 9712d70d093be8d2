//! The steps of a change, as records store them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::store::{AnyPath, State};

/// Starts the name under which something waits between two renames. See [`Overlay`](super::Overlay).
pub const PARKING_PREFIX: &str = ".toolcrib-moving-";

/// One thing that happened to the files. The steps of a change are in an order in which they can be carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Makes or removes something, replaces one regular file with another, or sets a mode.
    Set { path: AnyPath, before: State, after: State },
    /// Moves something, with all that it holds, to a name that is free.
    Rename {
        from: AnyPath,
        to: AnyPath,
        moved: State,
        /// Lets recovery tell where the moved thing is, when names alone would not show it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        inode: Option<u64>,
    },
}

/// What a step does to one path.
#[derive(Clone, Copy)]
pub struct Effect<'a> {
    pub path: &'a Path,
    pub before: &'a State,
    pub after: &'a State,
}

impl Step {
    pub fn set(path: &Path, before: State, after: State) -> Self {
        Self::Set { path: path.into(), before, after }
    }

    pub fn rename(from: &Path, to: &Path, moved: State) -> Self {
        Self::Rename { from: from.into(), to: to.into(), moved, inode: None }
    }

    pub fn effects(&self) -> impl Iterator<Item = Effect<'_>> {
        let (first, second) = match self {
            Self::Set { path, before, after } => (Effect { path: &path.0, before, after }, None),
            Self::Rename { from, to, moved, .. } => (
                Effect { path: &from.0, before: moved, after: &State::Absent },
                Some(Effect { path: &to.0, before: &State::Absent, after: moved }),
            ),
        };
        std::iter::once(first).chain(second)
    }

    /// The path that the step acts on, or that it moves something to.
    pub fn path(&self) -> &Path {
        let (Self::Set { path, .. } | Self::Rename { to: path, .. }) = self;
        &path.0
    }

    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Set { path, .. } => vec![&mut path.0],
            Self::Rename { from, to, .. } => vec![&mut from.0, &mut to.0],
        }
    }

    /// Whether it only makes a directory, removes one or sets its mode.
    pub fn is_about_a_directory(&self) -> bool {
        matches!(self, Self::Set { before, after, .. } if before.is_directory() || (before.is_absent() && after.is_directory()))
    }
}

pub fn is_parking_place(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PARKING_PREFIX.as_bytes()))
}
