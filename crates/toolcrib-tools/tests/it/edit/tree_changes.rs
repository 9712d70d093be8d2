use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_move_replaces_nothing_unless_told_to() {
    let workspace = Workspace::with(&[("a", "A"), ("b", "B"), ("d/x", "X")]);
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    let refused = |code, source: &str, destination: &str| {
        tools.fails(code, "move_file", json!({"source": source, "destination": destination}))
    };
    assert_contains(&refused(AlreadyExists, "a", "b"), "overwrite");
    assert_contains(&refused(AlreadyExists, "a", "d"), "d/a");
    refused(BadPath, "d", "d/inside");
    refused(BadPath, "a", "new/");
    tools.fails(BadPath, "write_file", json!({"path": "new/.", "content": "x"}));
    refused(NoChange, "a", "./a");
    refused(NotFound, "missing", "c");
    refused(PathDenied, ".", "elsewhere");
    assert_eq!(workspace.snapshot(), before);
    tools.ok("move_file", json!({"source": "a", "destination": "b", "overwrite": true}));
    tools.ok("move_file", json!({"source": "d", "destination": "new/parent/d"}));
    assert_eq!((workspace.text("b"), workspace.text("new/parent/d/x")), ("A".into(), "X".into()));
}

#[test]
fn a_move_crosses_file_systems() {
    let workspace = Workspace::with(&[("d/sub/x", "X")]);
    let Ok(other) = tempfile::tempdir_in("/dev/shm") else { return toolcrib_testing::skip("there is no /dev/shm") };
    let (before, tools) = (workspace.snapshot(), workspace.tools_with(json!({"extra_write_roots": [other.path()]})));
    tools.ok("move_file", json!({"source": "d", "destination": other.path().join("d")}));
    assert_eq!(std::fs::read_to_string(other.path().join("d/sub/x")).unwrap(), "X");
    assert!(workspace.snapshot().is_empty());
    tools.ok("undo", json!({}));
    assert_eq!((workspace.snapshot(), other.path().read_dir().unwrap().count()), (before, 0));
}

#[test]
fn a_delete_takes_a_link_and_never_a_root() {
    let workspace = Workspace::with(&[("d/x", "X")]);
    workspace.link("link", "d");
    let tools = workspace.tools();
    assert_contains(&tools.fails(BadPath, "delete_file", json!({"path": "d"})), "recursive");
    for root in ["", ".", "d/..", workspace.root.to_str().unwrap()] {
        tools.fails(PathDenied, "delete_file", json!({"path": root, "recursive": true}));
    }
    tools.ok("delete_file", json!({"path": "link/", "recursive": true}));
    assert_eq!(workspace.text("d/x"), "X");
    tools.ok("delete_file", json!({"path": "d", "recursive": true}));
    assert!(workspace.snapshot().is_empty());
}

#[test]
fn making_a_directory_twice_is_no_error() {
    let workspace = Workspace::with(&[("file", "")]);
    let tools = workspace.tools();
    assert_eq!(tools.ok("create_directory", json!({"path": "a/b"})), "Created a/b\n[change chg_1]");
    assert_contains(&tools.ok("create_directory", json!({"path": "a/b"})), "already exists");
    tools.fails(AlreadyExists, "create_directory", json!({"path": "file"}));
    tools.fails(BadPath, "create_directory", json!({"path": "file/inside"}));
}
