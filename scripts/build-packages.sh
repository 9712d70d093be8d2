#!/usr/bin/env bash
# Builds the wheel and the npm packages for one Rust target, into target/dist. It needs Node, and from PyPI maturin and
# ziglang. A binary for Linux is linked against glibc 2.17, whichever one this machine has.
#
# Usage: build-packages.sh [TARGET]      by default this machine's. PROFILE=dev builds unoptimised.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:-$(rustc --print host-tuple)}
case $target in
  x86_64-unknown-linux-gnu) platform=linux-x64 ;;
  aarch64-unknown-linux-gnu) platform=linux-arm64 ;;
  x86_64-apple-darwin) platform=darwin-x64 ;;
  aarch64-apple-darwin) platform=darwin-arm64 ;;
  *) echo "there is no package for $target; build it with cargo install" >&2 && exit 2 ;;
esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

flags=(--target "$target" --profile "${PROFILE:-tuned}" --out "$scratch")
[[ $platform = darwin-* ]] || flags+=(--zig --compatibility manylinux_2_17)
rustup target add "$target"
maturin build "${flags[@]}"

python3 -m zipfile -e "$scratch"/*.whl "$scratch/wheel"
(cd typescript && npm ci --silent && npm run --silent build)
node typescript/pack.js target/dist "$platform=$(echo "$scratch"/wheel/*.data/scripts/toolcrib)"
cp "$scratch"/*.whl target/dist
