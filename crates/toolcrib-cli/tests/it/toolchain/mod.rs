//! The `toolchain` group, on real projects with real runners.

mod frameworks;
mod lint;
mod verdicts;
mod workflow;

#[track_caller]
fn assert_starts_with(text: &str, start: &str) {
    assert!(text.starts_with(start), "expected to start with {start:?}:\n{text}");
}
