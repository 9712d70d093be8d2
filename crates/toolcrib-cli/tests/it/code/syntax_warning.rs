use serde_json::json;

use crate::support::{Workspace, assert_contains};

const WARNING: &str = "possible syntax error";

#[test]
fn what_would_crash_a_grammar_does_not_end_the_server() {
    let workspace = Workspace::new();
    let mut server = workspace.serve(&["--exec"]);
    let indented: String = (0..600).map(|level| format!("{}if f'{{x}}':\n", " ".repeat(level))).collect();
    let heredocs = |first: usize| format!("f(<<{}{})\n", "A".repeat(first), ", <<B".repeat(210));
    let mut files =
        vec![("a.py", indented), ("a.js", "[".repeat(100_000)), ("a.rb", format!("x = <<{}\n", "A".repeat(300)))];
    files.extend((1..=5).map(|first| ("b.rb", heredocs(first))));
    for (path, content) in files {
        server.ok("write_file", json!({"path": path, "content": content}));
    }
    assert_contains(&server.ok("write_file", json!({"path": "c.py", "content": "def f(:\n"})), WARNING);
}
