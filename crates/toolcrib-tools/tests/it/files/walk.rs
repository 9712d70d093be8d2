use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

fn with_files(paths: &[&str]) -> Workspace {
    Workspace::with(&paths.iter().map(|path| (*path, "text\n")).collect::<Vec<_>>())
}

#[test]
fn a_listing_shows_kinds_and_sizes() {
    let workspace = with_files(&["b.txt", ".env", "node_modules/x"]);
    workspace.link("link", "b.txt");
    let listed = workspace.tools().ok("list_directory", json!({}));
    assert_eq!(listed, ".env (5 B)\nb.txt (5 B)\nlink -> b.txt\nnode_modules/");
    workspace.tools().fails(BadPath, "list_directory", json!({"path": "b.txt"}));
}

#[test]
fn a_tree_shares_its_entries_out() {
    let workspace = with_files(&["a/one/two/deep", "z/last", ".hidden/x"]);
    workspace.link("loop", ".");
    let tools = workspace.tools();
    assert_eq!(tools.ok("tree", json!({})), "a/\n  one/\n    two/\nloop@\nz/\n  last");
    assert_eq!(tools.ok("tree", json!({"depth": 1, "hidden": true})), ".hidden/\na/\nloop@\nz/");
    (0..600).for_each(|number| drop(workspace.write(&format!("a/{number}"), "")));
    let crowded = tools.ok("tree", json!({}));
    assert_eq!(crowded.lines().count(), 501);
    assert_contains(&crowded, "a/ (+105)\n");
    assert_contains(&crowded, "z/\n  last\n[truncated: 106 entries");
}

#[test]
fn globs_match_as_people_expect() {
    let workspace =
        with_files(&["a.rs", ".b.rs", "src/c.rs", "src/deep/d.rs", "src/e.txt", "src-x/f.rs", "app/[id]/(x)/page.ts"]);
    let tools = workspace.tools();
    let glob = |pattern: &str| tools.ok("glob", json!({"pattern": pattern}));
    assert_eq!(glob("*.rs"), ".b.rs\na.rs\nsrc/c.rs\nsrc/deep/d.rs\nsrc-x/f.rs");
    assert_eq!(glob("src/*.rs"), "src/c.rs");
    assert_eq!(glob("./*.rs"), ".b.rs\na.rs");
    assert_eq!(glob("src/**/*.{rs,txt}"), "src/c.rs\nsrc/deep/d.rs\nsrc/e.txt");
    assert_eq!(glob("deep/"), "src/deep/d.rs");
    assert_eq!(glob("/src/*.txt"), "src/e.txt");
    assert_eq!(glob(&format!("{}/src/*.txt", workspace.root.display())), "src/e.txt");
    assert_eq!(glob("app/[id]/(x)/**"), "app/[id]/(x)/page.ts");
    assert_eq!(glob("app/[id]/**/*.[jt]s"), "app/[id]/(x)/page.ts");
    assert_eq!(glob("*.py"), "No files match.");
    assert_eq!(tools.ok("glob", json!({"pattern": "src/*.rs", "path": "src"})), "src/c.rs");
    assert_eq!(tools.ok("glob", json!({"pattern": "dee*", "include_dirs": true})), "src/deep/");
    tools.fails(BadArguments, "glob", json!({"pattern": "{a"}));
    tools.fails(PathDenied, "glob", json!({"pattern": "../*"}));
    let cut = workspace.tools_with(json!({"max_glob_matches": 2})).ok("glob", json!({"pattern": "*.rs"}));
    assert!(cut.starts_with(".b.rs\na.rs\n[truncated: 3 lines"), "{cut}");
    assert_contains(&cut, "5 matches in all");
}

#[test]
fn what_is_ignored_is_reached_by_naming_it() {
    let workspace = with_files(&[".git/HEAD", "node_modules/p/i.js", "build/out.js", "tmp/t.js"]);
    workspace.write(".gitignore", "build/\r\n");
    let tools = workspace.tools();
    assert_contains(&tools.ok("glob", json!({"pattern": "*.js"})), "3 ignored entries skipped; no_ignore");
    assert_eq!(
        tools.ok("glob", json!({"pattern": "*.js", "no_ignore": true})),
        "build/out.js\nnode_modules/p/i.js\ntmp/t.js"
    );
    assert_eq!(tools.ok("glob", json!({"pattern": "node_modules/**/*.js"})), "node_modules/p/i.js");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "text", "path": "build"})), "build/out.js\n1:text");
}

#[test]
fn thousands_of_ignore_rules_all_hold_and_the_last_still_wins() {
    let workspace = with_files(&["a0.log", "a1.log", "a19999.log", "b.txt"]);
    let rules: String = (0..20_000).map(|number| format!("*a{number}*.l?g\n")).collect();
    workspace.write(".ignore", rules + "!a0.log\n");
    let found = workspace.tools().ok("glob", json!({"pattern": "[ab]*"}));
    assert!(found.contains("a0.log") && found.contains("b.txt") && !found.contains("a1"), "{found}");
}

#[test]
fn an_ignore_file_past_its_limit_is_cut_between_rules_and_named_once() {
    let workspace = with_files(&["a.tmp", "b.log", "deep/er/c.txt"]);
    // The limit falls after the `*` of the last rule.
    workspace.write(".ignore", format!("*.tmp\n{}\n*.log\n", "#".repeat((1 << 20) - 8)));
    let tools = workspace.tools();
    for path in [".", "deep"] {
        let found = tools.ok("glob", json!({"pattern": "**/*", "path": path}));
        for part in ["c.txt", "1 entry could not be read", ".ignore", "after its first 1 MiB"] {
            assert_contains(&found, part);
        }
        assert!(!found.contains("a.tmp"), "{found}");
    }
}

#[test]
fn a_replacement_says_when_it_passed_by_part_of_the_project() {
    let files = [("a.js", "x"), ("src/tmp/b.js", "x"), ("node_modules/c.js", "x"), (".ignore", "node_modules")];
    let workspace = Workspace::with(&files);
    let tools = workspace.tools();
    let replace = |glob| tools.ok("replace_in_files", json!({"glob": glob, "pattern": "x", "replacement": "y"}));
    assert_contains(&replace("*.js"), "such as src/tmp/ were left out");
    assert!(!replace("src/tmp/*.js").contains("left out"));
    assert_eq!(workspace.text("src/tmp/b.js"), "y");
}
