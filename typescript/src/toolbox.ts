import { existsSync } from "node:fs";
import { resolve } from "node:path";

import type { Dialect, Diff, RawOperation } from "./args.js";
import type { Text } from "./data.js";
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

/** The data of a fork's `diff`, `merge`, `update` or `drop`. */
export interface ForkReport {
  name: string;
  /** The result's text, or the diff, uncut. */
  text: string;
  /** The files that a diff shows, or that a merge or an update changed. */
  paths: string[];
  /** The files in which an update met a conflict. */
  conflicts: string[];
  left_out: string[];
  /** The parent's branches that were given the fork's commits. */
  branches: string[];
  needs_install: boolean;
}

type AskParent = (action: string, force?: boolean) => Promise<Result<ForkReport>>;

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
  #cwd = process.cwd();
  readonly #root: string;
  readonly #options: Options;
  readonly #opening: string;
  readonly #approver: Approver | undefined;
  #process: Process | undefined;
  #closed = false;

  constructor(root = ".", options: Options = {}) {
    super();
    const { config, approver, ...settings } = options;
    this.#root = resolve(root);
    this.#options = { ...options };
    this.#approver = approver;
    const about = { protocol: PROTOCOL, client: "typescript", can_ask: approver !== undefined };
    this.#opening = encode({ ...about, config, settings: { fs_root: this.#root, ...settings } });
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

  /**
   * Forks the workspace as it is now, and gives a toolbox with the same settings that works there.
   * With `pod`, the fork runs in a Kubernetes pod of that image.
   */
  async fork(name?: string, options: { pod?: string } = {}): Promise<Fork> {
    const request = { fork: { action: "new", name, pod: options.pod } };
    const made = result<ForkReport>(await this.#request(request)).data.name;
    const ask: AskParent = async (action, force = false) =>
      result(await this.#request({ fork: { action, name: made, force } }));
    const fork = new Fork(this.#root, this.#options, made, ask);
    fork.#cwd = this.#cwd;
    return fork;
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

/** A toolbox that works in a fork. Closing it keeps the fork, which lasts until `drop`. */
export class Fork extends Toolbox {
  readonly name: string;
  readonly #ask: AskParent;

  constructor(root: string, options: Options, name: string, ask: AskParent) {
    super(root, { ...options, fork: name });
    this.name = name;
    this.#ask = ask;
  }

  /** The work that has not been merged, as a unified diff. */
  override diff(): Promise<Result<ForkReport>>;
  /** The tool of this name, which compares two texts. */
  override diff(given: Diff, options?: CallOptions): Promise<Result<Text>>;
  override diff(given?: Diff, options?: CallOptions): Promise<Result<ForkReport | Text>> {
    return given ? super.diff(given, options) : this.#ask("diff");
  }

  /** Merges the work into the parent as one change. A conflict throws `conflict`, and changes nothing. */
  merge(): Promise<Result<ForkReport>> {
    return this.#ask("merge");
  }

  /** Brings the parent's work into the fork, and marks any conflicts there. */
  update(): Promise<Result<ForkReport>> {
    return this.#ask("update");
  }

  /** Closes this toolbox and removes the fork. Without `force`, it does neither if work would be lost. */
  async drop({ force = false }: { force?: boolean } = {}): Promise<Result<ForkReport>> {
    if (!force) await this.#ask("check_drop");
    await this.close();
    return this.#ask("drop", force);
  }
}
