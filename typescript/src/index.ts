export type * as args from "./args.js";
export type { Dialect, ErrorCode } from "./args.js";
export type * as data from "./data.js";
export { ToolError } from "./results.js";
export type { Approval, Approver, CallOptions, Media, Question, Result } from "./results.js";
export { Toolbox } from "./toolbox.js";
export type { Fork, ForkReport, Options } from "./toolbox.js";
