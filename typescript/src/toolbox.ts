import { existsSync } from "node:fs";
import { resolve } from "node:path";

import type { Dialect, RawOperation } from "./args.js";
import { Methods } from "./methods.js";
import { encode, failure, Process, PROTOCOL, type Reply, type Request } from "./process.js";
import { type Approver, type CallOptions, type Result, ToolError } from "./results.js";

export interface Options {
  /** A TOML or JSON file of more settings. */
  config?: string | undefined;
  /** Asked about the calls that the `ask` setting names. */
  approver?: Approver | undefined;
  /** Every other key is a setting, such as `profile: "coding"`. */
  [setting: string]: unknown;
}

interface Output {
  output: string;
  data: unknown;
  data_truncated: boolean;
  change?: string;
  exit_code?: number;
  truncated?: boolean;
  media?: { mime_type: string; data: string }[];
}

function result<Data>(value: unknown): Result<Data> {
  const { output, data, data_truncated, change, exit_code, truncated = false, media = [] } = value as Output;
  return {
    text: output,
    data: data as Data,
    change,
    exitCode: exit_code,
    truncated,
    dataTruncated: data_truncated,
    media: media.map((each) => ({ mimeType: each.mime_type, data: Buffer.from(each.data, "base64") })),
  };
}

/** The tools for a workspace, with a method for each. It starts at its first call, and again if its binary dies. */
export class Toolbox extends Methods implements AsyncDisposable {
  // A later process must take relative paths as the first did.
  readonly #cwd = process.cwd();
  readonly #opening: string;
  readonly #approver: Approver | undefined;
  #process: Process | undefined;
  #closed = false;

  constructor(root = ".", { config, approver, ...settings }: Options = {}) {
    super();
    this.#approver = approver;
    const about = { protocol: PROTOCOL, client: "typescript", can_ask: approver !== undefined };
    this.#opening = encode({ ...about, config, settings: { fs_root: resolve(root), ...settings } });
  }

  #request(request: Request, options?: CallOptions): Promise<unknown> {
    if (this.#closed) throw new ToolError("cancelled", "the toolbox is closed");
    if (!this.#process || this.#process.ended) {
      this.#process = new Process(this.#opening, existsSync(this.#cwd) ? this.#cwd : "/", this.#approver);
    }
    return this.#process.request(request, options?.signal);
  }

  /** Calls a tool with arguments as a model sent them: an object, or its JSON. */
  async call<Data = unknown>(name: string, given?: object | string, options?: CallOptions): Promise<Result<Data>> {
    return result(await this.#request({ call: { name, arguments: given ?? {} } }, options));
  }

  /** Runs one model turn. Calls that conflict keep their order, the others overlap, and results come in order. */
  async callBatch(
    calls: readonly (readonly [name: string, given?: object | string])[],
    options?: CallOptions,
  ): Promise<(Result | ToolError)[]> {
    const batch = calls.map(([name, given]) => ({ name, arguments: given ?? {} }));
    const replies = (await this.#request({ batch }, options)) as Reply[];
    return replies.map((reply) => (reply.error ? failure(reply.error) : result(reply.value)));
  }

  /** Runs an operation for a framework's backend, which no model is offered. */
  async raw<Data = unknown>(operation: RawOperation, given: object, options?: CallOptions): Promise<Result<Data>> {
    return result(await this.#request({ raw: { name: operation, arguments: given } }, options));
  }

  /** The offered tools, as a provider's API takes them. Name its SDK's type for them as `Tool`. */
  async definitions<Tool = unknown>(dialect: Dialect): Promise<Tool[]> {
    return (await this.#request({ definitions: dialect })) as Tool[];
  }

  /** Runs the calls in a model's reply, and gives the messages to append. None means that it has answered. */
  async answer<Message = unknown>(dialect: Dialect, reply: object, options?: CallOptions): Promise<Message[]> {
    return (await this.#request({ answer: { dialect, reply } }, options)) as Message[];
  }

  /** Which tool to use for what, for a system prompt. */
  async prompt(): Promise<string> {
    return (await this.#request("prompt")) as string;
  }

  /** Cancels every call, waits for the changes that have begun, and ends the background processes. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#process?.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
