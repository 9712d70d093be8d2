// The types of `Result.data`. Written by scripts/generate.py from the tools' definitions.

/** A change in the undo journal. */
export interface Change {
  /** What `undo` takes. */
  id: string;
  /** When it was made, in seconds since the Unix epoch. */
  time: number;
  /** The tool that made it. */
  tool: string;
  /** The command line, if a command made it. */
  command: string | null;
  /** That command's exit code, if it had ended. */
  exit_code: number | null;
  /** The client or the subagent that asked for it, if it gave a name. */
  agent: string | null;
  /** Whether a background process made it. */
  in_background: boolean;
  /** The first of its paths. */
  paths: Array<string>;
  /** How many paths it has in all. */
  path_count: number;
  /** Whether it has been undone. */
  undone: boolean;
}

/** From `list_changes`. */
export interface Changes {
  /** The newest first. */
  changes: Array<Change>;
}

/** A commit. */
export interface Commit {
  /** Its short id. */
  id: string;
  /** The author's name. */
  author: string;
  /** When it was written. */
  time: string;
  /** The first line of its message. */
  subject: string;
}

/** From `git_log` and `git_commit`. */
export interface Commits {
  /** The newest first. */
  commits: Array<Commit>;
}

/** From `glob`, `list_directory` and `tree`. */
export interface Entries {
  /** What was found. */
  entries: Array<Entry>;
  /** How many there are, with those that were not kept. */
  total: number;
}

/** A file, a directory or a link. */
export interface Entry {
  /** Where it is. */
  path: string;
  /** `file`, `directory`, `link` or `special`. */
  kind: string;
  /** A file's bytes. Only `list_directory` gives it. */
  size: number | null;
}

/** A page that a search found. */
export interface Hit {
  /** Its title. */
  title: string;
  /** Its address. */
  url: string;
  /** A part of its text. */
  snippet: string;
}

/** From `web_search`. */
export interface Hits {
  /** The best first. */
  hits: Array<Hit>;
}

/** From `read_file`. */
export interface Lines {
  /** The file. */
  path: string;
  /** The number of the first of `lines`. */
  first_line: number;
  /** The lines, without their endings. A very long one is cut, and ends in `…`. */
  lines: Array<string>;
  /** How many lines the file has, if it was read to the end. */
  total_lines: number | null;
}

/** A matching line. */
export interface Match {
  /** The file. */
  path: string;
  /** The line's number. */
  line: number;
  /** The line. A very long one is cut, and marked with `…`. */
  text: string;
}

/** From `grep_files` and `git_grep`. */
export interface Matches {
  /** The matching lines, without context. Empty in the modes `files` and `count`. */
  matches: Array<Match>;
  /** The files that match. */
  files: Array<string>;
  /** How many lines match in each of `files`. Empty in the mode `files`. */
  counts: Array<number>;
  /** False if the search found more than it kept. */
  complete: boolean;
}

/** How one file changed. */
export interface Patch {
  /** The file. */
  path: string;
  /** `modified`, `added`, `deleted`, `renamed` or `conflicted`. */
  kind: string;
  /** Lines added. */
  added: number;
  /** Lines removed. */
  removed: number;
  /** The unified diff without its header. Empty for a binary or withheld file, and with `stat`. */
  hunks: string;
}

/** From `git_diff`. */
export interface Patches {
  /** One for each file. */
  patches: Array<Patch>;
}

/** A failed test, or a linter's finding. */
export interface Problem {
  /** The file, if one was named. */
  path: string | null;
  /** The line in that file. */
  line: number | null;
  /** The test's name. Empty for a finding. */
  name: string;
  /** What is wrong. */
  message: string;
}

/** From `lint`. */
export interface Problems {
  /** What the linter found. */
  problems: Array<Problem>;
}

/** A background process. */
export interface Process {
  /** What the other process tools take. */
  id: string;
  /** Its process id. */
  pid: number;
  /** How it was started. */
  command: string;
  /** Absent while it runs. */
  exit_code: number | null;
}

/** From `process_start` and `process_list`. */
export interface Processes {
  /** The one that was started, or all of them. */
  processes: Array<Process>;
}

/** From `http_request`. */
export interface Response {
  /** The HTTP status. */
  status: number;
  /** Names and values, in order. */
  headers: Array<[string, string]>;
  /** The body as text. Empty if it is binary. */
  body: string;
}

/** From the tools that run a command or a snippet, or read a background process. */
export interface Run {
  /** Absent while the process runs. */
  exit_code: number | null;
  /** The signal that ended it, such as `SIGSEGV`. */
  signal: string | null;
  /** What it printed. */
  stdout: string;
  /** What it printed as errors. */
  stderr: string;
  /** The id of the process that `background` started, or that the command goes on as. */
  process: string | null;
}

/** From `git_status`. */
export interface Status {
  /** Absent when HEAD is detached. */
  branch: string | null;
  /** Paths with changes that the next commit will hold. */
  staged: Array<string>;
  /** Tracked paths with other changes. */
  unstaged: Array<string>;
  /** Paths that git does not track. */
  untracked: Array<string>;
  /** Paths with a conflict to resolve. */
  conflicted: Array<string>;
}

/** A definition in source code. */
export interface Symbol {
  /** The file. */
  path: string;
  /** Its name, with `.` between the parts. */
  name: string;
  /** Its heading, on one line. */
  signature: string;
  /** Where it starts. */
  first_line: number;
  /** Where it ends. */
  last_line: number;
}

/** From `outline`, `parse_ruby` and `find_symbol`. */
export interface Symbols {
  /** The definitions. */
  symbols: Array<Symbol>;
}

/** How many tests ended in each way. */
export interface TestCounts {
  /** Tests that passed. */
  passed: number;
  /** Tests that failed. */
  failed: number;
  /** Tests that did not run. */
  skipped: number;
  /** Failures outside any test, or in setting one up. */
  errors: number;
}

/** From the tools that run tests. */
export interface Tests {
  /** Whether the run counts as passed. A run that found no tests does not. */
  ok: boolean;
  /** Absent if the runner printed none. */
  counts: TestCounts | null;
  /** Each failed test. */
  failures: Array<Problem>;
}

/** The data of a built-in tool whose result is only text. */
export interface Text {
  /** The whole text, without the notes and before any cut for the token budget. */
  text: string;
}

/** From `csv_read` and the query tools. */
export interface Values {
  /** The rows, or the results of the query. */
  values: Array<unknown>;
}
