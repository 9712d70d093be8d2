//! Which program the tests start as the supervisor, the worker and the `toolcrib` command.
//!
//! It is always named outright, so that no test picks up a `toolcrib` from the `PATH`.

use std::path::PathBuf;
use std::sync::OnceLock;

#[doc(hidden)]
pub static BINARY: OnceLock<&str> = OnceLock::new();

/// Makes this test binary its own supervisor and worker, as `toolcrib::init()` does for any program that embeds the
/// library. The test harness owns `main`, so the call is made just before it.
#[macro_export]
macro_rules! act_as_helper {
    () => {
        $crate::ctor! {
            #[ctor(unsafe)]
            fn act_as_helper() {
                toolcrib::init();
            }
        }
    };
}

/// Makes this test binary's tests use the `toolcrib` command at `$path`.
#[macro_export]
macro_rules! use_binary {
    ($path:expr) => {
        $crate::ctor! {
            #[ctor(unsafe)]
            fn use_binary() {
                $crate::program::BINARY.get_or_init(|| $path);
            }
        }
    };
}

pub(crate) fn binary() -> &'static str {
    BINARY.get().expect("this test runs the toolcrib command, so it belongs in toolcrib-cli")
}

pub(crate) fn helper() -> PathBuf {
    BINARY.get().map_or_else(|| std::env::current_exe().unwrap(), PathBuf::from)
}
