//! Writes that would do damage which the writer did not mean.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

const CODE: &str = "function f0() { return 0; }\nfunction f1() { return 1; }\nfunction f2() { return 2; }\n";

#[test]
fn text_never_replaces_a_document() {
    let zip = "PK\x03\x04\x14\0\0\0\x08\0";
    let workspace = Workspace::with(&[("a.docx", zip), ("b.XLSX", zip), ("c.pdf", "%PDF-1.4\n"), ("d", "%PDF-1.4\n")]);
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    for path in ["a.docx", "b.XLSX", "c.pdf", "d"] {
        assert_contains(&tools.fails(BinaryFile, "write_file", json!({"path": path, "content": "Pay\n"})), "destroy");
    }
    tools.fails(BinaryFile, "csv_write", json!({"path": "a.docx", "rows": [["1"]]}));
    assert_eq!(workspace.snapshot(), before);
    assert_contains(&tools.ok("write_file", json!({"path": "new.docx", "content": "Pay\n"})), "this is plain text");
}

#[test]
fn a_placeholder_in_place_of_code_is_named_with_the_way_back() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let write = |last: &str| {
        workspace.write("a.txt", CODE);
        tools.ok("write_file", json!({"path": "a.txt", "content": format!("function f0() {{ return 0; }}\n{last}\n")}))
    };
    for placeholder in [
        "// ... rest of the file unchanged ...",
        "# ... existing code ...",
        "/* Other functions remain the same */",
        "<!-- rest of the content -->",
        "{/* ... */}",
        "[previous code omitted for brevity]",
        "function f1() { /* ... as before */ }",
    ] {
        let result = write(placeholder);
        assert_contains(&result, &format!("warning: line 2 of a.txt, `{placeholder}`, is a placeholder"));
        assert_contains(&result, "in place of 2 lines");
        assert_contains(&result, "undo takes this change back");
    }
    for honest in ["// Returns the rest of the list.", "...rest,", "[first, ...other]", "# Close the existing file"] {
        assert!(!write(honest).contains("warning"), "{honest}");
    }
    assert!(
        !write("// ... existing code ...\nfunction f1() { return 1; }\nfunction f2() { return 2; }")
            .contains("warning")
    );

    let (old, new) = ("function f1() { return 1; }", "// ... existing code ...");
    for (tool, arguments) in [
        ("edit_file", json!({"path": "a.txt", "old_string": old, "new_string": new})),
        ("replace_in_files", json!({"glob": "a.txt", "pattern": old, "replacement": new})),
        ("apply_patch", json!({"patch": format!("--- a/a.txt\n+++ b/a.txt\n@@\n-{old}\n+{new}\n")})),
    ] {
        workspace.write("a.txt", CODE);
        assert_contains(&tools.ok(tool, arguments), "is a placeholder");
    }
}

#[test]
fn what_a_result_added_to_the_text_is_noticed_when_it_comes_back() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let write = |before: &[u8], content: &str| {
        workspace.write("a.txt", before);
        tools.ok("write_file", json!({"path": "a.txt", "content": content}))
    };
    assert_contains(&write(b"alpha\nbeta\n", "1│alpha\n2│BETA\n"), "`1│alpha`, starts with a line number");
    assert_contains(&write(b"a\nlong line\n", "b\nlong… [+1.5 KiB]\n"), "mark of shortened output");
    assert_contains(&write(b"key = 123\n", "key = <hidden>\n"), "in place of a key");
    assert_contains(&write(b"\xEF\xBB\xBF\xC3\xA9\xC3\xA9 \xFF\n", "éé \u{fffd}!\n"), "are now that character");
    assert!(!write("1│a table\n".as_bytes(), "1│a table\n2│more\n").contains("warning"));
    let edit = json!({"path": "b.txt", "old_string": "beta", "new_string": "2│BETA"});
    workspace.write("b.txt", "alpha\nbeta\n");
    assert_contains(&tools.ok("edit_file", edit), "line 2 of b.txt");
}

#[test]
fn a_path_spelled_as_something_else_makes_no_odd_directory() {
    let workspace = Workspace::new();
    let (root, tools) = (workspace.root.display().to_string(), workspace.tools());
    for path in [
        "https://example.com/a.txt",
        "vscode://file/a.txt",
        "file:src/a.txt",
        "~someone/a.txt",
        "$HOME/a.txt",
        "${workspaceFolder}/a.txt",
        "%TEMP%/a.txt",
        r"C:\work\a.txt",
        "C:/work/a.txt",
        r"src\a.txt",
        "\"src/a.txt\"",
        &format!("{}/a.txt", &root[1..]),
    ] {
        assert_contains(&tools.fails(BadPath, "write_file", json!({"path": path, "content": ""})), "looks like");
        tools.fails(BadPath, "create_directory", json!({"path": path}));
    }
    tools.fails(PathDenied, "write_file", json!({"path": format!("file://{root}/../decoy"), "content": ""}));
    assert!(workspace.snapshot().is_empty());
    tools.ok("write_file", json!({"path": format!("file://{root}/my%20notes.txt"), "content": "x"}));
    assert_eq!(workspace.text("my notes.txt"), "x");
    for path in ["./$HOME/a", "$HOME/b", "$id/route.tsx", "~$lock.txt", "@types/a", "src/a"] {
        tools.ok("write_file", json!({"path": path, "content": "x"}));
        assert_eq!(workspace.text(path), "x");
    }
    assert_contains(&tools.fails(BadPath, "write_file", json!({"path": "@src/b", "content": ""})), "its `@` left on");
}

#[test]
fn an_object_or_a_list_is_written_as_json() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (path, content, text) in [
        ("p.json", json!({"name": "demo", "n": 1}), "{\n  \"name\": \"demo\",\n  \"n\": 1\n}\n"),
        ("l.json", json!([1]), "[\n  1\n]\n"),
        ("r.jsonl", json!([{"a": 1}, {"a": 2}]), "{\"a\":1}\n{\"a\":2}\n"),
    ] {
        tools.ok("write_file", json!({"path": path, "content": content}));
        assert_eq!(workspace.text(path), text);
    }
}
