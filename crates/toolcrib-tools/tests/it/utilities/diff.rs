use serde_json::json;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn gives_a_unified_diff() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let changed = tools.ok("diff", json!({"old": "a\nb\nc\nd\n", "new": "a\nb\nX\nd\n", "context": 1}));
    assert_eq!(changed.trim_end(), "--- old\n+++ new\n@@ -2,3 +2,3 @@\n b\n-c\n+X\n d");
    assert_contains(&tools.ok("diff", json!({"old": "", "new": "a\n"})), "\n+a");
    assert_eq!(tools.ok("diff", json!({"old": "a", "new": "a"})), "The texts are identical.");
    assert_contains(&tools.ok("diff", json!({"old": "a\r\n", "new": "a\n"})), "only in line endings");
}
