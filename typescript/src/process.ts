// One `toolcrib connect` process, and the requests that wait for its replies.

import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { createInterface } from "node:readline";

import type { ErrorCode } from "./args.js";
import { findBinary } from "./binary.js";
import { type Approval, type Approver, ToolError } from "./results.js";

export const PROTOCOL = 1;
const OPENING = 0;

export interface Named {
  name: string;
  arguments: unknown;
}

export type Request =
  | "prompt"
  | { call: Named }
  | { raw: Named }
  | { fork: { action: string; name: string | undefined; force?: boolean } }
  | { batch: Named[] }
  | { definitions: string }
  | { answer: { dialect: string; reply: unknown } };

export interface Reply {
  value?: unknown;
  error?: { code: ErrorCode; error: string; change?: string };
  question?: { number: number; tool: string; action: string; lifts_guard: boolean };
}

interface Greeting {
  warnings: string[];
  read_only: { call: string[]; raw: string[] };
}

interface Waiting {
  request: Request;
  resolve: (value: unknown) => void;
  reject: (error: unknown) => void;
}

export function failure({ code, error, change }: NonNullable<Reply["error"]>): ToolError {
  return new ToolError(code, error, change);
}

export function encode(message: unknown): string {
  try {
    return JSON.stringify(message, function (this: Record<string, unknown>, key, value: unknown) {
      // A Buffer's `toJSON` has already had its way with `value`.
      const given = this[key];
      return given instanceof Uint8Array ? Buffer.from(given).toString("base64") : value;
    });
  } catch (error) {
    throw new ToolError("bad_arguments", (error as Error).message);
  }
}

export class Process {
  ended = false;
  readonly #child;
  readonly #closed: Promise<void>;
  readonly #waiting = new Map<number, Waiting>();
  readonly #approver: Approver | undefined;
  #opened: Reply | undefined;
  #closing = false;
  #last = OPENING;

  constructor(opening: string, cwd: string, approver: Approver | undefined) {
    this.#approver = approver;
    // In a session of its own, it is ended by our end and not by the terminal's Ctrl-C.
    this.#child = spawn(findBinary(), ["connect"], { cwd, stdio: ["pipe", "pipe", "inherit"], detached: true });
    let cause: string | undefined;
    this.#child.on("error", (error) => (cause = error.message));
    this.#child.on("exit", () => (this.ended = true));
    // Its end is reported by `close`.
    this.#child.stdin.on("error", () => undefined);
    createInterface({ input: this.#child.stdout }).on("line", (line) => {
      this.#take(line);
    });
    this.#closed = new Promise((resolve) => {
      this.#child.on("close", (code, signal) => {
        this.ended = true;
        const how = cause ?? signal ?? `exit code ${code ?? 0}`;
        for (const { request, reject } of this.#waiting.values()) reject(this.#loss(request, how));
        resolve();
      });
    });
    this.#send(OPENING, opening);
    this.#holdOpen();
  }

  async request(request: Request, signal?: AbortSignal): Promise<unknown> {
    if (signal?.aborted) throw new ToolError("cancelled", "the call was cancelled before it began");
    const number = ++this.#last;
    const cancel = () => {
      this.#send(number, '"cancel"');
    };
    this.#send(number, encode(request));
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(number, { request, resolve, reject });
        this.#holdOpen();
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#waiting.delete(number);
      this.#holdOpen();
    }
  }

  close(): Promise<void> {
    this.#closing = true;
    this.#holdOpen();
    this.#child.stdin.end();
    return this.#closed;
  }

  /** An idle toolbox does not keep Node running. */
  #holdOpen(): void {
    const streams = [this.#child.stdin, this.#child.stdout].filter((stream) => stream instanceof Socket);
    for (const handle of [this.#child, ...streams]) {
      if (this.#closing || this.#waiting.size > 0) handle.ref();
      else handle.unref();
    }
  }

  #send(number: number, body: string): void {
    if (this.#child.stdin.writable) this.#child.stdin.write(`${number} ${body}\n`);
  }

  #take(line: string): void {
    const number = parseInt(line);
    let reply: Reply;
    try {
      reply = JSON.parse(line.slice(line.indexOf(" "))) as Reply;
    } catch {
      // It died in the middle of this line, or is another program.
      this.#child.kill("SIGKILL");
      return;
    }
    if (number === OPENING) {
      this.#opened = reply;
      for (const warning of (reply.value as Greeting | undefined)?.warnings ?? []) process.emitWarning(warning);
    }
    const waiting = this.#waiting.get(number);
    if (reply.question) {
      this.#ask(reply.question).catch((error: unknown) => {
        this.#send(number, '"cancel"');
        waiting?.reject(error);
      });
    } else if (reply.error) waiting?.reject(failure(reply.error));
    else waiting?.resolve(reply.value);
  }

  /** Anything but a clear yes is a no. */
  async #ask({ number, tool, action, lifts_guard }: NonNullable<Reply["question"]>): Promise<void> {
    const answer = await this.#approver?.({ tool, action, liftsGuard: lifts_guard });
    const given: Partial<Approval> = answer === true ? { decision: "once" } : answer || {};
    const decision = ["once", "session"].find((yes) => yes === given.decision) ?? "no";
    this.#send(number, encode({ approve: { decision, reason: (given.reason ?? "").toWellFormed() } }));
  }

  #loss(request: Request, how: string): ToolError {
    if (this.#opened?.error) return failure(this.#opened.error);
    const readOnly = (this.#opened?.value as Greeting | undefined)?.read_only;
    const ended = `toolcrib ended (${how})`;
    if (!readOnly) return new ToolError("unavailable", `${ended} as it started, so nothing was changed`);
    if (isHarmless(request, readOnly)) {
      return new ToolError("unavailable", `${ended} during this call, which changed nothing. Call again`);
    }
    const doubt = "which may have changed something. Look at the workspace before repeating it";
    return new ToolError("unavailable", `${ended} during this call, ${doubt}`, undefined, true);
  }
}

function isHarmless(request: Request, readOnly: Greeting["read_only"]): boolean {
  if (request === "prompt" || "definitions" in request) return true;
  if ("answer" in request || "fork" in request) return false;
  if ("raw" in request) return readOnly.raw.includes(request.raw.name);
  return ("call" in request ? [request.call] : request.batch).every(({ name }) => readOnly.call.includes(name));
}
