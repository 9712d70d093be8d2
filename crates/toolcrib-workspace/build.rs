//! Tells the host crate's build where the code for pods' archives is, which counts in the remote handshake's fingerprint.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=sources={}/src/fork/pod", env!("CARGO_MANIFEST_DIR"));
}
