use serde_json::json;
use toolcrib_testing::{Workspace, assert_contains, assert_starts_with, have};

#[test]
fn ruff_fixes_only_when_asked() {
    if !have(&["ruff"]) {
        return;
    }
    let settings = "[tool.ruff]\nfix = true\nlint.select = [\"F\"]\n";
    let workspace = Workspace::with(&[("api/pyproject.toml", settings), ("api/a.py", "import os\n")]);
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("lint", json!({"path": "api"})), "1 problem (ruff, exit code 1)\napi/a.py:1:8: F401");
    assert_eq!(workspace.text("api/a.py"), "import os\n");
    assert_starts_with(&tools.ok("lint", json!({"path": "api/a.py", "fix": true})), "No problems, 1 fixed (ruff)");
    assert_eq!(workspace.text("api/a.py"), "");
    workspace.write("api/pyproject.toml", "[tool.ruff]\nabsent = 1\n");
    assert_starts_with(&tools.ok("lint", json!({"path": "api"})), "FAILED to lint (ruff, exit code 2)");
}

#[test]
fn rubocop_counts_what_it_fixed_and_what_is_left() {
    if !have(&["rubocop"]) {
        return;
    }
    let settings = "AllCops:\n  DisabledByDefault: true\nStyle/StringLiterals:\n  Enabled: true\nNaming/MethodName:\n  Enabled: true\n";
    let workspace = Workspace::with(&[(".rubocop.yml", settings), ("a.rb", "def badName\n  \"x\"\nend\n")]);
    let result = workspace.tools().ok("lint", json!({"fix": true}));
    assert_starts_with(&result, "1 problem, 1 fixed (rubocop, exit code 1)\na.rb:1:5: C: Naming/MethodName");
    assert_contains(&workspace.text("a.rb"), "'x'");
}

#[test]
fn clippy_lists_each_warning_once() {
    if !have(&["cargo", "cargo-clippy"]) {
        return;
    }
    let manifest = "[package]\nname = \"calc\"\nedition = \"2021\"\n";
    let workspace =
        Workspace::with(&[("Cargo.toml", manifest), ("src/lib.rs", "pub fn one() -> i32 {\n    return 1;\n}\n")]);
    let result = workspace.tools().ok("lint", json!({}));
    assert_starts_with(&result, "1 problem (clippy, exit code 0)\nsrc/lib.rs:2:5: warning: unneeded `return`");
}

#[test]
fn bundler_locks_and_lists_installed_gems() {
    if !have(&["bundle", "rspec"]) {
        return;
    }
    let workspace = Workspace::with(&[("Gemfile", "gem 'rspec'\n")]);
    let tools = workspace.tools();
    assert_starts_with(&tools.ok("bundle", json!({"subcommand": "install", "args": ["--local"]})), "exit code 0");
    assert_contains(&workspace.text("Gemfile.lock"), "rspec-core");
    assert_contains(&tools.ok("bundle", json!({"subcommand": "list"})), "* rspec (");
}

#[test]
fn pythons_type_checker_runs_where_the_project_has_settings_for_it() {
    if !have(&["ruff", "mypy", "pyright"]) {
        return;
    }
    let workspace = Workspace::with(&[("pyproject.toml", ""), ("a.py", "import os\nn: int = 'one'\n")]);
    let lint = |settings: &str| {
        workspace.write("pyproject.toml", format!("[tool.ruff]\nlint.select = ['F']\n{settings}"));
        workspace.tools().ok("lint", json!({}))
    };
    assert_starts_with(&lint(""), "1 problem (ruff, exit code 1)\na.py:1:8: F401");
    let found = lint("[tool.mypy]\npretty = true\n");
    assert_starts_with(&found, "2 problems (ruff, mypy, exit code 1)\na.py:1:8: F401");
    assert_contains(&found, "\na.py:2:10: error: Incompatible types in assignment");
    let found = lint("[tool.pyright]\n");
    assert_starts_with(&found, "2 problems (ruff, pyright, exit code 1)\n");
    assert_contains(
        &found,
        "\na.py:2:10: error: Type \"Literal['one']\" is not assignable to declared type \"int\"\n  ",
    );
    assert_starts_with(&lint("[tool.mypy]\nfiles = ['absent']\n"), "FAILED to lint in full, with 1 problem");
    workspace.write("a.py", "n: int = 1\n");
    assert_starts_with(&lint("[tool.mypy]\n"), "No problems (ruff, mypy)");
}

#[test]
fn tsc_checks_a_project_also_through_references() {
    if !have(&["tsc"]) {
        return;
    }
    let own = r#"{"include": ["src"], "compilerOptions": {"types": [], "lib": ["es5"]}}"#;
    let workspace =
        Workspace::with(&[("package.json", "{}"), ("app.json", own), ("src/a.ts", "\nlet n: number = '';\n")]);
    for settings in [own, r#"{"files": [], "references": [{"path": "./app.json"}]}"#] {
        workspace.write("tsconfig.json", settings);
        let found = workspace.tools().ok("lint", json!({}));
        assert_starts_with(&found, "1 problem (tsc, exit code ");
        assert_contains(&found, "\nsrc/a.ts:2:5: error TS2322: Type 'string' is not assignable to type 'number'.");
        assert!(!workspace.path("src/a.js").exists());
    }
}
