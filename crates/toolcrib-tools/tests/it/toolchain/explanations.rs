//! A pass is one line, and a failure says what explains it, once.

use serde_json::json;
use toolcrib_testing::{Workspace, assert_contains, assert_starts_with, have};

const TESTS: &str = "import pytest\ndef check(n): raise ValueError('shared')\n\
                     @pytest.mark.parametrize('n', range(6))\ndef test_same(n): check(n)\n\
                     def test_list():\n    print('clue')\n    assert [1, 2] == [1, 3]\ndef test_fine(): pass\n";

#[test]
fn the_log_is_one_call_away_and_is_shown_where_it_cannot_be_read() {
    if !have(&["python3", "pytest"]) {
        return;
    }
    let workspace = Workspace::with(&[("test_a.py", TESTS), (".gitignore", ".pytest_cache\n")]);
    let tools = workspace.tools();
    let failed = tools.ok("run_tests", json!({}));
    let (told, id) = failed.split_once("\n[log: ").unwrap();
    let expected = "FAILED: 7 failed, 1 passed (pytest, exit code 1)\n\
                    test_a.py:2: test_same[0]: ValueError: shared\n  from test_a.py:4: def test_same(n): check(n)\n  \
                    also: test_same[1], test_same[2], test_same[3] and 2 more\n\
                    test_a.py:7: test_list: assert [1, 2] == [1, 3]\n  At index 1 diff: 2 != 3\n  printed: clue";
    assert_eq!(told, expected);
    assert_contains(&tools.ok("read_output", json!({"id": &id[..14]})), "_ test_same[5] _");

    let passed = tools.ok("run_tests", json!({"filter": "fine"}));
    assert!(passed.starts_with("PASSED: 1 passed (pytest) [log: out_") && !passed.contains('\n'), "{passed}");
    let without = workspace.tools_with(json!({"disabled_tools": ["read_output"]}));
    assert_contains(&without.ok("run_tests", json!({})), "_ test_same[5] _");

    workspace.write("conftest.py", "raise SystemExit('no database')\n");
    assert_contains(&tools.ok("run_tests", json!({})), "no database");
}

#[test]
fn jest_and_vitest_are_called_without_the_rest_of_the_script() {
    if !have(&["node", "npm", "jest", "vitest"]) {
        return;
    }
    let tests = "test('env', () => expect(process.env.MODE_X).toBe('on'));\n\
                 test('diff', () => expect({a: 1, b: 2}).toEqual({a: 1, b: 3}));\n";
    let workspace = Workspace::with(&[("app/[id]/a.test.js", tests), ("b.test.js", "test('b', () => { throw 1 })")]);
    let node = std::env::var("TOOLCRIB_TEST_NODES").unwrap_or_default();
    let tools = workspace.tools_with(json!({"env": {"PATH": format!("{node}:{}", std::env::var("PATH").unwrap())}}));
    for (runner, call) in [("jest", "jest"), ("vitest", "vitest run --globals")] {
        let scripts =
            json!({"test": "npm run lint && npm run unit", "lint": "exit 3", "unit": format!("MODE_X=on {call}")});
        workspace.write("package.json", json!({"scripts": scripts}).to_string());
        assert_starts_with(
            &tools.ok("run_tests", json!({"filter": "env"})),
            &format!("PASSED: 1 passed, 2 skipped ({runner})"),
        );
        let failed = tools.ok("run_tests", json!({"path": "app/[id]/a.test.js"}));
        assert_starts_with(
            &failed,
            &format!("FAILED: 1 failed, 1 passed ({runner}, exit code 1)\napp/[id]/a.test.js:2: "),
        );
        assert_contains(&failed, "\n  -   \"b\": 3,\n  +   \"b\": 2,\n");
        assert_starts_with(
            &tools.ok("run_tests", json!({})),
            "FAILED before the tests could finish (npm test, exit code 3)",
        );
    }
}
