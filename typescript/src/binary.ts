// Finds the binary, which npm installs in a package for this platform.

import { createRequire } from "node:module";
import { resolve } from "node:path";

import { ToolError } from "./results.js";

export function findBinary(): string {
  if (process.env.TOOLCRIB_BIN) return resolve(process.env.TOOLCRIB_BIN);
  const carrier = `toolcrib-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${carrier}/toolcrib`);
  } catch {
    const advice = ["linux", "darwin"].includes(process.platform)
      ? "install toolcrib again with its optional dependencies, or set TOOLCRIB_BIN"
      : "toolcrib runs on Linux and macOS, and on Windows under WSL";
    throw new ToolError("unavailable", `the package ${carrier} is not installed; ${advice}`);
  }
}
