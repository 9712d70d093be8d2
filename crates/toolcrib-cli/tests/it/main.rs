//! The integration tests, in one binary so that they link once.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod agents;
mod authoring;
mod clients;
mod code;
mod commands;
mod data;
mod dispatch;
mod edit;
mod every_tool;
mod files;
mod finding_history;
mod forks;
mod frontends;
mod git;
mod guards;
mod integration;
mod mount;
mod profile;
mod reference;
mod remote;
mod rust_blocks;
mod sandbox;
mod skills;
mod stored_state;
mod support;
mod toolchain;
mod undo_commands;
mod utilities;
mod web;
