//! The verdict is good only if all that was asked for ran, in the tree that was asked for.

use std::process::Command;

use serde_json::json;
use toolcrib_testing::{Ran, Workspace, assert_contains, assert_starts_with, have};

const PASSING_PYTHON: &str = "def test_a(): pass\n";
const NODE_MANIFEST: &str = r#"{"scripts": {"test": "node --test"}}"#;
const PASSING_NODE: &str = "require('node:test')('fine', () => {});\n";
const FAILING_NODE: &str = "require('node:test')('bad', () => { throw new Error('boom') });\n";

#[test]
fn every_ecosystem_of_a_project_is_run() {
    if !have(&["pytest", "node", "npm"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("py/test_a.py", PASSING_PYTHON),
        ("package.json", NODE_MANIFEST),
        ("a.test.js", FAILING_NODE),
    ]);
    let tools = workspace.tools();
    let run = |arguments| tools.ok("run_tests", arguments);
    let both = run(json!({}));
    assert_starts_with(&both, "FAILED: 1 failed, 1 passed (npm test, pytest)\n");
    assert_contains(&both, "\na.test.js:1: bad: ");
    assert_starts_with(&run(json!({"path": "py"})), "PASSED: 1 passed (pytest)");

    workspace.write("a.test.js", PASSING_NODE);
    assert_starts_with(&run(json!({})), "PASSED: 2 passed (npm test, pytest)");
    assert_starts_with(&run(json!({"filter": "fine"})), "PASSED: 1 passed");
    assert_starts_with(&run(json!({"args": ["a.test.js"]})), "INCOMPLETE: 1 passed (npm test)\nnot run: pytest, since");

    let blocked = workspace.tools_with(json!({"blocked_commands": ["npm"]})).call("run_tests", json!({})).unwrap();
    assert_starts_with(blocked.text(), "INCOMPLETE: 1 passed (pytest)\nnot run: npm: ");
    assert_eq!((blocked.exit_code(), &blocked.data().unwrap()["ok"]), (Some(1), &json!(false)));
}

#[test]
fn a_part_in_another_language_is_run_and_samples_are_not() {
    if !have(&["pytest", "node", "npm"]) {
        return;
    }
    let workspace = Workspace::with(&[("test_a.py", PASSING_PYTHON), ("package.json", "{}")]);
    for part in ["web", "examples/demo", "x/fixtures"] {
        workspace.write(&format!("{part}/package.json"), NODE_MANIFEST);
        workspace.write(&format!("{part}/a.test.js"), FAILING_NODE);
    }
    let result = workspace.tools().ok("run_tests", json!({}));
    assert_starts_with(&result, "FAILED: 1 failed, 1 passed (pytest, npm test in web)\n");
    assert_contains(&result, "\nweb/a.test.js:1: bad: ");
}

#[test]
fn a_part_that_the_top_runner_leaves_out_is_run_too() {
    if !have(&["node", "npm"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("package.json", r#"{"scripts": {"test": "node --test a.test.js"}}"#),
        ("a.test.js", PASSING_NODE),
        ("apps/client/package.json", NODE_MANIFEST),
        ("apps/client/a.test.js", FAILING_NODE),
    ]);
    let tools = workspace.tools();
    assert_starts_with(
        &tools.ok("run_tests", json!({})),
        "FAILED: 1 failed, 1 passed (npm test, npm test in apps/client)",
    );
    assert_contains(&tools.ok("run_tests", json!({"path": "apps"})), "apps/client/a.test.js:1: bad: ");
}

#[test]
fn a_python_part_is_tested_once_and_with_its_own_settings() {
    if !have(&["pytest"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("test_top.py", PASSING_PYTHON),
        ("backend/pyproject.toml", "[tool.pytest.ini_options]\npython_functions = ['test_', 'check_']\n"),
        ("backend/test_b.py", "def test_b(): pass\ndef check_c(): assert False\n"),
    ]);
    assert_starts_with(
        &workspace.tools().ok("run_tests", json!({})),
        "FAILED: 1 failed, 2 passed (pytest, pytest in backend)",
    );
}

#[test]
fn a_file_of_tests_that_pytest_passes_over_is_named() {
    if !have(&["pytest"]) {
        return;
    }
    let workspace =
        Workspace::with(&[("test_a.py", PASSING_PYTHON), ("shop/tests.py", "def test_b(): assert False\n")]);
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("run_tests", json!({})), "INCOMPLETE: 1 passed (pytest)\nnot run: shop/tests.py");
    assert_starts_with(&tools.ok("run_tests", json!({"path": "shop/tests.py"})), "FAILED: 1 failed");
}

#[test]
fn the_members_of_a_workspace_and_a_python_part_are_linted() {
    if !have(&["ruff", "tsc"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("package.json", r#"{"workspaces": ["web"]}"#),
        ("web/package.json", "{}"),
        ("web/tsconfig.json", "{}"),
        ("web/b.ts", "const n: number = 'a';\n"),
        ("backend/pyproject.toml", ""),
        ("backend/a.py", "import os\n"),
    ]);
    let result = workspace.tools().ok("lint", json!({}));
    assert_contains(&result, "\nweb/b.ts:1:7: error TS2322");
    assert_contains(&result, "\nbackend/a.py:1:8: ");
}

#[test]
fn every_language_of_a_project_is_linted() {
    if !have(&["ruff", "tsc"]) {
        return;
    }
    for part in ["", "web/"] {
        let workspace = Workspace::with(&[("pyproject.toml", ""), ("test_a.py", "def test_a():\n    pass\n")]);
        workspace.write(&format!("{part}package.json"), NODE_MANIFEST);
        workspace.write(&format!("{part}tsconfig.json"), "{}");
        workspace.write(&format!("{part}b.ts"), "const n: number = 'a';\n");
        let result = workspace.tools().ok("lint", json!({}));
        assert_starts_with(&result, "1 problem (ruff, tsc");
        assert_contains(&result, &format!("\n{part}b.ts:1:7: error TS2322"));
    }
}

/// A project whose `.venv` has no pytest. Returns its `site-packages` too.
fn with_environment() -> (Workspace, String) {
    let test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_a(self): assert calc.ONE == 1\n";
    let workspace = Workspace::with(&[("src/calc/__init__.py", "ONE = 1\n"), ("tests/test_a.py", test)]);
    workspace.write(".gitignore", ".venv\n.worktrees\n");
    Ran::of(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(workspace.path(".venv"))).ok();
    let script = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let packages = Ran::of(Command::new(workspace.path(".venv/bin/python")).args(["-c", script])).ok();
    (workspace, packages.trim().to_owned())
}

#[test]
fn a_worktree_is_tested_and_not_the_tree_that_is_installed() {
    if !have(&["python3", "git"]) {
        return;
    }
    let (workspace, packages) = with_environment();
    // This is all that `pip install -e .` leaves for imports.
    workspace.write(&format!("{packages}/__editable__.calc-1.pth"), workspace.path("src").to_str().unwrap());
    workspace.git(&["init", "-q"]);
    workspace.git(&["add", "."]);
    workspace.git(&["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "First"]);
    workspace.git(&["worktree", "add", "-q", ".worktrees/x"]);
    workspace.write(".worktrees/x/src/calc/__init__.py", "ONE = 2\n");

    let tools = workspace.tools();
    assert_starts_with(&tools.ok("run_tests", json!({})), "PASSED: 1 passed");
    for arguments in [json!({"cwd": ".worktrees/x"}), json!({"path": ".worktrees/x/tests"})] {
        assert_starts_with(&tools.ok("run_tests", arguments), "FAILED: 1 failed");
    }
}

#[test]
fn an_installed_copy_and_tests_that_need_pytest_keep_a_pass_from_being_one() {
    if !have(&["python3"]) {
        return;
    }
    let (workspace, packages) = with_environment();
    workspace.write(&format!("{packages}/calc/__init__.py"), "ONE = 1\n");
    workspace.write(&format!("{packages}/calc-1.dist-info/direct_url.json"), "{}");
    workspace.write(&format!("{packages}/calc-1.dist-info/RECORD"), "calc/__init__.py,,\n");
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("run_tests", json!({})), "PASSED: 1 passed");

    workspace.write("src/calc/__init__.py", "ONE = 2\n");
    workspace.write("tests/test_b.py", "def test_b(): assert False\n");
    let result = tools.ok("run_tests", json!({}));
    assert_starts_with(
        &result,
        "INCOMPLETE: 1 passed (unittest)\nnot run: tests that need pytest, as in tests/test_b.py",
    );
    assert_contains(&result, "an installed copy of calc");
}

#[test]
fn a_worktree_that_borrows_a_workspaces_packages_is_no_pass() {
    if !have(&["node", "npm"]) {
        return;
    }
    let manifest = r#"{"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}"#;
    let workspace = Workspace::with(&[("x/package.json", manifest), ("x/a.test.js", PASSING_NODE)]);
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("run_tests", json!({"cwd": "x"})), "PASSED");
    workspace.write("node_modules/.package-lock.json", "{}");
    assert_starts_with(&tools.ok("run_tests", json!({"cwd": "x"})), "INCOMPLETE: 1 passed (npm test)\nthe workspace's");
}

#[test]
fn django_gets_its_own_runner() {
    if !have(&["django-admin"]) {
        return;
    }
    let manage = "import os, sys\nfrom django.core.management import execute_from_command_line\n\
                  os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n";
    let settings = "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}\n";
    let tests = "from django.test import TestCase\nclass T(TestCase):\n    def test_a(self): pass\n";
    let workspace = Workspace::with(&[
        ("manage.py", manage),
        ("settings.py", settings),
        ("shop/__init__.py", ""),
        ("shop/tests.py", tests),
    ]);

    // The Python beside `django-admin` is the one that has Django.
    let path = std::env::var("PATH").unwrap();
    let with_django = path.split(':').find(|directory| std::path::Path::new(directory).join("django-admin").exists());
    let tools = workspace.tools_with(json!({"env": {"PATH": format!("{}:{path}", with_django.unwrap())}}));
    let run = |arguments| tools.ok("run_tests", arguments);
    assert_starts_with(&run(json!({})), "PASSED: 1 passed (Django)");

    workspace.write("shop/test_a.py", format!("{tests}    def test_b(self): self.assertEqual(1, 2)\n"));
    assert_starts_with(
        &run(json!({"path": "shop"})),
        "FAILED: 1 failed, 2 passed (Django, exit code 1)\nshop/test_a.py:4: test_b",
    );
    assert_starts_with(&run(json!({"path": "shop/test_a.py::T::test_a"})), "PASSED: 1 passed");
    assert_starts_with(&run(json!({"filter": "absent"})), "NO TESTS FOUND");
}
