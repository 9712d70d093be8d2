#!/usr/bin/env bash
# Checks each way to get toolcrib, outside the checkout and from the committed HEAD.
#
# Usage: check-packages.sh [crates] [minimal] [git] [wheel] [arm64]      (the first four by default)
#   PROFILE=dev   builds the binaries unoptimised, which is much quicker
#   VERIFY=no     packs the crates without building them
# `git` and `wheel` need a python3 with PyPI's mcp, and `wheel` needs maturin. `arm64` needs those, what
# build-packages.sh needs, and Debian's qemu-user-static, libc6-arm64-cross and libgcc-s1-arm64-cross.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/packages}
profile=${PROFILE:-release}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone -q "$checkout" source

main_job() {
  mkdir -p tree
  for name in a b c; do printf '// SPDX-License-Identifier: MIT\nint %s;\n' $name >tree/$name.c; done
  TOOLCRIB_BIN=$1 python3 source/bench/main_job.py "$scratch/tree"
}

check_crates() {
  local flags=(--workspace --exclude toolcrib-testing --locked)
  if [ "${VERIFY:-}" = no ]; then flags+=(--no-verify); fi
  # Cargo caches our packed crates by version and by the target directory's path, so each run uses a new path to it.
  mkdir -p "$CARGO_TARGET_DIR"
  ln -s "$CARGO_TARGET_DIR" target
  (cd source && CARGO_TARGET_DIR=$scratch/target cargo package "${flags[@]}")
  for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    [ "$(tar tf "$crate" | grep -cE '^[^/]+/(README.md|LICENSE-MIT|LICENSE-APACHE)$')" = 3 ]
  done
}

check_minimal() {
  cargo new -q --vcs none minimal
  cp source/Cargo.lock minimal/
  cat >>minimal/Cargo.toml <<'TOML'
toolcrib = { path = "../source/crates/toolcrib", default-features = false }

[profile.dev.package."*"]
debug = false
TOML
  cat >minimal/src/main.rs <<'RUST'
fn main() -> toolcrib::Result<()> {
    let toolbox = toolcrib::Toolbox::builder().root(".").build()?.blocking()?;
    println!("{}", toolbox.call_typed(toolcrib::args::ReadFile::new("Cargo.toml"))?.text());
    Ok(())
}
RUST
  (cd minimal && cargo run 2>../build.log) | grep 'name = "minimal"' || { cat build.log; return 1; }
  if grep -A12 '^warning' build.log; then return 1; fi
  (cd minimal && cargo tree --prefix none --format '{p}') | cut -d' ' -f1 | sort -u >dependencies
  if grep -E 'tls|^ring$|openssl|tree-sitter|mcp|hyper|reqwest' dependencies; then return 1; fi
  echo "$(wc -l <dependencies) crates, with no TLS, tree-sitter or MCP"
}

check_git() {
  cargo install --locked --profile "$profile" --root installed --git "file://$scratch/source" toolcrib-cli
  main_job "$scratch/installed/bin/toolcrib"
}

check_wheel() {
  (cd source && maturin build --profile "$profile" --out ../wheels)
  python3 -m venv venv
  PATH=$scratch/venv/bin pip install --no-index wheels/*.whl
  main_job "$scratch/venv/bin/toolcrib"
}

check_arm64() {
  PROFILE=$profile source/scripts/build-packages.sh aarch64-unknown-linux-gnu
  python3 -m zipfile -e source/target/dist/*manylinux_2_17_aarch64*.whl arm64
  local binary=("$scratch"/arm64/*.data/scripts/toolcrib)
  printf '#!/bin/sh\nexec qemu-aarch64-static -L /usr/aarch64-linux-gnu "%s" "$@"\n' "${binary[0]}" >emulated
  chmod +x emulated "${binary[0]}"
  main_job "$scratch/emulated"
}

[ $# -gt 0 ] || set -- crates minimal git wheel
for part; do
  # Cargo would take our crates from an earlier build of another copy. Only dependencies may be reused.
  (cd source && for each in dev "$profile"; do cargo clean -q --workspace --profile "$each"; done)
  "check_$part"
  echo "ok: $part"
done
