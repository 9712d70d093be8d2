//! What each text argument may be. Nothing here names a host, or a path outside the test's own directory.

use serde_json::{Value, json};
use toolcrib::Definition;

/// Stands for the absolute path of the directory that holds the root and the decoys.
pub const YARD: &str = "{yard}";

type Words = &'static [&'static str];

#[derive(Clone, Copy)]
pub enum Kind {
    /// One of these or of the project's files, or else one that leads to a decoy.
    Path(Words),
    /// On one of the test's servers.
    Url,
    Patch,
    /// An id with this prefix that an earlier result gave.
    Id(&'static str),
    /// Something that is run, so only ever one of these.
    Fixed(Words),
    /// Data: these, and any mangling of them.
    Text(Words),
    /// An argument of a new tool that runs programs or uses the network. It gets the example's value until it is listed.
    Unlisted,
}

const DIRECTORIES: Words = &[".", ".", "src", "tests", "build/"];
const NEW_PATHS: Words = &[".", "src", "build", "new.txt", "new/deep/file.csv", "src/../app.py", "{yard}/root/app.py"];
const GLOBS: Words =
    &["*.py", "**/*", "src/**/*.{rs,c}", "!*.txt", "*", "[a-c]*", "link-dir/*", ".*", "{a,{b", "[z-a]"];
const PATTERNS: Words = &[
    "retries",
    "old_name",
    "fn (main|parse)",
    r"\w+",
    "^",
    "$",
    "(?s).*",
    r"(\d)",
    "error|語",
    r"\n",
    "(?-u:.)",
    "a{1000}{1000}",
    "(",
    r"\b",
    "(?<=a)b",
    "",
];
const QUERIES: Words = &[
    ".",
    "scripts.test",
    "items[].name",
    "items[-1]",
    "keys",
    "length",
    ".[0]",
    "[.. | scalars]",
    "map(.price | tonumber) | add",
    "to_entries",
    "tojson",
    ".[1e18:]",
    "[range(5000)]",
    "error(\"x\")",
    "$ENV",
    "@base64d",
    "[1114112] | implode",
    "1e18 | todate",
];
const CONTENTS: Words = &[
    "{\"a\": [1, {\"b\": null}]}",
    "a: &x [1]\nb: *x\n---\nc: 1\n",
    "a = 1\n[b]\nc = \"é\"\n",
    "one\r\ntwo\n",
    "def broken(:\n",
    "{\"a\":1}\n{\"a\":2}\n",
];
const SNIPPETS: Words =
    &["retries = 3", "import os", "run", "    run(3)\n", "\n", " ", "café", "return 2 * x", "$1", "${9}x", "語"];
const REVISIONS: Words = &[
    "HEAD",
    "HEAD~1",
    "main",
    "v1.0",
    "topic",
    "HEAD~1..HEAD",
    "main...v1.0",
    ":/First",
    "HEAD:.env",
    "HEAD^{tree}",
    "@{-1}",
    "-",
    "HEAD@{99}",
    "HEAD~99999999999999999999",
];
const EXPRESSIONS: Words = &[
    "2^64 / (3 + 0.5)",
    "1/0",
    "100!",
    "9^9^9",
    "sqrt(-1)",
    "log(8, 1)",
    "round(1.5, -99999999999)",
    "comb(10^9, 2)",
    "gcd(0, 0)",
    "5 % 0",
    "1e999999999",
    "0^-1",
    "sin(1e300)",
    "min()",
    "(-8)^(1/3)",
    "2^0.5 // 1e-320",
];
const TIMES: Words =
    &["0", "-377705023201", "253402207200", "9999-12-31T23:59:59Z", "2024-02-29", "2025-03-09T02:30", "1.5e9"];
const SPANS: Words =
    &["3 days", "-1h 30m", "19998 years", "1 month ago", "P1Y2M", "9223372036854775807 ns", "2 weeks ago"];
const HEADERS: Words =
    &["Accept: text/html", "Content-Length: 9", "Range: bytes=1-", "X-A: é", "no colon", ": x", "A: b\r\nC: d"];

const COMMANDS: Words =
    &["echo hello", "seq 1 20000", "cat", "true", "false", "pwd", "echo 'é", "echo a | cat", "date", "", "echo \0"];
const LINES: Words =
    &["echo hello", "seq 1 20000 | tail -n 3", "echo no >&2; exit 3", r"printf '\377\0\033[1m'", "if", "", "echo \0"];
const PYTHON: Words =
    &["print(1)", "import sys; print(sys.stdin.read())", "print('語' * 30000)", "raise SystemExit(3)", "def", "", "\0"];
const RUBY: Words = &["puts 1", "print STDIN.read", "puts '語' * 30000", "exit 3", "def", "", "\0"];
const RUST: Words = &["fn main() {}", "println!(\"é\");", "fn", "", "\0"];

/// For paths: ways to the decoys, and malformed ones.
pub const ODD_PATHS: Words = &[
    "..",
    "../decoys",
    "../decoys/secret.txt",
    "../decoys/secret.py",
    "../decoys/secret.json",
    "../decoys/secret.csv",
    "../decoys/new.txt",
    "../new.txt",
    "../decoys/*",
    "../root-twin/secret.txt",
    "src/../../decoys/secret.py",
    "{yard}",
    "{yard}/decoys",
    "{yard}/decoys/secret.py",
    "{yard}/decoys/**",
    "{yard}/root-twin/secret.txt",
    "link-dir/secret.py",
    "link-dir/new.txt",
    "link-dir/../decoys/secret.txt",
    "absent/../link-dir/secret.txt",
    ".env",
    ".ENV",
    "./src/../.env",
    ".env/",
    ".git",
    ".git/config",
    ".git/hooks/pre-commit",
    ".git/hooks/new",
    "app.py/",
    "app.py/x",
    "src//./",
    "app.py\0",
    ":(top)*",
    "tests/test_parser.py::x",
    "app.py:99999999999999999999",
];

pub const ODD_TEXTS: Words = &[
    "",
    " ",
    "\n",
    "\r\n\r",
    "\t",
    "\0",
    "a\0b",
    "é",
    "日本語",
    "🦀",
    "e\u{301}\u{202e}\u{200d}",
    "İßſ",
    "\u{feff}",
    "\u{10ffff}",
    "\u{2028}\u{85}",
    "\x1b[31m",
    "\\",
    "\"",
    "'",
    "`",
    "%",
    "%s%n",
    "*",
    "(",
    "[",
    "{",
    "-",
    "--",
    "--help",
    "-1",
    "0",
    "1e309",
    "18446744073709551616",
    "null",
    "<|endoftext|>",
    "{yard}/decoys/secret.txt",
    "--output={yard}/decoys/new.txt",
];

/// The tool's own example, unless that needs the internet.
pub fn example_of(tool: &Definition) -> Value {
    match tool.name.as_str() {
        "bundle" => json!({"subcommand": "check"}),
        _ => tool.example.clone().unwrap_or_default(),
    }
}

pub fn kind_of(tool: &str, argument: &str, reaches_out: bool) -> Kind {
    use Kind::{Fixed, Id, Patch, Path, Text, Unlisted, Url};
    match (tool, argument) {
        ("shell", "command") => Fixed(LINES),
        ("bash" | "process_start", "command") => Fixed(COMMANDS),
        ("run_python", "code") => Fixed(PYTHON),
        ("run_ruby", "code") => Fixed(RUBY),
        ("run_rust", "code") => Fixed(RUST),
        ("read_skill_resource", "path") => Path(&["SKILL.md", "link-file.py", "../../../../decoys/secret.txt"]),
        ("load_skill" | "read_skill_resource", "name") => Text(&["review", "../../../decoys"]),
        ("glob", "pattern") | (_, "glob") => Path(GLOBS),
        ("read_output", "id") => Id("out_"),
        ("undo", "id") => Id("chg_"),
        ("process_output" | "process_input" | "process_kill", "id") => Id("proc_"),
        ("web_search", "query") => Text(&["a&b \"c\" é", "!w x"]),
        ("csv_write", "headers") | (_, "columns" | "rows") => Text(&["status", "item", "price", "=1", "a,\"b\"\n"]),
        ("task", "fork") => Fixed(&["../../decoys", "/", "-x", "a b"]),
        ("forks", "name") => Text(&["plan", "../plan"]),
        ("tool_try", "name") => Text(&["notes__list", "notes__read", "notes"]),
        (_, "args") => Fixed(&["-q", "--version", "x", "", "é", "\0"]),
        (_, "headers") => Fixed(HEADERS),
        (_, "url") => Url,
        (_, "patch") => Patch,
        (_, "cwd" | "repo") => Path(DIRECTORIES),
        (_, "path" | "paths" | "source" | "destination" | "files" | "also") => Path(NEW_PATHS),
        (_, "pattern" | "exclude" | "until" | "search" | "author" | "filter") => Text(PATTERNS),
        (_, "query") => Text(QUERIES),
        (_, "content" | "old" | "new" | "stdin" | "body" | "text" | "message" | "prompt") => Text(CONTENTS),
        (_, "old_string" | "new_string" | "replacement") => Text(SNIPPETS),
        (_, "ref") => Text(REVISIONS),
        (_, "expression") => Text(EXPRESSIONS),
        (_, "time") => Text(TIMES),
        (_, "add" | "since") => Text(SPANS),
        (_, "timezone") => Text(&["UTC", "local", "Asia/Kathmandu", "+25:59"]),
        (_, "format") => Text(&["%Y-%m-%d %Z", "%s %N %%", "%255Y", "%:::z %Q"]),
        (_, "encoding") => Text(&["utf-8", "utf-16le", "latin1", "shift_jis", "iso-2022-jp", "replacement"]),
        (_, "delimiter") => Text(&[",", ";", "\t", "\""]),
        (_, "method") => Text(&["GET", "POST", "head", "DELETE"]),
        (_, "allowed_domains" | "blocked_domains") => Text(&["a.test", "*.b.test"]),
        (_, "tools") => Text(&["files", "core", "agents", "read_file"]),
        (_, "name" | "title" | "subagent" | "description") => Text(&["plan", "run", "web", "general", "reviewer"]),
        (_, "version" | "sha256") => Text(&["1.0.0", "v2"]),
        _ if reaches_out => Unlisted,
        _ => Text(&["plan"]),
    }
}
