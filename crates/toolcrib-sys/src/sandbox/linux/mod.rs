//! The sandbox's parts on Linux. `macos.rs` has the same names.

pub mod inspect;
pub mod layers;
mod namespaces;
pub mod on_behalf;
mod relay;
mod rights;
mod seccomp;

pub use namespaces::{clear_opaque_mark, create_namespaces, enter_namespaces, overlay, unmount};
pub use relay::fork_into_namespace;
pub use rights::{drop_capabilities, enforce_landlock, keep_to_processors, landlock_version};
pub use seccomp::{Listener, can_listen, install_filter};
