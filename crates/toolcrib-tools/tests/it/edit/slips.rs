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
fn a_placeholder_in_place_of_code_is_refused() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let ending_in = |last: &str| {
        workspace.write("a.txt", CODE);
        json!({"path": "a.txt", "content": format!("function f0() {{ return 0; }}\n{last}\n")})
    };
    for placeholder in [
        "// ... rest of the file unchanged ...",
        "# ... rest unchanged ...",
        "# ... existing code ...",
        "/* Other functions remain the same */",
        "<!-- rest of the content -->",
        "{/* ... */}",
        "[previous code omitted for brevity]",
        "function f1() { /* ... as before */ }",
        "# ... (200 more lines)",
        "# ... more code ...",
        "# ... snip ...",
        "# [truncated]",
        "# b and c unchanged",
        r#""""... rest unchanged ...""""#,
        "def b(): pass  # unchanged",
        "*(rest unchanged)*",
        "<rest of file unchanged>",
        "Rest of the file unchanged.",
    ] {
        let error = tools.fails(BadArguments, "write_file", ending_in(placeholder));
        assert_contains(&error, &format!("nothing was written: line 2 of a.txt, `{placeholder}`, is a placeholder"));
        assert_contains(&error, "the place of 2 lines");
        assert_eq!(workspace.text("a.txt"), CODE);
    }

    let loses_nothing = "// ... existing code ...\nfunction f1() { return 1; }\nfunction f2() { return 2; }";
    for honest in [
        "// Returns the rest of the list.",
        "...rest,",
        "[first, ...other]",
        "# Close the existing file",
        "# The name is truncated to fit",
        r#""""Returns the rest of the list.""""#,
        loses_nothing,
    ] {
        assert!(!workspace.tools().ok("write_file", ending_in(honest)).contains("warning"), "{honest}");
    }
}

#[test]
fn each_writer_refuses_and_then_gives_way_to_a_caller_who_insists() {
    let (old, new) = ("function f1() { return 1; }", "// ... existing code ...");
    let meant = CODE.replace(old, new);
    for (tool, arguments) in [
        ("write_file", json!({"path": "a.txt", "content": meant})),
        ("edit_file", json!({"path": "a.txt", "old_string": old, "new_string": new})),
        ("multi_edit", json!({"path": "a.txt", "edits": [{"old_string": old, "new_string": new}]})),
        ("replace_in_files", json!({"glob": "a.txt", "pattern": old, "replacement": new})),
        ("apply_patch", json!({"patch": format!("--- a/a.txt\n+++ b/a.txt\n@@\n-{old}\n+{new}\n")})),
    ] {
        let workspace = Workspace::with(&[("a.txt", CODE)]);
        let tools = workspace.tools();
        let with = |flag: &str| {
            let mut arguments = arguments.clone();
            arguments[flag] = true.into();
            arguments
        };
        if tool != "write_file" {
            assert_contains(&tools.ok(tool, with("dry_run")), "warning: line 2 of a.txt");
        }
        assert_contains(&tools.fails(BadArguments, tool, arguments.clone()), "repeat the call unchanged");
        assert_eq!(workspace.text("a.txt"), CODE);
        assert_contains(&tools.ok(tool, arguments.clone()), "warning: line 2 of a.txt");
        assert_eq!(workspace.text("a.txt"), meant);

        workspace.write("a.txt", CODE);
        workspace.tools().ok(tool, with("insist"));
        assert_eq!(workspace.text("a.txt"), meant);
    }
}

#[test]
fn what_a_result_added_to_the_text_is_refused_when_it_comes_back() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let conflict = "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> topic\n";
    let cases: [(&[u8], &str, &str); 7] = [
        (b"one\ntwo\n", "1│one\n2│three\n", "`1│one`, starts with a line number"),
        (b"one\ntwo\n", "     1\tone\n     2\tthree\n", "starts with a line number"),
        (b"x = 0\n", conflict, "`<<<<<<< HEAD`, is a new marker"),
        (b"a\nlong line\n", "b\nlong… [+1.5 KiB]\n", "mark of shortened output"),
        (b"a\nb\nc\n", "a\n[truncated: lines 2-3 are left]\n", "mark of shortened output"),
        (b"key = 123\n", "key = <hidden>\n", "in place of a key"),
        (b"\xC3\xA9\xC3\xA9\n\xFF\n", "éé\n\u{fffd}!\n", "are replaced by that character"),
    ];
    for (before, content, problem) in cases {
        workspace.write("a.txt", before);
        assert_contains(
            &tools.fails(BadArguments, "write_file", json!({"path": "a.txt", "content": content})),
            problem,
        );
        assert_eq!(std::fs::read(workspace.root.join("a.txt")).unwrap(), before);
    }

    let half_resolved = conflict.replace("x = 1", "x = 3");
    for (before, content) in
        [("1│a table\n", "1│a table\n2│more\n"), (conflict, &half_resolved), ("a\n", "Title\n=======\n")]
    {
        workspace.write("a.txt", before);
        assert!(!workspace.tools().ok("write_file", json!({"path": "a.txt", "content": content})).contains("warning"));
    }
    assert_contains(&tools.ok("write_file", json!({"path": "fixture.txt", "content": conflict})), "warning: line 1");
}

#[test]
fn a_slip_is_found_in_any_of_many_files() {
    let workspace = Workspace::new();
    for number in 10..40 {
        workspace.write(&format!("{number}.txt"), "say old\n");
    }
    workspace.write("z.txt", "old\n");
    let arguments = json!({"glob": "*.txt", "pattern": "old", "replacement": "1│new"});
    assert_contains(&workspace.tools().fails(BadArguments, "replace_in_files", arguments), "line 1 of z.txt");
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
