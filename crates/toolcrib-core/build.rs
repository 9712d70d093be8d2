//! Tells the host crate's build where these sources are. It takes a fingerprint of them for the remote handshake.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=sources={}/src", env!("CARGO_MANIFEST_DIR"));
}
