use serde_json::json;
use toolcrib_testing::{Workspace, assert_contains};

const WARNING: &str = "possible syntax error";

fn edit(name: &str, source: &str, old: &str, new: &str) -> String {
    let workspace = Workspace::with(&[(name, source)]);
    let result = workspace.tools().ok("edit_file", json!({"path": name, "old_string": old, "new_string": new}));
    assert_eq!(workspace.text(name), source.replace(old, new), "the edit is made all the same");
    result
}

#[test]
fn an_edit_that_breaks_a_file_says_where() {
    for (name, source, old, new, line) in [
        ("a.py", "x = 1\ndef f():\n    pass\n", "f():", "f(:", 2),
        ("a.py", "def f():\n    a = 1\n    b = 2\n", "    b", "      b", 3),
        ("a.py", "x = 1\ndef f():\n    pass\ny = 2\n", "    pass\n", "", 2),
        ("a.rb", "x = 1\ny = [1, 2]\n", "2]", "2)]", 2),
        ("a.rs", "fn f() {\n    let x = 1;\n    g()\n}\n", "1;", "1", 2),
        ("a.go", "package p\nvar x = f(1)\n", "(1)", "(1))", 2),
        ("a.ts", "let a = 1;\nlet b: number = 2;\n", "= 2", "= = 2", 2),
        ("A.java", "class A {\n  int x = 1;\n}\n", "1;", "1", 2),
        ("a.json", "{\n\"a\": 1,\n\"b\": 2\n}\n", "2", "2 3", 3),
        ("a.json", "{\"a\": 1}\n", "}\n", "}\n{\"b\": 2}\n", 2),
        ("a.jsonl", "{}\n{\"a\": 1}\n", "1}", "1", 3),
        ("a.yaml", "a: 1\nb: 2\n", "2", "c: d", 2),
        ("a.toml", "a = 1\nb = 2\n", "= 2", "= =", 2),
    ] {
        assert_contains(&edit(name, source, old, new), &format!("{WARNING} in {name} at line {line}:"));
    }
}

#[test]
fn there_is_no_warning_without_a_new_error() {
    for (name, source, old, new) in [
        ("a.py", "if x: a = 1; b = 2\nelse:\n  # note\n\tc = (1,\n2); d = 3\n", "a = 1", "a = 5"),
        ("a.py", "def f(:\n    x = 1\n", "1", "(2"),
        ("a.json", "{\"a\": 1 2}", "1", "3"),
        ("a.c", "int f(int *p){return *p;}", "int *p", "int __user MACRO *p"),
        ("a.cpp", "int f() {}", "{}", "{"),
        ("a.jsonl", "{}\n", "\n", "\n{}\n"),
        ("a.txt", "(a)", ")", ""),
    ] {
        let result = edit(name, source, old, new);
        assert!(!result.contains(WARNING), "{result}");
    }
}

#[test]
fn a_new_file_is_checked_too() {
    let workspace = Workspace::new();
    assert_contains(&workspace.tools().ok("write_file", json!({"path": "a.js", "content": "f(1;\n"})), WARNING);
}
