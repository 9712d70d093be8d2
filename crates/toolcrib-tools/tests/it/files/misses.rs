//! "No matches" is true, or the result says what was left out.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn a_stray_nul_does_not_hide_a_source_file() {
    let source = "export function makeKey(a, b) {\n  return a + \"\0\" + b;\n}\n";
    let workspace = Workspace::with(&[("key.js", source), ("use.js", "makeKey(1, 2);\n")]);
    let tools = workspace.tools();
    assert_eq!(tools.ok("grep_files", json!({"pattern": "export function", "mode": "files"})), "key.js");
    assert_contains(&tools.ok("find_symbol", json!({"name": "makeKey"})), "key.js:1");
    assert_contains(&tools.ok("read_file", json!({"path": "key.js"})), "3│}");
    tools.ok("replace_in_files", json!({"glob": "*.js", "pattern": "makeKey", "replacement": "key"}));
    assert_eq!(workspace.text("key.js"), source.replace("makeKey", "key"));
}

#[test]
fn an_empty_search_names_a_document_that_it_passed_over() {
    let workspace = Workspace::with(&[("a.png", "\0\0\0"), ("spec.pdf", "%PDF-1.4\n"), ("t", "text")]);
    let tools = workspace.tools();
    assert_contains(&tools.ok("grep_files", json!({"pattern": "needle"})), "such as spec.pdf, were not searched");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "text"})), "t\n1:text");
}

#[test]
fn a_glob_may_be_spelled_as_other_tools_spell_it() {
    let names = ["src/a.ts", "src/b.js", "src/deep/c.ts", "d.md", "My Files/e,f.md"];
    let workspace = Workspace::with(&names.map(|name| (name, "needle")));
    let tools = workspace.tools();
    let files = |glob: &str| tools.ok("grep_files", json!({"pattern": "needle", "glob": glob, "mode": "files"}));
    for glob in [
        "*.ts,*.js",
        "*.ts, *.js",
        "*.ts *.js",
        "*.ts|*.js",
        "*.ts;*.js",
        "*.{ts, js}",
        "*.@(ts|js)",
        "*.(ts|js)",
        r"src\**\*.?s",
        "src/**.?s",
        "!*.md,!*.txt",
        "!(*.md|*.txt)",
    ] {
        assert_eq!(files(glob), "src/a.ts\nsrc/b.js\nsrc/deep/c.ts", "{glob}");
    }
    for glob in ["My Files/*.md", "*,*", "e,f.md"] {
        assert_eq!(files(glob), "My Files/e,f.md", "{glob}");
    }
}

#[test]
fn a_glob_that_selects_nothing_is_not_taken_for_an_absent_text() {
    let workspace = Workspace::with(&[("repo/.github/ci.yml", "needle"), ("README.md", "needle")]);
    let tools = workspace.tools();
    for (glob, hint) in [
        (".github/*.{yml,yaml}", "`**/.github/*.{yml,yaml}` selects 1 file, such as repo/.github/ci.yml"),
        (".yml", "`*.yml` selects 1 file"),
        (r".*\.yml$", "`*.yml` selects 1 file"),
        ("repo", "`repo/` selects 1 file"),
        ("readme.md", "In another letter case it selects 1 file, such as README.md"),
    ] {
        let found = tools.ok("grep_files", json!({"pattern": "needle", "glob": glob}));
        assert_contains(&found, &format!("`glob` selects no file, so nothing was searched. {hint}"));
        assert_contains(&tools.ok("glob", json!({"pattern": glob})), hint);
        let replace = json!({"pattern": "needle", "replacement": "pin", "glob": glob});
        assert_contains(&tools.fails(NoChange, "replace_in_files", replace), hint);
    }
    assert_eq!(tools.ok("grep_files", json!({"pattern": "absent", "glob": "*.md"})), "No matches.");
}

#[test]
fn a_pattern_in_another_dialect_gets_the_spelling_that_matches() {
    let workspace = Workspace::with(&[("f", "total = add(a, b)\nitems[0] = $price\ncafe\u{301} 42\n")]);
    let tools = workspace.tools();
    for (arguments, regex) in [
        (json!({"pattern": r"total\|absent"}), "total|absent"),
        (json!({"pattern": r"\(sum\|add\)(a, b)"}), r"(sum|add)\(a, b\)"),
        (json!({"pattern": r"[0-9]\{2\}"}), "[0-9]{2}"),
        (json!({"pattern": r"total\\s="}), r"total\s="),
        (json!({"pattern": "[[:<:]]add"}), r"\badd"),
        (json!({"pattern": "/TOTAL/i"}), "(?i)TOTAL"),
        (json!({"pattern": " [:digit:]2"}), " [[:digit:]]2"),
        (json!({"pattern": "add(a, b)"}), r"add\(a, b\)"),
        (json!({"pattern": "items[0]"}), r"items\[0\]"),
        (json!({"pattern": "$price"}), r"\$price"),
        (json!({"pattern": "total|absent", "literal": true}), "total|absent"),
        (json!({"pattern": "total.*price", "multiline": true}), "(?s)total.*price"),
        (json!({"pattern": r"total[\s\S]*price"}), r"total[\s\S]*price"),
    ] {
        assert_contains(&tools.ok("grep_files", arguments), &format!("The regex `{regex}` matches in 1 file"));
    }
    assert_eq!(tools.ok("grep_files", json!({"pattern": r"absent\|missing"})), "No matches.");
}

#[test]
fn what_lies_beyond_a_link_is_found_or_named() {
    let workspace = Workspace::with(&[("items/foo/r.md", "needle"), ("cat/keep", ""), ("AGENTS.txt", "needle")]);
    workspace.link("cat/foo", "../items/foo");
    workspace.link("CLAUDE.txt", "AGENTS.txt");
    let tools = workspace.tools();
    assert_eq!(tools.ok("glob", json!({"pattern": "cat/foo/**/*.md"})), "items/foo/r.md");
    assert_contains(&tools.ok("glob", json!({"pattern": "cat/*/r.md"})), "links such as cat/foo were not followed");
    let grep = |key: &str, value: &str| tools.ok("grep_files", json!({"pattern": "needle", key: value}));
    assert_contains(&grep("path", "cat"), "links such as cat/foo");
    assert_contains(&grep("glob", "CLAUDE.txt"), "links such as CLAUDE.txt");
    assert_eq!(grep("mode", "files"), "AGENTS.txt\nitems/foo/r.md");
    assert_eq!(grep("glob", "*.txt"), "AGENTS.txt\n1:needle");
}

#[test]
fn every_walk_says_that_it_left_out_a_directory_named_tmp() {
    let code = "package p\nfunc Make() {}\n";
    let workspace = Workspace::with(&[("a.go", code), ("internal/tmp/b.go", code), ("app/node_modules/c.go", code)]);
    let tools = workspace.tools();
    for (tool, arguments) in [
        ("grep_files", json!({"pattern": "Make"})),
        ("glob", json!({"pattern": "*.go"})),
        ("find_symbol", json!({"name": "Make"})),
        ("tree", json!({})),
    ] {
        assert_contains(&tools.ok(tool, arguments), "such as internal/tmp/ were left out");
    }
}

#[test]
fn a_rename_says_that_it_left_out_ignored_files() {
    let workspace = Workspace::with(&[("a.py", "old()"), ("gen/b.py", "old()"), (".ignore", "gen/\n")]);
    let renamed =
        workspace.tools().ok("replace_in_files", json!({"glob": "*.py", "pattern": "old", "replacement": "new"}));
    assert_contains(&renamed, "Made 1 replacement in 1 file");
    assert_contains(&renamed, "ignored files were left out");
}

#[test]
fn a_listing_that_is_cut_keeps_the_start_of_every_directory() {
    use toolcrib::Files;
    use toolcrib::files::Walk;
    let workspace = Workspace::with(&[("z/1", ""), ("z/2", ""), ("z/3", "")]);
    (10..60).for_each(|number| drop(workspace.write(&format!("huge/{number}"), "")));
    let walk = toolcrib::Tool::from_fn("walk", async |_: serde_json::Value, files: Files| {
        let found = files.walk(Walk::default().include_directories(true).shallow_first(true).limit(6_usize)).await?;
        Ok(found.entries.iter().map(|entry| format!("{}:{} ", entry.path, entry.children)).collect::<String>())
    });
    let tools = toolcrib_testing::Tools::new(workspace.builder().tool(walk));
    assert_eq!(tools.ok("walk", json!({})), "huge:50 huge/10:0 huge/11:0 z:3 z/1:0 z/2:0 ");
}

#[test]
fn type_and_offset_work_as_in_other_search_tools() {
    let workspace = Workspace::with(&[("a.py", "x1\n-\nx2\n-\nx3\n"), ("b.pyi", "x4\n"), ("c.rs", "x5\n")]);
    let tools = workspace.tools();
    let grep = |arguments| tools.ok("grep_files", arguments);
    assert_eq!(grep(json!({"pattern": "x", "type": "python", "mode": "files"})), "a.py\nb.pyi");
    assert_eq!(grep(json!({"pattern": "x", "type": "py", "glob": "b*"})), "b.pyi\n1:x4");
    for name in ["rust", "rs"] {
        assert_eq!(grep(json!({"pattern": "x", "type": name})), "c.rs\n1:x5");
    }
    assert_contains(&grep(json!({"pattern": "x", "type": "pyhton"})), "select no file");
    assert_eq!(grep(json!({"pattern": "x", "offset": 2, "before": 1, "type": "py"})), "a.py\n4--\n5:x3\n\nb.pyi\n1:x4");
    assert_eq!(grep(json!({"pattern": "x", "offset": 4})), "c.rs\n1:x5");
    assert_eq!(grep(json!({"pattern": "x", "offset": 1, "mode": "files"})), "b.pyi\nc.rs");
    assert_contains(&tools.fails(BadArguments, "grep_files", json!({"pattern": "x", "offset": 5})), "found 5 matches");
}

#[test]
fn keys_that_a_client_adds_are_ignored() {
    let workspace = Workspace::with(&[("a.txt", "hi\n")]);
    let tools = workspace.tools();
    for arguments in [
        json!({"path": "a.txt", "wait_for_previous": true}),
        json!({"path": "a.txt", "toolCallId": "call_1", "sessionId": "s", "action": "sendMessage", "chatInput": "hi"}),
    ] {
        assert_eq!(tools.ok("read_file", arguments), "1│hi");
    }
    tools.fails(BadArguments, "read_file", json!({"path": "a.txt", "action": "delete"}));
}

#[test]
fn a_notebooks_pictures_do_not_crowd_out_its_cells() {
    let mut random = fastrand::Rng::with_seed(1);
    let cell = |number| {
        let picture: String = (0..3000).map(|_| random.alphanumeric()).collect();
        json!({"source": [format!("plot({number})")], "outputs": [{"data": {"image/png": picture}}]})
    };
    let workspace =
        Workspace::with(&[("a.ipynb", &format!("{:#}", json!({"cells": Vec::from_iter((0..8).map(cell))})))]);
    assert_contains(&workspace.tools().ok("read_file", json!({"path": "a.ipynb"})), "plot(7)");
}
