//! The `toolchain` group, on real projects with real runners.

mod explanations;
mod format;
mod frameworks;
mod jvm;
mod lint;
mod managers;
mod verdicts;
mod workflow;

#[track_caller]
fn assert_starts_with(text: &str, start: &str) {
    assert!(text.starts_with(start), "expected to start with {start:?}:\n{text}");
}
