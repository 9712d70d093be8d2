//! What no call can do, whatever it asks.

mod deny;
mod jail;
