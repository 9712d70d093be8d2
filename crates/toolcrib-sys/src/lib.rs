//! Safe wrappers for the system calls that toolcrib needs on Linux and macOS.
//!
//! This is the only crate of toolcrib that has `unsafe` code, uses `rustix` or `libc`, or asks which system it is
//! built for. It provides mechanisms and decides nothing: which paths a tool may write is up to `toolcrib-workspace`,
//! and what a sandbox shows or denies is up to `toolcrib-exec`.
//!
//! | For | Modules |
//! | --- | --- |
//! | Files | [`fs`] works beneath directory handles, so that a renamed directory or a new link can't lead outside. [`watch`] reports changes, [`map`] maps a file, [`birth`] recognises one, and [`room`] says what a disk can still take |
//! | Running a program | [`process`] starts one, finds its descendants and ends them. [`signal`], [`resource`] and [`user`] are its small parts |
//! | Talking to it | [`descriptor`] passes and polls descriptors, [`terminal`] opens a terminal, and [`stream`] reads and writes either without blocking |
//! | Confining it | [`sandbox`] has namespaces, mounts, Landlock and seccomp, which [`process::spawn`] applies before the program starts. [`listeners`] says whose a port is |
//! | This process | [`memory`] returns freed memory, [`background`] lowers a thread's priority, and [`platform`] says which system's ways to use |
//!
//! # Linux and macOS
//!
//! Every public function exists on both systems, so callers need no `cfg`. Where the two differ by more than a flag,
//! the area has a private `linux` and a private `macos` module behind the public function:
//!
//! - If the job can be done on both, as listing processes can, the macOS way is compiled on Linux too.
//!   `TOOLCRIB_TEST_AS_MACOS` selects it in a debug build, and that is how it is tested.
//! - If only Linux can do it, as with seccomp and inotify, the macOS function fails, and the caller does without.
//!
//! # Errors
//!
//! Functions return [`std::io::Error`] with the system's own error number. Compare it with an [`Errno`]:
//!
//! ```text
//! if Errno::from_io_error(&error) == Some(Errno::NOSPC) { … }
//! ```
#![allow(unsafe_code)]

pub mod background;
pub mod birth;
pub mod console;
pub mod descriptor;
pub mod fs;
pub mod listeners;
pub mod map;
pub mod memory;
pub mod platform;
pub mod process;
pub mod quick_read;
pub mod resource;
pub mod room;
pub mod sandbox;
pub mod signal;
pub mod stream;
pub mod terminal;
pub mod user;
pub mod watch;

pub use rustix::io::Errno;
