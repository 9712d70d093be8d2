//! The profiles, and real projects under `--profile coding`.

mod settings;
