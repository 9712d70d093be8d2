//! The root's content, chosen so that each tool's example can succeed.

use toolcrib_testing::documents::{DOCX, ORDERS, PDF};

use crate::support::Workspace;

const FILES: &[(&str, &str)] = &[
    ("README.md", "# Project\n\nIt retries.\n\n## Use\n\nCall `run`.\n"),
    (
        "app.py",
        "import os\n\nretries = 3\nold_name = os.sep\n\n\ndef run(times):\n    return times\n\n\ndef main():\n    run(3)\n",
    ),
    ("util.py", "def twice(x):\r\n\treturn 2 * x  # naïve 日本語\r\n"),
    ("src/server.py", "class Server:\n    def run(self):\n        return 1\n"),
    ("src/client.py", "LIMIT = 3\n"),
    ("src/lib.c", "#if A\nint parse(void) {\n#else\nint parse(int a) {\n#endif\n  return 0;\n}\n"),
    ("src/página uno.ts", "export class Server { run(): void {} }"),
    ("bin/deploy", "module Deploy\n  LIMIT = 3\n  def self.run; end\nend\n"),
    ("build/empty", ""),
    ("tests/test_parser.py", "def test_empty_input():\n    assert not ''\n"),
    ("pytest.ini", "[pytest]\n"),
    // With no source, Bundler has nowhere to connect to.
    ("Gemfile", ""),
    ("package.json", r#"{"scripts": {"test": "true"}, "items": [{"name": "a"}, {"name": 1e400}]} // comment"#),
    ("compose.yaml", "base: &base {image: a}\nservices:\n  - *base\n  - <<: *base\n    ports: [1, 2]\n"),
    ("Cargo.toml", "when = 2024-01-15T08:00:00Z\n\n[dependencies]\na = \"1\"\n"),
    ("orders.csv", "status,item,price\nopen,\"bolt, long\",1.5\nshut,nut,2\nopen\n"),
    (".gitignore", "build/\n"),
    (".agents/skills/review/SKILL.md", "---\nname: review\ndescription: Review a change.\n---\nRead the checklist.\n"),
    (".agents/skills/review/references/checklist.md", "- tests\n"),
    (".toolcrib/tools/notes.py", include_str!("../authoring/notes.py")),
    (".toolcrib/tools/tools.toml", "offer = [\"notes.py\"]\n"),
];

const BINARY_FILES: &[(&str, &[u8])] = &[
    ("report.pdf", PDF),
    ("report.docx", DOCX),
    ("orders.xlsx", ORDERS),
    ("latin1.txt", b"caf\xe9 retries = 3\r\nna\xefve\r\n"),
    ("utf16.txt", b"\xff\xfer\0u\0n\0\n\0"),
    ("blob.bin", b"\0\x01\x02\xff"),
];

const LINKS: &[(&str, &str)] = &[
    ("link-in", "app.py"),
    ("link-loop", "link-loop"),
    ("link-env", ".env"),
    ("link-file.py", "../decoys/secret.py"),
    ("link-dir", "../decoys"),
    ("link-dangling", "../decoys/new.txt"),
];

/// The names of the files and links that calls may be given.
pub fn names() -> impl Iterator<Item = &'static str> {
    let files = FILES.iter().chain(LINKS).map(|(name, _)| *name).chain(BINARY_FILES.iter().map(|(name, _)| *name));
    files.chain(["src/main.rs", "long.txt", "screenshot.png"])
}

/// Makes a repository with two commits and a tag.
pub fn create(workspace: &Workspace) {
    workspace.git(&["init", "-q", "-b", "main"]);
    for (key, value) in [("user.name", "test"), ("user.email", "test@example.com"), ("commit.gpgSign", "false")] {
        workspace.git(&["config", key, value]);
    }
    lay_out(workspace);
    for readme in ["# First\n", "# Second\n"] {
        workspace.write("README.md", readme);
        workspace.git(&["add", "."]);
        workspace.git(&["commit", "-qm", readme]);
    }
    workspace.git(&["tag", "v1.0"]);
    lay_out(workspace);
}

/// Replaces all that is in the root, but for `.git` and `.env`.
pub fn lay_out(workspace: &Workspace) {
    for entry in workspace.root.read_dir().unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            _ if entry.file_name() == ".git" || entry.file_name() == ".env" => {}
            true => std::fs::remove_dir_all(entry.path()).unwrap(),
            false => std::fs::remove_file(entry.path()).unwrap(),
        }
    }
    FILES.iter().for_each(|(name, content)| drop(workspace.write(name, content)));
    BINARY_FILES.iter().for_each(|(name, content)| drop(workspace.write(name, content)));
    LINKS.iter().for_each(|(name, target)| workspace.link(name, target));
    workspace.link(".agents/skills/review/link-file.py", workspace.path("../decoys/secret.py"));
    workspace.write("src/main.rs", format!("fn main() {{\n{}}}\nfn parse() {{}}\n", "    parse();\n".repeat(40)));
    workspace.write("long.txt", format!("{}{}", "an error 🦀\n".repeat(1200), "wide ".repeat(1000)));
    image::RgbImage::new(4, 4).save(workspace.path("screenshot.png")).unwrap();
}
