//! The `data` group and the worker.

mod csv_read;
mod csv_write;
mod formats;
mod jq;
mod paths;
mod xlsx;
