use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_long_string_after_a_shift_is_no_heredoc() {
    let workspace = Workspace::with(&[("a.rb", &format!("def a\n  out <<\"{}\"\nend\n", "x".repeat(300)))]);
    assert_contains(&workspace.tools().ok("outline", json!({"path": "a.rb"})), "1-3 def a");
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let workspace = Workspace::new();
    workspace.write("big.py", vec![b'\n'; 17 << 20]);
    assert_contains(&workspace.tools().fails(ErrorCode::TooLarge, "outline", json!({"path": "big.py"})), "16 MiB");
}
