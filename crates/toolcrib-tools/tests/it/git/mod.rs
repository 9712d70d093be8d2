//! The `git` group, on real repositories.

mod gaps;
mod jail;
mod reading;
mod text;
mod writing;
