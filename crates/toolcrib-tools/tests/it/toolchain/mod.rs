//! The `toolchain` group, on real projects with real runners.

mod explanations;
mod false_passes;
mod format;
mod frameworks;
mod jvm;
mod lint;
mod managers;
mod timeouts;
mod verdicts;
