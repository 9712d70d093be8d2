//! What no call can do, whatever it asks.
//!
//! These tests need the command. The others are in the crate `toolcrib`.

mod deny;
mod gate;
mod jail;
