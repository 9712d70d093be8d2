//! The parts that Linux's sandboxes are made of. Nothing here decides what a sandbox allows.
//!
//! - **Namespaces.** One process makes them with [`create_namespaces`], and may mount an [`overlay`] there. Children
//!   join it as a [`Namespaces`] says, each with mounts of its own.
//! - **Layers.** A process shows itself a stack of [`layers`] in place of a directory, and others can join it.
//! - **Landlock** limits a child to the paths in a [`Landlock`].
//! - **Seccomp.** A [`Filter`] fails system calls, or stops them until a [`Listener`] in the parent answers.
//! - **Inspection.** To answer, the parent reads the call's arguments and finds its files with [`inspect`]. It
//!   can then make the call itself, with [`on_behalf`].
//!
//! All are applied to a child through [`crate::process::Setup`]. They need Linux on x86-64 or AArch64. On macOS, and
//! on other processors, the same functions exist and fail.

pub mod abi;
mod filter;
mod records;
#[cfg_attr(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))), path = "macos.rs")]
pub(crate) mod system;

pub use abi::Call;
pub use filter::{Action, Argument, Filter, Test};
pub use records::{Answer, AttributeChange, Bind, Follow, Landlock, Namespaces, Notification};
pub use system::{
    Listener, can_listen, clear_opaque_mark, create_namespaces, inspect, landlock_version, layers, on_behalf, overlay,
    unmount,
};
