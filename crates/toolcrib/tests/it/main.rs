//! The library: the path of a call, the guards and the dialects. One binary, so that they link once.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod catalogue;
mod dispatch;
mod guards;
mod integration;
mod layering;

toolcrib_testing::act_as_helper!();
