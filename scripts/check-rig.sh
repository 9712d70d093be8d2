#!/usr/bin/env bash
# Tests the rig adapter, which is outside the workspace, and runs its example. With `lint`, also runs clippy on it.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
# The workspace's versions are the starting point, so there is no second lock file to keep in step.
cp Cargo.lock crates/toolcrib-rig/
cd crates/toolcrib-rig
cargo fmt --check
cargo test
cargo run --example agent | grep -x 'called grep_files'
if [ "${1:-}" = lint ]; then cargo clippy --all-targets -- -D warnings; fi

# Cargo chose the newest rig that declares our Rust version. The newest of all declares a later one, but builds with ours.
cp ../../Cargo.lock .
cargo test --ignore-rust-version
