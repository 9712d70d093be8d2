use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Ran, Workspace, assert_contains, have};

#[track_caller]
fn edited(before: &[u8], old: &str, new: &str) -> String {
    let workspace = Workspace::new();
    workspace.write("f", before);
    workspace.tools().ok("edit_file", json!({"path": "f", "old_string": old, "new_string": new}));
    workspace.bytes("f").escape_ascii().to_string()
}

#[test]
fn the_result_shows_the_diff_and_the_change() {
    let workspace = Workspace::with(&[("f", "1\n2\n3\n4\n5\n6\n7\n")]);
    let tools = workspace.tools();
    let diff = "f\n@@ -2,5 +2,5 @@\n 2\n 3\n-4\n+four\n 5\n 6\n";
    let trial = tools.ok("edit_file", json!({"path": "f", "old_string": "4", "new_string": "four", "dry_run": true}));
    assert_eq!(trial, format!("Would edit {diff}[dry run: nothing was changed]"));
    assert_eq!(
        tools.ok("edit_file", json!({"path": "f", "old_string": "4", "new_string": "four"})),
        format!("Edited {diff}[change chg_1]")
    );
}

#[test]
fn each_line_keeps_its_own_ending() {
    assert_eq!(edited(b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nnew\nb\nC\nd"), r"a\r\nnew\nb\nC\r\nd\n");
    assert_eq!(edited(b"a\r\nb", "b", "b\nc"), r"a\r\nb\r\nc");
    assert_eq!(edited(b"a\rb\r", "a\nb", "x\ny\nz"), r"x\ry\rz\r");
    assert_eq!(edited(b"a\r\nb\r\n", "a\nb", "a\r\nx\r\nb"), r"a\r\nx\r\nb\r\n");
    assert_eq!(edited(b"a\r\nb\r\n", "a\r\n", "a\n"), r"a\nb\r\n");
    assert_eq!(edited(b"a\nb\n", "a\r\nb", "x\r\ny"), r"x\ny\n");
}

#[test]
fn bytes_that_do_not_decode_stay_as_they_are() {
    assert_eq!(edited(b"\xc3\xa9\xc3\xa9 \xff x \xc3\xa9\n", "x", "y"), r"\xc3\xa9\xc3\xa9 \xff y \xc3\xa9\n");
    assert_eq!(edited(b"\xff\xfe\x00\xd8a\x00b\x00", "b", "c"), r"\xff\xfe\x00\xd8a\x00c\x00");
}

#[test]
fn white_space_may_differ_but_the_files_own_stays() {
    assert_eq!(edited(b"a  \nb\t\nc\n", "a\nb\nc", "a\nB\nc"), r"a  \nB\nc\n");
    assert_eq!(
        edited(b"    if a:\n        b\n", "if a:\n    b\n", "if a:\n    if c:\n        b\n"),
        r"    if a:\n        if c:\n            b\n"
    );
    assert_eq!(edited(b"x\n    a\n    b\n", "\ta\n\tb", "\ta\n\t\tdeep\n\tb"), r"x\n    a\n        deep\n    b\n");
    let workspace = Workspace::with(&[("f", "foobar\n  a\n      b\n  c\n"), ("twice", "\ta\n\tb\n\n\t\ta\n\t\tb\n")]);
    let tools = workspace.tools();
    tools.fails(EditFailed, "edit_file", json!({"path": "f", "old_string": "foo ", "new_string": "x"}));
    tools.fails(EditFailed, "edit_file", json!({"path": "f", "old_string": "a\nb\nc", "new_string": "x"}));
    tools.fails(Ambiguous, "edit_file", json!({"path": "twice", "old_string": "a\nb", "new_string": "x"}));
    assert_contains(
        &tools.ok("edit_file", json!({"path": "f", "old_string": "a\n    b", "new_string": "a\n    B"})),
        "ignoring indentation",
    );
}

#[test]
fn a_failure_teaches_the_retry() {
    let workspace = Workspace::with(&[("f", "x = 1\ndef run():\n    total = 2\nx = 1\n")]);
    let tools = workspace.tools();
    let fails =
        |code, old: &str| tools.fails(code, "edit_file", json!({"path": "f", "old_string": old, "new_string": "new"}));
    assert_contains(&fails(Ambiguous, "x = 1"), "2 times, at lines 1, 4");
    assert_contains(
        &fails(EditFailed, "def run():\n    total = 3"),
        "differs at line 3:\n2│def run():\n3│    total = 2",
    );
    assert_contains(&fails(EditFailed, "totals = 2"), "3│    total = 2");
    assert_contains(&fails(EditFailed, "2│def run():"), "line numbers");
    fails(NoChange, "new");
    fails(BadArguments, "");
}

#[test]
fn several_edits_are_all_or_nothing() {
    let workspace = Workspace::with(&[("f", "a a b\n")]);
    let tools = workspace.tools();
    let first = json!({"old_string": "a", "new_string": "c", "replace_all": true});
    let failing = json!([first, {"old_string": "a", "new_string": "d"}]);
    assert_contains(&tools.fails(EditFailed, "multi_edit", json!({"path": "f", "edits": failing})), "edit 2 of 2");
    assert_eq!(workspace.text("f"), "a a b\n");
    let as_text = json!([first, {"old_string": " c b", "new_string": ""}]).to_string();
    tools.ok("multi_edit", json!({"path": "f", "edits": as_text}));
    assert_eq!(workspace.text("f"), "c\n");
}

#[test]
fn links_owners_and_attributes_survive() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::with(&[("target", "old"), ("locked", "old")]);
    let (target, tools) = (workspace.path("target"), workspace.tools());
    workspace.link("link", "target");
    std::fs::hard_link(&target, workspace.path("twin")).unwrap();
    // Only root can give a file away, and only some file systems have attributes. Whatever was set must stay.
    let _ = std::os::unix::fs::chown(&target, Some(1234), Some(5678));
    let python = |line: &str| Ran::of(Command::new("python3").args(["-c", line]).current_dir(&workspace.root)).stdout;
    python("import os; os.setxattr('target', 'user.label', b'kept')");
    workspace.set_mode("target", 0o2750);
    let identity = || {
        let file = target.metadata().unwrap();
        (file.uid(), file.gid(), file.mode(), python("import os; print(os.getxattr('target', 'user.label'))"))
    };
    let before = identity();
    assert_contains(
        &tools.ok("edit_file", json!({"path": "link", "old_string": "old", "new_string": "new"})),
        "link is broken",
    );
    assert!(workspace.path("link").is_symlink());
    assert_eq!((workspace.text("target"), workspace.text("twin"), identity()), ("new".into(), "old".into(), before));

    workspace.set_mode("locked", 0o444);
    assert_contains(&tools.fails(PathDenied, "write_file", json!({"path": "locked", "content": "new"})), "read-only");
}

#[test]
fn a_write_keeps_the_files_habits_unless_told_otherwise() {
    let written = |before: &[u8], mut arguments: serde_json::Value| {
        let workspace = Workspace::new();
        workspace.write("f", before);
        arguments["path"] = json!("f");
        workspace.tools().ok("write_file", arguments);
        workspace.bytes("f").escape_ascii().to_string()
    };
    assert_eq!(written(b"a\r\nb\r\n", json!({"content": "a\nc\n"})), r"a\r\nc\r\n");
    assert_eq!(written(b"a\n", json!({"content": "a\r\nb\n"})), r"a\r\nb\n");
    assert_eq!(written(b"a\r\n", json!({"content": "b\r\n", "line_ending": "LF"})), r"b\n");
    assert_eq!(written(b"\xef\xbb\xbfa", json!({"content": "b"})), r"\xef\xbb\xbfb");
    assert_eq!(
        written(b"\xff\xfea\0\r\0\n\0", json!({"content": "b\n", "append": true})),
        r"\xff\xfea\x00\r\x00\n\x00b\x00\r\x00\n\x00"
    );
    assert_eq!(written(b"\xff\xfea\0", json!({"content": "é", "encoding": "latin1"})), r"\xe9");
    assert_eq!(written(b"a", json!({"content": ""})), "");
}

#[test]
fn a_bulk_replacement_is_one_change() {
    let workspace =
        Workspace::with(&[("a.py", "get_x()\r\nget_y()\r\n"), ("sub/b.py", "GET_z()\n"), ("c.txt", "get_x()\n")]);
    workspace.write("binary.py", b"get_x\0\0\x01");
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    let mut call = json!({"glob": "*.py", "pattern": r"get_(\w)\(\)$", "replacement": r"$1_\1$HOME\n", "regex": true, "ignore_case": true});
    call["dry_run"] = json!(true);
    assert_contains(&tools.ok("replace_in_files", call.clone()), "-GET_z()\n+z_z$HOME");
    assert_eq!(workspace.snapshot(), before);
    call["dry_run"] = json!(false);
    assert_eq!(tools.ok("replace_in_files", call.clone()).lines().next(), Some("Made 3 replacements in 2 files"));
    assert_eq!(workspace.text("a.py"), "x_x$HOME\r\n\r\ny_y$HOME\r\n\r\n");
    tools.fails(NoChange, "replace_in_files", call.clone());
    call["replacement"] = json!("$2");
    tools.fails(BadArguments, "replace_in_files", call);
    tools.ok("undo", json!({}));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn growth_past_the_file_limit_is_refused() {
    let workspace = Workspace::with(&[("f", &"a".repeat(1000))]);
    let (tools, big) = (workspace.tools_with(json!({"max_file_bytes": "64k"})), "b".repeat(1000));
    tools.fails(TooLarge, "edit_file", json!({"path": "f", "old_string": "a", "new_string": big, "replace_all": true}));
    tools.fails(TooLarge, "replace_in_files", json!({"glob": "f", "pattern": "a", "replacement": big}));
    workspace.write("f", "a".repeat(70_000));
    assert_contains(
        &tools.fails(TooLarge, "edit_file", json!({"path": "f", "old_string": "a", "new_string": "b"})),
        "max_file_bytes",
    );
}

#[test]
fn a_miss_names_the_character_that_cannot_be_seen() {
    for (content, code) in [("le\u{a0}café noir\n", "U+00A0"), ("le cafe\u{301} noir\n", "U+0301")] {
        let edit = json!({"path": "f", "old_string": "le café noir", "new_string": "x"});
        assert_contains(&Workspace::with(&[("f", content)]).tools().fails(EditFailed, "edit_file", edit), code);
    }
}

#[test]
fn a_backslash_before_an_r_is_no_carriage_return() {
    let workspace = Workspace::with(&[("f", "cd C:\\root\r\ndir\r\n")]);
    workspace.tools().ok("replace_in_files", json!({"glob": "f", "pattern": "C:\\root\ndir", "replacement": "D:\nls"}));
    assert_eq!(workspace.text("f"), "cd D:\r\nls\r\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_does_not_stop_a_bulk_replacement() {
    use std::os::unix::ffi::OsStrExt;
    let workspace = Workspace::with(&[("f", "a")]);
    std::fs::write(workspace.root.join(std::ffi::OsStr::from_bytes(b"caf\xE9")), "a").unwrap();
    let result = workspace.tools().ok("replace_in_files", json!({"glob": "*", "pattern": "a", "replacement": "b"}));
    assert_contains(&result, "was left out");
    assert_eq!(workspace.text("f"), "b");
}

#[test]
fn new_lines_in_an_unterminated_last_line_take_the_files_ending() {
    let workspace = Workspace::with(&[("f", "a;\nb;\r\nc;d;")]);
    workspace.tools().ok("edit_file", json!({"path": "f", "old_string": ";", "new_string": "\n", "replace_all": true}));
    assert_eq!(workspace.text("f"), "a\n\nb\r\n\r\nc\r\nd\r\n");
}

#[test]
fn the_diff_of_a_huge_line_is_cut_and_the_edit_is_whole() {
    let rest = "é".repeat(9 << 20);
    let workspace = Workspace::with(&[("f", &format!("one{rest}"))]);
    let tools = workspace.tools_with(json!({"max_output_tokens": 0}));
    let mut edit = json!({"path": "f", "old_string": "one", "new_string": "two", "dry_run": true});
    let shown = tools.ok("edit_file", edit.clone());
    assert!(shown.len() < 33 << 20 && shown.contains("the diff passes 32 MiB"));
    edit["dry_run"] = false.into();
    tools.ok("edit_file", edit);
    assert!(workspace.text("f") == format!("two{rest}"));
}
