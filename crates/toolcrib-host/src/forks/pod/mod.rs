//! Forks that run in a Kubernetes pod.
//!
//! The pod is a remote backend that toolcrib sets up by itself, through the user's own `kubectl`. It is never the only
//! place that holds a finished call's work, so it may end at any time. `toolcrib_workspace::fork::pod` has the files' side.
//!
//! | Module | Job |
//! | --- | --- |
//! | `kubectl` | Runs it, in the context that the fork was made in |
//! | `manifest`, `status` | Say what pod is wanted, and read what has become of it |
//! | `program`, `fill` | Find the binary with its libraries, and send those and the project |
//! | `lifecycle` | Starts, replaces and deletes a fork's pod |
//! | `route` | Carries requests there, and copies their changes back |
//! | `wrap` | Runs `toolcrib wrap` there |
//! | `inside` | Is what runs in the pod |
//! | `settings`, `transfer` | Are shared by the two ends |

mod fill;
mod inside;
mod kubectl;
mod lifecycle;
mod manifest;
mod program;
mod route;
mod settings;
mod status;
mod transfer;
mod wrap;

pub(super) use inside::{SERVE_MARKER, UNPACK_MARKER, serve, unpack};
pub(super) use lifecycle::{Plan, Pod};
pub(super) use route::{connect, copy_back_leftovers};
pub use wrap::WrappedInPod;

/// Where the pod keeps all that is toolcrib's own.
const TOP: &str = "/.toolcrib";
/// The script there that starts toolcrib.
const LAUNCHER: &str = "/.toolcrib/bin/run";
const CONTAINER: &str = "toolcrib";
