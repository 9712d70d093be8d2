//! Puts a toolbox in a fork that runs in a Kubernetes pod.
//!
//! The pod is a remote backend that `toolcrib-pod` has set up. It is never the only place that holds a finished call's
//! work, so it may end at any time.
//!
//! | Module | Job |
//! | --- | --- |
//! | `settings` | Chooses the settings that the pod is sent |
//! | `route` | Carries requests there, and copies their changes back |
//! | `wrap` | Runs `toolcrib wrap` there |
//! | `inside` | Is what runs in the pod |

mod inside;
mod route;
mod settings;
mod wrap;

pub(super) use inside::{serve, unpack};
pub(super) use route::{connect, copy_back_leftovers};
pub use wrap::WrappedInPod;
