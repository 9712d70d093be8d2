//! The `utilities` group.

mod calculator;
mod date_time;
mod diff;
mod notes;
