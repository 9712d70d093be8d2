// Packs toolcrib for npm, with a package for each binary that is given. Run `npm run build` first.
//
// Usage: node pack.js OUT_DIR PLATFORM=BINARY...      such as linux-x64=../target/release/toolcrib

import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

const here = import.meta.dirname;
const [out, ...given] = process.argv.slice(2);
const binaries = given.map((pair) => pair.split(/=(.*)/));
if (!out || binaries.some(([platform, binary]) => !PLATFORMS.includes(platform) || !binary)) {
  console.error(`usage: node pack.js OUT_DIR PLATFORM=BINARY..., where PLATFORM is ${PLATFORMS.join(", ")}`);
  process.exit(2);
}

function pack(manifest, fill) {
  const directory = mkdtempSync(join(tmpdir(), "toolcrib-pack-"));
  try {
    writeFileSync(join(directory, "package.json"), JSON.stringify(manifest, null, 2));
    for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(join(here, "..", name), join(directory, name));
    fill(directory);
    execFileSync("npm", ["pack", "--quiet", "--pack-destination", resolve(out)], { cwd: directory, stdio: "inherit" });
  } finally {
    rmSync(directory, { recursive: true });
  }
}

mkdirSync(out, { recursive: true });
const manifest = JSON.parse(readFileSync(join(here, "package.json"), "utf8"));
const { version, license } = manifest;
for (const [platform, binary] of binaries) {
  const [os, cpu] = platform.split("-");
  const about = { name: `toolcrib-${platform}`, version, license, description: `The toolcrib binary for ${platform}` };
  // Yarn must keep it as a real file, which can be started.
  pack({ ...about, os: [os], cpu: [cpu], preferUnplugged: true }, (directory) => {
    cpSync(binary, join(directory, "toolcrib"), { dereference: true });
    chmodSync(join(directory, "toolcrib"), 0o755);
  });
}
// They are not in package.json, where `npm ci` would look for a version that is yet to be published.
const optionalDependencies = Object.fromEntries(PLATFORMS.map((platform) => [`toolcrib-${platform}`, version]));
pack({ ...manifest, scripts: undefined, devDependencies: undefined, optionalDependencies }, (directory) => {
  for (const name of ["dist", "README.md"]) cpSync(join(here, name), join(directory, name), { recursive: true });
});
