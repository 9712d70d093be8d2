#!/usr/bin/env node
// `npx toolcrib`: runs the binary with our arguments, streams and signals, and ends as it does.

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { findBinary } from "./binary.js";

function fail(error: Error): void {
  console.error(error.message);
  process.exitCode = 2;
}

try {
  const [binary, args] = [findBinary(), process.argv.slice(2)];
  const child = spawn(binary, args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    // A terminal sends its Ctrl-C to the binary too, and a second one would cut its clean-up short.
    process.on(signal, () => (signal === "SIGINT" && process.stdin.isTTY) || child.kill(signal));
  }
  child.on("error", fail);
  child.on("exit", (code, signal) => (process.exitCode = code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
} catch (error) {
  fail(error as Error);
}
