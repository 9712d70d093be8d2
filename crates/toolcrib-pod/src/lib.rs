//! Starts, fills and deletes the Kubernetes pod of a fork, through the user's own `kubectl`.
//!
//! This crate knows the cluster, and nothing of tools or their requests. Once a [`Pod`] has toolcrib and the project,
//! `toolcrib-host` talks to it as to any remote backend. The archives that carry the project, and this machine's copy of
//! the pod's changes, are in `toolcrib_workspace::fork::pod`.
//!
//! Start at [`Plan::new`], which checks what can be checked before anything is copied, and go on to [`Pod::start`].
//! A module imports only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | `layout` | Names the places and the helpers that toolcrib has in a pod |
//! | `transfer` | Cuts an archive into pieces, and reports progress |
//! | `kubectl` | Runs it, in the context that the fork was made in |
//! | `manifest`, `status` | Say what pod is wanted, and read what has become of it |
//! | `program`, `fill` | Find the binary with its libraries, and send those and the project |
//! | `lifecycle` | Starts, replaces and deletes a fork's pod |

mod fill;
mod kubectl;
pub mod layout;
mod lifecycle;
mod manifest;
mod program;
mod status;
mod transfer;

pub use kubectl::Kubectl;
pub use lifecycle::{Plan, Pod};
pub use transfer::{Pieces, Progress};
