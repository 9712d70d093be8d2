//! The tool groups, called through a toolbox on real files and programs. One binary, so that they link once.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "tests look at real files and processes")]

mod code;
mod data;
mod edit;
mod files;
mod git;
mod skills;
mod toolchain;
mod utilities;
mod web;

toolcrib_testing::act_as_helper!();
