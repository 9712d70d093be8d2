//! A run that is stopped names the test that hung, and those that had failed.

use serde_json::json;
use toolcrib::ErrorCode::Timeout;
use toolcrib_testing::{Workspace, assert_contains, have};

/// The timeout's message. The time doubles until a run has got as far as `reached`, so a slow machine only takes longer.
fn stopped(files: &[(&str, &str)], framework: &str, reached: &str) -> String {
    let workspace = Workspace::with(files);
    let tools = workspace.tools();
    let attempt = |seconds| tools.fails(Timeout, "run_tests", json!({"framework": framework, "timeout": seconds}));
    let mut messages = [2, 4, 8, 16, 32].into_iter().map(attempt);
    let message = messages.find(|message| message.contains(reached)).unwrap_or_else(|| attempt(64));
    assert_contains(&message, reached);
    message
}

#[test]
fn in_python() {
    if !have(&["python3", "pytest"]) {
        return;
    }
    let tests = "import time\ndef test_0(): pass\ndef test_a(): assert 1 == 2\ndef test_b(): time.sleep(300)\n";
    let message = stopped(&[("test_a.py", tests)], "pytest", "Still running: test_a.py::test_b\n");
    assert_contains(&message, "Failed before that: test_a.py::test_a\n");

    let tests = "import time, unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert 1 == 2\n    \
                 def test_b(self): time.sleep(300)\n";
    let message = stopped(&[("test_a.py", tests)], "unittest", "Still running: test_a.T.test_b\n");
    assert_contains(&message, "Failed before that: test_a.T.test_a\n");
}

#[test]
fn in_go() {
    if !have(&["go"]) {
        return;
    }
    let tests = "package m\nimport (\"testing\"; \"time\")\nfunc TestA(t *testing.T) { t.Fail() }\n\
                 func TestB(t *testing.T) { time.Sleep(time.Hour) }\n";
    let message = stopped(&[("go.mod", "module m\n"), ("a_test.go", tests)], "go", "Still running: TestB\n");
    assert_contains(&message, "Failed before that: TestA\n");
}

#[test]
fn in_ruby() {
    if !have(&["ruby", "rspec"]) {
        return;
    }
    let tests = "class T < Minitest::Test\n  i_suck_and_my_tests_are_order_dependent!\n  def test_a = flunk\n  def test_b = sleep\nend\n";
    let message = stopped(&[("a_test.rb", tests)], "minitest", "Still running: T#test_b\n");
    assert_contains(&message, "Failed before that: T#test_a\n");

    let spec = "describe 'a' do\n  it('bad') { raise }\n  it('fine') {}\n  it('hangs') { sleep }\nend\n";
    assert_contains(&stopped(&[("spec/a_spec.rb", spec)], "rspec", "Last to end: fine\n"), "Failed before that: bad\n");
}

#[test]
fn in_node() {
    if !have(&["node", "npm"]) {
        return;
    }
    let tests = "const test = require('node:test');\ntest('bad', () => { throw 1 });\n\
                 test('hangs', () => new Promise(done => setTimeout(done, 300000)));\n";
    let files = [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", tests)];
    assert_contains(&stopped(&files, "npm", "Failed before that: bad\n"), "Last to end: bad\n");
}
