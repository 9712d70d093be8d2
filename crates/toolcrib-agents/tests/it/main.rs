//! The agent loop and subagents, against loopback servers that speak each provider's wire format.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "tests look at real files and processes")]

mod failures;
mod formats;
mod rights;
mod tasks;

toolcrib_testing::act_as_helper!();
