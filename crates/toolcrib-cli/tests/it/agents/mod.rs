//! Subagents and `toolcrib run`, against loopback servers that speak each provider's wire format.
//!
//! These tests need the command. The others are in the crate `toolcrib-agents`.

mod command;
mod formats;
mod rights;
mod tasks;
mod versions;
