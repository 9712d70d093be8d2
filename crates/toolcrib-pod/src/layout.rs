//! The places and the helpers that toolcrib has in a pod.

pub(crate) const CONTAINER: &str = "toolcrib";

/// Where the pod keeps all that is toolcrib's own.
pub const TOP: &str = "/.toolcrib";
/// The script there that starts toolcrib.
pub const LAUNCHER: &str = "/.toolcrib/bin/run";

/// As toolcrib's first argument, it starts the helper that unpacks the project.
pub const UNPACK_MARKER: &str = "__toolcrib-pod-unpack";
/// As toolcrib's first argument, it starts the helper that serves one connection.
pub const SERVE_MARKER: &str = "__toolcrib-pod-serve";
