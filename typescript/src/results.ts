// What calls give back, and what an approver is asked.

import type { ErrorCode } from "./args.js";

/** An image, a sound, a video, or the bytes that a raw operation read. */
export interface Media {
  mimeType: string;
  data: Uint8Array;
}

/** A successful call. A command that exits non-zero is one too. */
export interface Result<Data = unknown> {
  /** For a model, within the token budget. */
  text: string;
  /** For a program. The budget does not apply; `max_data_bytes` does. */
  data: Data;
  /** The id that `undo` takes, if the call changed something. */
  change: string | undefined;
  exitCode: number | undefined;
  truncated: boolean;
  dataTruncated: boolean;
  media: Media[];
}

export interface CallOptions {
  /** Cancels the call. It then fails as `cancelled`, or succeeds if its change had begun. */
  signal?: AbortSignal | undefined;
}

/** A failed call. Its `message` is written for a model: `error[code]: cause and next step`. */
export class ToolError extends Error {
  readonly code: ErrorCode;
  /** A change that the call made before it failed. */
  readonly change: string | undefined;
  /** True with a `change`, and when the binary died during a call that can change something. */
  readonly mayHaveChanged: boolean;

  constructor(code: ErrorCode, message: string, change?: string, mayHaveChanged = false) {
    super(`error[${code}]: ${message}`);
    this.name = "ToolError";
    this.code = code;
    this.change = change;
    this.mayHaveChanged = mayHaveChanged || change !== undefined;
  }
}

/** A call that the `ask` setting names, waiting for a person. */
export interface Question {
  tool: string;
  /** The diff, the exact command, or else the arguments. */
  action: string;
  liftsGuard: boolean;
}

/** An answer that says more than true or false. */
export interface Approval {
  /** `session` allows this tool until the toolbox closes. */
  decision: "once" | "session" | "no";
  /** Why not. The model reads it. */
  reason?: string;
}

export type Approver = (question: Question) => boolean | Approval | Promise<boolean | Approval>;
