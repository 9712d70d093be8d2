//! The `toolchain` group, on real projects with real runners.

mod explanations;
mod format;
mod frameworks;
mod jvm;
mod lint;
mod managers;
mod verdicts;
