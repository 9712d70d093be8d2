//! Whether to use what only Linux has. Everything that macOS does in its place is built on Linux too, and tested there.

use std::sync::LazyLock;

/// With this variable set, a debug build does without inotify, the subreaper, `/proc` and Linux's own file calls.
const SWITCH: &str = "TOOLCRIB_TEST_AS_MACOS";

static SWITCHED: LazyLock<bool> = LazyLock::new(|| cfg!(debug_assertions) && std::env::var_os(SWITCH).is_some());

/// Whether this build is for macOS. Use it for facts that no switch can change, such as where caches lie.
pub const IS_MACOS: bool = cfg!(target_os = "macos");

/// Whether to use Linux's own interfaces in place of the portable ones.
pub fn is_linux() -> bool {
    cfg!(target_os = "linux") && !*SWITCHED
}

/// What the supervisor and the worker need in their environment to do the same.
pub fn helper_variable() -> Option<(&'static str, &'static str)> {
    SWITCHED.then_some((SWITCH, "1"))
}
