use serde_json::json;
use toolcrib::ErrorCode;

use crate::support::{Workspace, assert_contains};

const LEVELS: usize = 100_000;

#[test]
fn deep_nesting_costs_only_its_own_call() {
    let workspace = Workspace::with(&[("fine.py", "def ok(): pass\n")]);
    workspace.write("deep.rs", "mod a {".repeat(LEVELS) + &"}".repeat(LEVELS));
    workspace.write("deep.js", format!("function f() {{ return {}1{} }}", "[".repeat(LEVELS), "]".repeat(LEVELS)));
    workspace.write("open.py", format!("def f(): pass\nx = {}", "(".repeat(LEVELS)));
    workspace.write("deep.md", format!("# Top\n{} x\n", ">".repeat(LEVELS)));
    let mut server = workspace.serve(&[]);
    assert_contains(&server.fails(ErrorCode::TooLarge, "outline", json!({"path": "deep.rs"})), "100 levels");
    assert_eq!(server.ok("outline", json!({"path": "deep.js"})), "1 function f()");
    assert_contains(&server.ok("outline", json!({"path": "open.py"})), "1 def f()");
    assert_eq!(server.ok("outline", json!({"path": "deep.md"})), "1-2 # Top");
    assert_eq!(server.ok("outline", json!({"path": "fine.py"})), "1 def ok()");
}
