//! Verdicts of the JavaScript and Go runners, whose output differs from version to version.

use serde_json::json;
use toolcrib_testing::{Tools, Workspace, assert_contains, assert_starts_with, have, skip};

const FAILING: &str = "const {test, describe, it} = require('node:test');\ntest('fine', () => {});\n\
                       describe('group', () => { it('bad', () => { throw new Error('boom') }) });\n";
const PASSING: &str = "require('node:test')('other', () => {});\n";

/// A toolbox for this machine's Node, and one for each directory that `TOOLCRIB_TEST_NODES` lists as a PATH does.
fn with_each_node(workspace: &Workspace) -> Vec<Tools> {
    let (path, others) = (std::env::var("PATH").unwrap(), std::env::var("TOOLCRIB_TEST_NODES").unwrap_or_default());
    if others.is_empty() {
        skip("TOOLCRIB_TEST_NODES names no further versions of Node");
    }
    let paths = others.split_terminator(':').map(|directory| format!("{directory}:{path}")).chain([path.clone()]);
    paths.map(|path| workspace.tools_with(json!({"env": {"PATH": path}}))).collect()
}

fn manifest(script: &str) -> String {
    json!({"scripts": {"test": script}}).to_string()
}

#[test]
fn nodes_own_runner_with_a_filter_or_a_directory() {
    if !have(&["node", "npm"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("package.json", &manifest("node --test")),
        ("test/a.test.js", FAILING),
        ("test/sub/b.js", PASSING),
    ]);
    for tools in with_each_node(&workspace) {
        let run = |arguments| tools.ok("run_tests", arguments);
        assert_starts_with(&run(json!({"filter": "absent"})), "NO TESTS");
        assert_starts_with(&run(json!({"filter": "fine"})), "PASSED: 1 passed");
        assert_starts_with(&run(json!({"path": "test/sub"})), "PASSED: 1 passed (");
        let all = run(json!({"path": "test"}));
        assert_starts_with(&all, "FAILED: 1 failed, 2 passed (npm test, exit code 1)\ntest/a.test.js:3: bad: ");
    }
}

#[test]
fn every_run_of_a_script_is_counted() {
    if !have(&["node", "npm", "pnpm"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("pnpm-workspace.yaml", "packages:\n  - packages/*\n"),
        ("packages/a/package.json", &manifest("node --test")),
        ("packages/a/a.test.js", FAILING),
        ("packages/b/package.json", &manifest("node --test")),
        ("packages/b/b.test.js", PASSING),
    ]);
    for script in ["pnpm -r --no-bail test", "node --test packages/b/b.test.js && node --test packages/a/a.test.js"] {
        workspace.write("package.json", manifest(script));
        for tools in with_each_node(&workspace) {
            let expected = "FAILED: 1 failed, 2 passed (npm test, exit code 1)\npackages/a/a.test.js:3: bad: ";
            assert_starts_with(&tools.ok("run_tests", json!({})), expected);
        }
    }
}

#[test]
fn vitest_failures_that_share_an_error_are_told_together() {
    if !have(&["node", "npm", "vitest"]) {
        return;
    }
    let tests = "beforeEach(() => { throw new Error('shared') });\ntest('one', () => {});\ntest('two', () => {});\n";
    let workspace = Workspace::with(&[("package.json", &manifest("vitest --globals")), ("a.test.mjs", tests)]);
    let result = with_each_node(&workspace)[0].ok("run_tests", json!({}));
    assert_starts_with(&result, "FAILED: 2 failed, 0 passed");
    assert_contains(&result, "\na.test.mjs:1: a.test.mjs > one: Error: shared\n");
    assert_contains(&result, "\n  also: a.test.mjs > two\n");
}

#[test]
fn go_subtests_and_messages_of_several_lines() {
    if !have(&["go"]) {
        return;
    }
    let tests = "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Run(\"x\", func(t *testing.T) {}) }\n\
                 func TestB(t *testing.T) { t.Errorf(\"mismatch:\\n got 1\\nwant 2\"); t.Log(\"done\") }\n\
                 func TestC(t *testing.T) { t.Run(\"y\", func(t *testing.T) { t.Skip() }) }\n";
    let workspace = Workspace::with(&[("go.mod", "module m\n"), ("a_test.go", tests)]);
    let tools = workspace.tools();
    let run = |filter: &str| tools.ok("run_tests", json!({"filter": filter}));
    assert_starts_with(&run("TestA/absent"), "NO TESTS FOUND");
    assert_starts_with(&run("TestA/x"), "PASSED: 1 passed");
    assert_starts_with(&run("TestC"), "NO TESTS RAN: 1 skipped");
    assert_contains(&run("TestB"), "\na_test.go:4: TestB: mismatch: got 1 want 2; done\n");
}
