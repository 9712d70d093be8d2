use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, CommandDenied, NotFound, PathDenied, Timeout};
use toolcrib_testing::{Ran, Workspace, assert_contains, assert_starts_with, have};

const CALC: &str = "def boom():\n    raise ValueError('bad')\n";

const UNITTEST: &str = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_wrong(self):\n        \
    self.assertEqual(1, 2)\n    def test_boom(self):\n        calc.boom()\n    def test_fine(self): pass\n    \
    @unittest.skip('later')\n    def test_later(self): pass\n";

#[test]
fn pytest_in_a_project_below_the_root() {
    if !have(&["python3", "pytest"]) {
        return;
    }
    let workspace =
        Workspace::with(&[("api/pytest.ini", ""), ("api/calc.py", CALC), ("api/tests/test_a.py", UNITTEST)]);
    let tools = workspace.tools();
    let expected = "FAILED: 2 failed, 1 passed, 1 skipped (pytest, exit code 1)\n\
                    api/calc.py:2: T.test_boom: ValueError: bad\n  from api/tests/test_a.py:6: calc.boom()\n\
                    api/tests/test_a.py:4: T.test_wrong: AssertionError: 1 != 2\n  > self.assertEqual(1, 2)\n[log: ";
    assert_starts_with(&tools.ok("run_tests", json!({"path": "api/tests"})), expected);
    assert_starts_with(
        &tools.ok("python_tests", json!({"path": "api/tests/test_a.py::T::test_fine"})),
        "PASSED: 1 passed",
    );
    assert_starts_with(&tools.ok("run_tests", json!({"cwd": "api", "filter": "absent or missing"})), "NO TESTS FOUND");
    let with = |option: &str| tools.ok("run_tests", json!({"cwd": "api", "filter": "fine", "args": [option]}));
    assert_starts_with(&with("-xq"), "PASSED: 1 passed");
    assert_contains(&with("-v"), "T::test_fine PASSED");
    workspace.write("api/calc.py", "\ndef boom(:\n");
    let broken = tools.ok("run_tests", json!({"cwd": "api", "path": "tests"}));
    assert_contains(
        &broken,
        "1 error, 0 passed (pytest, exit code 2)\napi/calc.py:2: ERROR collecting tests/test_a.py: SyntaxError",
    );
}

#[test]
fn unittest_in_a_virtual_environment_that_lacks_pytest() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::with(&[("calc.py", CALC), ("tests/test_a.py", UNITTEST)]);
    Ran::of(std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(workspace.path(".venv")))
        .ok();
    let tools = workspace.tools();
    let result = tools.ok("run_tests", json!({}));
    assert_starts_with(
        &result,
        "FAILED: 1 failed, 1 error, 1 passed, 1 skipped (unittest, exit code 1)\ncalc.py:2: test_boom",
    );
    assert_contains(
        &result,
        "): ValueError: bad\n  from tests/test_a.py:6: calc.boom()\ntests/test_a.py:4: test_wrong",
    );
    assert_contains(&result, "[pytest is not installed for .venv/bin/python]");
    assert_starts_with(&tools.ok("python_tests", json!({"path": "tests/test_a.py::T::test_fine"})), "PASSED: 1 passed");
    assert_starts_with(&tools.ok("python_tests", json!({"filter": "later"})), "NO TESTS RAN: 1 skipped");
    let nothing = tools.call("python_tests", json!({"filter": "absent"})).unwrap();
    assert_starts_with(nothing.text(), "NO TESTS FOUND");
    assert_ne!(nothing.exit_code(), Some(0));
}

#[test]
fn minitest_and_rspec_side_by_side() {
    if !have(&["ruby", "rspec"]) {
        return;
    }
    let test = "require 'calc'\nclass CalcTest < Minitest::Test\n  def test_wrong = assert_equal(1, 2)\n  \
                def test_boom = boom\n  def test_fine = pass\n  def test_later = skip\nend\n";
    let spec = "require 'calc'\nRSpec.describe 'calc' do\n  it('booms') { boom }\n  it('is fine') {}\n  xit('waits') {}\nend\n";
    let workspace = Workspace::with(&[
        ("lib/calc.rb", "def boom = raise('bad')\n"),
        ("test/calc_test.rb", test),
        ("spec/calc_spec.rb", spec),
    ]);
    let tools = workspace.tools();
    let result = tools.ok("run_tests", json!({"path": "test"}));
    assert_starts_with(&result, "FAILED: 1 failed, 1 error, 1 passed, 1 skipped (Minitest, exit code 1)\n");
    assert_contains(&result, "\ntest/calc_test.rb:3: CalcTest#test_wrong: Expected: 1 Actual: 2\n");
    assert_contains(&result, "\nlib/calc.rb:1: CalcTest#test_boom: RuntimeError: bad\n");
    assert_starts_with(&tools.ok("run_tests", json!({"framework": "minitest", "filter": "fine"})), "PASSED: 1 passed");

    let both = tools.ok("run_tests", json!({}));
    assert_starts_with(&both, "FAILED: 2 failed, 1 error, 2 passed, 2 skipped (RSpec, Minitest)\n");
    let result = tools.ok("run_tests", json!({"path": "spec"}));
    let expected =
        "FAILED: 1 failed, 1 passed, 1 skipped (RSpec, exit code 1)\nlib/calc.rb:1: calc booms: RuntimeError: bad\n";
    assert_starts_with(&result, expected);
    assert_starts_with(&tools.ok("run_tests", json!({"path": "spec/calc_spec.rb:4"})), "PASSED: 1 passed");
    assert_starts_with(&tools.ok("run_tests", json!({"filter": "absent"})), "NO TESTS FOUND");
    workspace.write("lib/calc.rb", "\nrequire 'absent'\n");
    assert_contains(
        &tools.ok("run_tests", json!({})),
        "\nlib/calc.rb:2: An error occurred while loading ./spec/calc_spec.rb: LoadError",
    );
    assert_contains(&tools.ok("run_tests", json!({"path": "test"})), "\nlib/calc.rb:2: cannot load such file");
}

#[test]
fn cargo_reports_a_compile_error_in_a_workspace_member() {
    if !have(&["cargo"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"calc\"]\nresolver = \"2\"\n"),
        ("calc/Cargo.toml", "[package]\nname = \"calc\"\nedition = \"2021\"\n"),
        ("calc/src/lib.rs", "\npub fn one() -> i32 { absent }\n"),
    ]);
    let expected = "FAILED before the tests could finish (cargo test, exit code 101)\n\
                    calc/src/lib.rs:2: error[E0425]: cannot find value `absent` in this scope\n  2 | pub fn one()";
    assert_starts_with(&workspace.tools().ok("run_tests", json!({"path": "calc"})), expected);
}

#[test]
fn bad_requests_run_nothing() {
    let workspace = Workspace::with(&[("docs/README", ""), ("web/package.json", "{}"), ("rust/Cargo.toml", "")]);
    workspace.write("../decoy_test.py", "");
    let tools = workspace.tools_with(json!({"blocked_commands": ["cargo test"]}));
    assert_contains(&tools.fails(NotFound, "run_tests", json!({"cwd": "docs"})), "no tests found");
    assert_contains(&tools.fails(CommandDenied, "run_tests", json!({})), "cargo test");
    assert_contains(&tools.fails(NotFound, "run_tests", json!({"cwd": "web"})), "no `test` script");
    tools.fails(NotFound, "run_tests", json!({"path": "absent.py"}));
    tools.fails(NotFound, "lint", json!({"path": "docs"}));
    tools.fails(PathDenied, "run_tests", json!({"path": "../decoy_test.py"}));
    tools.fails(PathDenied, "lint", json!({"path": ".."}));
    tools.fails(BadArguments, "run_tests", json!({"cwd": "rust", "filter": "--config=x"}));
    tools.fails(BadArguments, "bundle", json!({"subcommand": "exec", "args": ["true"]}));
    tools.fails(CommandDenied, "run_tests", json!({"cwd": "rust"}));
}

#[test]
fn a_path_is_never_an_option_and_a_hang_is_a_timeout() {
    if !have(&["python3", "pytest"]) {
        return;
    }
    let hang = "import time\ndef test_hang(): time.sleep(300)\n";
    let workspace = Workspace::with(&[("--version/test_a.py", "def test_a(): pass\n"), ("test_hang.py", hang)]);
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("run_tests", json!({"path": "--version"})), "PASSED: 1 passed");
    tools.fails(Timeout, "run_tests", json!({"path": "test_hang.py", "framework": "pytest", "timeout": 2}));
}
