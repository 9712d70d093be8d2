//! Matches under the definitions that hold them.

use serde_json::json;
use toolcrib_testing::{Workspace, assert_contains};

const PYTHON: &str = "from a import load\n\nclass Job:\n    def run(self):\n        # load it\n        load('load')\n        \
                      return f'{load()}'\n\n    def reload(self):\n        \"load\"\n";

#[test]
fn a_match_carries_its_definition_and_range() {
    let workspace = Workspace::with(&[("b.py", PYTHON), ("notes.txt", "load(\n")]);
    let found = workspace.tools().ok("grep_files", json!({"pattern": "load\\(", "enclosing": true}));
    let expected = "b.py\n4-7=Job.run\n6:        load('load')\n7:        return f'{load()}'\n3-10=Job\n\
                    9-10:    def reload(self):\n\nnotes.txt\n1:load(";
    assert_eq!(found, expected);
}

#[test]
fn references_are_uses_in_code_and_not_in_comments_or_strings() {
    let workspace = Workspace::with(&[("a.py", "def load():\n    pass\n"), ("b.py", PYTHON)]);
    let found = workspace.tools().ok("find_symbol", json!({"name": "load", "references": true}));
    let expected =
        "a.py\n1-2:def load():\n\nb.py\n1:from a import load\n4-7=Job.run\n6:load('load')\n7:return f'{load()}'";
    assert_eq!(found, expected);

    for (name, code, line) in [
        ("a.rs", "/// load\nfn f() {\n  g(\"load\", r\"load\");\n  assert!(load());\n}\n", 4),
        ("a.go", "package a\nfunc f() {\n  g(\"load\", `load`) // load\n  x.load()\n}\n", 4),
        ("a.tsx", "function f() {\n  g('load', `load`, /load/, <b>load</b>);\n  return `${load}`;\n}\n", 3),
        ("a.rb", "def f\n  g('load', %w[load]) # load\n  send(:load)\nend\n", 3),
        ("A.java", "class f {\n  String s = \"load\"; /* load */\n  int n = load();\n}\n", 3),
        ("a.c", "// load\nchar *s = \"load\";\n#define f(x) load(x)\n#define g(x) reload(x)\n", 3),
    ] {
        workspace.write(name, code);
        let found = workspace.tools().ok("find_symbol", json!({"name": "load", "path": name, "references": true}));
        let uses: Vec<&str> = found.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
        assert_eq!(uses, [line.to_string()], "{found}");
    }
}

#[test]
fn a_star_stands_for_any_part_of_a_name() {
    let workspace = Workspace::with(&[("b.py", PYTHON), ("v.rb", "class V\n  def *(other) = 1\n  def a = 2\nend\n")]);
    let tools = workspace.tools();
    assert_eq!(tools.ok("find_symbol", json!({"name": "*load"})), "b.py:9-10 def reload(self) (in Job)");
    assert_contains(&tools.ok("find_symbol", json!({"name": "Job.r*"})), "def run(self) (in Job)\nb.py:9-10");
    assert_eq!(tools.ok("find_symbol", json!({"name": "V#*"})).lines().count(), 1);
}
