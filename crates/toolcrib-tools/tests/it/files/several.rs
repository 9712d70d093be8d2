//! Reads that cost less: sparse numbers, several files at once, and the outline of what was cut.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

fn counting(prefix: &str, last: usize) -> String {
    (1..=last).map(|number| format!("{prefix}{number}\n")).collect()
}

#[test]
fn sparse_numbers_the_first_line_and_every_tenth_and_none_no_line() {
    let workspace = Workspace::with(&[("a", &counting("a", 30)), ("b.py", "\ndef f():\n    return 1\n")]);
    let (sparse, none) = ["sparse", "none"].map(|style| workspace.tools_with(json!({"line_numbers": style}))).into();
    let range = json!({"path": "a", "start_line": 8, "end_line": 11});
    assert_eq!(sparse.ok("read_file", range.clone()), "8│a8\na9\n10│a10\na11");
    assert_eq!(none.ok("read_file", range), "a8\na9\na10\na11");
    assert_eq!(none.ok("read_file", json!({"path": "a:1,5-6"})), "a1\n==> a:5\na5\na6");
    assert_eq!(sparse.ok("find_symbol", json!({"name": "f", "body": true})), "b.py:2-3\n2│def f():\n    return 1");
    assert_eq!(sparse.ok("grep_files", json!({"pattern": "a12", "context": 1})), "a\na11\n12:a12\na13");
    let copied = json!({"path": "a", "old_string": "a9\n10│a10", "new_string": "x"});
    assert_contains(&sparse.fails(EditFailed, "edit_file", copied), "Leave out the `12│` line numbers");
}

#[test]
fn also_reads_files_and_ranges_and_says_which_it_could_not() {
    let files = [("a", &*counting("a", 9)), ("b", "b1\n"), ("a:2", "literal\n"), ("empty", ""), (".env", "secret")];
    let workspace = Workspace::with(&files);
    workspace.write("../decoy", "secret");
    let tools = workspace.tools();
    let read = tools.ok("read_file", json!({"path": "a:1,3-4", "also": ["b", "a:9-", "a:2"]}));
    assert_eq!(read, "1│a1\n3│a3\n4│a4\n==> b\n1│b1\n==> a\n9│a9\n==> a:2\n1│literal");
    let read = tools.ok("read_file", json!({"path": "empty", "also": ["b", "absent:1", ".env:1", "../decoy", "a:20"]}));
    assert!(
        read.starts_with("==> b\n1│b1\n[absent:1 was not read: error[not_found]") && !read.contains("secret"),
        "{read}"
    );
    for said in [
        ".env:1 was not read: error[path_denied]",
        "decoy was not read: error[path_denied]",
        "only 9 lines",
        "[empty is empty]",
    ] {
        assert_contains(&read, said);
    }
    tools.fails(BadArguments, "read_file", json!({"path": "a:5-3"}));
    tools.fails(NotFound, "read_file", json!({"path": "absent", "also": ["b"]}));
}

#[test]
fn files_share_the_budget_evenly_and_each_says_how_to_go_on() {
    let workspace = Workspace::with(&[("a", &counting("a", 900)), ("b", "short\n"), ("c", &counting("c", 900))]);
    let all = json!({"path": "a", "also": ["b", "c"]});
    let read = workspace.tools_with(json!({"max_output_tokens": 400})).ok("read_file", all.clone());
    assert!((360..=400).contains(&workspace.tokenizer().count(&read)), "{read}");
    assert_contains(&read, "]\n==> b\n1│short\n==> c\n");
    for name in ["a", "c"] {
        let shown = read.matches(&format!("│{name}")).count();
        assert!(shown > 20, "{read}");
        assert_contains(&read, &format!("Next: read_file {}]", json!({"path": name, "start_line": shown + 1})));
    }
    let read = workspace.tools_with(json!({"max_lines": 9})).ok("read_file", all);
    assert_eq!((read.matches('│').count(), read.matches("lines 5-900 not shown").count()), (9, 2), "{read}");
}

#[test]
fn a_cut_file_comes_with_the_outline_of_the_rest() {
    let method = |number| format!("    def m{number}(self):\n{}", "        self.count += 1\n".repeat(19));
    let class = |name: &str| format!("class {name}:\n{}", (0..5).map(method).collect::<String>());
    let workspace = Workspace::with(&[("a.py", &["A", "B"].map(class).concat())]);
    let read = workspace.tools_with(json!({"max_lines": 150})).ok("read_file", json!({"path": "a.py"}));
    assert!(read.ends_with("151}]\n[they hold:\n102-202 B\n 143-162 m2\n 163-182 m3\n 183-202 m4]"), "{read}");

    let read = workspace.tools_with(json!({"max_output_tokens": 200})).ok("read_file", json!({"path": "a.py"}));
    assert!(read.ends_with("[they hold:\n1-101 A\n102-202 B]") && workspace.tokenizer().count(&read) <= 200, "{read}");
    assert!(!workspace.tools().ok("read_file", json!({"path": "a.py:1-20"})).contains("they hold"));
}

#[test]
fn without_edit_diffs_only_an_inexact_edit_shows_one() {
    let workspace = Workspace::with(&[("a", "one\ntwo  \nthree\n")]);
    let tools = workspace.tools_with(json!({"edit_diffs": false}));
    let edit = |old: &str, new: &str| tools.ok("edit_file", json!({"path": "a", "old_string": old, "new_string": new}));
    assert_eq!(edit("three", "3\n4"), "Edited lines 3-4\n[change chg_1]");
    assert_contains(&edit("two\n3", "2\n3"), "-two  \n");
}
