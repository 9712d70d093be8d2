// A method for each tool. Written by scripts/generate.py from the tools' definitions.

import type * as args from "./args.js";
import type * as data from "./data.js";
import type { CallOptions, Result } from "./results.js";

/** An id that is given but empty is from a call that changed nothing, so it must undo nothing. */
function withChangeIds(given: object | undefined, keys: string[]): object {
  const empty = Object.entries(given ?? {}).filter(([key, id]) => keys.includes(key) && !id);
  return { ...given, ...Object.fromEntries(empty.map(([key]) => [key, "none"])) };
}

export abstract class Methods {
  abstract call<Data>(name: string, given?: object, options?: CallOptions): Promise<Result<Data>>;

  /** Read a text, PDF, DOCX or notebook file. */
  readFile(given: args.ReadFile, options?: CallOptions): Promise<Result<data.Lines>> {
    return this.call("read_file", given, options);
  }

  /** List one directory, with kinds and sizes. */
  listDirectory(given?: args.ListDirectory, options?: CallOptions): Promise<Result<data.Entries>> {
    return this.call("list_directory", given, options);
  }

  /** Show a directory tree, without ignored files. */
  tree(given?: args.Tree, options?: CallOptions): Promise<Result<data.Entries>> {
    return this.call("tree", given, options);
  }

  /** Find files by name. */
  glob(given: args.Glob, options?: CallOptions): Promise<Result<data.Entries>> {
    return this.call("glob", given, options);
  }

  /** Search file contents by regex (Rust syntax). */
  grepFiles(given: args.GrepFiles, options?: CallOptions): Promise<Result<data.Matches>> {
    return this.call("grep_files", given, options);
  }

  /** Look at an image (PNG, JPEG, GIF, WebP), or load audio or video. */
  readMediaFile(given: args.ReadMediaFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("read_media_file", given, options);
  }

  /** Page or search a truncated result or a log. */
  readOutput(given: args.ReadOutput, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("read_output", given, options);
  }

  /** Create or overwrite a file, making its directories. An existing one keeps its encoding and line endings. */
  writeFile(given: args.WriteFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("write_file", given, options);
  }

  /**
   * Replace text that occurs exactly once in a file. Keeps its encoding and line endings. In a notebook, a `# %%`
   * line starts a cell.
   */
  editFile(given: args.EditFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("edit_file", given, options);
  }

  /** Make several edits to one file, all or nothing. */
  multiEdit(given: args.MultiEdit, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("multi_edit", given, options);
  }

  /** Replace text in every matching file, as one change. */
  replaceInFiles(given: args.ReplaceInFiles, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("replace_in_files", given, options);
  }

  /** Apply a patch to any number of files, all or nothing. Hunks are found by context, so line numbers may be off. */
  applyPatch(given: args.ApplyPatch, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("apply_patch", given, options);
  }

  /** Create a directory and its parents. */
  createDirectory(given: args.CreateDirectory, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("create_directory", given, options);
  }

  /** Move or rename a file or directory. */
  moveFile(given: args.MoveFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("move_file", given, options);
  }

  /** Delete a file, link or directory. It can be undone. */
  deleteFile(given: args.DeleteFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("delete_file", given, options);
  }

  /** List the changes that undo can take back, newest first. */
  listChanges(given?: args.ListChanges, options?: CallOptions): Promise<Result<data.Changes>> {
    return this.call("list_changes", given, options);
  }

  /** Take back a change by a file tool, a command or git. */
  undo(given?: args.Undo, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("undo", withChangeIds(given, ["id", "since"]), options);
  }

  /**
   * List a file's classes, functions and other definitions with signatures and line ranges. Ruby, Python, Rust,
   * Go, JS, TS, Java, C, C++, Markdown, notebooks.
   */
  outline(given: args.Outline, options?: CallOptions): Promise<Result<data.Symbols>> {
    return this.call("outline", given, options);
  }

  /** Outline a file as Ruby, whatever its name: modules, classes, methods and constants with line ranges. */
  parseRuby(given: args.ParseRuby, options?: CallOptions): Promise<Result<data.Symbols>> {
    return this.call("parse_ruby", given, options);
  }

  /** Find where a class, function, type or constant is defined. */
  findSymbol(given: args.FindSymbol, options?: CallOptions): Promise<Result<data.Symbols>> {
    return this.call("find_symbol", given, options);
  }

  /** Query JSON. Comments are fine; JSON Lines form an array. */
  jsonQuery(given?: args.JsonQuery, options?: CallOptions): Promise<Result<data.Values>> {
    return this.call("json_query", given, options);
  }

  /** Query YAML, as JSON. Several documents form an array. */
  yamlQuery(given?: args.YamlQuery, options?: CallOptions): Promise<Result<data.Values>> {
    return this.call("yaml_query", given, options);
  }

  /** Query TOML, as JSON. */
  tomlQuery(given?: args.TomlQuery, options?: CallOptions): Promise<Result<data.Values>> {
    return this.call("toml_query", given, options);
  }

  /** Read CSV, TSV or xlsx as JSON rows. Values are text, but `query` sees numeric columns as numbers. */
  csvRead(given: args.CsvRead, options?: CallOptions): Promise<Result<data.Values>> {
    return this.call("csv_read", given, options);
  }

  /** Write a CSV or TSV file, or append to one in its own dialect. */
  csvWrite(given: args.CsvWrite, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("csv_write", given, options);
  }

  /** Show the branch, and staged, unstaged and untracked files. */
  gitStatus(given?: args.GitStatus, options?: CallOptions): Promise<Result<data.Status>> {
    return this.call("git_status", given, options);
  }

  /** Show changes as a patch: by default unstaged ones and untracked files. */
  gitDiff(given?: args.GitDiff, options?: CallOptions): Promise<Result<data.Patches>> {
    return this.call("git_diff", given, options);
  }

  /** List commits, newest first. */
  gitLog(given?: args.GitLog, options?: CallOptions): Promise<Result<data.Commits>> {
    return this.call("git_log", given, options);
  }

  /** Show a commit with its patch, or with `path` that file as it was then. */
  gitShow(given?: args.GitShow, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("git_show", given, options);
  }

  /** Show the commit that last changed each line of a file. */
  gitBlame(given: args.GitBlame, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("git_blame", given, options);
  }

  /** Search tracked files, now or at a commit. */
  gitGrep(given: args.GitGrep, options?: CallOptions): Promise<Result<data.Matches>> {
    return this.call("git_grep", given, options);
  }

  /** List branches with their upstreams, ahead and behind. `*` is the current one. */
  gitBranch(given?: args.GitBranch, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("git_branch", given, options);
  }

  /** Stage changes, deletions included, for git_commit. */
  gitAdd(given: args.GitAdd, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("git_add", given, options);
  }

  /** Commit `paths`, `all` or what is staged, as the user. */
  gitCommit(given: args.GitCommit, options?: CallOptions): Promise<Result<data.Commits>> {
    return this.call("git_commit", given, options);
  }

  /** Switch to a branch or commit. Never discards local changes. */
  gitCheckout(given: args.GitCheckout, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("git_checkout", given, options);
  }

  /** Run one allowlisted program. No shell: no pipes, redirects, globs or variables. */
  bash(given: args.Bash, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("bash", given, options);
  }

  /** Run a shell line. Each call is a new shell, and what it starts ends with it. */
  shell(given: args.Shell, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("shell", given, options);
  }

  /** Start an allowlisted program in the background, without a shell. Returns its id. */
  processStart(given: args.ProcessStart, options?: CallOptions): Promise<Result<data.Processes>> {
    return this.call("process_start", given, options);
  }

  /** Read a background process's status and new output. */
  processOutput(given: args.ProcessOutput, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("process_output", given, options);
  }

  /** Type into a background process. Returns its answer. */
  processInput(given: args.ProcessInput, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("process_input", given, options);
  }

  /** List the background processes. */
  processList(given?: Record<string, never>, options?: CallOptions): Promise<Result<data.Processes>> {
    return this.call("process_list", given, options);
  }

  /** End a background process and all that it started. Returns its last output. */
  processKill(given: args.ProcessKill, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("process_kill", given, options);
  }

  /** Run Python in a throw-away sandbox with no network or workspace. Print what you need. */
  runPython(given: args.RunPython, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("run_python", given, options);
  }

  /** Run Ruby in a throw-away sandbox with no network or workspace. Print what you need. */
  runRuby(given: args.RunRuby, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("run_ruby", given, options);
  }

  /** Compile and run Rust (std only) in a throw-away sandbox with no network or workspace. */
  runRust(given: args.RunRust, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("run_rust", given, options);
  }

  /** Run the project's tests. Gives the counts and explains each failure. */
  runTests(given?: args.RunTests, options?: CallOptions): Promise<Result<data.Tests>> {
    return this.call("run_tests", given, options);
  }

  /** Run Python tests with pytest, or unittest without it. */
  pythonTests(given?: args.PythonTests, options?: CallOptions): Promise<Result<data.Tests>> {
    return this.call("python_tests", given, options);
  }

  /** Lint and type-check the project, or a file or directory. */
  lint(given?: args.Lint, options?: CallOptions): Promise<Result<data.Problems>> {
    return this.call("lint", given, options);
  }

  /** Format the files changed in this session, or a file or directory. */
  format(given?: args.Format, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("format", given, options);
  }

  /** Manage a Ruby project's gems with Bundler. */
  bundle(given: args.Bundle, options?: CallOptions): Promise<Result<data.Run>> {
    return this.call("bundle", given, options);
  }

  /** Fetch a web page's main content, without running scripts. JSON and text come as they are, PDF as text. */
  webFetch(given: args.WebFetch, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("web_fetch", given, options);
  }

  /** Make an HTTP request and get the status, headers and raw body. For APIs; to read a page use web_fetch. */
  httpRequest(given: args.HttpRequest, options?: CallOptions): Promise<Result<data.Response>> {
    return this.call("http_request", given, options);
  }

  /** Save a URL to a file. If it fails, nothing is written. */
  downloadFile(given: args.DownloadFile, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("download_file", given, options);
  }

  /** Search the web. Gives titles, URLs, dates and snippets. */
  webSearch(given: args.WebSearch, options?: CallOptions): Promise<Result<data.Hits>> {
    return this.call("web_search", given, options);
  }

  /** Look up a Ruby gem: latest versions, licence, links and dependencies. */
  gem(given: args.Gem, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("gem", given, options);
  }

  /**
   * Evaluate arithmetic exactly: + - * / // % ^ !, pi, e, and functions such as sqrt, ln, log(x,base), sin
   * (radians), round(x,places), min, gcd, comb.
   */
  calculator(given: args.Calculator, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("calculator", given, options);
  }

  /** The current date and time, or convert, shift or format a given one. */
  dateTime(given?: args.DateTime, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("date_time", given, options);
  }

  /** A unified diff of two texts (not paths). */
  diff(given: args.Diff, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("diff", given, options);
  }

  /** Replace your todo list, to plan and track a task of several steps. */
  todoWrite(given?: args.TodoWrite, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("todo_write", given, options);
  }

  /** Write down your reasoning before you act. It looks nothing up and changes nothing. */
  think(given: args.Think, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("think", given, options);
  }

  /** List the skills: written instructions for particular kinds of task. */
  listSkills(given?: Record<string, never>, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("list_skills", given, options);
  }

  /** Load a skill's instructions and the names of its files. */
  loadSkill(given: args.LoadSkill, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("load_skill", given, options);
  }

  /** Read one of a skill's text files. */
  readSkillResource(given: args.ReadSkillResource, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("read_skill_resource", given, options);
  }

  /**
   * Call a tool that you are writing, as it is on disk now. Each public function, with type hints and a
   * docstring, in the tools directory's FILE.py is the tool FILE__function. An unknown name shows the directory
   * and an example.
   */
  toolTry(given: args.ToolTry, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("tool_try", given, options);
  }

  /**
   * Check the tools that you wrote, run their test_* functions, and publish them as a new version. The files that
   * tools.toml lists (offer = ["notes.py"]) are offered from then on.
   */
  toolPublish(given: args.ToolPublish, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("tool_publish", given, options);
  }

  /** List the published versions of the authored tools, newest first. */
  toolVersions(given?: args.ToolVersions, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("tool_versions", given, options);
  }

  /** Publish an earlier version of the authored tools again. Their data and the working copy stay as they are. */
  toolRollback(given: args.ToolRollback, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("tool_rollback", given, options);
  }

  /**
   * Hand a task to a subagent with your tools and a fresh context, and get its answer. Tasks in one turn run in
   * parallel.
   */
  task(given: args.Task, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("task", given, options);
  }

  /** Define a subagent for later `task` calls. */
  createSubagent(given: args.CreateSubagent, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("create_subagent", given, options);
  }

  /** Show, merge or drop the work in a task's fork. */
  forks(given: args.Forks, options?: CallOptions): Promise<Result<data.Text>> {
    return this.call("forks", given, options);
  }
}
