// The types of arguments. Written by scripts/generate.py from the tools' definitions.

export type Dialect =
  | "mcp"
  | "openai"
  | "openai-strict"
  | "openai-responses"
  | "openai-responses-strict"
  | "openai-responses-native"
  | "anthropic"
  | "anthropic-native"
  | "gemini";

export type ErrorCode =
  | "unknown_tool"
  | "tool_disabled"
  | "bad_arguments"
  | "exec_disabled"
  | "refused"
  | "cancelled"
  | "timeout"
  | "too_large"
  | "unavailable"
  | "internal"
  | "path_denied"
  | "bad_path"
  | "not_found"
  | "already_exists"
  | "binary_file"
  | "bad_encoding"
  | "io_error"
  | "conflict"
  | "ambiguous"
  | "edit_failed"
  | "no_change"
  | "patch_failed"
  | "bad_regex"
  | "regex_timeout"
  | "bad_query"
  | "bad_expression"
  | "bad_json"
  | "bad_yaml"
  | "bad_toml"
  | "bad_csv"
  | "bad_document"
  | "command_denied"
  | "too_many_processes"
  | "sandbox_unavailable"
  | "git_failed"
  | "url_blocked"
  | "http_error"
  | "fetch_failed"
  | "request_failed"
  | "no_api_key"
  | "search_failed"
  | "tool_failed"
  | "publish_refused"
  | "step_limit"
  | "model_failed";

export type RawOperation =
  | "read_bytes"
  | "read_lines"
  | "search"
  | "stat"
  | "list"
  | "write_bytes"
  | "copy"
  | "edit"
  | "make_directory"
  | "move"
  | "remove"
  | "run";

export interface ReadFile {
  /** Or with lines: `a.py:10-40,70-90`. */
  path: string;
  start_line?: number | undefined;
  end_line?: number | undefined;
  /** The last N lines. */
  tail?: number | undefined;
  /** Detected by default. */
  encoding?: string | undefined;
  /** More files, each like `path`. */
  also?: ReadonlyArray<string> | undefined;
  /** A notebook's JSON. */
  raw?: boolean | undefined;
  /** Read outside the workspace. */
  unsafe?: boolean | undefined;
}

export interface ListDirectory {
  path?: string | undefined;
}

export interface Tree {
  path?: string | undefined;
  /** Default 3. */
  depth?: number | undefined;
  /** Include dot files. */
  hidden?: boolean | undefined;
}

export interface Glob {
  /** Such as `src/**\/*.{c,h}`. Without `/`, any depth. */
  pattern: string;
  path?: string | undefined;
  /** Match directories too. */
  include_dirs?: boolean | undefined;
  /** Include ignored files. */
  no_ignore?: boolean | undefined;
}

export interface GrepFiles {
  /** Regex. */
  pattern: string;
  path?: string | undefined;
  /** Such as `*.py`; `!` excludes. */
  glob?: ReadonlyArray<string> | undefined;
  /** Such as `rust`. */
  type?: string | undefined;
  /** Regex for lines to drop. */
  exclude?: string | undefined;
  /** Plain text. */
  literal?: boolean | undefined;
  /** Whole words. */
  word?: boolean | undefined;
  ignore_case?: boolean | undefined;
  /** Span lines. */
  multiline?: boolean | undefined;
  /** Lines before. */
  before?: number | undefined;
  /** Lines after. */
  after?: number | undefined;
  /** Lines around. */
  context?: number | undefined;
  /** Default content. */
  mode?: "content" | "files" | "count" | undefined;
  /** Most results. */
  limit?: number | undefined;
  /** Results to skip. */
  offset?: number | undefined;
  /** Include ignored files. */
  no_ignore?: boolean | undefined;
  /** Show each match's function and its line range. */
  enclosing?: boolean | undefined;
  /** Notebooks' JSON. */
  raw?: boolean | undefined;
}

export interface ReadMediaFile {
  path: string;
  /** Its number in a notebook. */
  image?: number | undefined;
}

export interface ReadOutput {
  id: string;
  start_line?: number | undefined;
  /** Show only lines matching this regex. */
  pattern?: string | undefined;
}

export interface WriteFile {
  path: string;
  content: string;
  append?: boolean | undefined;
  /** Such as utf-8. */
  encoding?: string | undefined;
  /** Convert to this. */
  line_ending?: "lf" | "crlf" | undefined;
  /** Write outside the workspace. */
  unsafe?: boolean | undefined;
}

export interface EditFile {
  path: string;
  old_string: string;
  new_string: string;
  replace_all?: boolean | undefined;
  dry_run?: boolean | undefined;
}

export interface MultiEdit {
  path: string;
  /** Applied in order, each as in edit_file. */
  edits: ReadonlyArray<MultiEditEditsItem>;
  dry_run?: boolean | undefined;
}

export interface MultiEditEditsItem {
  old_string: string;
  new_string: string;
  replace_all?: boolean | undefined;
}

export interface ReplaceInFiles {
  /** Such as `src/**\/*.py`; `!` excludes. */
  glob: ReadonlyArray<string>;
  /** Plain text, unless `regex`. */
  pattern: string;
  /** With `regex`, `$1` is a group. */
  replacement: string;
  /** Default false. */
  regex?: boolean | undefined;
  ignore_case?: boolean | undefined;
  dry_run?: boolean | undefined;
}

export interface ApplyPatch {
  /** A unified or git diff, or the `*** Begin Patch` format. */
  patch: string;
  dry_run?: boolean | undefined;
}

export interface CreateDirectory {
  path: string;
}

export interface MoveFile {
  source: string;
  /** The full new path. */
  destination: string;
  overwrite?: boolean | undefined;
}

export interface DeleteFile {
  path: string;
  recursive?: boolean | undefined;
}

export interface ListChanges {
  /** Default 20. */
  limit?: number | undefined;
  id?: string | undefined;
  /** This id and all later ones. */
  since?: string | undefined;
  /** Show what they did. */
  diff?: boolean | undefined;
}

export interface Undo {
  /** Default: the newest. */
  id?: string | null | undefined;
  /** This id and all later ones. */
  since?: string | null | undefined;
  /** Only these files. */
  path?: string | undefined;
  dry_run?: boolean | undefined;
}

export interface Outline {
  path: string;
}

export interface ParseRuby {
  path: string;
}

export interface FindSymbol {
  /** Such as `run`, `Server.run` or `*run*` */
  name: string;
  path?: string | undefined;
  /** Include the source */
  body?: boolean | undefined;
  /** List its uses too */
  references?: boolean | undefined;
}

export interface JsonQuery {
  path?: string | undefined;
  /** Text, in place of path */
  content?: string | undefined;
  /** A path such as a.b[0].c or items[].name, or a jq filter. Default . */
  query?: string | undefined;
}

export interface YamlQuery {
  path?: string | undefined;
  /** Text, in place of path */
  content?: string | undefined;
  /** A path such as a.b[0].c or items[].name, or a jq filter. Default . */
  query?: string | undefined;
}

export interface TomlQuery {
  path?: string | undefined;
  /** Text, in place of path */
  content?: string | undefined;
  /** A path such as a.b[0].c or items[].name, or a jq filter. Default . */
  query?: string | undefined;
}

export interface CsvRead {
  path: string;
  /** Only these */
  columns?: ReadonlyArray<string> | undefined;
  /** Rows to skip */
  offset?: number | undefined;
  /** Default 100 */
  limit?: number | undefined;
  /** Default: detected */
  delimiter?: string | undefined;
  /** The header's line; 0 for none */
  header_row?: number | undefined;
  /** xlsx sheet name */
  sheet?: string | undefined;
  /** Default: detected */
  encoding?: string | undefined;
  /** jq filter over the array of all rows, e.g. map(.price)|add */
  query?: string | undefined;
}

export interface CsvWrite {
  path: string;
  /** Lists of cells, or objects */
  rows: ReadonlyArray<ReadonlyArray<string>>;
  /** Column names */
  headers?: ReadonlyArray<string> | undefined;
  append?: boolean | undefined;
}

export interface GitStatus {
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitDiff {
  /** Compare with this commit, or `a..b`. */
  ref?: string | undefined;
  /** Show what is staged. */
  staged?: boolean | undefined;
  path?: string | undefined;
  /** Only line counts. */
  stat?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitLog {
  /** A commit or `a..b`. */
  ref?: string | undefined;
  path?: string | undefined;
  /** Default 20. */
  limit?: number | undefined;
  /** Text in the message. */
  search?: string | undefined;
  author?: string | undefined;
  /** A date, or `2 weeks ago`. */
  since?: string | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitShow {
  /** A commit. Default HEAD. */
  ref?: string | undefined;
  path?: string | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitBlame {
  path: string;
  start_line?: number | undefined;
  end_line?: number | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitGrep {
  /** A regex. */
  pattern: string;
  /** A commit to search. */
  ref?: string | undefined;
  path?: string | undefined;
  ignore_case?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitBranch {
  /** Also remote-tracking ones. */
  remotes?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitAdd {
  /** Files or directories; `.` is everything. */
  paths: ReadonlyArray<string>;
  /** Unstage them instead. */
  unstage?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitCommit {
  message: string;
  paths?: ReadonlyArray<string> | undefined;
  /** Every change, new files too. */
  all?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface GitCheckout {
  /** A branch, tag or commit. */
  ref: string;
  /** Make `ref` a new branch at HEAD. */
  create?: boolean | undefined;
  /** A repository below the root. */
  repo?: string | undefined;
}

export interface Bash {
  /** Such as `git log -3` */
  command: string;
  args?: ReadonlyArray<string> | undefined;
  cwd?: string | undefined;
  stdin?: string | undefined;
  /** Seconds */
  timeout?: number | undefined;
  /** Skip the allowlist */
  unsafe?: boolean | undefined;
}

export interface Shell {
  /** For bash */
  command: string;
  cwd?: string | undefined;
  stdin?: string | undefined;
  /** Give it a terminal */
  pty?: boolean | undefined;
  /** Seconds, then it is killed */
  timeout?: number | undefined;
  /** For a server: returns a process id */
  background?: boolean | undefined;
}

export interface ProcessStart {
  /** Such as `npm run dev` */
  command: string;
  args?: ReadonlyArray<string> | undefined;
  cwd?: string | undefined;
  name?: string | undefined;
  /** Give it a terminal, as a REPL needs */
  pty?: boolean | undefined;
  /** Skip the allowlist */
  unsafe?: boolean | undefined;
}

export interface ProcessOutput {
  id: string;
  /** Most seconds to wait */
  wait?: number | undefined;
  /** Wait for this regex */
  until?: string | undefined;
  /** Wait for exit */
  until_exit?: boolean | undefined;
}

export interface ProcessInput {
  id: string;
  /** End a line with \n */
  text: string;
  /** Then end its input */
  close?: boolean | undefined;
}

export interface ProcessKill {
  id: string;
}

export interface RunPython {
  code: string;
  stdin?: string | undefined;
  /** Workspace files to copy in, at the same relative paths */
  files?: ReadonlyArray<string> | undefined;
  /** Globs of files that it writes, to copy into the workspace */
  save?: ReadonlyArray<string> | undefined;
  /** Seconds */
  timeout?: number | undefined;
}

export interface RunRuby {
  code: string;
  stdin?: string | undefined;
  /** Workspace files to copy in, at the same relative paths */
  files?: ReadonlyArray<string> | undefined;
  /** Globs of files that it writes, to copy into the workspace */
  save?: ReadonlyArray<string> | undefined;
  /** Seconds */
  timeout?: number | undefined;
}

export interface RunRust {
  code: string;
  stdin?: string | undefined;
  /** Workspace files to copy in, at the same relative paths */
  files?: ReadonlyArray<string> | undefined;
  /** Globs of files that it writes, to copy into the workspace */
  save?: ReadonlyArray<string> | undefined;
  /** Seconds */
  timeout?: number | undefined;
}

export interface RunTests {
  path?: string | undefined;
  /** Part of a test's name. */
  filter?: string | undefined;
  /** Detected by default. */
  framework?: "rspec" | "minitest" | "pytest" | "unittest" | "django" | "cargo" | "go" | "npm" | "maven" | "gradle" | undefined;
  args?: ReadonlyArray<string> | undefined;
  cwd?: string | undefined;
  /** Seconds */
  timeout?: number | undefined;
}

export interface PythonTests {
  path?: string | undefined;
  /** Part of a test's name. */
  filter?: string | undefined;
  /** Seconds */
  timeout?: number | undefined;
}

export interface Lint {
  path?: string | undefined;
  /** Detected by default. */
  linter?: "rubocop" | "ruff" | "clippy" | "eslint" | "go_vet" | "tsc" | "mypy" | "pyright" | undefined;
  /** Apply safe fixes. */
  fix?: boolean | undefined;
}

export interface Format {
  path?: string | undefined;
  /** Detected by default. */
  formatter?: "ruff" | "black" | "prettier" | "rustfmt" | "gofmt" | "rubocop" | undefined;
}

export interface Bundle {
  /** What to do. */
  subcommand: "install" | "update" | "add" | "remove" | "outdated" | "list" | "check" | "info" | "lock";
  args?: ReadonlyArray<string> | undefined;
}

export interface WebFetch {
  url: string;
  /** Default markdown */
  format?: "markdown" | "text" | "html" | undefined;
  /** Allow a private address for this call */
  unsafe?: boolean | undefined;
}

export interface HttpRequest {
  url: string;
  /** Default GET */
  method?: string | undefined;
  /** Each as "Name: value" */
  headers?: ReadonlyArray<string> | undefined;
  body?: string | undefined;
  /** Seconds */
  timeout?: number | undefined;
  /** Allow a private address for this call */
  unsafe?: boolean | undefined;
}

export interface DownloadFile {
  url: string;
  path: string;
  /** The expected hash, in hex */
  sha256?: string | undefined;
  overwrite?: boolean | undefined;
}

export interface WebSearch {
  query: string;
  /** Default 5 */
  max_results?: number | undefined;
  /** Only from the last… */
  recency?: "hour" | "day" | "week" | "month" | "year" | undefined;
  /** Only these sites */
  allowed_domains?: ReadonlyArray<string> | undefined;
  /** Never these sites */
  blocked_domains?: ReadonlyArray<string> | undefined;
}

export interface Gem {
  name: string;
  /** Exact; default the latest */
  version?: string | undefined;
}

export interface Calculator {
  /** Such as `2^64 / (3 + 0.5)` */
  expression: string;
}

export interface DateTime {
  /** ISO 8601 or Unix seconds (default now) */
  time?: string | undefined;
  /** IANA name or `local` (default UTC) */
  timezone?: string | undefined;
  /** strftime */
  format?: string | undefined;
  /** Such as `3 days` or `-1h 30m` */
  add?: string | undefined;
}

export interface Diff {
  old: string;
  new: string;
  /** Lines round each change (default 3) */
  context?: number | undefined;
}

export interface TodoWrite {
  /** The whole list. Omit to see it */
  todos?: ReadonlyArray<TodoWriteTodosItem> | undefined;
}

export interface TodoWriteTodosItem {
  content: string;
  status?: "pending" | "in_progress" | "completed" | undefined;
}

export interface Think {
  thought: string;
}

export interface LoadSkill {
  name: string;
}

export interface ReadSkillResource {
  /** The skill's name. */
  name: string;
  /** From the skill's directory. */
  path: string;
}

export interface ToolTry {
  name: string;
  /** The function's arguments. */
  arguments?: Record<string, unknown> | undefined;
}

export interface ToolPublish {
  /** What changed and why. */
  message: string;
}

export interface ToolVersions {
  /** Show this one's tools and its diff from the one before. */
  version?: number | undefined;
}

export interface ToolRollback {
  version: number;
}

export interface Task {
  /** The whole task; it sees nothing else */
  prompt: string;
  /** Default general */
  subagent?: string | undefined;
  /** A label of a few words */
  description?: string | undefined;
  /** Names a private copy of the project to work in; see `forks` */
  fork?: string | undefined;
}

export interface CreateSubagent {
  name: string;
  /** Its system prompt */
  prompt: string;
  /** Tools or groups. Default all of yours */
  tools?: ReadonlyArray<string> | undefined;
}

export interface Forks {
  /** update brings your work into it, with conflict markers */
  action: "diff" | "merge" | "update" | "drop";
  name: string;
  /** Drop unmerged work */
  force?: boolean | undefined;
}
