//! Assertions, waiting and skipping.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_starts_with(text: &str, start: &str) {
    assert!(text.starts_with(start), "expected to start with {start:?}:\n{text}");
}

/// Says that a test is skipped, and why. With `CI=true` it fails the test.
#[track_caller]
pub fn skip(reason: &str) {
    use std::io::Write;
    assert!(std::env::var("CI").as_deref() != Ok("true"), "cannot skip in CI: {reason}");
    // Straight to stderr, since the harness hides what a passing test prints.
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or("a test"));
}

/// Whether all of `programs` are on the PATH. If not, the test is skipped: `if !have(&["git"]) { return; }`.
#[track_caller]
pub fn have(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let missing =
        programs.iter().find(|name| !std::env::split_paths(&path).any(|directory| directory.join(name).is_file()));
    if let Some(name) = missing {
        skip(&format!("{name} is not installed"));
    }
    missing.is_none()
}

/// Waits for something that another process does. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A property test's runner: seeded, and writing no files.
pub fn seeded(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// The Python that has `module`: the one beside the `pytest` on the PATH, else `python3`. Without it the test is skipped.
#[track_caller]
pub fn tool_python(module: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let beside_pytest = std::env::split_paths(&path).filter(|directory| directory.join("pytest").is_file());
    let mut candidates = beside_pytest.map(|directory| directory.join("python")).chain(["python3".into()]);
    let finds = format!("import importlib.util, sys; sys.exit(not importlib.util.find_spec({module:?}))");
    let found = candidates
        .find(|python| Command::new(python).args(["-c", &finds]).output().is_ok_and(|ran| ran.status.success()));
    if found.is_none() {
        skip(&format!("the Python package {module} is not installed"));
    }
    found
}
